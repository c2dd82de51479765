package web

import (
	"html/template"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/report"
)

var templates = template.Must(template.ParseFS(files, "templates/*.html"))

const (
	refreshParameter = "refresh"
	refreshSeconds   = 15
)

// frame is what every page has around its content.
type frame struct {
	Title string
	// Root leads from this page to the status page.
	Root string

	At, KEDAVersion, Replay string
	Sources                 []report.Source

	// Refreshing means that the browser reloads the page; ToggleRefresh leads to the other way.
	Refreshing    bool
	ToggleRefresh string
}

func rootOf(r *http.Request) string {
	if depth := strings.Count(r.URL.EscapedPath(), "/") - 1; depth > 0 {
		return strings.Repeat("../", depth)
	}
	return "./"
}

func newFrame(r *http.Request, title string, fleet *assess.Fleet, parameters url.Values) frame {
	f := frame{
		Title: title, Root: rootOf(r),
		At: fleet.At.UTC().Format(time.DateTime + " UTC"), KEDAVersion: fleet.KEDAVersion, Sources: report.Sources(fleet),
		Refreshing: parameters.Has(refreshParameter), ToggleRefresh: link(parameters, refreshParameter, "on"),
	}
	if f.Refreshing {
		f.ToggleRefresh = link(parameters, refreshParameter, "")
	}
	if fleet.Replay {
		f.Replay = report.ReplayNote
	}
	return f
}

// RefreshSeconds is how often a refreshing page reloads.
func (frame) RefreshSeconds() string { return strconv.Itoa(refreshSeconds) }

// Carried is the query string that keeps a linked page refreshing if this one does.
func (f frame) Carried() template.URL {
	if f.Refreshing {
		return "?" + refreshParameter + "=on"
	}
	return ""
}

// link leads to this page with parameters changed, given as names and values. An empty value removes one.
func link(parameters url.Values, changes ...string) string {
	return "?" + with(parameters, changes...).Encode()
}

func with(parameters url.Values, changes ...string) url.Values {
	changed := url.Values{}
	maps.Copy(changed, parameters)
	for i := 0; i < len(changes); i += 2 {
		if changed.Del(changes[i]); changes[i+1] != "" {
			changed.Set(changes[i], changes[i+1])
		}
	}
	return changed
}

func render(w http.ResponseWriter, status int, name string, data any) {
	var page strings.Builder
	if err := templates.ExecuteTemplate(&page, name, data); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	send(w, status, "text/html; charset=utf-8", page.String())
}

// send spells out control characters, since curl prints to a terminal and a
// browser obeys those that reorder text.
func send(w http.ResponseWriter, status int, contentType, body string) {
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(status)
	_, _ = io.WriteString(w, report.PrintableLines(body)) // The client has gone.
}

func failPage(w http.ResponseWriter, r *http.Request, problem *failure) {
	// A starting exporter is worth asking again.
	starting := problem.Status == http.StatusServiceUnavailable
	render(w, problem.Status, "failure.html", struct {
		frame
		Message string
	}{frame{Title: http.StatusText(problem.Status), Root: rootOf(r), Refreshing: starting}, problem.Message})
}
