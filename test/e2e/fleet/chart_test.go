//go:build e2e

package fleet

import (
	"context"

	"keda-backlog-exporter/test/e2e/install/chart"
	"keda-backlog-exporter/test/lab"
)

// Every verdict of this suite is reached with only the rights that the chart grants by default.
func init() {
	beforeExporter = append(beforeExporter, func(ctx context.Context, l *lab.Lab, options *lab.ExporterOptions) (err error) {
		options.Kubeconfig, err = chart.Install(ctx, l, "monitoring", "")
		return err
	})
}
