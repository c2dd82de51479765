package collector

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	dto "github.com/prometheus/client_model/go"

	"keda-backlog-exporter/internal/tracker"
)

// Collector turns snapshots into metric families. It builds them once a tick
// rather than once a scrape, so a scrape only encodes.
type Collector struct {
	// copied maps each label of workload_info to the workload label that it copies.
	copied []copiedLabel
}

type copiedLabel struct{ name, source string }

var (
	notInLabelName = regexp.MustCompile(`[^a-zA-Z0-9_]`)
	// These would be renamed at the scrape, or would confuse the rules.
	reservedLabels = []string{"job", "instance", "pod", "container", "service", "endpoint", "namespace", "reason", "queue", "severity", "alertname"}
)

// LabelName is the name under which a workload's label appears on workload_info.
func LabelName(workloadLabel string) string {
	name := notInLabelName.ReplaceAllString(workloadLabel, "_")
	if name == "" || name[0] == '_' || name[0] >= '0' && name[0] <= '9' || slices.Contains(reservedLabels, name) || slices.Contains(WorkloadLabels, name) {
		return "label_" + name
	}
	return name
}

// New returns a Collector that copies the given workload labels to workload_info.
func New(workloadLabels []string) (*Collector, error) {
	c := &Collector{}
	for _, source := range workloadLabels {
		label := copiedLabel{LabelName(source), source}
		if at := slices.IndexFunc(c.copied, func(l copiedLabel) bool { return l.name == label.name }); at < 0 {
			c.copied = append(c.copied, label)
		} else if c.copied[at].source != source {
			return nil, fmt.Errorf("workload labels %q and %q would both become the label %s", c.copied[at].source, source, label.name)
		}
	}
	return c, nil
}

// Gather returns a snapshot's metric families, sorted by name.
func (c *Collector) Gather(snapshot *tracker.Snapshot) []*dto.MetricFamily {
	b := newBuilder()
	workloads := slices.Clone(snapshot.Workloads)
	slices.SortFunc(workloads, byKey)
	for _, assessment := range workloads {
		b.forWorkload(assessment.Key)
		c.collectWorkload(b, assessment)
		if counters := snapshot.Counters[assessment.Key]; counters != nil {
			collectCounters(b, assessment.Kind, counters)
		}
	}
	collectExporter(b, snapshot)

	families := make([]*dto.MetricFamily, 0, len(b.families))
	for _, family := range b.families {
		families = append(families, family)
	}
	slices.SortFunc(families, func(a, b *dto.MetricFamily) int { return strings.Compare(a.GetName(), b.GetName()) })
	return families
}
