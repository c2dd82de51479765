//go:build e2e

package faults

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"keda-backlog-exporter/alerts"
	"keda-backlog-exporter/internal/workload"
	"keda-backlog-exporter/test/lab"
)

var kedaTrials = []trial{
	{"KEDA garbage", func(t *testing.T, l *lab.Lab) {
		testBadPage(t, l, func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, "<html>\x00\xff\nkeda_scaler_metrics_value{scaledObject=\"orders 7\n")
		}, workload.StatusMalformed)
	}},
	{"KEDA endless body", func(t *testing.T, l *lab.Lab) {
		filler := strings.Repeat("go_filler{padding=\""+strings.Repeat("x", 1000)+"\"} 1\n", 1000)
		testBadPage(t, l, func(w http.ResponseWriter, _ *http.Request) {
			_, err := io.WriteString(w, "keda_build_info{version=\"2.20.2\"} 1\n")
			for err == nil {
				_, err = io.WriteString(w, filler)
			}
			// The size limit or the time limit, whichever comes first.
		}, workload.StatusMalformed, workload.StatusTimeout)
	}},
	{"huge trigger name", testHugeTriggerName},
}

var operatorDown = labels{"alertname": alerts.OperatorDown}

func (s *scene) kedaFault(inject, heal func(), reasons ...workload.Reason) fault {
	return fault{inject: inject, heal: heal, alert: operatorDown, seen: all(down("keda", reasons...), s.up("kubernetes", "sqs"))}
}

func testBadPage(t *testing.T, l *lab.Lab, page http.HandlerFunc, reasons ...workload.Reason) {
	s := newScene(t, l)
	g, options := newKEDAGate(t, l)
	s.start(options)
	s.survive(s.kedaFault(func() { g.answerWith(page) }, g.pass, reasons...))
}

// KEDA copies a trigger's name into the labels of the page that every workload's values come from.
func testHugeTriggerName(t *testing.T, l *lab.Lab) {
	s := newScene(t, l)
	neighbour := emptyScene(t, l)
	neighbour.workload.Namespace += "-neighbour"
	neighbour.workload.Triggers[0].Name = strings.Repeat("n", 70<<10)
	neighbour.workload.Triggers[0].Metadata["activationQueueLength"] = "100"
	neighbour.deploy()
	s.until(func() error {
		if !strings.Contains(get(t, l.Operator.MetricsURL), neighbour.workload.Triggers[0].Name) {
			return fmt.Errorf("the name is not on KEDA's page")
		}
		return nil
	})
	s.start(lab.ExporterOptions{})
}

// TestOperator breaks the real operator, whose pod the exporter finds unaided, and then the broker that both read.
func TestOperator(t *testing.T) {
	t.Parallel()
	ctx, l := t.Context(), lab.New(t, lab.Options{Parts: lab.Cluster | lab.SQS, Operator: lab.OperatorOptions{MetricsOff: true}})
	operator := l.Operator
	replace := func(options lab.OperatorOptions) {
		operator.Kill()
		lab.Must(t, l.Client.CoreV1().Pods(lab.KEDANamespace).Delete(ctx, operator.PodName, metav1.DeleteOptions{}))
		operator = must(l.StartOperator(ctx, options))(t)
	}
	s := newScene(t, l)

	t.Log("metrics off, as in a stock install")
	s.observe(lab.ExporterOptions{})
	s.within(patience, all(down("keda", workload.StatusDisabled), s.up("kubernetes", "sqs")))
	s.expectAdvice("prometheus.operator.enabled=true")
	s.neverSeen([]string{"keda"}, func() {
		replace(lab.OperatorOptions{})
		s.start()
	})

	t.Log("frozen")
	s.survive(s.kedaFault(operator.Freeze, operator.Thaw, workload.StatusTimeout))
	t.Log("killed and restarted")
	s.survive(s.kedaFault(operator.Kill, func() { lab.Must(t, operator.Start(ctx)) }, workload.StatusUnreachable))
	t.Log("metrics turned off")
	s.survive(s.kedaFault(
		func() { replace(lab.OperatorOptions{MetricsOff: true}) },
		func() { replace(lab.OperatorOptions{LeaderElect: true}) },
		workload.StatusDisabled))

	t.Log("a change of leader")
	standby := must(l.StartOperator(ctx, lab.OperatorOptions{LeaderElect: true}))(t)
	s.awaitWell()
	// The standby answers, with no series, until the lease runs out. The dead leader's pod stays.
	// A lease does not run on lab time, so the test says when it ends.
	leaseLasts := func(seconds int) {
		must(l.Kubectl(ctx, "patch", "lease", "operator.keda.sh", "--namespace="+lab.KEDANamespace, fmt.Sprintf(`--patch={"spec": {"leaseDurationSeconds": %d}}`, seconds)))(t)
	}
	s.survive(s.kedaFault(func() {
		operator.Kill()
		leaseLasts(3600)
	}, func() { leaseLasts(1) }, workload.StatusUnreachable))
	if !strings.Contains(get(t, standby.MetricsURL), "keda_scaler_metrics_value{") {
		t.Error("the values are not the standby's")
	}

	t.Log("SQS frozen for KEDA and the exporter alike")
	s.survive(fault{
		inject: l.SQS.Freeze, heal: l.SQS.Thaw, alert: lostSQS,
		seen: all(down("sqs", workload.StatusTimeout), absent(messages), absent(triggerValue), s.up("kubernetes")),
	})
}
