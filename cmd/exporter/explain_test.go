package main

import (
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"

	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/report/reporttest"
	"keda-backlog-exporter/internal/web"
)

func TestExplainTakesANameAsReportsWriteIt(t *testing.T) {
	fleet := reporttest.Fleet(reporttest.Stuck("shop", "orders"), reporttest.Job("bank", "orders", assess.Idle))
	server := httptest.NewServer(web.Handler(func() *assess.Fleet { return fleet }))
	defer server.Close()
	const faulty, well = "exit code 1", "<nil>"
	for line, want := range map[string]string{
		"shop/orders":           faulty,
		"shop/orders -n shop":   faulty,
		"bank/orders -A":        well,
		"sj/orders -n bank":     well,
		"shop/orders -n bank":   `"shop" is neither the namespace given with -n nor a kind`,
		"deploy orders -n shop": `"deploy" is not a kind`,
		"deploy/orders":         `no workload named "orders" in namespace deploy; did you mean`,
	} {
		if err := run(t.Context(), strings.Fields("explain "+line+" --exporter-url="+server.URL)); !strings.HasPrefix(fmt.Sprint(err), want) {
			t.Errorf("%s gives %v, want %s", line, err, want)
		}
	}
}
