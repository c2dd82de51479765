package alerts

import (
	"fmt"
	"strings"

	"keda-backlog-exporter/collector"
	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/workload"
)

// The texts are Prometheus templates. A tenant's name reaches a query only
// through %q, and a link only through urlquery.

const (
	// mostNamed bounds the workloads that the alert for a shared queue lists.
	mostNamed = 5

	workloadName = "{{ $labels." + collector.LabelKind + " }} {{ $labels." + collector.LabelNamespace + " }}/{{ $labels." + collector.LabelWorkload + " }}"
	sampleName   = "{{ .Labels." + collector.LabelNamespace + " }}/{{ .Labels." + collector.LabelWorkload + " }}"
	whole        = `{{ printf "%.0f" .Value }}`
	unconfirmed  = "The exporter cannot yet confirm that this has ended."
)

// bind declares the matchers of the queries that follow: the selector, and the alert's own labels.
func (w writer) bind(variable string, labels ...string) string {
	formats, values := present(strings.ReplaceAll(w.Selector, "%", "%%")), ""
	for _, label := range present(append([]string{w.ClusterLabel}, labels...)...) {
		formats = append(formats, label+"=%q")
		values += " $labels." + label
	}
	return fmt.Sprintf("{{ %s := printf %q%s }}", variable, strings.Join(formats, ","), values)
}

// The variables that bind declares.
const (
	this    = "$this"
	cluster = "$cluster"
)

// of selects a metric by the matchers in a variable, which may be none. It steps out of query's quotes.
func of(variable string, metric *collector.Metric, matchers ...string) string {
	return selector(metric.Name, list(matchers...), "` "+variable+" `")
}

// query is the template pipeline that runs PromQL written with of.
func query(promQL string) string {
	return "print `" + strings.Join(strings.Fields(promQL), " ") + "` | query"
}

// each writes the text for every sample of a query, or the alternative if there is none.
func each(promQL, text, otherwise string) string {
	if otherwise != "" {
		text += "{{ else }}" + otherwise
	}
	return "{{ range " + query(promQL) + " }}" + text + "{{ end }}"
}

// nameWorkloads lists the first few workloads that a query selects.
func nameWorkloads(promQL string) string {
	return fmt.Sprintf("{{ range $i, $_ := %s | sortByLabel %q }}{{ if lt $i %d }}{{ if $i }}, {{ end }}%s{{ else if eq $i %[3]d }} and others{{ end }}{{ end }}",
		query(promQL), collector.LabelWorkload, mostNamed, sampleName)
}

func number(metric *collector.Metric, matchers ...string) string {
	return "max(" + of(this, metric, matchers...) + ")"
}

// A branch is a text, and the template condition under which it is chosen.
type branch struct{ when, text string }

func choose(branches []branch, otherwise string) string {
	var clauses []string
	for _, b := range branches {
		clauses = append(clauses, "if "+b.when+" }}"+b.text)
	}
	return "{{ " + strings.Join(clauses, "{{ else ") + "{{ else }}" + otherwise + "{{ end }}"
}

func firstStep(action, avoid string) string {
	return strings.Join(present("\nFirst step: "+action, avoid), " ")
}

func stuckByReason() string {
	return "sort_desc(" + by("max", labelReason, of(this, collector.StuckSlots)) + ")"
}

// stuckTexts returns a sentence for each reason that holds slots, and the action for the commonest.
func stuckTexts() (causes, action string) {
	var meanings, actions []branch
	for _, stuck := range assess.StuckReasons {
		when := fmt.Sprintf("eq .Labels.reason %q", stuck.Reason)
		meanings, actions = append(meanings, branch{when, stuck.Meaning}), append(actions, branch{when, stuck.Action})
	}
	general := assess.SlotsStuck.Definition().Action
	return each(stuckByReason(), " "+whole+" stuck: "+choose(meanings, "{{ .Labels.reason }}")+".", ""),
		"{{ with " + query(stuckByReason()) + " }}{{ with first . }}" + choose(actions, general) + "{{ end }}{{ else }}" + general + "{{ end }}"
}

