// Package workload holds the plain types that sources, tracker, assessment and
// outputs share. It imports no client library. A record is never changed after
// it is handed on, so any number of readers may keep a pointer to it.
package workload

import (
	"cmp"
	"time"
)

// Kind is the kind of object that KEDA scales by.
type Kind string

// The kinds of workload.
const (
	ScaledJob       Kind = "ScaledJob"
	ScaledObject    Kind = "ScaledObject"
	ContainerAppJob Kind = "ContainerAppJob"
)

// RunsJobs reports whether the slots are Jobs, which finish, or else replicas.
func (k Kind) RunsJobs() bool { return k != ScaledObject }

// Key names a workload.
type Key struct {
	Namespace string `json:"namespace"`
	Kind      Kind   `json:"kind"`
	Name      string `json:"name"`
}

func (k Key) String() string { return k.Namespace + "/" + k.Name }

// Compare orders keys by namespace, name and kind.
func (k Key) Compare(other Key) int {
	return cmp.Or(cmp.Compare(k.Namespace, other.Namespace), cmp.Compare(k.Name, other.Name), cmp.Compare(k.Kind, other.Kind))
}

// Workload is what is kept of a ScaledJob, a ScaledObject or their like.
type Workload struct {
	Key
	UID string
	// Platform is the source that reports the workload and its slots. Only on
	// SourceKubernetes are there pods and KEDA metrics to read.
	Platform   string
	Generation int64
	Created    time.Time
	// Changed is when the spec was last written, if the platform tells.
	Changed time.Time         `json:",omitzero"`
	Labels  map[string]string `json:",omitempty"`
	// Annotations holds only ours and KEDA's autoscaling.keda.sh/ ones.
	Annotations map[string]string `json:",omitempty"`
	Spec        Spec
	Status      Status
	// Unreadable says, in our own words, why Spec is empty.
	Unreadable string `json:",omitempty"`
}

// Spec is the part of a workload's spec that bears on scaling.
type Spec struct {
	PollingSeconds Opt[int] `json:",omitzero"`
	Min            Opt[int] `json:",omitzero"`
	Max            Opt[int] `json:",omitzero"`
	Triggers       []Trigger
	Job            JobSpec    `json:",omitzero"`
	Object         ObjectSpec `json:",omitzero"`
	// Requests is what one pod asks for, where its template has been seen.
	Requests Requests `json:",omitzero"`
	// Partial means that a required part is missing, as in a patch.
	Partial bool `json:",omitempty"`
	// Mistyped lists the fields that an API server would refuse, so only a file has any.
	Mistyped []Mistyped `json:",omitempty"`
}

// Requests is the CPU and memory that a pod reserves; zero is none.
type Requests struct {
	Cores float64 `json:",omitempty"`
	Bytes float64 `json:",omitempty"`
}

// Mistyped is a field that holds the wrong type of value.
type Mistyped struct {
	Path []string
	// Want names the right type, such as "a whole number".
	Want string
	// Placeholder means that a tool is yet to fill the value in.
	Placeholder bool `json:",omitempty"`
}

// PollingInterval is how often KEDA reads the triggers.
func (s *Spec) PollingInterval() time.Duration {
	return time.Duration(max(s.PollingSeconds.Or(30), 1)) * time.Second
}

// JobSpec is the part of a spec that only workloads that run Jobs have.
type JobSpec struct {
	Strategy             string   `json:",omitempty"`
	Calculation          string   `json:",omitempty"`
	Deduction            int      `json:",omitempty"`
	RunningPercentage    string   `json:",omitempty"`
	PendingPodConditions []string `json:",omitempty"`
	RolloutStrategy      string   `json:",omitempty"`
	SuccessHistory       Opt[int] `json:",omitzero"`
	FailureHistory       Opt[int] `json:",omitzero"`
	DeadlineSeconds      Opt[int] `json:",omitzero"`
	BackoffLimit         Opt[int] `json:",omitzero"`
	Parallelism          Opt[int] `json:",omitzero"`
	TTLSeconds           Opt[int] `json:",omitzero"`
	RestartPolicy        string   `json:",omitempty"`
	// PodDeadline means that the pod template has an activeDeadlineSeconds of its own.
	PodDeadline bool `json:",omitempty"`
	// LegacyRollout means that RolloutStrategy comes from the deprecated spec.rolloutStrategy.
	LegacyRollout bool `json:",omitempty"`
}

