// Package lint holds the pure checks of a workload's configuration. A finding
// may name a tenant's keys and objects, but of values it quotes only numbers.
package lint

import (
	"cmp"
	"slices"

	"keda-backlog-exporter/internal/scaling"
	"keda-backlog-exporter/internal/workload"
)

// Live is what only a running cluster tells. Offline, it is the zero value.
type Live struct {
	Version       scaling.Version
	P99Seconds    workload.Opt[float64]
	JobsPerSecond workload.Opt[float64]
	// Queues holds the broker's trusted reports, at most one for each trigger.
	Queues []*workload.QueueReport
	// MissingAuth lists the triggers whose authenticationRef does not exist.
	MissingAuth   []int
	MissingTarget bool
}

// The ids of the checks. They are stable: annotations and queries name them.
const (
	BadValue            = "bad_value"
	NameTooLong         = "name_too_long"
	InlineCredentials   = "inline_credentials"
	MissingReference    = "missing_reference"
	StrategyDuplicates  = "strategy_duplicates"
	StrategyStarves     = "strategy_starves"
	PendingConditions   = "pending_conditions"
	RolloutKillsJobs    = "rollout_kills_jobs"
	NoDeadline          = "no_deadline"
	RetriesMultiply     = "retries_multiply"
	HistoryChurn        = "history_churn"
	ImplicitMaximum     = "implicit_maximum"
	ActivationStrands   = "activation_strands"
	CooldownTooShort    = "cooldown_too_short"
	NoFallback          = "no_fallback"
	NoDeadLetterQueue   = "no_dead_letter_queue"
	DeadLettersDropped  = "dead_letters_dropped"
	VisibilityTooShort  = "visibility_too_short"
	DeadLetterRetention = "dead_letter_retention"
)

// skipAll silences every check when it stands in the skip-checks annotation.
const skipAll = "all"

type check struct {
	id      string
	applies func(*subject) bool
	run     func(*subject)
}

func always(*subject) bool { return true }

// The other checks reason from what is absent, which a patch does not tell.
func whole(s *subject) bool        { return !s.Spec.Partial && s.Unreadable == "" }
func scaledJob(s *subject) bool    { return whole(s) && s.Kind == workload.ScaledJob }
func scaledObject(s *subject) bool { return whole(s) && s.Kind == workload.ScaledObject }
func onKubernetes(s *subject) bool { return scaledJob(s) || scaledObject(s) }

var checks []check

// The table is filled in here since bad_value, which is in it, reads it.
func init() {
	checks = []check{
		{BadValue, always, badValues},
		{NameTooLong, onKubernetes, nameTooLong},
		{InlineCredentials, always, inlineCredentials},
		{MissingReference, onKubernetes, missingReference},
		{StrategyDuplicates, scaledJob, strategyDuplicates},
		{StrategyStarves, scaledJob, strategyStarves},
		{PendingConditions, scaledJob, pendingConditions},
		{RolloutKillsJobs, scaledJob, rolloutKillsJobs},
		{NoDeadline, scaledJob, noDeadline},
		{RetriesMultiply, scaledJob, retriesMultiply},
		{HistoryChurn, scaledJob, historyChurn},
		{ImplicitMaximum, onKubernetes, implicitMaximum},
		{ActivationStrands, whole, activationStrands},
		{CooldownTooShort, scaledObject, cooldownTooShort},
		{NoFallback, scaledObject, noFallback},
		{NoDeadLetterQueue, whole, noDeadLetterQueue},
		{DeadLettersDropped, whole, deadLettersDropped},
		{VisibilityTooShort, whole, visibilityTooShort},
		{DeadLetterRetention, whole, deadLetterRetention},
	}
}

// Checks lists the id of every check.
func Checks() []string {
	ids := make([]string, len(checks))
	for i, c := range checks {
		ids[i] = c.id
	}
	return ids
}

// Severities lists the severities, worst first.
var Severities = []workload.Severity{workload.SeverityError, workload.SeverityWarning, workload.SeverityInfo}

// WorseFirst orders severities.
func WorseFirst(a, b workload.Severity) int {
	return cmp.Compare(slices.Index(Severities, a), slices.Index(Severities, b))
}

// Check returns the findings for a workload, worst first. One check may give
// several, such as one for each trigger.
func Check(w *workload.Workload, live Live) []workload.Finding {
	s := newSubject(w, live)
	skipped := s.options.SkipChecks
	if s.options.Ignore || slices.Contains(skipped, skipAll) {
		return nil
	}
	for _, c := range checks {
		if c.applies(s) && !slices.Contains(skipped, c.id) {
			s.check = c.id
			c.run(s)
		}
	}
	slices.SortStableFunc(s.findings, func(a, b workload.Finding) int { return WorseFirst(a.Severity, b.Severity) })
	return s.findings
}