// numbers gives what is known of a workload. Only an unknown backlog is worth saying.
func (w writer) numbers() string {
	perMinute := func(metric *collector.Metric) string { return "round(60 * " + number(metric) + ", 0.1)" }
	ago := func(metric *collector.Metric) string { return "floor(time() - " + number(metric) + ")" }
	ended := func(outcome workload.Outcome) string {
		return "max(" + w.over("increase", of(this, collector.JobsFinished, is("outcome", outcome)), w.Window) + ")"
	}
	const duration = "{{ humanizeDuration .Value }}"
	return "\nBacklog: " + each(number(collector.Messages), whole, "unknown") +
		each(perMinute(collector.Growth)+" != 0", ` ({{ printf "%+.1f" .Value }} a minute)`, "") + "." +
		each(number(collector.Slots, is("state", "running")), " Slots working: "+whole+each(number(collector.SlotsLimit), " of at most "+whole, "")+".", "") +
		each(number(collector.SlotsSuggested), " Slots that would meet the objective: "+whole+".", "") +
		each(ended(workload.Failed)+" > 0", " Jobs in "+w.Scale(w.Window)+": about "+whole+" failed"+each(ended(workload.Succeeded), ", "+whole+" succeeded", "")+".", "") +
		each("sum("+by("max", labelQueue, of(this, collector.DeadLetters))+") > 0", " Dead letters: "+whole+".", "") +
		each(ago(collector.LastSuccess), " Last success: "+duration+" ago.", "") +
		each(ago(collector.LastRollout)+" < 3600", " Last rollout: "+duration+" ago.", "")
}

// describeVerdict words the first of the alert's verdicts that holds now.
func (w writer) describeVerdict(alert *Alert) string {
	variables := w.bind(this, collector.WorkloadLabels...)
	var causes, steps []branch
	for _, reason := range alert.Verdicts {
		definition := reason.Definition()
		cause, action, holds := definition.Meaning, definition.Action, of(this, collector.Verdict, is(labelReason, reason))
		if reason == assess.SlotsStuck {
			var details string
			details, action = stuckTexts()
			cause += details
			if alert.Name == SlotsStuck {
				holds = of(this, collector.StuckSlots) // A few stuck slots yield to other verdicts.
			}
		}
		variable := "$" + string(reason)
		variables += "{{ " + variable + " := " + query(holds) + " }}"
		causes, steps = append(causes, branch{variable, cause}), append(steps, branch{variable, firstStep(action, definition.Avoid)})
	}
	now := each(by("group", labelReason, of(this, collector.Verdict)), " The verdict is now {{ .Labels.reason }}.", "")
	return variables + workloadName + ": " + choose(causes, unconfirmed+now) + w.numbers() + choose(steps, "")
}

func (w writer) describeInterruptions(*Alert) string {
	return w.bind(this, collector.WorkloadLabels...) + workloadName + ": A spec change deleted running Jobs" +
		each("max("+w.over("increase", of(this, collector.RolloutInterruptions), w.Window)+")", ", about "+whole+" in "+w.Scale(w.Window), "") + "." +
		w.numbers() + firstStep("Check that their messages were delivered again, and set rollout.strategy: gradual.", "")
}

// usersOf selects the workloads with a series of the metric for the alert's queue.
func (w writer) usersOf(metric *collector.Metric) string {
	return by("group", list(collector.WorkloadLabels...), w.remembered(of(this, metric), w.Window))
}

func (w writer) namedUsers(metric *collector.Metric) string {
	return "{{ if $labels." + collector.LabelWorkload + " }}" + workloadName + "{{ else }}" +
		nameWorkloads(w.usersOf(metric)) + "{{ end }}"
}

