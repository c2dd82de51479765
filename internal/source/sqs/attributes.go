package sqs

import (
	"encoding/json"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"keda-backlog-exporter/internal/source/poll"
	"keda-backlog-exporter/internal/workload"
)

const (
	attributeWaiting    = types.QueueAttributeNameApproximateNumberOfMessages
	attributeInFlight   = types.QueueAttributeNameApproximateNumberOfMessagesNotVisible
	attributeDelayed    = types.QueueAttributeNameApproximateNumberOfMessagesDelayed
	attributeVisibility = types.QueueAttributeNameVisibilityTimeout
	attributeRetention  = types.QueueAttributeNameMessageRetentionPeriod
	attributeRedrive    = types.QueueAttributeNameRedrivePolicy
)

var attributeNames = []types.QueueAttributeName{attributeWaiting, attributeInFlight, attributeDelayed, attributeVisibility, attributeRetention, attributeRedrive}

// reading is what one call tells about a queue.
type reading struct {
	workload.Queue
	routing    workload.Routing
	deadLetter queue
}

func parseAttributes(q queue, attributes map[string]string) (reading, error) {
	number := func(name types.QueueAttributeName) workload.Opt[float64] {
		return wholeNumber(attributes[string(name)])
	}
	r := reading{Queue: workload.Queue{
		Path: q.path(), Status: workload.StatusOK,
		Waiting: number(attributeWaiting), InFlight: number(attributeInFlight), Delayed: number(attributeDelayed),
		VisibilitySeconds: number(attributeVisibility), RetentionSeconds: number(attributeRetention),
		KeepsEnqueueTime: !strings.HasSuffix(q.name, ".fifo"),
	}}
	if !r.Waiting.Known || !r.InFlight.Known {
		return reading{}, poll.Fail(workload.StatusMalformed)
	}
	r.Depth = workload.Some(r.Waiting.Value + r.InFlight.Value)

	text := attributes[string(attributeRedrive)]
	var policy struct {
		DeadLetterTargetArn string
		// AWS gives a number, and some emulators a string; Number takes both.
		MaxReceiveCount json.Number
	}
	if text == "" {
		r.routing = workload.RoutingNone
	} else if json.Unmarshal([]byte(text), &policy) == nil {
		if target, ok := parseQueue(policy.DeadLetterTargetArn); ok {
			r.routing, r.deadLetter = workload.RoutingDeadLetter, target
			r.MaxDeliveries = wholeNumber(policy.MaxReceiveCount.String())
		}
	}
	return r, nil
}

func wholeNumber(text string) workload.Opt[float64] {
	value, err := strconv.ParseUint(text, 10, 53)
	if err != nil {
		return workload.Opt[float64]{}
	}
	return workload.Some(float64(value))
}
