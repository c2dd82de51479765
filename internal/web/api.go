package web

import (
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"

	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/report"
)

func serveList(w http.ResponseWriter, _ *http.Request, fleet *assess.Fleet, parameters url.Values) *failure {
	query, err := report.ParseQuery(parameters)
	if err != nil {
		return badRequest(err)
	}
	writeFleet(w, report.WithoutHistory(query.Apply(fleet)))
	return nil
}

func serveWorkload(w http.ResponseWriter, r *http.Request, fleet *assess.Fleet, _ url.Values) *failure {
	one, problem := named(r, fleet)
	if problem == nil {
		writeFleet(w, one)
	}
	return problem
}

// writeFleet encodes one workload at a time. Encoding a large fleet at once takes
// several times its size in memory, for each client that asks.
func writeFleet(w http.ResponseWriter, fleet *assess.Fleet) {
	head := encode(struct {
		*assess.Fleet
		Hidden any `json:"workloads,omitempty"`
	}{Fleet: fleet})
	send(w, http.StatusOK, "application/json", strings.TrimSuffix(head, "}")+`,"workloads":[`)
	separator := ""
	for _, a := range fleet.Workloads {
		if _, err := io.WriteString(w, separator+report.PrintableLines(encode(a))); err != nil {
			return
		}
		separator = ","
	}
	_, _ = io.WriteString(w, "]}") // The client has gone.
}

func failJSON(w http.ResponseWriter, _ *http.Request, problem *failure) {
	send(w, problem.Status, "application/json", encode(report.APIError{Error: problem.Message}))
}

// encode can fail only through a fault of ours. The server then logs the panic and
// drops the connection, so that half a list cannot pass for a whole one.
func encode(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}
