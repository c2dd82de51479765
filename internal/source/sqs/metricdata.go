package sqs

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/xml"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"keda-backlog-exporter/internal/source/poll"
	"keda-backlog-exporter/internal/workload"
)

// lookBack covers CloudWatch's usual lag. Older points say nothing about now.
const lookBack = 6 * time.Minute

// getMetricData returns statistics by queue name, for queues of one region and account.
// It uses the SDK's signer alone, since its CloudWatch client adds megabytes for one call.
func (s *session) getMetricData(ctx context.Context, queues []queue, now time.Time) (map[string]statistics, error) {
	region := queues[0].region
	credentials, err := s.credentials(ctx, s.identity(queues[0].account))
	if err != nil {
		return nil, err
	}
	address, err := s.cloudWatchAddress(ctx, region)
	if err != nil {
		return nil, err
	}
	form := metricDataForm(queues, now).Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, strings.NewReader(form))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded; charset=utf-8")
	digest := sha256.Sum256([]byte(form))
	if err := v4.NewSigner().SignHTTP(ctx, credentials, request, hex.EncodeToString(digest[:]), "monitoring", region, time.Now()); err != nil {
		return nil, err
	}
	body, err := poll.Body(s.http, request)
	if err != nil {
		var refusal struct {
			Code string `xml:"Error>Code"`
		}
		_ = xml.Unmarshal(body, &refusal) // Without a code, the HTTP status tells.
		return nil, cmp.Or(s.classifyCode(refusal.Code), err)
	}
	return parseMetricData(body, queues)
}

func (s *session) cloudWatchAddress(ctx context.Context, region string) (string, error) {
	if configured := cmp.Or(os.Getenv("AWS_ENDPOINT_URL_CLOUDWATCH"), aws.ToString(s.config.BaseEndpoint)); configured != "" {
		return configured, nil
	}
	if !awsRegion.MatchString(region) {
		return "", poll.Fail(workload.StatusUnlisted)
	}
	// In every partition the two services' hosts differ only in their first word.
	address, err := s.address(ctx, region, nil)
	address.Host = strings.Replace(address.Host, "sqs", "monitoring", 1)
	return address.String(), err
}

func metricDataForm(queues []queue, now time.Time) url.Values {
	end := now.UTC().Truncate(time.Minute)
	form := url.Values{
		"Action": {"GetMetricData"}, "Version": {"2010-08-01"}, "ScanBy": {"TimestampDescending"},
		"StartTime": {end.Add(-lookBack).Format(time.RFC3339)}, "EndTime": {end.Format(time.RFC3339)},
	}
	count := 0
	add := func(id, queue, metric, statistic string) {
		count++
		for key, value := range map[string]string{
			"Id": id, "MetricStat.Period": "60", "MetricStat.Stat": statistic,
			"MetricStat.Metric.Namespace": "AWS/SQS", "MetricStat.Metric.MetricName": metric,
			"MetricStat.Metric.Dimensions.member.1.Name": "QueueName", "MetricStat.Metric.Dimensions.member.1.Value": queue,
		} {
			form.Set(fmt.Sprintf("MetricDataQueries.member.%d.%s", count, key), value)
		}
	}
	for i, q := range queues {
		add("age"+strconv.Itoa(i), q.name, "ApproximateAgeOfOldestMessage", "Maximum")
		add("deleted"+strconv.Itoa(i), q.name, "NumberOfMessagesDeleted", "Sum")
	}
	return form
}

func parseMetricData(body []byte, queues []queue) (map[string]statistics, error) {
	var reply struct {
		Results []struct {
			ID         string `xml:"Id"`
			StatusCode string
			Values     []float64 `xml:"Values>member"`
		} `xml:"GetMetricDataResult>MetricDataResults>member"`
	}
	if xml.Unmarshal(body, &reply) != nil || len(reply.Results) == 0 {
		return nil, poll.Fail(workload.StatusMalformed)
	}
	points := map[string][]float64{}
	for _, result := range reply.Results {
		if result.StatusCode == "Complete" {
			points[result.ID] = result.Values
		}
	}
	found := map[string]statistics{}
	for i, q := range queues {
		var s statistics
		if ages := points["age"+strconv.Itoa(i)]; len(ages) > 0 {
			s.age = poll.Amount(ages[0])
		}
		deleted, sum := points["deleted"+strconv.Itoa(i)], 0.0
		for _, perMinute := range deleted {
			sum += perMinute
		}
		if len(deleted) > 0 {
			s.throughput = poll.Amount(sum / 60 / float64(len(deleted)))
		}
		found[q.name] = s
	}
	return found, nil
}
