package report

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"keda-backlog-exporter/alerts"
	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/human"
	"keda-backlog-exporter/internal/workload"
)

// Explanation is all that is known about one workload, in the order to read it.
type Explanation struct {
	Row
	Class    assess.Class
	Avoid    string
	Evidence []string
	// Runbook names the alert whose runbook fits, if one does.
	Runbook  string
	Facts    []Fact
	Sections []Section
	Commands []Command
}

// Fact is a named reading.
type Fact struct {
	Name  string
	Value Cell
}

// Section is a titled table, list, or both.
type Section struct {
	Title  string
	Header []string
	Rows   [][]Cell
	Items  []Item
}

// Item is an entry of a list, with an optional tag before it and a note below.
type Item struct {
	Tag  Cell
	Text string
	Note string
}

// Explain describes one of the fleet's workloads. The flags go into each kubectl command.
func Explain(fleet *assess.Fleet, a *assess.Assessment, kubectlFlags []string) Explanation {
	now := fleet.At
	row := NewRow(a, now)
	sections := []Section{
		recovery(a, now), otherCauses(a), stuckSlots(a, now), warningEvents(a, now), sum(a),
		triggers(a), queues(a), findings(a), unseen(a),
	}
	return Explanation{
		Row: row, Class: a.Verdict.Class, Avoid: a.Verdict.Avoid, Evidence: a.Verdict.Evidence,
		Runbook:  alerts.RunbookFor(a.Verdict.Reason),
		Facts:    facts(fleet, a, row),
		Sections: slices.DeleteFunc(sections, func(s Section) bool { return len(s.Rows)+len(s.Items) == 0 }),
		Commands: nextCommands(fleet, a, kubectlFlags),
	}
}

func items(texts []string) []Item {
	out := make([]Item, len(texts))
	for i, text := range texts {
		out[i].Text = text
	}
	return out
}

func recovery(a *assess.Assessment, now time.Time) Section {
	section := Section{Title: "Recovery"}
	if r := a.Recovery; r != nil {
		section.Items = []Item{{Tag: Cell{string(r.From), Quiet}, Text: "Cleared " + ago(r.Since, now) + ".", Note: r.Summary}}
	}
	return section
}

func otherCauses(a *assess.Assessment) Section {
	section := Section{Title: "Other causes"}
	for _, cause := range a.Also {
		section.Items = append(section.Items, Item{Tag: verdictCell(cause.Reason), Text: cause.Summary})
	}
	return section
}

func stuckSlots(a *assess.Assessment, now time.Time) Section {
	if a.Slots == nil {
		return Section{}
	}
	section := Section{Title: choose(a.Kind.RunsJobs(), "Stuck Jobs", "Stuck replicas"), Header: []string{"Job", "Pod", "Reason", "For", "Image"}}
	for _, slot := range a.Slots.Named {
		section.Rows = append(section.Rows, []Cell{
			optional(slot.Job), optional(slot.Pod), {string(slot.Reason), Bad}, plain(elapsed(slot.Since, now)), optional(slot.Image),
		})
	}
	if named := len(a.Slots.Named); named < a.Slots.Stuck {
		section.Title += " (the oldest " + whole(named) + " of " + whole(a.Slots.Stuck) + ")"
	}
	// With one reason, a slots_stuck verdict has already said what it means and what to do.
	if len(a.Slots.StuckBy) > 1 || a.Verdict.Reason != assess.SlotsStuck {
		for _, stuck := range assess.StuckReasons {
			if n := a.Slots.StuckBy[stuck.Reason]; n > 0 {
				section.Items = append(section.Items, Item{Cell{string(stuck.Reason), Bad}, human.Plural(n, "slot") + ": " + stuck.Meaning + ".", stuck.Action})
			}
		}
	}
	return withoutEmptyColumns(section)
}

func warningEvents(a *assess.Assessment, now time.Time) Section {
	section := Section{Title: "Warning Events", Header: []string{"Reason", "Cause", "Object", "Last seen"}}
	for _, event := range a.Events {
		section.Rows = append(section.Rows, []Cell{
			{event.Reason, Warn}, optional(words(event.Cause)), plain(event.Kind + "/" + event.Name), plain(ago(event.Last, now)),
		})
	}
	return withoutEmptyColumns(section)
}

