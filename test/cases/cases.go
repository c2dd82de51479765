// Package cases lists the incidents and the healthy workloads that are staged
// on the lab, with the verdict that each must get. It imports nothing heavy, so
// that tests over a recording can use it. Package stage acts the cases out.
package cases

import (
	"slices"
	"time"
)

// A Case is one workload, alone in its namespace.
type Case struct {
	ID                    string
	Namespace, Name, Kind string
	// Team is the value of the workload's team label, if it has one.
	Team string
	// Verdict is the one that must be reached and then hold. See Accepts.
	Verdict string
	// Stuck is the reason of the stuck slots.
	Stuck string
	// AfterRollout means that the trouble must be tied to a rollout.
	AfterRollout bool
	// DeadLetters means that messages keep reaching a dead-letter queue.
	DeadLetters bool
	// Fixed means that Verdict holds only until the fix, and then the work is healthy.
	Fixed bool
}

const (
	job    = "ScaledJob"
	object = "ScaledObject"
)

// All is every case.
var All = []Case{
	{ID: "all-slots-hang", Namespace: "media", Name: "transcode", Kind: job, Team: "media", Verdict: "slots_stuck", Stuck: "overrun"},
	{ID: "one-hung-job", Namespace: "billing", Name: "invoices", Kind: job, Team: "finance", Verdict: "slots_stuck", Stuck: "overrun"},
	{ID: "unpullable", Namespace: "payments", Name: "thumbnails", Kind: job, Team: "payments", Verdict: "slots_stuck", Stuck: "image_pull", AfterRollout: true},
	{ID: "unschedulable", Namespace: "training", Name: "fine-tune", Kind: job, Team: "ml", Verdict: "slots_stuck", Stuck: "unschedulable"},
	{ID: "podless", Namespace: "exports", Name: "csv-export", Kind: job, Verdict: "slots_stuck", Stuck: "no_pod"},
	{ID: "sidecar-held", Namespace: "identity", Name: "provisioning", Kind: job, Team: "platform", Verdict: "slots_stuck", Stuck: "sidecar"},
	{ID: "config-error", Namespace: "marketing", Name: "campaigns", Kind: job, Verdict: "slots_stuck", Stuck: "config_error"},
	{ID: "never-starts", Namespace: "storage", Name: "restore", Kind: job, Team: "platform", Verdict: "slots_stuck", Stuck: "not_started"},
	{ID: "suspended", Namespace: "backups", Name: "snapshots", Kind: job, Verdict: "slots_stuck", Stuck: "suspended"},
	{ID: "terminating", Namespace: "documents", Name: "virus-scan", Kind: job, Verdict: "slots_stuck", Stuck: "terminating"},
	{ID: "crash-loop", Namespace: "checkout", Name: "order-events", Kind: object, Team: "payments", Verdict: "slots_stuck", Stuck: "crash_loop"},
	{ID: "jobs-refused", Namespace: "analytics", Name: "rollups", Kind: job, Team: "data", Verdict: "jobs_not_created"},
	{ID: "queue-deleted", Namespace: "shipping", Name: "labels", Kind: job, Team: "logistics", Verdict: "trigger_failing"},
	{ID: "external-scaler-down", Namespace: "fraud", Name: "scoring", Kind: job, Verdict: "trigger_failing"},
	{ID: "polling-stopped", Namespace: "notifications", Name: "email", Kind: job, Team: "platform", Verdict: "scaler_stopped"},
	{ID: "fallback", Namespace: "search", Name: "indexer", Kind: object, Team: "data", Verdict: "fallback"},
	{ID: "below-activation", Namespace: "support", Name: "ticket-import", Kind: job, Verdict: "below_activation"},
	{ID: "starved", Namespace: "reports", Name: "pdf-render", Kind: job, Team: "finance", Verdict: "starved"},
	{ID: "over-scaling", Namespace: "recommendations", Name: "embeddings", Kind: job, Team: "ml", Verdict: "over_scaling"},
	{ID: "flapping", Namespace: "maps", Name: "geocoder", Kind: object, Verdict: "flapping"},
	{ID: "bad-rollout", Namespace: "ledger", Name: "refunds", Kind: job, Team: "finance", Verdict: "jobs_failing", AfterRollout: true},
	{ID: "poison", Namespace: "orders", Name: "fulfilment", Kind: job, Team: "logistics", Verdict: "poison_messages", DeadLetters: true},
	{ID: "no-progress", Namespace: "archive", Name: "compactor", Kind: job, Verdict: "no_progress"},
	{ID: "jobs-at-capacity", Namespace: "vision", Name: "ocr", Kind: job, Team: "ml", Verdict: "at_capacity"},
	{ID: "replicas-at-capacity", Namespace: "telemetry", Name: "ingest", Kind: object, Team: "data", Verdict: "at_capacity"},
	{ID: "fixed-midway", Namespace: "catalog", Name: "price-import", Kind: job, Verdict: "slots_stuck", Stuck: "config_error", Fixed: true},
	{ID: "paused", Namespace: "crm", Name: "contact-sync", Kind: job, Verdict: "paused"},

	{ID: "warm-pool", Namespace: "chat", Name: "replies", Kind: job, Verdict: "idle"},
	{ID: "old-workers", Namespace: "logs", Name: "reindex", Kind: job, Team: "data", Verdict: "healthy"},
	{ID: "waiting-for-node", Namespace: "studio", Name: "render", Kind: job, Team: "media", Verdict: "healthy"},
	{ID: "burst", Namespace: "webhooks", Name: "delivery", Kind: job, Team: "platform", Verdict: "idle"},
	{ID: "old-failures", Namespace: "accounts", Name: "migrations", Kind: job, Verdict: "idle"},
	{ID: "cron", Namespace: "people", Name: "payroll", Kind: object, Verdict: "healthy"},
}

// ByID returns a case. An unknown ID is a mistake in a test, so it panics.
func ByID(id string) Case {
	i := slices.IndexFunc(All, func(c Case) bool { return c.ID == id })
	if i < 0 {
		panic("no case " + id)
	}
	return All[i]
}

// Healthy reports whether nothing is wrong, so that nothing may alert.
func (c Case) Healthy() bool { return Well(c.Verdict) }

// Accepts reports whether a verdict is the right one. For healthy work both idle and healthy are.
func (c Case) Accepts(verdict string) bool {
	return verdict == c.Verdict || c.Healthy() && Well(verdict)
}

// Well reports whether a verdict is idle or healthy.
func Well(verdict string) bool { return verdict == "idle" || verdict == "healthy" }

// Times says when the steps of a case happened.
type Times struct {
	// Staged is when the fault was brought about, or the healthy work began.
	Staged time.Time `json:"staged"`
	// Onset is Staged, or for an overrun the time at which the threshold was passed.
	Onset time.Time `json:"onset"`
	Fixed time.Time `json:"fixed,omitzero"`
}

// A Timeline holds the Times of each case by its ID. One is written beside each recording.
type Timeline map[string]Times
