// Package dashboards generates the Grafana dashboards as classic JSON, which
// plain import, file provisioning and the sidecar all take.
package dashboards

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/prometheus/common/model"
)

// Options fit the dashboards to a Prometheus.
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

const matcherPattern = `\s*[a-zA-Z_]\w*\s*(=|!=|=~|!~)\s*("([^"\\\n]|\\.)*"|'([^'\\\n]|\\.)*')\s*`

var selectorPattern = regexp.MustCompile(`^` + matcherPattern + `(,` + matcherPattern + `)*$`)

// Files returns each dashboard's JSON by file name.
func Files(options Options) (map[string][]byte, error) {
	options.Selector = strings.TrimSpace(options.Selector)
	options.ClusterLabel = cmp.Or(options.ClusterLabel, "cluster")
	if options.Selector != "" && !selectorPattern.MatchString(options.Selector) {
		return nil, fmt.Errorf(`selector %q is not a list of label matchers such as env="prod",team=~"a|b"`, options.Selector)
	}
	if !model.LegacyValidation.IsValidLabelName(options.ClusterLabel) {
		return nil, fmt.Errorf("cluster label %q is not a label name", options.ClusterLabel)
	}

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
