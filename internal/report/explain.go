package report

import (
	"strings"

	"keda-backlog-exporter/internal/assess"
)

// Explain writes all that is known about the fleet's only workload. The commands
// come last, where they stay on the screen.
func (t Terminal) Explain(fleet *assess.Fleet, origin Origin) error {
	a := fleet.Workloads[0]
	e := Explain(fleet, a, origin.KubectlFlags)
	s := &screen{Terminal: t}

	age := choose(origin.ExporterURL == "", "", ", seen for "+e.SeenFor)
	s.line(Cell{e.String(), Strong}, plain(" ("+string(e.Kind)+"): "), e.Verdict, plain(age))
	s.line()
	s.paragraph(plain(e.Summary), spaces(2))
	if e.Action != "" {
		s.line()
		s.paragraph(plain(e.Action), spaces(2), Cell{"Do:      ", Good})
	}
	if e.Avoid != "" {
		s.paragraph(plain(e.Avoid), spaces(2), Cell{"Caution: ", Bad})
	}
	if len(e.Evidence) > 0 {
		s.section(Section{Title: "Evidence", Items: items(e.Evidence)})
	}
	s.facts(e.Facts)
	for _, section := range e.Sections {
		s.section(section)
	}
	s.caveats(fleet, choose(a.WarmingUp, lookAdvice(fleet, origin), ""))
	s.commands(e.Commands)
	if e.Runbook != "" {
		s.heading("Runbook")
		s.line(spaces(2), plain(choose(origin.ExporterURL == "", "docs/runbooks/"+e.Runbook+".md", strings.TrimSuffix(origin.ExporterURL, "/")+"/runbooks/"+e.Runbook)))
	}
	return s.flush()
}

func (s *screen) facts(facts []Fact) {
	widest := 0
	for _, fact := range facts {
		widest = max(widest, width(fact.Name))
	}
	s.heading("Readings")
	for _, fact := range facts {
		s.paragraph(fact.Value, spaces(2), plain(fact.Name), spaces(widest-width(fact.Name)+columnGap))
	}
}

func (s *screen) section(section Section) {
	s.heading(section.Title)
	if len(section.Rows) > 0 {
		s.table(2, section.Header, section.Rows)
	}
	for _, item := range section.Items {
		if item.Tag.Text == "" {
			s.paragraph(plain(item.Text), plain("  - "))
		} else {
			s.line(plain("  - "), item.Tag)
			s.paragraph(plain(item.Text), spaces(4))
		}
		if item.Note != "" {
			s.paragraph(plain(item.Note), spaces(4))
		}
	}
}

// commands are never wrapped, and their reasons are comments, so that each can be pasted.
func (s *screen) commands(commands []Command) {
	for i, command := range commands {
		if i == 0 || command.Changes != commands[i-1].Changes {
			s.heading(choose(command.Changes, "Commands that change the cluster", "Next commands"))
		}
		s.line(spaces(2), Cell{"# " + command.Why, Quiet})
		s.line(spaces(2), plain(command.Line))
	}
}
