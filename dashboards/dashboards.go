// Package dashboards generates the Grafana dashboards as classic JSON, which
// plain import, file provisioning and the sidecar all take.
package dashboards

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
)

// Options fit the dashboards to a Prometheus. The caller checks them, as it does for the rules.
type Options struct {
	// Selector is label matchers that every query gets, such as env="prod".
	Selector string
	// ClusterLabel tells clusters apart in one store. It defaults to cluster,
	// and series need not have it.
	ClusterLabel string
}

// The dashboards' UIDs. Each is at /d/<uid>, and in the file <uid>.json.
const (
	FleetUID        = "keda-backlog-fleet"
	ScaledJobUID    = "keda-backlog-scaledjob"
	ScaledObjectUID = "keda-backlog-scaledobject"
	DeadLettersUID  = "keda-backlog-dead-letters"
	ExporterUID     = "keda-backlog-exporter"
)

// Files returns each dashboard's JSON by file name.
func Files(options Options) (map[string][]byte, error) {
	options.ClusterLabel = cmp.Or(options.ClusterLabel, "cluster")
	files := map[string][]byte{}
	for _, b := range boards {
		built, err := b.build(options)
		if err != nil {
			return nil, fmt.Errorf("dashboard %s: %w", b.uid, err)
		}
		var text bytes.Buffer
		encoder := json.NewEncoder(&text)
		encoder.SetIndent("", "  ")
		if err := encoder.Encode(built); err != nil {
			return nil, fmt.Errorf("dashboard %s: %w", b.uid, err)
		}
		files[b.uid+".json"] = text.Bytes()
	}
	return files, nil
}
