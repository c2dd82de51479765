//go:build e2e

package browser

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/report/reporttest"
	"keda-backlog-exporter/internal/web"
)

// The demo is too small and too tidy for this, so the fleet is made up.
func TestALargeFleetWithLongNamesBehindAPathPrefix(t *testing.T) {
	const prefix = "/api/v1/namespaces/monitoring/services/exporter:9877/proxy"
	long := reporttest.Stuck(strings.Repeat("n", 63), strings.Repeat("w", 253))
	fleet := reporttest.Fleet(append(reporttest.Large(4999).Workloads, long)...)
	server := httptest.NewServer(http.StripPrefix(prefix, web.Handler(func() *assess.Fleet { return fleet })))
	t.Cleanup(server.Close)

	b := newTab(t, server.URL+prefix+"/")
	b.open("")
	b.follow("[rel=next]")
	if pages := b.texts(".pages")[0]; len(b.texts(".name")) != 100 || !strings.Contains(pages, "101 to 200 of 5000") {
		t.Errorf("the second page has %d rows, and says %q", len(b.texts(".name")), pages)
	}
	for _, width := range []int64{desktopWidth, 920, phoneWidth} {
		b.resize(width)
		b.open("?q=wwww")
		b.wantFit()
		b.follow(".name")
		b.wantFit()
	}
}
