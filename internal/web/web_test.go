package web

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/html"

	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/report"
	"keda-backlog-exporter/internal/report/reporttest"
	"keda-backlog-exporter/internal/workload"
)

func handlerOf(fleet *assess.Fleet) http.Handler {
	return Handler(func() *assess.Fleet { return fleet })
}

func sample() *assess.Fleet {
	return reporttest.Fleet(reporttest.Stuck("payments", "thumbnails"), reporttest.Blind("shop", "audit"), reporttest.Object("shop", "orders", assess.Healthy))
}

func get(t testing.TB, handler http.Handler, target string, wantStatus int) *httptest.ResponseRecorder {
	t.Helper()
	response := httptest.NewRecorder()
	handler.ServeHTTP(response, httptest.NewRequestWithContext(t.Context(), http.MethodGet, target, nil))
	if response.Code != wantStatus {
		t.Fatalf("GET %.200s: %d, want %d:\n%s", target, response.Code, wantStatus, response.Body)
	}
	return response
}

type document struct{ *html.Node }

func open(t *testing.T, handler http.Handler, target string) document {
	t.Helper()
	root, err := html.Parse(get(t, handler, target, http.StatusOK).Body)
	if err != nil {
		t.Fatal(err)
	}
	return document{root}
}

func (d document) attribute(name string) string {
	for _, attribute := range d.Attr {
		if attribute.Key == name {
			return attribute.Val
		}
	}
	return ""
}

// all finds the elements whose attribute holds the word.
func (d document) all(attribute, word string) (found []document) {
	for node := range d.Descendants() {
		if slices.Contains(strings.Fields(document{node}.attribute(attribute)), word) {
			found = append(found, document{node})
		}
	}
	return found
}

func (d document) text() string {
	var text strings.Builder
	for node := range d.Descendants() {
		if node.Type == html.TextNode {
			text.WriteString(node.Data)
		}
	}
	return strings.Join(strings.Fields(text.String()), " ")
}

func (d document) names() (names []string) {
	for _, link := range d.all("class", "name") {
		names = append(names, link.text())
	}
	return names
}

func (d document) wantText(t *testing.T, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(d.text(), part) {
			t.Errorf("%q is not in: %s", part, d.text())
		}
	}
}

func TestTheFleetPageSaysWhatIsWrongAndWhatToDo(t *testing.T) {
	fleet := sample()
	page := open(t, handlerOf(fleet), "/")
	if got, want := page.names(), []string{"payments/thumbnails", "shop/audit", "shop/orders"}; !slices.Equal(got, want) {
		t.Errorf("rows %v, want %v", got, want)
	}
	page.wantText(t, "1 of 3 workloads needs attention", "image thumbs:v2.2 cannot be pulled", "Do Remove the cause", "18 stuck", "sqs ok")
	if len(page.all("id", "replay"))+len(page.all("class", "notice")) > 0 {
		t.Errorf("a live fleet with healthy sources has a banner: %s", page.text())
	}

	fleet.Replay, fleet.Sources[0].Status, fleet.Sources[0].Advice = true, workload.StatusDenied, "Grant list on Jobs."
	open(t, handlerOf(fleet), "/").wantText(t, report.ReplayNote, "kubernetes: denied. Grant list on Jobs.", "workloads that cannot be seen")
}

func TestTheHeadlineFollowsTheScopeButNotASearch(t *testing.T) {
	for target, want := range map[string]string{
		"/?selector=team%3Dshop": "No fault in 1 workload", "/?namespace=shop": "1 of 2 workloads cannot be judged",
		"/?namespace=bank": "No workloads found", "/?q=orders&state=ok": "1 of 3 workloads needs attention",
	} {
		open(t, handlerOf(sample()), target).wantText(t, want)
	}
}

func TestTheWorkloadPageExplains(t *testing.T) {
	page := open(t, handlerOf(sample()), "/workloads/payments/ScaledJob/thumbnails")
	page.wantText(t, "Do not raise the maximum", "thumbnails-a-p", "FailedCreate", "20 wanted - 20 running", "no_deadline", "kubectl -n payments describe pod/thumbnails-a-p")
	if plots, runbooks := len(page.all("role", "img")), len(page.all("id", "runbook")); plots != 4 || runbooks != 1 {
		t.Errorf("%d plots and %d runbook links, want 4 and 1", plots, runbooks)
	}
}