func sum(a *assess.Assessment) Section {
	section := Section{Title: "KEDA's sum", Items: []Item{{Text: "Unknown: it is redone only while all of its inputs can be trusted."}}}
	if a.Scaling != nil {
		section.Items = items(a.Scaling.Steps)
	}
	return section
}

var triggerStates = map[assess.TriggerState]Cell{
	assess.TriggerOK:        {"ok", Good},
	assess.TriggerErroring:  {"failing", Bad},
	assess.TriggerFallback:  {"in fallback", Bad},
	assess.TriggerFrozen:    {"not polled", Bad},
	assess.TriggerPaused:    {"paused", Quiet},
	assess.TriggerUnseen:    {"no reading seen", Unsure},
	assess.TriggerValueless: {"read by the HPA", Quiet},
}

func triggers(a *assess.Assessment) Section {
	section := Section{Title: "Triggers", Header: []string{"Index", "Type", "Name", "State", "KEDA's value"}}
	for _, trigger := range a.Triggers {
		state, known := triggerStates[trigger.State]
		if trigger.State == assess.TriggerValueless && a.Kind == workload.ContainerAppJob {
			state.Text = "not shown by Azure"
		}
		value := choose(trigger.State == assess.TriggerValueless, inapplicable, amount(trigger.Value))
		if trigger.Capped && trigger.Value.Known {
			value.Text += " or more (the scaler caps it)"
		}
		section.Rows = append(section.Rows, []Cell{
			plain(strconv.Itoa(trigger.Index)), plain(trigger.Type), optional(trigger.Name), choose(known, state, plain(words(trigger.State))), value,
		})
	}
	return withoutEmptyColumns(section)
}

func queues(a *assess.Assessment) Section {
	section := Section{Title: "Queues", Header: []string{"Queue", "Role", "Status", "Depth", "Waiting", "In flight", "Delayed", "Oldest"}}
	for i, queue := range slices.Concat(a.Queues, a.DeadLetterQueues) {
		section.Rows = append(section.Rows, []Cell{
			plain(queue.Path), plain(choose(i < len(a.Queues), "source", "dead letters")),
			{words(queue.Status), choose(queue.Status == workload.StatusOK, Good, Warn)},
			amount(queue.Depth), amount(queue.Waiting), amount(queue.InFlight), amount(queue.Delayed), reading(queue.OldestAgeSeconds, human.Seconds),
		})
	}
	return withoutColumns(section, func(title string, cell Cell) bool { return title != "Depth" && cell == unknown })
}

func findings(a *assess.Assessment) Section {
	tones := map[workload.Severity]Tone{workload.SeverityError: Bad, workload.SeverityWarning: Warn, workload.SeverityInfo: Quiet}
	section := Section{Title: "Configuration"}
	for _, finding := range a.Findings {
		section.Items = append(section.Items, Item{
			Cell{string(finding.Severity), tones[finding.Severity]}, finding.Check + ": " + finding.Message, "Fix: " + finding.Fix,
		})
	}
	return section
}

func unseen(a *assess.Assessment) Section { return Section{Title: "Not seen", Items: items(a.Unseen)} }

func optional(text string) Cell { return choose(text == "", inapplicable, plain(text)) }

func withoutEmptyColumns(section Section) Section {
	return withoutColumns(section, func(_ string, cell Cell) bool { return cell == inapplicable })
}

// withoutColumns drops each column in which every cell is blank.
func withoutColumns(section Section, blank func(title string, cell Cell) bool) Section {
	for column, title := range slices.Backward(section.Header) {
		if slices.ContainsFunc(section.Rows, func(row []Cell) bool { return !blank(title, row[column]) }) {
			continue
		}
		section.Header = slices.Delete(section.Header, column, column+1)
		for i, row := range section.Rows {
			section.Rows[i] = slices.Delete(row, column, column+1)
		}
	}
	return section
}

func labelList(labels map[string]string) string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		pairs = append(pairs, name+"="+labels[name])
	}
	return list(pairs)
}
