// Package results gathers the findings of one run of the linter, from files or
// from a cluster, and writes them as text or JSON.
package results

import (
	"cmp"
	"io"
	"slices"

	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/lint"
	"keda-backlog-exporter/internal/lint/files"
	"keda-backlog-exporter/internal/workload"
)

// Results is the outcome of one run, and its JSON form.
type Results struct {
	Workloads int       `json:"workloads"`
	Findings  []Finding `json:"findings"`
	// Unreadable lists the input that could not be checked at all.
	Unreadable []Problem `json:"unreadable"`
	// Notes say which live checks could not run.
	Notes []string `json:"notes,omitempty"`
}

// Place is where something was written. A cluster's objects have none.
type Place struct {
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
}

// Finding is a finding with its workload and place.
type Finding struct {
	Place
	workload.Key
	workload.Finding
}

// Problem is input that could not be read.
type Problem struct {
	Place
	Message string `json:"message"`
}

func empty() *Results { return &Results{Findings: []Finding{}, Unreadable: []Problem{}} }

// OfFiles checks the manifests under the paths.
func OfFiles(paths []string, stdin io.Reader) *Results {
	r := empty()
	files.Read(paths, stdin, func(file files.File) {
		for _, w := range file.Workloads {
			r.add(w.Key, lint.Check(w.Workload, lint.Live{}), func(path []string) Place { return Place{file.Name, w.Line(path)} })
		}
		for _, problem := range file.Problems {
			r.Unreadable = append(r.Unreadable, Problem{Place{file.Name, problem.Line}, problem.Message})
		}
	})
	return r
}

// OfFleet takes the findings of a look at a cluster.
func OfFleet(fleet *assess.Fleet) *Results {
	r := empty()
	for _, a := range slices.SortedFunc(slices.Values(fleet.Workloads), func(a, b *assess.Assessment) int { return a.Compare(b.Key) }) {
		r.add(a.Key, a.Findings, func([]string) Place { return Place{} })
		for _, queue := range slices.Concat(a.Queues, a.DeadLetterQueues) {
			if queue.Status != workload.StatusOK {
				r.Notes = append(r.Notes, a.String()+": queue "+queue.Path+" was not checked ("+string(queue.Status)+").")
			}
		}
	}
	for _, source := range fleet.Sources {
		why := cmp.Or(source.Advice, string(source.Status))
		switch {
		case source.Source == workload.SourceKubernetes && (source.Status != workload.StatusOK || len(source.Blind) > 0):
			r.Unreadable = append(r.Unreadable, Problem{Message: "the cluster could not be read in full: " + why})
		case source.Status != workload.StatusOK && source.Source != workload.SourceKEDA:
			r.Notes = append(r.Notes, "The checks that need "+source.Source+" did not run: "+why)
		}
	}
	return r
}

func (r *Results) add(key workload.Key, findings []workload.Finding, place func(path []string) Place) {
	r.Workloads++
	for _, finding := range findings {
		r.Findings = append(r.Findings, Finding{place(finding.Path), key, finding})
	}
}

// Never is the threshold at which no finding fails a run.
const Never = "never"

// Thresholds lists what ExitCode takes, the default first.
func Thresholds() []string {
	var names []string
	for _, severity := range lint.Severities {
		names = append(names, string(severity))
	}
	return append(names, Never)
}

// ExitCode is 2 for unreadable input, else 1 for a finding at or above failOn, else 0.
func (r *Results) ExitCode(failOn string) int {
	switch {
	case len(r.Unreadable) > 0:
		return 2
	case failOn != Never && slices.ContainsFunc(r.Findings, func(f Finding) bool { return lint.WorseFirst(f.Severity, workload.Severity(failOn)) <= 0 }):
		return 1
	}
	return 0
}
