package web

import (
	"encoding/json"
	"net/http"
	"net/url"

	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/report"
)

func serveList(w http.ResponseWriter, _ *http.Request, fleet *assess.Fleet, parameters url.Values) *failure {
	query, err := report.ParseQuery(parameters)
	if err != nil {
		return badRequest(err)
	}
	return writeJSON(w, report.WithoutHistory(query.Apply(fleet)))
}

func serveWorkload(w http.ResponseWriter, r *http.Request, fleet *assess.Fleet, _ url.Values) *failure {
	one, problem := named(r, fleet)
	if problem != nil {
		return problem
	}
	return writeJSON(w, one)
}

func writeJSON(w http.ResponseWriter, fleet *assess.Fleet) *failure {
	body, err := json.Marshal(fleet)
	if err != nil {
		return &failure{http.StatusInternalServerError, err.Error()}
	}
	send(w, http.StatusOK, "application/json", string(body))
	return nil
}

func failJSON(w http.ResponseWriter, _ *http.Request, problem *failure) {
	body, _ := json.Marshal(report.APIError{Error: problem.Message}) // A string always encodes.
	send(w, problem.Status, "application/json", string(body))
}
