package report

import (
	"time"

	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/workload"
)

// Row is a workload in one line.
type Row struct {
	workload.Key
	State   State
	Verdict Cell
	Summary string
	// Action is empty when there is nothing to do.
	Action string
	// SeenFor is how long the verdict has been given; its cause may be older.
	SeenFor string

	Backlog, Trend, Slots, Stuck, Throughput, DeadLetters Cell
}

// NewRow describes a workload as of now.
func NewRow(a *assess.Assessment, now time.Time) Row {
	row := Row{
		Key:         a.Key,
		State:       StateOf(a.Verdict.Class),
		Verdict:     verdictCell(a.Verdict.Reason),
		Summary:     a.Verdict.Summary,
		SeenFor:     elapsed(a.Verdict.Since, now),
		Backlog:     amount(a.Backlog.Messages),
		Trend:       reading(a.Flow.Growth, trend),
		Slots:       unknown,
		Stuck:       unknown,
		Throughput:  choose(a.Kind.RunsJobs(), reading(a.Flow.JobsPerSecond, perMinute), inapplicable),
		DeadLetters: deadLettersCell(a),
	}
	if row.State != OK || a.Verdict.Reason == assess.Paused {
		row.Action = a.Verdict.Action
	}
	if a.Backlog.NotApplicable {
		row.Backlog, row.Trend = inapplicable, inapplicable
	}
	if a.Slots != nil {
		row.Slots = plain(whole(a.Slots.Total()) + "/" + choose(a.Limit.Known, whole(a.Limit.Value), unknown.Text))
		row.Stuck = Cell{whole(a.Slots.Stuck), choose(a.Slots.Stuck > 0, Bad, "")}
	}
	return row
}

func verdictCell(reason assess.Reason) Cell { return Cell{string(reason), ToneOf(reason)} }

func deadLettersCell(a *assess.Assessment) Cell {
	dead := a.DeadLetters
	switch {
	case dead.Messages.Known && dead.New.Or(0) > 0:
		return Cell{Decimal(dead.Messages.Value) + "(+" + Decimal(dead.New.Value) + ")", Bad}
	case dead.Messages.Known:
		return amount(dead.Messages)
	case a.Backlog.NotApplicable, dead.Routing == workload.RoutingNone, dead.Routing == workload.RoutingDropped:
		return inapplicable
	}
	return unknown
}

// Source is a source's health in words.
type Source struct {
	Name   string
	Status Cell
	// Trouble says what is wrong and how to mend it; it is empty when all is well.
	Trouble string
}

// Sources describes the fleet's sources.
func Sources(fleet *assess.Fleet) []Source {
	var sources []Source
	for _, source := range fleet.Sources {
		if source.Retired {
			continue
		}
		view := Source{Name: source.Source, Status: Cell{"ok", Good}}
		var trouble []string
		if source.Advice != "" {
			trouble = append(trouble, source.Advice)
		}
		if len(source.Blind) > 0 {
			view.Status = Cell{"partly read", Warn}
			trouble = append(trouble, "Namespaces that cannot be read: "+list(source.Blind)+".")
		}
		if source.Status != workload.StatusOK {
			view.Status = Cell{words(source.Status), Warn}
			if !source.LastSuccess.IsZero() {
				trouble = append(trouble, "It was last read "+ago(source.LastSuccess, fleet.At)+".")
			} else if source.Advice == "" {
				trouble = append(trouble, "It has not been read yet.")
			}
		}
		view.Trouble = sentences(trouble)
		sources = append(sources, view)
	}
	return sources
}
