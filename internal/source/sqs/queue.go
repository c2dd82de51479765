package sqs

import (
	"cmp"
	"net/url"
	"regexp"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"keda-backlog-exporter/internal/source/poll"
)

var (
	// A region becomes part of a host name, where anything looser could name
	// another service, such as someone's bucket under s3-us-west-2.
	awsRegion = regexp.MustCompile(`^[a-z]{2}(sc)?(-[a-z]+)?-(north|south|east|west|central){1,2}-\d{1,2}$`)
	// Emulators and look-alike services name regions and accounts freely.
	plainWord = regexp.MustCompile(`^[\w-]+$`)
	queueName = regexp.MustCompile(`^[\w-]+(\.fifo)?$`)
	// Regional, FIPS, dual-stack, VPC and legacy hosts, in every partition.
	awsHost = regexp.MustCompile(`^(?:(?:[\w-]+\.)?sqs(?:-fips)?\.([a-z0-9-]+)(?:\.vpce)?|(?:([a-z0-9-]+)\.)?queue)\.` +
		`(?:amazonaws\.(?:com|com\.cn|eu)|api\.aws|api\.amazonwebservices\.(?:com\.cn|eu)|c2s\.ic\.gov|sc2s\.sgov\.gov|cloud\.adc-e\.uk|csp\.hci\.ic\.gov)$`)
)

// queue names a queue. Its region and account are empty where they were not given.
type queue struct {
	region, account, name string
	// origin is the URL that the queue was named by, if any. It is never dialled.
	origin *url.URL
}

// parseQueue reads a URL, an ARN, region/account/name or a bare name.
func parseQueue(text string) (q queue, ok bool) {
	if text = strings.TrimSpace(text); !poll.PlainName(text) {
		return q, false
	}
	parts := strings.Split(text, "/")
	if resource, err := arn.Parse(text); err == nil && resource.Service == "sqs" {
		q = queue{region: resource.Region, account: resource.AccountID, name: resource.Resource}
	} else if address, err := url.Parse(text); err == nil && address.Host != "" {
		q.account, q.name, _ = strings.Cut(strings.TrimPrefix(address.Path, "/"), "/")
		q.origin = address
		q.region, _ = regionOfHost(address)
	} else if len(parts) == 3 {
		q = queue{region: parts[0], account: parts[1], name: parts[2]}
	} else {
		return queue{name: text}, queueName.MatchString(text)
	}
	return q, queueName.MatchString(q.name) && plainWord.MatchString(q.account) && (q.region == "" || plainWord.MatchString(q.region))
}

// regionOfHost reports whether the address is one of SQS's own, and in which region.
func regionOfHost(address *url.URL) (region string, isAWS bool) {
	match := awsHost.FindStringSubmatch(strings.ToLower(address.Hostname()))
	if match == nil {
		return "", false
	}
	return cmp.Or(match[1], match[2], "us-east-1"), true
}

func (q queue) path() string {
	return poll.Path(cmp.Or(q.region, poll.Unknown), cmp.Or(q.account, poll.Unknown), q.name)
}

// namesInMetric returns the names that KEDA's metric label can stand for. KEDA
// writes a dot as a dash, and only a FIFO queue's name has one.
func namesInMetric(metric string) []string {
	_, name, found := strings.Cut(metric, "-aws-sqs-")
	if !found || !poll.PlainName(name) || !queueName.MatchString(name) {
		return nil
	}
	if base, fifo := strings.CutSuffix(name, "-fifo"); fifo && base != "" {
		return []string{base + ".fifo", name}
	}
	return []string{name}
}
