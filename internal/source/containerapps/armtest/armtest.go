// Package armtest is a stand-in for Azure Resource Manager's Microsoft.App/jobs,
// with the paths and shapes of the 2025-01-01 REST specification, and for the
// endpoint from which a Container App gets its managed identity's token.
package armtest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Token is the only token that the stand-in accepts.
const Token = "stand-in-token"

const (
	pageSize = 2
	// History is how many finished executions a job keeps.
	History = 100
)

type object = map[string]any

// Job is a Container Apps job with one scale rule.
type Job struct {
	Subscription, Group, Name string
	// TriggerType is Event, Manual or Schedule.
	TriggerType   string
	Image         string
	MaxExecutions int
	RuleType      string
	Metadata      map[string]any
	Tags          map[string]string
	Created       time.Time
}

// ID returns the job's resource ID.
func (j Job) ID() string {
	return "/subscriptions/" + j.Subscription + "/resourceGroups/" + j.Group + "/providers/Microsoft.App/jobs/" + j.Name
}

// Execution is one run of a job.
type Execution struct {
	Name, Status string
	Start, End   time.Time
}

// Server is the stand-in. Its zero value has no jobs.
type Server struct {
	mu         sync.Mutex
	jobs       []Job
	executions map[string][]Execution
}

// Put adds or replaces a job.
func (s *Server) Put(job Job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.jobs = append(slices.DeleteFunc(s.jobs, func(j Job) bool { return j.ID() == job.ID() }), job)
}

// Delete removes a job and its executions.
func (s *Server) Delete(job Job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.jobs = slices.DeleteFunc(s.jobs, func(j Job) bool { return j.ID() == job.ID() })
	delete(s.executions, job.ID())
}

// Execute adds or replaces executions. The oldest finished ones fall out of the history.
func (s *Server) Execute(job Job, executions ...Execution) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.executions == nil {
		s.executions = map[string][]Execution{}
	}
	list := s.executions[job.ID()]
	for _, execution := range executions {
		if i := slices.IndexFunc(list, func(e Execution) bool { return e.Name == execution.Name }); i >= 0 {
			list[i] = execution
		} else {
			list = slices.Insert(list, 0, execution)
		}
	}
	finished := 0
	s.executions[job.ID()] = slices.DeleteFunc(list, func(e Execution) bool {
		if e.Status != "Succeeded" && e.Status != "Failed" {
			return false
		}
		finished++
		return finished > History
	})
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Authorization") != "Bearer "+Token {
		refuse(w, http.StatusUnauthorized, "InvalidAuthenticationToken")
		return
	}
	if r.Method != http.MethodGet || r.URL.Query().Get("api-version") != "2025-01-01" {
		refuse(w, http.StatusBadRequest, "InvalidApiVersionParameter")
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	path, items := strings.ToLower(r.URL.Path), []object{}
	scope, isJobList := strings.CutSuffix(path, "providers/microsoft.app/jobs")
	found, size := isJobList, pageSize
	for _, job := range s.jobs {
		switch id := strings.ToLower(job.ID()); {
		case isJobList && strings.HasPrefix(id, scope):
			items = append(items, job.resource())
		case path == id+"/executions":
			found, size = true, History/2
			for _, execution := range s.executions[job.ID()] {
				items = append(items, execution.resource(job))
			}
		}
	}
	if !found {
		refuse(w, http.StatusNotFound, "ResourceNotFound")
		return
	}
	skip, _ := strconv.Atoi(r.URL.Query().Get("$skiptoken"))
	page := object{"value": items[min(skip, len(items)):min(skip+size, len(items))]}
	if skip+size < len(items) {
		page["nextLink"] = fmt.Sprintf("http://%s%s?api-version=2025-01-01&%%24skiptoken=%d", r.Host, r.URL.Path, skip+size)
	}
	_ = json.NewEncoder(w).Encode(page)
}

func refuse(w http.ResponseWriter, status int, code string) {
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(object{"error": object{"code": code}})
}

func (j Job) resource() object {
	stamp := j.Created.UTC().Format("2006-01-02T15:04:05.0000000")
	return object{
		"id": j.ID(), "name": j.Name, "type": "Microsoft.App/jobs", "location": "West Europe", "tags": j.Tags,
		"systemData": object{"createdAt": stamp, "lastModifiedAt": stamp},
		"properties": object{
			"provisioningState": "Succeeded",
			"template":          object{"containers": []object{{"name": "worker", "image": j.Image}}},
			"configuration": object{
				"triggerType": j.TriggerType, "replicaTimeout": 1800, "replicaRetryLimit": 0,
				"eventTriggerConfig": object{"parallelism": 1, "replicaCompletionCount": 1, "scale": object{
					"pollingInterval": 2, "minExecutions": 0, "maxExecutions": j.MaxExecutions,
					"rules": []object{{"name": "work", "type": j.RuleType, "metadata": j.Metadata, "identity": "system"}},
				}},
			},
		},
	}
}

func (e Execution) resource(job Job) object {
	properties := object{"status": e.Status, "startTime": e.Start.UTC().Format(time.RFC3339)}
	if !e.End.IsZero() {
		properties["endTime"] = e.End.UTC().Format(time.RFC3339)
	}
	return object{"name": e.Name, "id": job.ID() + "/executions/" + e.Name, "type": "Microsoft.App/jobs/executions", "properties": properties}
}

// IssueToken is the managed identity's endpoint.
func IssueToken(w http.ResponseWriter, r *http.Request) { Issue(w, r, Token, 24*time.Hour) }

// Issue answers as that endpoint does, with any token.
func Issue(w http.ResponseWriter, r *http.Request, token string, lifetime time.Duration) {
	_ = json.NewEncoder(w).Encode(object{
		"access_token": token, "token_type": "Bearer", "resource": r.URL.Query().Get("resource"),
		"expires_on": strconv.FormatInt(time.Now().Add(lifetime).Unix(), 10),
	})
}

// IdentityEnv makes the Azure SDK ask the endpoint at the URL for its token, and no other.
func IdentityEnv(url string) []string {
	return []string{"AZURE_TOKEN_CREDENTIALS=ManagedIdentityCredential", "IDENTITY_ENDPOINT=" + url, "IDENTITY_HEADER=stand-in"}
}
