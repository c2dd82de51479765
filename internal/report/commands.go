package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/human"
	"keda-backlog-exporter/internal/workload"
)

// Command is a line to paste into a POSIX shell.
type Command struct {
	Why  string
	Line string
	// Changes means that it does more than read.
	Changes bool
}

// commands collects the next steps for one workload. Objects are always named as
// KIND/NAME, so that no name can pass for a flag.
type commands struct {
	*assess.Assessment
	flags         []string
	kedaNamespace string
	list          []Command
}

func nextCommands(fleet *assess.Fleet, a *assess.Assessment, kubectlFlags []string) []Command {
	if a.Kind == workload.ContainerAppJob {
		// The namespace is a resource group, and after an @ our name for its subscription.
		group, _, _ := strings.Cut(a.Namespace, "@")
		return []Command{{Why: "List the executions", Line: human.Shell("az", "containerapp", "job", "execution", "list", "--resource-group="+group, "--name="+a.Name, "--output=table")}}
	}
	c := commands{Assessment: a, flags: kubectlFlags, kedaNamespace: cmp.Or(fleet.KEDANamespace, "keda")}
	c.forVerdict()
	slices.SortStableFunc(c.list, func(a, b Command) int { return cmp.Compare(choose(a.Changes, 1, 0), choose(b.Changes, 1, 0)) })
	return c.list
}

func (c *commands) forVerdict() {
	self := reference(c.Key)
	switch c.Verdict.Reason {
	case assess.TriggerFailing, assess.Fallback:
		c.events("Read the scaler's error")
		c.operatorLog()
		c.read("Check the triggers and their authenticationRef", "get", self, "-o", "yaml")
	case assess.ScalerStopped:
		c.add("Check that the operator runs", false, c.kedaNamespace, "get", "pods", "-l", operatorLabel)
		c.add("See which pod leads", false, c.kedaNamespace, "get", "lease/operator.keda.sh")
		c.add("Read the end of its log", false, c.kedaNamespace, "logs", "-l", operatorLabel, "--prefix", "--tail=50")
	case assess.JobsNotCreated:
		c.events("Read what refused them")
		c.read("Check the quotas", "describe", "resourcequota")
		if c.Kind == workload.ScaledObject {
			c.read("Read why pods were refused", "get", "events", "--field-selector", "reason=FailedCreate")
			c.autoscaler()
		}
	case assess.SlotsStuck:
		c.stuckSlots()
		c.rollBack()
	case assess.JobsFailing:
		c.read("Find a failed pod", "get", "pods", "-l", c.jobLabel(), "--field-selector", "status.phase=Failed")
		c.workerLogs()
		c.rollBack()
		c.change("Start no more Jobs while you look; running ones go on", "annotate", self, "--overwrite", workload.KEDAAnnotationPrefix+"paused=true")
	case assess.PoisonMessages:
		c.workerLogs()
		c.rollBack()
	case assess.NoProgress:
		c.oldestWorker()
		c.rollBack()
	case assess.AtCapacity:
		c.workers()
		c.raiseMaximum()
	case assess.Starved, assess.OverScaling, assess.BelowActivation, assess.Flapping:
		c.read("Check the triggers and how they scale", "get", self, "-o", "yaml")
		c.autoscaler()
		c.edit("Change the setting")
	case assess.Paused:
		c.resume()
	case assess.Idle, assess.Healthy:
		c.workers()
	default:
		c.read("Read KEDA's conditions and Events", "describe", self)
		c.workers()
	}
}

const operatorLabel = "app=keda-operator"

func (c *commands) add(why string, changes bool, namespace string, args ...string) {
	line := human.Shell(slices.Concat([]string{"kubectl"}, c.flags, []string{"-n", namespace}, args)...)
	if !slices.ContainsFunc(c.list, func(other Command) bool { return other.Line == line }) {
		c.list = append(c.list, Command{why, line, changes})
	}
}

func (c *commands) read(why string, args ...string) { c.add(why, false, c.Namespace, args...) }

func (c *commands) change(why string, args ...string) { c.add(why, true, c.Namespace, args...) }

func (c *commands) jobLabel() string { return "scaledjob.keda.sh/name=" + c.Name }

// target names the scale target with its group, which a custom kind needs.
func (c *commands) target() string {
	kind := strings.ToLower(c.Target.Kind)
	if group, _, grouped := strings.Cut(c.Target.APIVersion, "/"); grouped && group != "apps" {
		kind += "." + group
	}
	// Unlike an object's name, the kind is free text, and must not pass for a flag.
	return strings.TrimLeft(kind, "-") + "/" + c.Target.Name
}

// targetRollsOut reports whether kubectl knows the target's pods and revisions.
func (c *commands) targetRollsOut() bool {
	return c.Target != nil && c.Target.APIVersion == "apps/v1" && (c.Target.Kind == "Deployment" || c.Target.Kind == "StatefulSet")
}

func (c *commands) events(why string) {
	c.read(why, "events", "--for", reference(c.Key), "--types", "Warning")
}

func (c *commands) operatorLog() {
	c.add("Read what the operator logs about it", false, c.kedaNamespace, "logs", "-l", operatorLabel, "--since=15m", "--tail=-1")
	c.list[len(c.list)-1].Line += " | " + human.Shell("grep", "-F", `"`+c.Name+`"`)
}

