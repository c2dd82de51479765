package report

import (
	"slices"
	"strings"
	"testing"

	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/report/reporttest"
	"keda-backlog-exporter/internal/workload"
)

func commandLines(a *assess.Assessment) string {
	var lines []string
	for _, command := range nextCommands(reporttest.Fleet(a), a, nil) {
		lines = append(lines, "# "+command.Why, command.Line)
	}
	return strings.Join(lines, "\n")
}

func TestEveryVerdictStartsWithACommandThatOnlyReads(t *testing.T) {
	for _, definition := range assess.Verdicts {
		blind := reporttest.Blind("shop", "orders")
		blind.Verdict.Reason = definition.Reason
		for _, a := range []*assess.Assessment{reporttest.Job("shop", "orders", definition.Reason), reporttest.Object("shop", "orders", definition.Reason), blind} {
			commands := nextCommands(reporttest.Fleet(a), a, []string{"--context", "prod"})
			if len(commands) == 0 || commands[0].Changes {
				t.Errorf("%s on a %s: %v", definition.Reason, a.Kind, commands)
			}
			for _, command := range commands {
				words := strings.Fields(command.Line)
				reads := slices.Contains([]string{"get", "describe", "logs", "events"}, words[5])
				if !strings.HasPrefix(command.Line, "kubectl --context prod -n ") || reads == command.Changes {
					t.Errorf("%s on a %s: %+v", definition.Reason, a.Kind, command)
				}
			}
		}
	}
}

func TestStuckSlotsAreInspectedByReason(t *testing.T) {
	for reason, want := range map[workload.StuckReason]string{
		workload.StuckCrashLoop:     "logs pod/orders-a-p --previous",
		workload.StuckUnschedulable: "describe pod/orders-a-p",
		workload.StuckNoPod:         "describe job/orders-a",
		workload.StuckSuspended:     `patch job/orders-a --type=merge -p '{"spec":{"suspend":false}}'`,
		workload.StuckOverrun:       "work in progress is lost kubectl -n shop delete job/orders-a",
	} {
		a := reporttest.Stuck("shop", "orders")
		for i := range a.Slots.Named {
			if a.Slots.Named[i].Reason = reason; reason == workload.StuckNoPod {
				a.Slots.Named[i].Pod = ""
			}
		}
		wantInOrder(t, commandLines(a), want)
		if reason == workload.StuckOverrun {
			wantNone(t, commandLines(a), "job/orders-b")
		}
	}
}

func TestRollingBackIsSuggestedOnlyAfterARollout(t *testing.T) {
	a := reporttest.Object("shop", "orders", assess.SlotsStuck)
	wantNone(t, commandLines(a), "undo")
	a.Verdict.AfterRollout = true
	wantInOrder(t, commandLines(a), "rollout history deployment/orders", "rollout undo deployment/orders")
	a.Target = &workload.TargetRef{APIVersion: "argoproj.io/v1alpha1", Kind: "--Rollout", Name: "orders"}
	wantNone(t, commandLines(a), "undo")
	wantInOrder(t, commandLines(a), "get rollout.argoproj.io/orders")
}

func TestRaisingTheMaximumSparesRunningJobs(t *testing.T) {
	a := reporttest.Job("shop", "orders", assess.AtCapacity)
	wantInOrder(t, commandLines(a), "KEDA deletes the running Jobs", "edit scaledjob/orders")
	a.SuggestedSlots = workload.Some(1200)
	wantInOrder(t, commandLines(a), `patch scaledjob/orders --type=merge -p '{"spec":{"maxReplicaCount":1200,"rollout":{"strategy":"gradual"}`)
	a.Kind = workload.ScaledObject
	wantInOrder(t, commandLines(a), `'{"spec":{"maxReplicaCount":1200}}'`)
}

func TestAContainerAppJobGetsNoKubectl(t *testing.T) {
	a := reporttest.Stuck("rg(eu)@prod", "orders")
	a.Kind = workload.ContainerAppJob
	wantNone(t, commandLines(a), "kubectl")
	wantInOrder(t, commandLines(a), "az containerapp job execution list '--resource-group=rg(eu)' --name=orders")
}
