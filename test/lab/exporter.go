package lab

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
)

// ExporterJob is the job label under which the lab's Prometheus scrapes exporters.
const ExporterJob = "keda-backlog-exporter"

// ExporterOptions configure an exporter.
type ExporterOptions struct {
	// Args, each as --flag=value, add to or replace the flags for lab time.
	Args []string
	Env  []string
	// Kubeconfig defaults to the administrator's. See Lab.ServiceAccountKubeconfig.
	Kubeconfig string
	// Path defaults to ExporterBinary's.
	Path string
	// ReadyPath defaults to /readyz. Use /healthz for an exporter that cannot sync.
	ReadyPath string
}

// An Exporter is a running copy of the built binary.
type Exporter struct {
	*Process
	// Addr is 127.0.0.1:port, and URL is http://Addr.
	Addr, URL string
}

// ExporterBinary returns the path of the binary that `make build` wrote.
func ExporterBinary() (string, error) {
	path := RepoPath("bin", "keda-backlog-exporter")
	if _, err := os.Stat(path); err != nil {
		return "", fmt.Errorf("run `make build` first: %w", err)
	}
	return path, nil
}

// StartExporter starts an exporter on lab time and, if the lab has a Prometheus, has it scraped.
func (l *Lab) StartExporter(ctx context.Context, options ExporterOptions) (_ *Exporter, err error) {
	if options.Path == "" {
		if options.Path, err = ExporterBinary(); err != nil {
			return nil, err
		}
	}
	addr := FreeAddr()
	args := slices.Clone(options.Args)
	for _, flag := range [][2]string{
		{"--web.listen-address=", addr},
		{"--kubeconfig=", cmp.Or(options.Kubeconfig, l.Kubeconfig)},
		{"--poll-interval=", PollInterval.String()},
		{"--window=", Window.String()},
		{"--start-grace=", StartGrace.String()},
	} {
		if !slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, flag[0]) }) {
			args = append(args, flag[0]+flag[1])
		}
	}
	e := &Exporter{Addr: addr, URL: "http://" + addr}
	e.Process = &Process{
		Name: "exporter", Path: options.Path, Args: args,
		Env:   append([]string{"AWS_ACCESS_KEY_ID=" + ExporterAccessKey}, options.Env...),
		Ready: ReadyHTTP(e.URL + cmp.Or(options.ReadyPath, "/readyz")),
	}
	if err := l.Run(ctx, e.Process); err != nil {
		return nil, err
	}
	if l.Prometheus == nil {
		return e, nil
	}
	// These are the labels that a ServiceMonitor would give it.
	return e, l.Prometheus.AddTarget(ctx, addr, map[string]string{"job": ExporterJob, "namespace": "monitoring", "pod": l.uniqueName(ExporterJob)})
}

// Scrape reads the exporter's metrics.
func (e *Exporter) Scrape(ctx context.Context) (Samples, error) { return Scrape(ctx, e.URL+"/metrics") }

// Check turns a check of one scrape into a check for Eventually or Consistently.
func (e *Exporter) Check(ctx context.Context, check func(Samples) error) func() error {
	return func() error {
		samples, err := e.Scrape(ctx)
		if err != nil {
			return err
		}
		return check(samples)
	}
}
