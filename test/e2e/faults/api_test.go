//go:build e2e

package faults

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"keda-backlog-exporter/alerts"
	"keda-backlog-exporter/internal/workload"
	"keda-backlog-exporter/test/lab"
)

var apiTrials = []trial{
	{"API refused", func(t *testing.T, l *lab.Lab) {
		s, gates := gatedScene(t, l)
		s.survive(s.apiFault(gates.each((*gate).refuse), gates.each((*gate).listen), workload.StatusUnreachable))
	}},
	{"API hung", func(t *testing.T, l *lab.Lab) {
		s, gates := gatedScene(t, l)
		s.survive(s.apiFault(gates.each((*gate).hang), gates.each((*gate).flow), workload.StatusTimeout))
	}},
	{"watch expired", testWatchExpired},
	{"relist hung", testRelistHung},
	{"rights withdrawn", testRightsWithdrawn},
	{"clock behind", func(t *testing.T, l *lab.Lab) { testSkewedClock(t, l, 3*time.Hour) }},
	{"clock ahead", func(t *testing.T, l *lab.Lab) { testSkewedClock(t, l, -3*time.Hour) }},
}

// pagedLists stands for an API server that cannot stream lists.
var pagedLists = []string{"KUBE_FEATURE_WatchListClient=false"}

var lostKubernetes = labels{"alertname": alerts.SourceLost, "source": "kubernetes"}

type gates []*gate

func (all gates) each(act func(*gate)) func() {
	return func() {
		for _, g := range all {
			act(g)
		}
	}
}

// gatedScene has two exporters: one streams its lists and the other pages them.
func gatedScene(t *testing.T, l *lab.Lab) (*scene, gates) {
	t.Helper()
	s := newScene(t, l)
	streaming, first := newAPIGate(t, l)
	paging, second := newAPIGate(t, l)
	second.Env = pagedLists
	s.start(first, second)
	if streaming.streamed.Load() == 0 || streaming.paged.Load() > 0 || paging.streamed.Load() > 0 || paging.paged.Load() == 0 {
		t.Fatal("the two exporters do not list in the two ways")
	}
	return s, gates{streaming, paging}
}

// apiFault has a Job finish unseen. It is still there afterwards, so it must be counted, once.
func (s *scene) apiFault(inject, heal func(), reason workload.Reason) fault {
	return fault{
		inject: inject, heal: heal, alert: lostKubernetes,
		seen:      all(down("kubernetes", reason), s.up("keda", "sqs")),
		meanwhile: func() { s.finishJob() },
	}
}

func testWatchExpired(t *testing.T, l *lab.Lab) {
	s, gates := gatedScene(t, l)
	ctx, jobs := t.Context(), l.Client.BatchV1().Jobs(s.workload.Namespace)
	s.addJobs(1, lab.Worker{Mode: lab.Idle})
	s.awaitWell()
	var doomed string
	for _, job := range must(jobs.List(ctx, metav1.ListOptions{}))(t).Items {
		if !strings.Contains(job.Spec.Template.Spec.Containers[0].Env[0].Value, "mode") {
			doomed = job.Name
		}
	}
	lists := func(g *gate) int64 { return g.streamed.Load() + g.paged.Load() }
	before := []int64{lists(gates[0]), lists(gates[1])}

	// In the gap one Job finishes and stays, and one goes in a way that nobody sees.
	gates.each((*gate).hang)()
	lab.Must(t, jobs.Delete(ctx, doomed, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}))
	s.finishJob()
	gates.each(func(g *gate) {
		g.expireWatches()
		g.endWatches()
		g.flow()
	})()
	s.within(noticeWithin, all(s.up("kubernetes"), is(1, unseenEnds)))
	for i, g := range gates {
		if lists(g) == before[i] {
			t.Errorf("exporter %d did not list again", i)
		}
	}
	s.finishJob()
	s.awaitWell()
}

// The server answers small requests, so only the age of the records can give the fault away.
func testRelistHung(t *testing.T, l *lab.Lab) {
	s, gates := gatedScene(t, l)
	release := make(chan struct{})
	s.survive(s.apiFault(gates.each(func(g *gate) {
		expire := g.expiring()
		g.answerWith(func(w http.ResponseWriter, r *http.Request) {
			if query := r.URL.Query(); query.Has("sendInitialEvents") || query.Has("limit") {
				select {
				case <-release:
				case <-r.Context().Done():
				}
			}
			expire(w, r)
		})
		g.endWatches()
	}), func() {
		gates.each((*gate).pass)()
		close(release)
	}, workload.StatusStale))
}

const binding = `
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: %[1]s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, namespace: %[1]s, name: exporter}]
`

