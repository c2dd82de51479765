package report

import (
	"net/url"
	"strings"
	"testing"

	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/report/reporttest"
	"keda-backlog-exporter/internal/workload"
)

func namesakes() *assess.Fleet {
	return reporttest.Fleet(
		reporttest.Stuck("payments", "thumbnails"), reporttest.Blind("shop", "audit"),
		reporttest.Job("shop", "orders", assess.Healthy), reporttest.Object("shop", "orders", assess.Idle), reporttest.Job("bank", "orders", assess.Idle))
}

func parse(t *testing.T, text string) (Query, error) {
	t.Helper()
	values, err := url.ParseQuery(text)
	if err != nil {
		t.Fatal(err)
	}
	return ParseQuery(values)
}

func TestQueriesPickWorkloadsAndSurviveTheWire(t *testing.T) {
	for text, want := range map[string]string{
		"q=&state=":                         "payments/thumbnails shop/audit shop/orders bank/orders shop/orders",
		"namespace=bank&namespace=payments": "payments/thumbnails bank/orders",
		"kind=so":                           "shop/orders",
		"name=order":                        "",
		"name=orders&verdict=idle&kind=sj":  "bank/orders",
		"state=faulty&state=unknown":        "payments/thumbnails shop/audit",
		"selector=team+in+(bank,payments)":  "payments/thumbnails bank/orders",
		"selector=!team":                    "shop/audit",
		"q=ORD+bank":                        "bank/orders",
		"q=thumbnails-dlq":                  "payments/thumbnails",
		"q=team%3Dpay+stuck":                "payments/thumbnails",
	} {
		query, err := parse(t, text)
		if err == nil {
			query, err = parse(t, query.Values().Encode())
		}
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		var got []string
		for _, a := range query.Apply(namesakes()).Workloads {
			got = append(got, a.String())
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s picks %v, want %s", text, got, want)
		}
	}
}

func TestBadQueriesAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"namespaces=shop": "not a parameter", "kind=pod": "not a kind", "state=bad": "not a state", "verdict=stuck": "not a verdict",
		"selector=a+b": "bad label selector", "q=" + strings.Repeat("a+", 17): "at most 16 words",
	} {
		if _, err := parse(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestReferencesFollowKubectl(t *testing.T) {
	for text, want := range map[string]workload.Kind{
		"a.b": "", "sj/a.b": workload.ScaledJob, "ScaledJob/a.b": workload.ScaledJob, "scaledjobs.keda.sh/a.b": workload.ScaledJob,
		"so a.b": workload.ScaledObject, "containerappjob/a.b": workload.ContainerAppJob,
	} {
		if key, err := ParseReference(strings.Fields(text)); err != nil || key != (workload.Key{Kind: want, Name: "a.b"}) {
			t.Errorf("%s gives %+v, %v", text, key, err)
		}
	}
	for _, text := range []string{"", "sj/", "/a", "shop/sj/orders", "sj/a sj/b"} {
		if _, err := ParseReference(strings.Fields(text)); err == nil || !strings.Contains(err.Error(), "-n") {
			t.Errorf("%q gives %v", text, err)
		}
	}
}

func TestANameMustPickOneWorkload(t *testing.T) {
	problem := func(fleet *assess.Fleet, query Query) string {
		t.Helper()
		_, err := query.One(fleet)
		if err == nil {
			t.Fatalf("%+v picks one", query)
		}
		return err.Error()
	}
	fleet, shop := namesakes(), []string{"shop"}
	wantInOrder(t, problem(fleet, Query{Namespaces: shop, Name: "orders"}), `"orders" names 2 workloads`, "scaledjob/orders -n shop", "scaledobject/orders -n shop")
	wantInOrder(t, problem(fleet, Query{Namespaces: shop, Name: "thumbnails"}), `no workload named "thumbnails" in namespace shop`, "scaledjob/thumbnails -n payments")
	wantInOrder(t, problem(fleet, Query{Kind: workload.ScaledJob, Name: "x"}), `no ScaledJob named "x" in any namespace`, "status -A")
	wantInOrder(t, problem(fleet, Query{Namespaces: shop, Name: "x"}), "in namespace shop. Use -A")
	for _, slip := range []string{"thumbnail", "Thumbnails", "thumbnials", "thumbnails-lppvf-2d4v4"} {
		if got := problem(fleet, Query{Name: slip}); !strings.HasSuffix(got, "did you mean:\n  scaledjob/thumbnails -n payments") {
			t.Errorf("%s gives %s", slip, got)
		}
	}
	fleet.Sources[0].Status, fleet.Sources[0].Advice = workload.StatusDenied, "Grant list."
	wantInOrder(t, problem(fleet, Query{Name: "x"}), "as far as can be seen", "kubernetes: Grant list.")
}
