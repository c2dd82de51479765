package load

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"strings"
	"sync/atomic"
	"time"

	"keda-backlog-exporter/test/lab"
)

// fakeSQS gives each queue a dead-letter queue of its own.
type fakeSQS struct {
	addr string
	Shape
	calls atomic.Int64
}

func (s *fakeSQS) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var request struct{ QueueURL string }
	if json.NewDecoder(r.Body).Decode(&request) != nil || !lab.Sleep(r.Context(), s.BrokerDelay) {
		http.Error(w, "bad request", http.StatusBadRequest)
		return
	}
	s.calls.Add(1)
	attributes := map[string]string{
		"ApproximateNumberOfMessages": "0", "ApproximateNumberOfMessagesNotVisible": "0", "ApproximateNumberOfMessagesDelayed": "0",
		"VisibilityTimeout": "3600", "MessageRetentionPeriod": "1209600",
	}
	if name := path.Base(request.QueueURL); !strings.HasSuffix(name, "-dlq") {
		attributes["ApproximateNumberOfMessagesNotVisible"], attributes["MessageRetentionPeriod"] = fmt.Sprint(s.inFlight()), "345600"
		attributes["RedrivePolicy"] = fmt.Sprintf(`{"deadLetterTargetArn":"arn:aws:sqs:%s:%s:%s-dlq","maxReceiveCount":3}`, lab.Region, lab.Account, name)
	}
	w.Header().Set("Content-Type", "application/x-amz-json-1.0")
	_ = json.NewEncoder(w).Encode(lab.Fields{"Attributes": attributes}) // The client may have given up.
}

// fakeKEDA serves the operator's series, with latencies that show a poll at every scrape.
type fakeKEDA struct{ Shape }

func (k fakeKEDA) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	page := bufio.NewWriter(w)
	defer page.Flush()
	latency := float64(time.Now().UnixNano()%1e9) / 1e12
	fmt.Fprintf(page, "keda_build_info{version=%q} 1\n", lab.KEDAVersion)
	for i := range k.ScaledJobs {
		trigger := fmt.Sprintf(`{metric="s0-aws-sqs-%s",namespace=%q,scaledObject=%[1]q,scaler="awsSqsQueueScaler",triggerIndex="0",type="scaledjob"}`, Name(i), Namespace(i))
		fmt.Fprintf(page, "keda_scaler_metrics_value%s %d\nkeda_scaler_active%[1]s %[3]d\n", trigger, k.inFlight(), min(k.inFlight(), 1))
		fmt.Fprintf(page, "keda_scaler_metrics_latency_seconds%s %g\nkeda_scaler_detail_errors_total%[1]s 0\n", trigger, latency)
		fmt.Fprintf(page, "keda_scaled_job_errors_total{namespace=%q,scaledJob=%q} 0\n", Namespace(i), Name(i))
		fmt.Fprintf(page, "keda_internal_scale_loop_latency_seconds{namespace=%q,resource=%q,type=\"scaledjob\"} %g\n", Namespace(i), Name(i), latency)
	}
}

// inFlight is what each queue holds: a message for each running Job.
func (s Shape) inFlight() int { return s.Jobs / s.ScaledJobs / 2 }
