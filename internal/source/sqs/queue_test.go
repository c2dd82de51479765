package sqs

import (
	"net/url"
	"strings"
	"testing"
)

func TestOnlyAWSsOwnHostsAreRecognised(t *testing.T) {
	for host, want := range map[string]string{
		"sqs.eu-west-1.amazonaws.com": "eu-west-1", "SQS.cn-north-1.amazonaws.com.cn": "cn-north-1", "sqs-fips.us-gov-west-1.amazonaws.com": "us-gov-west-1",
		"sqs.eusc-de-east-1.amazonaws.eu": "eusc-de-east-1", "sqs.ap-southeast-2.api.aws:443": "ap-southeast-2", "queue.amazonaws.com": "us-east-1",
		"eu-west-1.queue.amazonaws.com": "eu-west-1", "vpce-0a-b.sqs.us-east-2.vpce.amazonaws.com": "us-east-2",
		"sqs.eu-west-1.amazonaws.com.example.org": "", "sqs.eu-west-1.example.org": "", "ec2-1-2-3-4.compute-1.amazonaws.com": "",
	} {
		if got, _ := regionOfHost(&url.URL{Host: host}); got != want || want != "" && !new(session).serves(got) {
			t.Errorf("%s: got region %q, want %q", host, got, want)
		}
	}
}

func TestNoRegionCanNameAnotherHost(t *testing.T) {
	for _, region := range []string{"", "s3", "s3-us-west-2", "s3-website-us-east-1", "s3.us-east-1", "example.org/", "us-east-1\n", "us-east-1.x"} {
		if new(session).serves(region) {
			t.Errorf("%q passed", region)
		}
	}
}

func FuzzParseQueue(f *testing.F) {
	for _, seed := range []string{"orders", "https://sqs.eu-west-1.amazonaws.com/1/a.fifo", "arn:aws:sqs:r:1:a", "r/1/a", "http://h/../a", "//h/1/a/b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if q, ok := parseQueue(text); ok && (q.name == "" || strings.ContainsAny(q.region+q.account+strings.TrimSuffix(q.name, ".fifo"), "/.:@?#% \n")) {
			t.Errorf("got %+v", q)
		}
	})
}

func FuzzParseAttributes(f *testing.F) {
	f.Add("3", `{"deadLetterTargetArn":"arn:aws:sqs:r:1:dead","maxReceiveCount":5}`)
	f.Add("-1", `{"maxReceiveCount":"x"}`)
	f.Fuzz(func(t *testing.T, count, policy string) {
		r, err := parseAttributes(queue{name: "a"}, map[string]string{string(attributeWaiting): count, string(attributeInFlight): "0", string(attributeRedrive): policy})
		if r.Depth.Known == (err != nil) || r.Depth.Value < 0 || (r.deadLetter.name != "") != (r.routing == "dead_letter_queue") {
			t.Errorf("got %+v, %v", r, err)
		}
	})
}
