// Package web serves the status page and the JSON API. Pages are rendered here,
// run no script, and link only by relative paths, so that they work behind any
// path prefix.
package web

import (
	"embed"
	"fmt"
	"net/http"
	"net/url"

	"github.com/klauspost/compress/gzhttp"

	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/report"
)

//go:embed static templates
var files embed.FS

const contentSecurityPolicy = "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

const keyPattern = "/{namespace}/{kind}/{name}"

// Handler serves views of whatever fleet returns, which is nil until there is one.
func Handler(fleet func() *assess.Fleet) http.Handler {
	mux := http.NewServeMux()
	route := func(pattern string, serve view, fail func(http.ResponseWriter, *http.Request, *failure)) {
		mux.HandleFunc("GET "+pattern, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Cache-Control", "no-store")
			if problem := serve.on(w, r, fleet()); problem != nil {
				fail(w, r, problem)
			}
		})
	}
	route("/{$}", serveFleetPage, failPage)
	route("/workloads"+keyPattern, serveWorkloadPage, failPage)
	route("/"+report.APIPath, serveList, failJSON)
	route("/"+report.APIPath+keyPattern, serveWorkload, failJSON)
	mux.HandleFunc("GET /static/{file}", func(w http.ResponseWriter, r *http.Request) {
		http.ServeFileFS(w, r, files, "static/"+r.PathValue("file"))
	})
	// The API server's proxy reads the HTML that it passes on, and knows gzip but not zstd.
	compress, _ := gzhttp.NewWrapper(gzhttp.EnableZstd(false)) // Only bad options fail.
	return compress(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentSecurityPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "same-origin")
		mux.ServeHTTP(w, r)
	}))
}

// A view answers a request, or writes nothing and says why it cannot.
type view func(w http.ResponseWriter, r *http.Request, fleet *assess.Fleet, parameters url.Values) *failure

type failure struct {
	Status  int
	Message string
}

func badRequest(err error) *failure { return &failure{http.StatusBadRequest, err.Error()} }

func (serve view) on(w http.ResponseWriter, r *http.Request, fleet *assess.Fleet) *failure {
	if len(r.URL.RawQuery) > report.MaxQueryBytes {
		return &failure{http.StatusRequestURITooLong, fmt.Sprintf("a query takes at most %d bytes", report.MaxQueryBytes)}
	}
	parameters, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return badRequest(err)
	}
	if fleet == nil {
		return &failure{http.StatusServiceUnavailable, "the exporter is starting and has read nothing yet"}
	}
	return serve(w, r, fleet, parameters)
}

// named returns the fleet with only the workload that the request's path names.
func named(r *http.Request, fleet *assess.Fleet) (*assess.Fleet, *failure) {
	kind, err := report.ParseKind(r.PathValue("kind"))
	if err == nil {
		fleet, err = report.Query{Namespaces: []string{r.PathValue("namespace")}, Kind: kind, Name: r.PathValue("name")}.One(fleet)
	}
	if err != nil {
		return nil, &failure{http.StatusNotFound, err.Error()}
	}
	return fleet, nil
}
