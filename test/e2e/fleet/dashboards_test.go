//go:build e2e

package fleet

import (
	"math"
	"slices"
	"strconv"
	"testing"
	"time"

	"keda-backlog-exporter/dashboards"
	"keda-backlog-exporter/dashboards/dashboardtest"
	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/workload"
	"keda-backlog-exporter/test/cases"
)

type row = dashboardtest.Row

// screens opens the dashboards at one instant, and notes which panels have shown anything.
type screens struct {
	t      *testing.T
	boards map[string]dashboardtest.Dashboard
	at     time.Time
	span   time.Duration
	shown  map[string]int
}

func (s screens) open(uid string, chosen ...string) dashboardtest.View {
	s.t.Helper()
	view := dashboardtest.Open(s.t, fleet.Lab.Prometheus.API, s.boards[uid], s.at, s.span, 4*time.Second, chosen...)
	for title, size := range view.Read() {
		s.shown[uid+": "+title] += size
	}
	return view
}

// drillDown opens a case's dashboard as the link in its row of the fleet's table does.
func (s screens) drillDown(rows []row, c cases.Case) dashboardtest.View {
	s.t.Helper()
	i := slices.IndexFunc(rows, func(r row) bool { return r["Namespace"] == c.Namespace })
	if i < 0 {
		s.t.Fatalf("the fleet's table lacks %s", c.ID)
	}
	return s.open(rows[i]["Dashboard"], "cluster", rows[i]["Cluster"], "namespace", rows[i]["Namespace"], "workload", rows[i]["Workload"])
}

func TestDashboardsShowTheIncidents(t *testing.T) {
	t.Parallel()
	start := time.Now()
	awaitSettled(t)
	// The range begins before the incidents, and ends at a time that every scrape has reached.
	const margin = 4 * time.Second
	s := screens{t, dashboardtest.Load(t, dashboards.Options{}), time.Now().Add(-margin), time.Since(start).Truncate(margin) + 4*margin, map[string]int{}}

	var namespaces string
	for _, c := range cases.All {
		namespaces += "|" + c.Namespace
	}
	overview := s.open(dashboards.FleetUID, "namespace", namespaces[1:])
	rows := overview.Table("Workloads, worst first")
	views := map[string]dashboardtest.View{}
	for _, c := range cases.All {
		views[c.ID] = s.drillDown(rows, c)
		expectCase(t, overview, views[c.ID], c)
	}
	expectOverview(t, overview, views)
	expectIncidentNumbers(t, views)
	expectDeadLetters(t, s.open(dashboards.DeadLettersUID, "namespace", namespaces[1:]))
	expectExporterHealth(s.open(dashboards.ExporterUID))

	// The emulator tells no message's age, and no ScaledObject case loses its queue or has a dead-letter queue.
	mayBeEmpty := []string{
		dashboards.ScaledJobUID + ": Oldest message", dashboards.ScaledObjectUID + ": Oldest message",
		dashboards.ScaledObjectUID + ": Queues that cannot be read", dashboards.ScaledObjectUID + ": Dead-letter queues",
	}
	for panel, size := range s.shown {
		if size == 0 && !slices.Contains(mayBeEmpty, panel) {
			t.Errorf("%s showed nothing in any incident", panel)
		}
	}
}

func expectCase(t *testing.T, overview, view dashboardtest.View, c cases.Case) {
	verdict := view.Number("Verdict")
	// The case that is fixed midway may be recovering just now.
	if !c.Accepts(verdict) && (!c.Fixed || !cases.Well(verdict)) {
		t.Errorf("%s: the dashboard says %s", c.ID, verdict)
	}
	overview.ExpectRows("Workloads, worst first", row{
		"Namespace": c.Namespace, "Workload": c.Name, "Kind": c.Kind, "Verdict": verdict,
		"Backlog": view.Number("Backlog"), "Stuck": view.Number("Stuck"), "Drain time": view.Number("Drain time"),
	})
	view.ExpectTable("What to do", row{"Action": assess.Reason(verdict).Definition().Action})
	if history := view.Curves("Verdict over time")[c.Name]; !slices.ContainsFunc(history, c.Accepts) {
		t.Errorf("%s: the timeline shows %v", c.ID, slices.Compact(history))
	}
	if offered := view.Choices("workload"); !slices.Equal(offered, []string{c.Name}) {
		t.Errorf("%s: the dashboard offers the workloads %v", c.ID, offered)
	}
	if verdict == string(assess.SlotsStuck) && !c.Fixed {
		view.ExpectRows("Why slots are stuck", row{"Reason": c.Stuck, "Action": assess.DefineStuck(workload.StuckReason(c.Stuck)).Action})
	}
	if c.AfterRollout {
		markers := view.Run(view.Annotations.List[0])
		if len(markers) != 1 {
			t.Fatalf("%s: the rollout markers are %v", c.ID, markers)
		}
		points := markers[0].Values
		if off := time.UnixMilli(int64(points[len(points)-1].Value)).Sub(fleet.Cases.Timeline()[c.ID].Staged); off.Abs() > 10*time.Second {
			t.Errorf("%s: the marker is %v from the rollout", c.ID, off)
		}
	}
}

