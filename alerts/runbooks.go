package alerts

import (
	"bytes"
	"cmp"
	"net/http"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"

	"keda-backlog-exporter/docs/runbooks"
)

const runbookHead = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Runbooks · keda-backlog-exporter</title>
<style>
:root { color-scheme: light dark }
body { font: 16px/1.5 system-ui, sans-serif; max-width: 52rem; margin: 0 auto; padding: 1rem }
h1 { font-size: 1.5rem; overflow-wrap: anywhere }
pre { background: #8882; padding: .75rem; overflow-x: auto }
table { display: block; border-collapse: collapse; overflow-x: auto }
th, td { border-bottom: 1px solid #8886; padding: .4rem .6rem; text-align: left; vertical-align: top }
</style>
<nav><a href="../">Workloads</a> · <a href="./">Runbooks</a></nav>
`

// RunbookHandler serves the runbooks as HTML: an index at /runbooks/, and each
// page by its name, with or without .md, so that links work here and in the repository.
func RunbookHandler() http.Handler {
	markdown := goldmark.New(goldmark.WithExtensions(extension.Table), goldmark.WithParserOptions(parser.WithAutoHeadingID()))
	mux := http.NewServeMux()
	mux.HandleFunc("GET /runbooks/{page...}", func(w http.ResponseWriter, r *http.Request) {
		name := cmp.Or(strings.TrimSuffix(r.PathValue("page"), ".md"), "README")
		source, err := runbooks.Pages.ReadFile(name + ".md")
		if err != nil {
			http.NotFound(w, r)
			return
		}
		page := bytes.NewBufferString(runbookHead)
		if err := markdown.Convert(source, page); err != nil {
			http.Error(w, "the runbook cannot be rendered", http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'")
		_, _ = page.WriteTo(w) // The client has gone.
	})
	return mux
}