func (c *commands) autoscaler() {
	if c.Autoscaler != "" {
		c.read("Read the HPA's decisions", "describe", "hpa/"+c.Autoscaler)
	}
}

func (c *commands) workers() {
	if c.Kind.RunsJobs() {
		c.read("List its Jobs", "get", "jobs", "-l", c.jobLabel(), "--sort-by=.metadata.creationTimestamp")
	} else if c.Target != nil {
		c.read("Check its replicas", "get", c.target())
	}
}

func (c *commands) workerLogs() {
	switch {
	case c.Kind.RunsJobs():
		c.read("Read the workers' last lines", "logs", "-l", c.jobLabel(), "--prefix", "--tail=20", "--ignore-errors")
	case c.targetRollsOut():
		c.read("Read a worker's log", "logs", c.target(), "--tail=100")
	default:
		c.workers()
	}
}

func (c *commands) oldestWorker() {
	if c.Slots == nil || c.Slots.Oldest == nil || c.Slots.Oldest.Pod == "" {
		c.workerLogs()
		return
	}
	pod := "pod/" + c.Slots.Oldest.Pod
	c.read("See what the oldest worker last did", "logs", pod, "--timestamps", "--tail=100")
	c.read("Check its state", "describe", pod)
}

// stuckSlots inspects the oldest slot of each reason, and frees those that do no work.
func (c *commands) stuckSlots() {
	var inspected []workload.StuckReason
	var held []string
	for _, slot := range choose(c.Slots == nil, &assess.Slots{}, c.Slots).Named {
		if !slices.Contains(inspected, slot.Reason) {
			inspected = append(inspected, slot.Reason)
			c.inspect(slot)
		}
		// An overrun Job may yet be working, so deleting many at once is no advice to give.
		if slot.Job != "" && slot.Reason != workload.StuckOverrun && slot.Reason != workload.StuckSuspended {
			held = append(held, "job/"+slot.Job)
		}
	}
	c.workers()
	if len(held) > 0 {
		c.change("Once the cause is gone, free "+choose(len(held) == 1, "the slot", "these "+human.Plural(len(held), "slot")), append([]string{"delete"}, held...)...)
	}
}

func (c *commands) inspect(slot assess.StuckSlot) {
	job, pod := "job/"+slot.Job, "pod/"+slot.Pod
	switch {
	case slot.Reason == workload.StuckSuspended:
		c.read("See what suspended the Job", "describe", job)
		c.change("Resume it", "patch", job, "--type=merge", "-p", `{"spec":{"suspend":false}}`)
	case slot.Pod == "" && slot.Job != "":
		c.read("Read why the Job has no pod", "describe", job)
	case slot.Pod == "":
		c.read("Read why pods were refused", "get", "events", "--field-selector", "reason=FailedCreate")
	case slot.Reason == workload.StuckCrashLoop:
		c.read("Read the last crash", "logs", pod, "--previous", "--tail=100")
		c.read("See which container crashes, and its exit code", "describe", pod)
	case slot.Reason == workload.StuckOverrun:
		c.read("See what the oldest Job last did", "logs", pod, "--timestamps", "--tail=100")
		c.change("If it hangs, delete it; its work in progress is lost", "delete", job)
	default:
		c.read("Read why "+assess.DefineStuck(slot.Reason).Meaning, "describe", pod)
	}
}

func (c *commands) rollBack() {
	switch {
	case !c.Verdict.AfterRollout:
	case c.Kind == workload.ScaledJob:
		c.read("Compare the spec with the last good one; a ScaledJob keeps no revisions", "get", reference(c.Key), "-o", "yaml")
	case c.targetRollsOut():
		c.read("List the revisions", "rollout", "history", c.target())
		c.change("Roll back", "rollout", "undo", c.target())
	}
}

func (c *commands) raiseMaximum() {
	const why = "Raise the maximum, if downstream systems can take it"
	if !c.SuggestedSlots.Known {
		c.edit(why)
		return
	}
	var note, rollout string
	if c.Kind == workload.ScaledJob {
		// KEDA goes by the strategy in the new spec, and by the deprecated field before the other.
		note, rollout = ". The gradual rollout keeps KEDA from deleting the running Jobs", `,"rollout":{"strategy":"gradual"},"rolloutStrategy":null`
	}
	c.change(why+note, "patch", reference(c.Key), "--type=merge", "-p", fmt.Sprintf(`{"spec":{"maxReplicaCount":%d%s}}`, c.SuggestedSlots.Value, rollout))
}

func (c *commands) edit(why string) {
	c.change(why+choose(c.Kind == workload.ScaledJob, ". Unless you also set rollout.strategy: gradual, KEDA deletes the running Jobs", ""), "edit", reference(c.Key))
}

func (c *commands) resume() {
	args := []string{"annotate", reference(c.Key), workload.KEDAAnnotationPrefix + "paused-"}
	if c.Kind == workload.ScaledObject {
		for _, form := range []string{"replicas", "scale-in", "scale-out"} {
			args = append(args, workload.KEDAAnnotationPrefix+"paused-"+form+"-")
		}
	}
	c.read("See how it is paused", "get", reference(c.Key), "-o", "jsonpath={.metadata.annotations}")
	c.change("Resume", args...)
}
