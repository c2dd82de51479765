package lab

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// Get returns the body of a URL. Any status but 200 is an error.
func Get(ctx context.Context, url string) ([]byte, error) { return request(ctx, http.MethodGet, url) }

func request(ctx context.Context, method, url string) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, method, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s %s: %s: %s", method, url, response.Status, body)
	}
	return body, errors.Join(err, response.Body.Close())
}

// Samples are the result of a scrape or an instant query.
type Samples model.Vector

// Scrape reads a metrics endpoint.
func Scrape(ctx context.Context, url string) (Samples, error) {
	body, err := Get(ctx, url)
	if err != nil {
		return nil, err
	}
	decoder := expfmt.SampleDecoder{
		Dec:  expfmt.NewDecoder(bytes.NewReader(body), expfmt.NewFormat(expfmt.TypeTextPlain)),
		Opts: &expfmt.DecodeOptions{Timestamp: model.Now()},
	}
	var all Samples
	for {
		var family model.Vector
		if err := decoder.Decode(&family); errors.Is(err, io.EOF) {
			return all, nil
		} else if err != nil {
			return nil, err
		}
		all = append(all, family...)
	}
}

// Where keeps the samples that have the labels, given as name, value, name, value.
func (s Samples) Where(labels ...string) Samples {
	return slices.DeleteFunc(slices.Clone(s), func(sample *model.Sample) bool {
		for pair := range slices.Chunk(labels, 2) {
			if string(sample.Metric[model.LabelName(pair[0])]) != pair[1] {
				return true
			}
		}
		return false
	})
}

// Select keeps the samples of one metric that have the labels.
func (s Samples) Select(metric string, labels ...string) Samples {
	return s.Where(append([]string{model.MetricNameLabel, metric}, labels...)...)
}

// Workload keeps the exporter's samples for one workload.
func (s Samples) Workload(namespace, name string) Samples {
	return s.Where("workload_namespace", namespace, "workload", name)
}

// Value returns the value of the one sample that Select finds. None, or several, is an error.
func (s Samples) Value(metric string, labels ...string) (float64, error) {
	found := s.Select(metric, labels...)
	if len(found) != 1 {
		return 0, fmt.Errorf("%s%q matches %d series, want 1, among:\n%s", metric, labels, len(found), s.Select(metric))
	}
	return float64(found[0].Value), nil
}

// Expect returns an error unless Value is want.
func (s Samples) Expect(want float64, metric string, labels ...string) error {
	got, err := s.Value(metric, labels...)
	if err == nil && got != want {
		return fmt.Errorf("%s%q is %v, want %v", metric, labels, got, want)
	}
	return err
}

// ExpectAbsent returns an error if Select finds anything.
func (s Samples) ExpectAbsent(metric string, labels ...string) error {
	if found := s.Select(metric, labels...); len(found) > 0 {
		return fmt.Errorf("want no such series, got:\n%s", found)
	}
	return nil
}

// Verdict returns the verdict of one workload, or "" unless it has exactly one.
func (s Samples) Verdict(namespace, name string) string {
	found := s.Select("keda_backlog_verdict").Workload(namespace, name)
	if len(found) != 1 {
		return ""
	}
	return string(found[0].Metric["reason"])
}

func (s Samples) String() string { return model.Vector(s).String() }
