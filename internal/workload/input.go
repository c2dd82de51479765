package workload

// Sink takes what the sources see. It is safe for concurrent use.
type Sink interface {
	Apply(Input)
}

// Input is one observation; exactly one of its pointers is set. Inputs carry no
// time of arrival, since the tracker stamps them with its own clock.
type Input struct {
	Change     Change       `json:",omitempty"`
	Workload   *Workload    `json:",omitempty"`
	References *References  `json:",omitempty"`
	Job        *Job         `json:",omitempty"`
	Pod        *Pod         `json:",omitempty"`
	Target     *Target      `json:",omitempty"`
	Autoscaler *Autoscaler  `json:",omitempty"`
	Event      *Event       `json:",omitempty"`
	Scrape     *Scrape      `json:",omitempty"`
	Queues     *QueueReport `json:",omitempty"`
	Health     *Health      `json:",omitempty"`
	// Overflow names a workload of which more Jobs may have ended since the last poll than its platform remembers.
	Overflow *Key `json:",omitempty"`
}

// Change is how an object came to be reported.
type Change string

// The changes. Repeating any of them does no harm.
const (
	// Seen is a new or updated object.
	Seen Change = ""
	// Existing is an object in a source's first list; a finished Job is not counted.
	Existing Change = "existing"
	// Deleted carries the object's final state.
	Deleted Change = "deleted"
	// Vanished is an object missing from a later list; how it ended is unknown.
	Vanished Change = "vanished"
)

// Gone reports whether the object no longer exists.
func (c Change) Gone() bool { return c == Deleted || c == Vanished }

// The sources that are not brokers.
const (
	SourceKubernetes = "kubernetes"
	SourceKEDA       = "keda"
)

// Reason is a code for why a source or a queue can or cannot be read.
type Reason string

// The reasons.
const (
	StatusOK            Reason = "ok"
	StatusStarting      Reason = "starting"
	StatusDenied        Reason = "denied"
	StatusNoCredentials Reason = "no_credentials"
	StatusNotFound      Reason = "not_found"
	StatusUnlisted      Reason = "unlisted"
	StatusRestricted    Reason = "restricted"
	StatusAmbiguous     Reason = "ambiguous"
	StatusTimeout       Reason = "timeout"
	StatusThrottled     Reason = "throttled"
	StatusUnreachable   Reason = "unreachable"
	StatusMalformed     Reason = "malformed"
	StatusNoData        Reason = "no_data"
	StatusError         Reason = "error"
	// StatusMismatch is a guessed queue whose depth does not agree with KEDA's.
	StatusMismatch Reason = "mismatch"
	// StatusUnconfirmed is a guessed queue that KEDA has given nothing to compare with.
	StatusUnconfirmed Reason = "unconfirmed"
	StatusStale       Reason = "stale"
	// StatusDisabled is an endpoint that is turned off, as KEDA's is in a stock install.
	StatusDisabled Reason = "disabled"
)

// Health is the state of a source as a whole, reported in every poll.
type Health struct {
	Source string `json:"source"`
	// Status is StatusOK unless the whole source is unusable.
	Status Reason `json:"status"`
	// Advice says, in our own words, what is wrong and how to mend it.
	Advice string `json:"advice,omitempty"`
	// Blind lists the namespaces that a platform cannot see while it sees others.
	Blind []string `json:"blind,omitempty"`
	// Retired means that no workload needs the source now, so it is not shown.
	Retired bool `json:"retired,omitempty"`
}

// Scrape is one reading of the KEDA operator's own metrics.
type Scrape struct {
	Version   string `json:",omitempty"`
	Namespace string `json:",omitempty"`
	// Partial means that an operator did not answer, so a missing workload proves nothing.
	Partial bool `json:",omitempty"`
	// Standby means that the operator says it does not lead.
	Standby   bool `json:",omitempty"`
	Workloads []Scaler
}

// Scaler is what KEDA exports about one workload. Any of it may be frozen or
// left over; only a change shows that KEDA polled.
type Scaler struct {
	Key
	Errors Opt[float64] `json:",omitzero"`
	// LoopLatency differs after every poll, where KEDA gives it in seconds.
	LoopLatency Opt[float64]   `json:",omitzero"`
	Triggers    []ScalerMetric `json:",omitempty"`
	// Composite is the result of the scalingModifiers formula.
	Composite Opt[float64] `json:",omitzero"`
}

// ScalerMetric is one metric of one trigger.
type ScalerMetric struct {
	Index  int
	Metric string
	// Scaler is the trigger's name. Before KEDA 2.17, a renamed trigger's old series stay.
	Scaler  string       `json:",omitempty"`
	Value   Opt[float64] `json:",omitzero"`
	Active  Opt[bool]    `json:",omitzero"`
	Errors  Opt[float64] `json:",omitzero"`
	Latency Opt[float64] `json:",omitzero"`
}
