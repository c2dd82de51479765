package web

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/report"
)

// pageSize keeps a page light, whatever the size of the fleet.
const pageSize = 100

type fleetPage struct {
	frame
	Headline report.Cell
	// Incomplete means that there may be workloads that cannot be seen.
	Incomplete bool
	WarmUp     string

	Search string
	// Kept holds the parameters that a new search keeps.
	Kept             url.Values
	Narrowed         []chip
	States, Verdicts []chip
	// Filtered means that the fleet has workloads that are not listed.
	Filtered bool

	Rows                 []fleetRow
	First, Last, Matches int
	Previous, Next       string
}

// chip is a link that turns one filter on or off.
type chip struct {
	report.Cell
	Count    int
	Link     string
	Selected bool
}

type fleetRow struct {
	report.Row
	Path  string
	Spark plot
	Bar   []segment
}

func serveFleetPage(w http.ResponseWriter, r *http.Request, fleet *assess.Fleet, parameters url.Values) *failure {
	number, err := strconv.Atoi(cmp.Or(parameters.Get("page"), "1"))
	if err != nil || number < 1 {
		return badRequest(errors.New("page must be a whole number from 1"))
	}
	query, err := report.ParseQuery(with(parameters, "page", "", refreshParameter, ""))
	if err != nil {
		return badRequest(err)
	}
	// The headline is about a team's own workloads, but a search or a chip does not change it.
	scope := report.Query{Namespaces: query.Namespaces, Selector: query.Selector}.Apply(fleet)
	tally := report.Count(scope.Workloads)
	// Where a fault has been found already, it matters little that others cannot be ruled out.
	unblamed := report.Count(report.Query{States: []report.State{report.Unknown, report.OK}}.Apply(scope).Workloads)
	page := fleetPage{
		frame:      newFrame(r, tally.Headline(), fleet, parameters),
		Headline:   report.Cell{Text: tally.Headline(), Tone: report.Worst(scope, query.Namespaces).Tone()},
		Incomplete: report.Incomplete(fleet, query.Namespaces),
		WarmUp:     unblamed.WarmUpNote(fleet.WindowSeconds),
		Search:     query.Search,
		Kept:       with(parameters, "page", "", "q", ""),
	}
	if tally.Total == 0 {
		page.Headline.Tone = report.Quiet
	}
	page.addChips(fleet, query, with(parameters, "page", ""))
	page.addRows(query.Apply(fleet), number, parameters)
	page.Filtered = page.Matches < len(fleet.Workloads)
	render(w, http.StatusOK, "fleet.html", page)
	return nil
}

// addChips counts what each chip would show, given the other filters.
func (p *fleetPage) addChips(fleet *assess.Fleet, query report.Query, parameters url.Values) {
	wider := query
	wider.States, wider.Verdicts = nil, nil
	tally := report.Count(wider.Apply(fleet).Workloads)
	parameters = with(parameters, "state", "", "verdict", "")

	p.States = []chip{{report.Cell{Text: "all"}, tally.Total, link(parameters), len(query.States)+len(query.Verdicts) == 0}}
	for _, state := range report.States {
		cell := report.Cell{Text: string(state), Tone: state.Tone()}
		p.States = append(p.States, chip{cell, tally.States[state], link(parameters, "state", cell.Text), slices.Contains(query.States, state)})
	}
	for _, verdict := range assess.Verdicts {
		cell := report.Cell{Text: string(verdict.Reason), Tone: report.ToneOf(verdict.Reason)}
		count, selected := tally.Verdicts[verdict.Reason], slices.Contains(query.Verdicts, verdict.Reason)
		if selected || count > 0 && verdict.Class != assess.ClassBlind {
			p.Verdicts = append(p.Verdicts, chip{cell, count, link(parameters, "verdict", cell.Text), selected})
		}
	}
	for _, name := range []string{"namespace", "kind", "name", "selector"} {
		for _, value := range parameters[name] {
			p.Narrowed = append(p.Narrowed, chip{Cell: report.Cell{Text: name + ": " + value}, Link: link(parameters, name, "")})
		}
	}
}

// addRows shows the last page for a number past it, since a fleet can shrink between two clicks.
func (p *fleetPage) addRows(picked *assess.Fleet, number int, parameters url.Values) {
	p.Matches = len(picked.Workloads)
	number = max(min(number, (p.Matches+pageSize-1)/pageSize), 1)
	p.First, p.Last = (number-1)*pageSize+1, min(number*pageSize, p.Matches)
	if number > 1 {
		p.Previous = link(parameters, "page", strconv.Itoa(number-1))
	}
	if p.Last < p.Matches {
		p.Next = link(parameters, "page", strconv.Itoa(number+1))
	}
	for _, a := range picked.Workloads[p.First-1 : p.Last] {
		p.Rows = append(p.Rows, fleetRow{report.NewRow(a, picked.At), report.KeyPath(a.Key), backlogPlot(newTimeline(picked, a)), slotBar(a)})
	}
}
