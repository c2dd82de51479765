package report

import (
	"slices"
	"strings"
	"time"

	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/human"
)

// Origin says where a fleet came from, so that suggested commands ask the same place.
type Origin struct {
	// Program is the name that this binary was run by.
	Program string
	// KubectlFlags choose the cluster, for kubectl and for this binary alike.
	KubectlFlags []string
	// OwnFlags are for this binary alone.
	OwnFlags []string
	// ExporterURL is empty after a look of our own. It holds no credentials.
	ExporterURL string
}

// mostSummaries keeps the worst workloads on the screen when the table scrolls off it.
const mostSummaries = 10

// Status writes the table of the workloads that the query picked, then the worst in words.
func (t Terminal) Status(fleet *assess.Fleet, query Query, origin Origin) error {
	s := &screen{Terminal: t}
	rows := make([]Row, len(fleet.Workloads))
	for i, a := range fleet.Workloads {
		rows[i] = NewRow(a, fleet.At)
	}
	tally := Count(fleet.Workloads)
	if len(rows) == 0 {
		s.line(plain("No workloads found " + query.Scope() + "." + query.WiderScope()))
	} else {
		s.workloadTable(rows, len(query.Namespaces) != 1, origin.ExporterURL != "")
		s.heading(tally.Headline() + ".")
		s.summaries(rows)
	}
	s.caveats(fleet, tally.WarmUpNote(fleet.WindowSeconds), choose(tally.WarmingUp > 0, lookAdvice(fleet, origin), ""))
	if len(rows) > 0 && rows[0].State != OK {
		s.heading("Next")
		explain := []string{origin.Program, "explain", reference(rows[0].Key), "-n", rows[0].Namespace}
		s.line(spaces(2), plain(human.Shell(slices.Concat(explain, origin.KubectlFlags, origin.OwnFlags)...)))
	}
	return s.flush()
}

// workloadTable shows a verdict's age only from an exporter: after a look it is the look's own.
func (s *screen) workloadTable(rows []Row, namespaces, ages bool) {
	header := []string{"Namespace", "Name", "Verdict", "Backlog", "Trend", "Slots", "Stuck", "Jobs-done", "Dead-letters", "Seen-for"}
	first, end := choose(namespaces, 0, 1), len(header)-choose(ages, 0, 1)
	cells := make([][]Cell, len(rows))
	for i, r := range rows {
		cells[i] = []Cell{
			plain(r.Namespace), plain(reference(r.Key)), r.Verdict, r.Backlog, r.Trend, r.Slots, r.Stuck, r.Throughput, r.DeadLetters, plain(r.SeenFor),
		}[first:end]
	}
	s.table(0, header[first:end], cells)
}

// summaries turns to the unknown workloads only when none is faulty, and then
// gives one for each remedy, since a single blind source can account for them all.
func (s *screen) summaries(rows []Row) {
	var actions []string
	more := 0
	for _, row := range rows {
		switch {
		case row.State == OK || row.State != rows[0].State:
		case len(actions) == mostSummaries, row.State == Unknown && slices.Contains(actions, row.Action):
			more++
		default:
			actions = append(actions, row.Action)
			s.line()
			s.line(spaces(2), Cell{row.String(), Strong}, spaces(2), row.Verdict)
			s.paragraph(plain(row.Summary), spaces(4))
			s.paragraph(plain(row.Action), spaces(4), Cell{"Do: ", Good})
		}
	}
	if more > 0 {
		s.line()
		s.line(spaces(2), plain("The table has "+whole(more)+" more."))
	}
}

func lookAdvice(fleet *assess.Fleet, origin Origin) string {
	if origin.ExporterURL != "" {
		return ""
	}
	window := time.Duration(fleet.WindowSeconds * float64(time.Second))
	return "This look lasted " + elapsed(fleet.Started, fleet.At) + ". Watch for longer with --observe=" + strings.Replace(window.String(), "m0s", "m", 1) + ", or ask a running exporter with --exporter-url."
}

// caveats says what the reader must not take for granted.
func (s *screen) caveats(fleet *assess.Fleet, notes ...string) {
	section := Section{Title: "Limits of this report"}
	for _, source := range Sources(fleet) {
		if source.Trouble != "" {
			section.Items = append(section.Items, Item{Tag: Cell{source.Name + ": " + source.Status.Text, source.Status.Tone}, Text: source.Trouble})
		}
	}
	notes = append(notes, choose(fleet.Replay, ReplayNote, ""))
	section.Items = append(section.Items, items(slices.DeleteFunc(notes, func(note string) bool { return note == "" }))...)
	if len(section.Items) > 0 {
		s.section(section)
	}
}

// ReplayNote is shown wherever a fleet comes from a recording.
const ReplayNote = "This is a replay of a recorded test cluster, not a live one."