// ObjectSpec is the part of a spec that only ScaledObjects have.
type ObjectSpec struct {
	Target          TargetRef
	EnvContainer    string   `json:",omitempty"`
	CooldownSeconds Opt[int] `json:",omitzero"`
	IdleReplicas    Opt[int] `json:",omitzero"`
	// FallbackReplicas is known when the spec has a fallback.
	FallbackReplicas Opt[int]  `json:",omitzero"`
	ScaleDownSeconds Opt[int]  `json:",omitzero"`
	Modifiers        Modifiers `json:",omitzero"`
	// NamedHPA means that the spec names the HPA, so KEDA does not.
	NamedHPA bool `json:",omitempty"`
}

// TargetRef names what a ScaledObject scales, with KEDA's defaults filled in.
type TargetRef struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Name       string `json:"name"`
}

// Modifiers is a ScaledObject's scalingModifiers; InUse means a formula is set.
type Modifiers struct {
	InUse            bool
	Target           string
	ActivationTarget string
	MetricType       string
}

// Trigger is one trigger of a workload.
type Trigger struct {
	Type       string
	Name       string `json:",omitempty"`
	MetricType string `json:",omitempty"`
	// Metadata is a tenant's input. Credentials are removed from it on arrival,
	// but it must still never be shown wholesale or trusted as an address.
	Metadata map[string]string
	// InlineCredentials lists the metadata keys that held a credential.
	InlineCredentials []string `json:",omitempty"`
	Auth              AuthRef  `json:",omitzero"`
}

// AuthRef names a TriggerAuthentication or ClusterTriggerAuthentication.
type AuthRef struct {
	Kind string
	Name string
}

// Status is what KEDA wrote on the workload. Messages are never kept, since
// they can quote a connection string.
type Status struct {
	Ready      Condition `json:",omitzero"`
	Active     Condition `json:",omitzero"`
	Fallback   Condition `json:",omitzero"`
	LastActive time.Time `json:",omitzero"`
	// Polled lists the indexes of the triggers in status.triggersActivity.
	Polled []int `json:",omitempty"`
	// Failing lists the indexes of the triggers that status.health calls failing.
	Failing []int `json:",omitempty"`
}

// Condition is a status condition.
type Condition struct {
	Status string
	Reason string
}

// True reports whether the condition holds.
func (c Condition) True() bool { return c.Status == "True" }

// False reports whether the condition is known not to hold.
func (c Condition) False() bool { return c.Status == "False" }

// References is what a workload points at, as looked up in its cluster.
type References struct {
	Key
	// Env holds, by trigger index, the values of <key>FromEnv that come from a
	// literal or a ConfigMap, under the key without its suffix.
	Env map[int]map[string]string `json:",omitempty"`
	// MissingAuth lists the triggers whose authenticationRef is known not to exist.
	MissingAuth []int `json:",omitempty"`
	// AuthKeys holds, by trigger index, those of AddressKeys that its authentication may give.
	AuthKeys map[int][]string `json:",omitempty"`
}

// AddressKeys are the parameters by which an authentication can say where a queue is.
var AddressKeys = []string{"connection", "host", "vhostName"}

// Severity ranks lint findings.
type Severity string

// The severities, from a certain fault to a remark.
const (
	SeverityError   Severity = "error"
	SeverityWarning Severity = "warning"
	SeverityInfo    Severity = "info"
)

// Finding is a fault in a workload's configuration.
type Finding struct {
	Check    string   `json:"check"`
	Severity Severity `json:"severity"`
	// Path leads to the field in the manifest: keys, and list indexes in decimal.
	Path    []string `json:"path,omitempty"`
	Message string   `json:"message"`
	Fix     string   `json:"fix"`
}
