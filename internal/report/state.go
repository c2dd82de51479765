// Package report turns an assess.Fleet into words: the view models that the
// terminal and the status page share, and the terminal's rendering of them.
// It holds no judgement.
package report

import (
	"slices"

	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/human"
	"keda-backlog-exporter/internal/workload"
)

// State is the answer to "is it keeping up?": no, cannot tell, or yes.
type State string

// The states.
const (
	Faulty  State = "faulty"
	Unknown State = "unknown"
	OK      State = "ok"
)

// States lists every state, worst first.
var States = []State{Faulty, Unknown, OK}

// StateOf is the state of a verdict. A class that this build does not know is not OK.
func StateOf(class assess.Class) State {
	switch {
	case class.Faulty():
		return Faulty
	case class == assess.ClassOK:
		return OK
	}
	return Unknown
}

// ExitCode is what status and explain exit with. An error exits with 2.
func (s State) ExitCode() int { return map[State]int{OK: 0, Faulty: 1, Unknown: 3}[s] }

// Worst is the worst state in the fleet. The namespaces, nil for all, are those
// that were asked for: a list that may lack workloads is not OK.
func Worst(fleet *assess.Fleet, namespaces []string) State {
	switch tally := Count(fleet.Workloads); {
	case tally.States[Faulty] > 0:
		return Faulty
	case tally.States[Unknown] > 0, Incomplete(fleet, namespaces):
		return Unknown
	}
	return OK
}

// platforms are the sources that list workloads.
var platforms = []string{workload.SourceKubernetes, "container_apps"}

// Incomplete reports whether the namespaces, nil for all, may hold workloads that the fleet lacks.
func Incomplete(fleet *assess.Fleet, namespaces []string) bool {
	return slices.ContainsFunc(fleet.Sources, func(source assess.Source) bool {
		blind := slices.ContainsFunc(source.Blind, func(namespace string) bool {
			return len(namespaces) == 0 || slices.Contains(namespaces, namespace)
		})
		return blind || slices.Contains(platforms, source.Source) && source.Status != workload.StatusOK
	})
}

// Tally counts workloads.
type Tally struct {
	Total, WarmingUp int
	States           map[State]int
	Verdicts         map[assess.Reason]int
}

// Count tallies the workloads.
func Count(workloads []*assess.Assessment) Tally {
	tally := Tally{Total: len(workloads), States: map[State]int{}, Verdicts: map[assess.Reason]int{}}
	for _, a := range workloads {
		tally.States[StateOf(a.Verdict.Class)]++
		tally.Verdicts[a.Verdict.Reason]++
		if a.WarmingUp {
			tally.WarmingUp++
		}
	}
	return tally
}

// Headline sums the tally up in a sentence.
func (t Tally) Headline() string {
	faulty, unknown := t.States[Faulty], t.States[Unknown]
	of := " of " + human.Plural(t.Total, "workload")
	switch {
	case t.Total == 0:
		return "No workloads found"
	case faulty > 0:
		headline := whole(faulty) + of + choose(faulty == 1, " needs", " need") + " attention"
		return headline + choose(unknown > 0, "; "+whole(unknown)+" cannot be judged", "")
	case unknown > 0:
		return whole(unknown) + of + " cannot be judged"
	}
	return "No fault in " + human.Plural(t.Total, "workload")
}

// WarmUpNote says what it is too early to tell. A workload's own Unseen says more.
func (t Tally) WarmUpNote(windowSeconds float64) string {
	if t.WarmingUp == 0 {
		return ""
	}
	return human.Plural(t.WarmingUp, "workload") + choose(t.WarmingUp == 1, " has", " have") + " been watched for less than the " + human.Seconds(windowSeconds) +
		" window. Slow faults, such as a queue that does not move or a lack of capacity, may not show yet."
}

// Tone is how loudly something is shown. The status page uses it as a CSS class.
type Tone string

// The tones. The empty one is plain text.
const (
	Bad    Tone = "bad"
	Warn   Tone = "warn"
	Unsure Tone = "unsure"
	Good   Tone = "good"
	Quiet  Tone = "quiet"
	Strong Tone = "strong"
)

// ToneOf is the tone of a verdict.
func ToneOf(reason assess.Reason) Tone {
	switch class := reason.Definition().Class; {
	case class == assess.ClassCapacity:
		return Warn
	case class.Faulty():
		return Bad
	case class == assess.ClassBlind:
		return Unsure
	case reason == assess.Healthy:
		return Good
	}
	return Quiet
}

// Tone is the tone of a state.
func (s State) Tone() Tone { return map[State]Tone{Faulty: Bad, Unknown: Unsure, OK: Good}[s] }