func testRightsWithdrawn(t *testing.T, l *lab.Lab) {
	s := newScene(t, l)
	ctx, namespace := t.Context(), s.workload.Namespace
	grant := func() { lab.Must(t, l.Apply(ctx, namespace, fmt.Sprintf(binding, namespace))) }
	grant()
	lab.Must(t, l.Apply(ctx, lab.KEDANamespace, fmt.Sprintf(binding, namespace)))
	lab.Must(t, l.Apply(ctx, namespace, `{apiVersion: v1, kind: ServiceAccount, metadata: {name: exporter}}`))
	kubeconfig := must(l.ServiceAccountKubeconfig(ctx, namespace, "exporter"))(t)
	s.start(lab.ExporterOptions{Kubeconfig: kubeconfig})
	withdrawal := s.apiFault(func() {
		lab.Must(t, l.Client.RbacV1().RoleBindings(namespace).Delete(ctx, namespace, metav1.DeleteOptions{}))
	}, grant, workload.StatusDenied)
	withdrawal.advice = "RBAC role"
	s.survive(withdrawal)

	t.Log("one namespace of two is closed")
	s.observers, s.succeeded, s.shifting = nil, 0, true
	s.observeAs(namespace+"-partly", lab.ExporterOptions{Kubeconfig: kubeconfig, Args: []string{"--namespace=closed"}})
	s.within(patience, all(s.up("kubernetes", "keda", "sqs"), is(1, "keda_backlog_source_blind_namespaces", "source", "kubernetes")))
	s.awaitAlert("firing", labels{"alertname": alerts.NamespaceUnreadable})
	s.expectAlerts(alerts.NamespaceUnreadable)
}

// By the wrong clock, a new Job would be hours overdue or never due.
func testSkewedClock(t *testing.T, l *lab.Lab, skew time.Duration) {
	s := newScene(t, l)
	g, options := newAPIGate(t, l)
	g.shiftTime(skew)
	s.start(options)

	began := time.Now()
	s.addJobs(1, lab.Worker{Mode: lab.NeverStart})
	s.within(patience, is(1, slots, "state", "stuck"))
	// The two clocks are compared in whole seconds.
	if waited := time.Since(began); waited < lab.StartGrace-3*time.Second {
		t.Errorf("the slot was called stuck after %s, within its grace of %s", waited, lab.StartGrace)
	}
	s.within(noticeWithin, all(s.up("keda", "sqs"), is(1, finished, "outcome", "succeeded")))
}

// TestControlPlane does to the real API server what the gates imitate. Here KEDA loses it too.
func TestControlPlane(t *testing.T) {
	t.Parallel()
	ctx, l := t.Context(), lab.New(t, lab.Options{Parts: lab.Controllers | lab.Node | lab.SQS})
	s := emptyScene(t, l)
	s.observe(lab.ExporterOptions{})
	s.observe(lab.ExporterOptions{Env: pagedLists})
	noCRDs := all(down("kubernetes", workload.StatusNotFound), absent(workloadInfo))
	stage := func() {
		s.shifting = true
		s.deploy()
		s.fill()
		s.start()
	}

	t.Log("no CRDs at the start, and so no operator")
	s.within(noticeWithin, noCRDs)
	s.expectAdvice("CRDs are not installed")
	var operator *lab.Operator
	s.neverSeen([]string{"kubernetes", "keda"}, func() {
		lab.Must(t, l.InstallCRDs(ctx))
		operator = must(l.StartOperator(ctx, lab.OperatorOptions{}))(t)
		stage()
	})

	t.Log("the API server frozen")
	s.survive(fault{
		inject: l.APIServer.Freeze, heal: l.APIServer.Thaw, alert: lostKubernetes,
		seen: all(down("kubernetes", workload.StatusTimeout, workload.StatusUnreachable), s.up("sqs")),
	})
	t.Log("the API server killed")
	s.survive(fault{
		inject: l.APIServer.Kill, alert: lostKubernetes,
		seen: all(down("kubernetes", workload.StatusUnreachable), s.up("sqs")),
		heal: func() {
			lab.Must(t, l.APIServer.Start(ctx))
			// In a cluster these lose their leases and restart. Left running, they would back off for up to a minute.
			for _, p := range []*lab.Process{operator.Process, l.ControllerManager} {
				p.Kill()
				lab.Must(t, p.Start(ctx))
			}
		},
	})
	// The node backs off too, and until it is back a new Job would really be stuck.
	lab.Must(t, l.Apply(ctx, s.workload.Namespace, `{apiVersion: v1, kind: Pod, metadata: {name: scout}, spec: {containers: [{name: worker, image: "scout:v1"}]}}`))
	must(l.Kubectl(ctx, "wait", "pod/scout", "--namespace="+s.workload.Namespace, "--for=condition=Ready", "--timeout="+patience.String()))(t)
	s.finishJob()
	s.awaitWell()
	s.expectAlerts()

	t.Log("the CRDs removed and installed again")
	s.survive(fault{
		inject: func() {
			s.shifting = true
			must(l.Kubectl(ctx, "delete", "crd", "scaledjobs.keda.sh", "scaledobjects.keda.sh", "--wait=false"))(t)
		},
		seen: noCRDs, alert: lostKubernetes,
		heal: func() {
			// The counters are those of a new workload, and so are the Jobs and the queue.
			s.resetCounters()
			must(l.Kubectl(ctx, "delete", "jobs", "--all", "--namespace="+s.workload.Namespace, "--wait=false"))(t)
			lab.Must(t, s.queue.Delete(ctx))
			must(l.SQS.CreateQueue(ctx, s.queue.Name, lab.QueueOptions{DeadLetter: s.dead}))(t)
			lab.Must(t, l.InstallCRDs(ctx))
			lab.Must(t, operator.Restart(ctx))
			stage()
		},
	})
}