func (w writer) describeDeadLetters(alert *Alert) string {
	poison := assess.PoisonMessages.Definition()
	depth := "min(" + of(this, collector.DeadLetters) + ")"
	rise := depth + " - min(" + w.over("min_over_time", of(this, collector.DeadLetters), w.Window) + ") > 0"
	failing := by("group", list(collector.WorkloadLabels...), of(cluster, collector.Verdict, is(labelReason, assess.PoisonMessages, assess.JobsFailing)))
	suspects := and(failing, list(collector.WorkloadLabels...), w.usersOf(collector.DeadLetters))
	action := poison.Action
	if alert.Name == DeadLettersRemain {
		action = "Decide whether to replay or discard them before they expire."
	}
	return w.bind(this, labelQueue) + w.bind(cluster) +
		"Dead-letter queue {{ $labels.queue }} of " + w.namedUsers(collector.DeadLetters) +
		each(depth, " holds "+whole+each(rise, ", "+whole+" of them new in "+w.Scale(w.Window), "")+".", " cannot be read just now. "+unconfirmed) +
		"{{ if and (not $labels." + collector.LabelWorkload + ") (" + query(suspects) + ") }} Failing now: " + nameWorkloads(suspects) + ".{{ end }}" +
		firstStep(action, poison.Avoid)
}

func reasons(metric *collector.Metric, variable string, matchers ...string) string {
	return each(by("group", labelReason, of(variable, metric, matchers...)), " ({{ .Labels.reason }})", "")
}

func (w writer) describeUnreadable(*Alert) string {
	return w.bind(this, labelQueue) + "The exporter cannot read queue {{ $labels.queue }}" + reasons(collector.QueueUp, this) +
		" of " + w.namedUsers(collector.QueueUp) + ". If it is a dead-letter queue, new dead letters page nobody." +
		firstStep("Check that the queue exists and that the exporter's identity may read it.", assess.Unknown.Definition().Avoid)
}

// inCluster names the cluster, where the store has several.
func (w writer) inCluster() string {
	if w.ClusterLabel == "" {
		return ""
	}
	return "{{ with $labels." + w.ClusterLabel + " }} in cluster {{ . }}{{ end }}"
}

func countWorkloads(reason assess.Reason) string {
	return "count(" + by("group", list(collector.WorkloadLabels...), of(cluster, collector.Verdict, is(labelReason, reason))) + ")"
}

func (w writer) describeSource(alert *Alert) string {
	cause, action := "can no longer read", "Check the source, then the exporter's status page, which says what to mend."
	if alert.Name == SourceNeverSeen {
		cause = "cannot read"
		action = `{{ if eq $labels.source "` + workload.SourceKEDA + `" }}Turn on KEDA's metrics, with prometheus.operator.enabled=true in its Helm chart.` +
			"{{ else }}Give the exporter access; its status page says what is missing.{{ end }}"
	}
	return w.bind(this, labelSource) + w.bind(cluster) +
		"The exporter" + w.inCluster() + " " + cause + " {{ $labels.source }}" + reasons(collector.SourceStatus, this) + "." +
		each(countWorkloads(assess.Unknown), " Workloads without a verdict: "+whole+".", "") +
		each(countWorkloads(assess.TriggerFailing), " Workloads whose trigger fails: "+whole+".", "") +
		firstStep(action, assess.Unknown.Definition().Avoid)
}

func (w writer) describeNamespaces(*Alert) string {
	return w.bind(this, labelSource) + "The exporter" + w.inCluster() + " cannot read all of its namespaces, and faults in them page nobody." +
		each(number(collector.BlindNamespaces), " Unreadable: "+whole+".", "") +
		firstStep("Check the exporter's Role and RoleBinding in each namespace that it watches.", assess.Unknown.Definition().Avoid)
}

func (w writer) describeOperator(*Alert) string {
	stopped := assess.ScalerStopped.Definition()
	return w.bind(cluster) + "The KEDA operator" + w.inCluster() + " may be down, and then nothing scales." +
		each(by("group", labelReason, of(cluster, collector.SourceStatus, fromKEDA, isNot(labelReason, workload.StatusOK))), " Its metrics cannot be read ({{ .Labels.reason }}).", "") +
		each(countWorkloads(assess.ScalerStopped), " Workloads no longer polled: "+whole+".", "") +
		firstStep(stopped.Action, stopped.Avoid)
}

func (w writer) describeExporter(*Alert) string {
	return "No series arrive from keda-backlog-exporter" + w.inCluster() + ", so stalled work and dead letters page nobody." +
		firstStep("Check that its pod runs and that Prometheus lists it as a target.", assess.Unknown.Definition().Avoid)
}