func TestAWorkloadWithoutReadingsHasNoLinesOrZeros(t *testing.T) {
	page := open(t, handlerOf(sample()), "/workloads/shop/ScaledJob/audit")
	if len(page.all("class", "line")) > 0 || regexp.MustCompile(`\b0\b`).MatchString(page.text()) {
		t.Errorf("unknown is shown as a number: %s", page.text())
	}
	page.wantText(t, "No reading in the last 10 min")
}

func TestPagingVisitsEveryMatchOnce(t *testing.T) {
	fleet := reporttest.Large(500)
	var got, want []string
	for _, a := range fleet.Workloads {
		if a.Verdict.Class.Faulty() {
			want = append(want, a.String())
		}
	}
	for target := "/?state=faulty"; target != ""; {
		page := open(t, handlerOf(fleet), target)
		if len(page.names()) > pageSize {
			t.Fatalf("%s has %d rows", target, len(page.names()))
		}
		got, target = append(got, page.names()...), ""
		for _, next := range page.all("rel", "next") {
			target = "/" + next.attribute("href")
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("visited %d workloads, want these %d in order: %v", len(got), len(want), want)
	}
	open(t, handlerOf(fleet), "/?page=9223372036854775807").wantText(t, "401 to 500 of 500")
}

func TestEachChipLeadsToAsManyAsItCounts(t *testing.T) {
	handler := handlerOf(reporttest.Large(500))
	chips := open(t, handler, "/?q=team-7&state=ok").all("class", "chip")
	if len(chips) < len(assess.Verdicts) {
		t.Fatalf("only %d chips", len(chips))
	}
	for _, chip := range chips {
		if rows := len(open(t, handler, "/"+chip.attribute("href")).names()); !strings.HasSuffix(chip.text(), fmt.Sprint(" ", rows)) {
			t.Errorf("chip %q leads to %d rows", chip.text(), rows)
		}
	}
}

func TestEveryLinkWorksBehindAPathPrefix(t *testing.T) {
	const prefix = "/api/v1/namespaces/monitoring/services/exporter:9877/proxy"
	handler := http.StripPrefix(prefix, handlerOf(sample()))
	queue, seen := []*url.URL{{Path: prefix + "/"}}, map[string]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		here := queue[0]
		if seen[here.String()] || strings.HasPrefix(here.Path, prefix+"/runbooks/") {
			continue
		}
		seen[here.String()] = true
		for node := range open(t, handler, here.String()).Descendants() {
			for _, attribute := range node.Attr {
				if !slices.Contains([]string{"href", "src", "action"}, attribute.Key) {
					continue
				}
				there, err := here.Parse(attribute.Val)
				if err != nil || there.Host != "" || !strings.HasPrefix(there.Path, prefix+"/") {
					t.Fatalf("%s links to %q: %v", here, attribute.Val, err)
				}
				queue = append(queue, there)
			}
		}
	}
	for _, path := range []string{"/static/style.css", "/workloads/shop/ScaledObject/orders?refresh=on", "/api/v1/workloads/shop/ScaledJob/audit"} {
		if !seen[prefix+path] {
			t.Errorf("no link leads to %s", path)
		}
	}
}

func TestTenantTextStaysText(t *testing.T) {
	const markup = `"'></title><marquee onstart=x>?a#b%2F/`
	handler := handlerOf(reporttest.Quoting(markup + "\x1b\u202e"))
	list := open(t, handler, "/?q="+url.QueryEscape(markup))
	for _, page := range []document{list, open(t, handler, "/"+list.all("class", "name")[0].attribute("href"))} {
		page.wantText(t, markup+`\u001b\u202e`)
		for node := range page.Descendants() {
			if node.Type == html.ElementNode && node.Data == "marquee" || (document{node}).attribute("onstart") != "" {
				t.Errorf("markup got through: %+v", node)
			}
		}
	}
	if policy := get(t, handler, "/", http.StatusOK).Header().Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
		t.Errorf("the policy is %q", policy)
	}
}

