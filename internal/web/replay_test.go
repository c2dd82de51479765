package web

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/replay"
	"keda-backlog-exporter/internal/report"
	"keda-backlog-exporter/test/cases"
)

// botched matches what a bad format, template, division or zero time leaves in text.
var botched = regexp.MustCompile(`.{0,60}(%!|NaN|[+-]Inf|<nil>|no value|ZgotmplZ|\d{4,} days|\.\.( |$)).{0,20}`)

// terminalText is the status table, then every workload's explanation.
func terminalText(t *testing.T, fleet *assess.Fleet) string {
	t.Helper()
	var out strings.Builder
	terminal, origin := report.Terminal{Out: &out}, report.Origin{ExporterURL: "http://localhost"}
	err := terminal.Status(fleet, report.Query{}, origin)
	for i := 0; err == nil && i < len(fleet.Workloads); i++ {
		one := *fleet
		one.Workloads = fleet.Workloads[i : i+1]
		err = terminal.Explain(&one, origin)
	}
	if err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestEveryViewOfTheRecordedFleet(t *testing.T) {
	recording, err := replay.Load(replay.Fleet)
	if err != nil {
		t.Fatal(err)
	}
	var fleets []*assess.Fleet
	for snapshot := range recording.Play() {
		fleets = append(fleets, &snapshot.Fleet)
	}
	// The first ticks are where most is unknown.
	for _, tick := range []int{0, 2, 5, 20, len(fleets) / 2, len(fleets) - 1} {
		fleet := fleets[tick]
		handler, text := handlerOf(fleet), terminalText(t, fleet)

		var received assess.Fleet
		if err := json.Unmarshal(get(t, handler, "/api/v1/workloads", http.StatusOK).Body.Bytes(), &received); err != nil {
			t.Fatal(err)
		}
		if remote := terminalText(t, &received); remote != text {
			t.Errorf("tick %d reads differently through the API:\n%s\nand directly:\n%s", tick, remote, text)
		}

		list := open(t, handler, "/")
		text += list.text()
		for i, link := range list.all("class", "name") {
			page := open(t, handler, "/"+link.attribute("href"))
			page.wantText(t, fleet.Workloads[i].Verdict.Summary)
			text += "\n" + page.text()
		}
		if flaw := botched.FindString(text); flaw != "" {
			t.Errorf("tick %d shows %q", tick, flaw)
		}
	}

	last := terminalText(t, fleets[len(fleets)-1])
	for _, c := range cases.All {
		want := fmt.Sprintf(`%s/%s \(%s\): %s`, c.Namespace, c.Name, c.Kind, c.Verdict)
		switch {
		case c.Healthy(), c.Fixed:
			want = strings.TrimSuffix(want, c.Verdict) + "(idle|healthy)"
		case c.Stuck != "":
			want = fmt.Sprintf(`(?m)^  %s-\S+ .* %s `, c.Name, c.Stuck)
		}
		if !regexp.MustCompile(want).MatchString(last) {
			t.Errorf("%s: nothing at the end of the recording matches %q", c.ID, want)
		}
	}
}
