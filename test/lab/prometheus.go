package lab

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/api"
	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	"sigs.k8s.io/yaml"
)

// PrometheusOptions configure a Prometheus.
type PrometheusOptions struct {
	// RuleFiles are absolute paths.
	RuleFiles   []string
	HonorLabels bool
	// Interval is that of scrapes and rules. It defaults to 30 s in lab time.
	Interval       time.Duration
	ExternalLabels map[string]string
	// Alertmanager receives the alerts. Start sets it to the lab's own.
	Alertmanager *AlertmanagerServer
	// Path chooses another Prometheus than the pinned one.
	Path string
}

// A PrometheusServer is a real Prometheus.
type PrometheusServer struct {
	*Process
	URL string
	API promv1.API

	options    PrometheusOptions
	configPath string
	mu         sync.Mutex
	targets    map[string]Fields
}

// StartPrometheus starts a further Prometheus, with no targets.
func (l *Lab) StartPrometheus(ctx context.Context, options PrometheusOptions) (*PrometheusServer, error) {
	addr, name := FreeAddr(), l.uniqueName("prometheus-data")
	p := &PrometheusServer{URL: "http://" + addr, options: options, configPath: filepath.Join(l.Dir, name+".yml"), targets: map[string]Fields{}}
	client, err := api.NewClient(api.Config{Address: p.URL})
	if err != nil {
		return nil, err
	}
	p.API = promv1.NewAPI(client)
	p.Process = &Process{
		Name: "prometheus", Path: options.Path, Ready: ReadyHTTP(p.URL + "/-/ready"),
		Args: []string{
			"--config.file=" + p.configPath, "--storage.tsdb.path=" + name,
			"--web.listen-address=" + addr, "--web.external-url=" + p.URL, "--web.enable-lifecycle",
			"--rules.alert.resend-delay=" + (time.Minute / Speedup).String(),
		},
	}
	if err := p.writeConfig(); err != nil {
		return nil, err
	}
	return p, l.Run(ctx, p.Process)
}

// AddTarget scrapes host:port with the given target labels, such as job.
// The first scrape comes some five seconds later.
func (p *PrometheusServer) AddTarget(ctx context.Context, addr string, labels map[string]string) error {
	return p.reload(ctx, func() { p.targets[addr] = Fields{"targets": []string{addr}, "labels": labels} })
}

// RemoveTarget stops scraping host:port, as when a pod is deleted.
func (p *PrometheusServer) RemoveTarget(ctx context.Context, addr string) error {
	return p.reload(ctx, func() { delete(p.targets, addr) })
}

// SetRuleFiles replaces the rules.
func (p *PrometheusServer) SetRuleFiles(ctx context.Context, paths ...string) error {
	return p.reload(ctx, func() { p.options.RuleFiles = paths })
}

func (p *PrometheusServer) reload(ctx context.Context, change func()) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	if err := p.writeConfig(); err != nil {
		return err
	}
	_, err := request(ctx, http.MethodPost, p.URL+"/-/reload")
	return err
}

func (p *PrometheusServer) writeConfig() error {
	interval := model.Duration(cmp.Or(p.options.Interval, 30*time.Second/Speedup))
	config := Fields{
		"global":     Fields{"scrape_interval": interval, "evaluation_interval": interval, "external_labels": p.options.ExternalLabels},
		"rule_files": p.options.RuleFiles,
		"scrape_configs": []Fields{{
			"job_name": "lab", "honor_labels": p.options.HonorLabels, "static_configs": slices.Collect(maps.Values(p.targets)),
		}},
	}
	if p.options.Alertmanager != nil {
		config["alerting"] = Fields{"alertmanagers": []Fields{{"static_configs": []Fields{{"targets": []string{p.options.Alertmanager.Addr}}}}}}
	}
	text, err := yaml.Marshal(config)
	if err != nil {
		return err
	}
	return os.WriteFile(p.configPath, text, 0o600)
}

// Query evaluates PromQL that yields an instant vector, now. API offers the rest.
func (p *PrometheusServer) Query(ctx context.Context, promQL string) (Samples, error) {
	result, _, _, err := p.API.Query(ctx, promQL, time.Now())
	if err != nil {
		return nil, fmt.Errorf("%s: %w", promQL, err)
	}
	vector, ok := result.(model.Vector)
	if !ok {
		return nil, fmt.Errorf("%s yields a %s, not a vector", promQL, result.Type())
	}
	return Samples(vector), nil
}