func TestOnlyTheWorkloadEndpointHasHistory(t *testing.T) {
	fleet := sample()
	for target, want := range map[string]int{"/api/v1/workloads?state=faulty": 0, "/api/v1/workloads/payments/sj/thumbnails": 40} {
		var got assess.Fleet
		if err := json.Unmarshal(get(t, handlerOf(fleet), target, http.StatusOK).Body.Bytes(), &got); err != nil {
			t.Fatal(err)
		}
		if len(got.Workloads) != 1 || len(got.Workloads[0].History) != want || len(got.Sources) != 3 {
			t.Errorf("%s gives %+v", target, got)
		}
	}
	if len(fleet.Workloads) != 3 || len(fleet.Workloads[0].History) != 40 {
		t.Error("the published fleet was changed")
	}
}

func TestTheAPIWritesUnknownAsNullAndNothingAsAnEmptyList(t *testing.T) {
	for target, want := range map[string]string{"/api/v1/workloads?name=audit": `"backlog":{"messages":null`, "/api/v1/workloads?name=none": `"workloads":[]`} {
		if body := get(t, handlerOf(sample()), target, http.StatusOK).Body.String(); !strings.Contains(body, want) {
			t.Errorf("%s lacks %s: %s", target, want, body)
		}
	}
}

func TestAnswersAreCompressedWithGzipOnly(t *testing.T) {
	request, response := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil), httptest.NewRecorder()
	request.Header.Set("Accept-Encoding", "gzip, deflate, br, zstd")
	handlerOf(sample()).ServeHTTP(response, request)
	if got := response.Header().Get("Content-Encoding"); got != "gzip" {
		t.Errorf("the encoding is %q", got)
	}
}

func TestBadRequestsAreExplained(t *testing.T) {
	for _, c := range []struct {
		fleet  *assess.Fleet
		target string
		status int
		want   string
	}{
		{nil, "/", http.StatusServiceUnavailable, "is starting"},
		{nil, "/api/v1/workloads", http.StatusServiceUnavailable, `{"error":"the exporter is starting`},
		{sample(), "/?page=0", http.StatusBadRequest, "page must be"},
		{sample(), "/?q=%zz", http.StatusBadRequest, "invalid URL escape"},
		{sample(), "/api/v1/workloads?team=a", http.StatusBadRequest, "not a parameter"},
		{sample(), "/api/v1/workloads?q=" + strings.Repeat("a", report.MaxQueryBytes), http.StatusRequestURITooLong, "at most 8192 bytes"},
		{sample(), "/workloads/shop/sj/gone", http.StatusNotFound, "no ScaledJob named"},
		{sample(), "/api/v1/workloads/shop/pod/a", http.StatusNotFound, "not a kind"},
		{sample(), "/static/..%2Ftemplates%2Fframe.html", http.StatusBadRequest, "invalid"},
		{sample(), "/debug/pprof/", http.StatusNotFound, "not found"},
	} {
		if body := get(t, handlerOf(c.fleet), c.target, c.status).Body.String(); !strings.Contains(body, c.want) {
			t.Errorf("%.80s does not say %q: %s", c.target, c.want, body)
		}
	}
}

func BenchmarkHandler(b *testing.B) {
	for _, size := range reporttest.Sizes {
		handler := handlerOf(reporttest.Large(size))
		for _, view := range [][2]string{
			{"page", "/"}, {"search", "/?q=worker-3"}, {"workload", "/workloads/team-3/ScaledJob/worker-3"},
			{"api", "/api/v1/workloads"}, {"api-workload", "/api/v1/workloads/team-3/ScaledJob/worker-3"},
		} {
			b.Run(fmt.Sprintf("%s/%d", view[0], size), func(b *testing.B) {
				b.ReportAllocs()
				b.SetBytes(int64(get(b, handler, view[1], http.StatusOK).Body.Len()))
				request := httptest.NewRequestWithContext(b.Context(), http.MethodGet, view[1], nil)
				for b.Loop() {
					handler.ServeHTTP(&httptest.ResponseRecorder{}, request)
				}
			})
		}
	}
}