func expectOverview(t *testing.T, overview dashboardtest.View, views map[string]dashboardtest.View) {
	faulty, timeline := 0, overview.Curves("Verdicts")
	for _, c := range cases.All {
		wasFaulty := assess.Reason(c.Verdict).Definition().Class.Faulty()
		if _, shown := timeline[c.Namespace+"/"+c.Name]; shown != wasFaulty {
			t.Errorf("%s: on the fleet's timeline is %v", c.ID, shown)
		}
		if assess.Reason(views[c.ID].Number("Verdict")).Definition().Class.Faulty() {
			faulty++
		}
	}
	overview.ExpectNumbers(row{"Not keeping up": strconv.Itoa(faulty), "Unknown": "0", "Workloads": strconv.Itoa(len(cases.All))})
	overview.ExpectRows("Lint findings", row{"Namespace": cases.ByID("starved").Namespace, "Check": "strategy_starves"})
	overview.ExpectLatest("Largest backlogs", "payments/thumbnails", 350, 1000)
}

// expectIncidentNumbers checks the figures that the cases' scripts bring about.
func expectIncidentNumbers(t *testing.T, views map[string]dashboardtest.View) {
	const aboveZero, slots = 1e-9, "Slots under the ceiling"
	hung := views["all-slots-hang"]
	hung.ExpectNumbers(row{"Backlog": "57", "Growth": "0", "Drain time": "not draining", "Running": "0", "Stuck": "6", "Dead letters": "no DLQ"})
	hung.ExpectLatest(slots, "stuck", 6, 6)
	hung.ExpectLatest(slots, "ceiling", 6, 6)
	hung.ExpectLatest("Backlog against throughput", "backlog", 57, 57)
	hung.ExpectLatest("Backlog against throughput", "Jobs succeeded", 0, 0)
	hung.ExpectLatest("KEDA's readings", "0: aws-sqs-queue", 57, 57)
	views["crash-loop"].ExpectLatest(slots, "stuck", 3, 3)

	deleted := views["queue-deleted"]
	deleted.ExpectNumbers(row{"Backlog": "no data", "Growth": "no data", "Drain time": "no data"})
	deleted.ExpectTable("Queues that cannot be read", row{"Reason": "not_found"})
	if health := deleted.Curves("Trigger health")["0: aws-sqs-queue"]; len(health) == 0 || health[len(health)-1] != "down" {
		t.Errorf("the deleted queue's trigger shows %v", health)
	}

	// Two slots take two seconds for each message, which come at 1.5 a second.
	full := views["jobs-at-capacity"]
	full.ExpectLatest("Backlog against throughput", "Jobs succeeded", aboveZero, 1.1)
	full.ExpectLatest("Jobs finished", "succeeded", aboveZero, 1.5)
	full.ExpectLatest("Run time", "mean", 1, 10)
	full.ExpectLatest(slots, "ceiling that would meet the objective", 3, math.Inf(1))
	views["bad-rollout"].ExpectLatest("Jobs finished", "failed", aboveZero, 2)
	views["bad-rollout"].ExpectLatest("Why Jobs fail", "exit_code", aboveZero, 2)
	views["old-failures"].ExpectLatest("Jobs finished", "failed", 0, 0)
	views["cron"].ExpectNumbers(row{"Backlog": "no data", "Running": "2"})
}

func expectDeadLetters(t *testing.T, view dashboardtest.View) {
	total := view.Number("Dead letters")
	if count, _ := strconv.Atoi(total); count < 1 {
		t.Errorf("the dead letters are %s", total)
	}
	view.ExpectNumbers(row{"Queues with dead letters": "1"})
	view.ExpectRows("Dead letters by workload",
		row{"Namespace": cases.ByID("poison").Namespace, "Messages": total, "New": view.Number("New dead letters"), "Verdict": "poison_messages"},
		row{"Namespace": cases.ByID("old-workers").Namespace, "Messages": "0", "New": "0"})
	view.ExpectRows("No dead-letter queue", row{"Namespace": cases.ByID("all-slots-hang").Namespace})
	view.ExpectRows("Queues that cannot be read", row{"Namespace": cases.ByID("queue-deleted").Namespace, "Reason": "not_found"})
}

func expectExporterHealth(view dashboardtest.View) {
	view.ExpectNumbers(row{"Exporters up": "1", "Exporters down": "0", "Sources down": "0", "Inputs": "live"})
	for _, source := range []string{"kubernetes", "keda", "sqs"} {
		view.ExpectRows("Sources", row{"Instance": fleet.Exporter.Addr, "Source": source, "State": "up", "Reason": "ok"})
	}
	view.ExpectLatest("Broker requests", "sqs GetQueueAttributes", 1, float64(4*len(cases.All)))
	view.ExpectLatest("Memory", fleet.Exporter.Addr, 1<<20, 1<<30)
}
