package scaling

import (
	"slices"
	"strings"
	"testing"

	"keda-backlog-exporter/internal/workload"
)

var some = workload.Some[int]

// read makes readings of values and targets in turn, active above zero.
func read(numbers ...float64) (readings []Reading) {
	for pair := range slices.Chunk(numbers, 2) {
		readings = append(readings, Reading{Index: len(readings), Value: pair[0], Target: pair[1], Active: pair[0] > 0})
	}
	return readings
}

var inactive = []Reading{{Value: 1, Target: 1}}

func TestJobs(t *testing.T) {
	type job = workload.JobSpec
	upToTen := func(spec job) workload.Spec { return workload.Spec{Max: some(10), Job: spec} }
	plain, accurate, eager := upToTen(job{}), upToTen(job{Strategy: "accurate"}), upToTen(job{Strategy: "eager"})
	for _, c := range []struct {
		name     string
		spec     workload.Spec
		readings []Reading
		state    JobState
		version  string
		create   int
		by       Factor
	}{
		{"demand rounds up", plain, read(11, 5), JobState{}, "", 3, ByDemand},
		{"the maximum caps it", plain, read(500, 5), JobState{4, 0}, "", 6, ByMaximum},
		{"the default maximum is 100", workload.Spec{}, read(1e30, 1), JobState{}, "", 100, ByMaximum},
		{"default deducts every unfinished Job", plain, read(2, 1), JobState{3, 0}, "", 0, ByStrategy},
		{"an inactive trigger starts nothing", plain, inactive, JobState{}, "", 0, ByActivation},
		{"never more Jobs than the value", plain, read(2, 0.25), JobState{}, "", 2, ByDemand},
		{"the minimum is filled first", workload.Spec{Min: some(3), Max: some(10)}, read(50, 1), JobState{1, 0}, "", 2, ByMinimum},
		{"the minimum is not deducted", workload.Spec{Min: some(3), Max: some(10)}, read(2, 1), JobState{3, 0}, "", 2, ByDemand},
		{"an idle pool is held by its minimum, though that is the maximum", workload.Spec{Min: some(3), Max: some(3)}, read(0, 1), JobState{3, 0}, "", 0, ByMinimum},
		{"accurate deducts only pending Jobs", accurate, read(4, 1), JobState{5, 1}, "", 3, ByStrategy},
		{"accurate stops at the maximum", accurate, read(4, 1), JobState{9, 0}, "", 1, ByMaximum},
		{"accurate allows for pending Jobs at the maximum", accurate, read(6, 1), JobState{6, 5}, "2.19.0", 1, ByStrategy},
		{"accurate did not before 2.19", accurate, read(6, 1), JobState{6, 5}, "v2.18.3", 4, ByMaximum},
		{"eager deducts pending Jobs twice", eager, read(8, 1), JobState{3, 2}, "", 5, ByStrategy},
		{"eager is default before 2.15", eager, read(2, 1), JobState{2, 0}, "2.14.1", 0, ByStrategy},
		{"custom truncates its share", upToTen(job{Strategy: "custom", Deduction: 1, RunningPercentage: "0.5"}), read(6, 1), JobState{3, 0}, "", 4, ByStrategy},
		{"custom without a percentage is default", upToTen(job{Strategy: "custom", Deduction: 5}), read(6, 1), JobState{}, "", 6, ByDemand},
		{"max chooses by raw value", plain, read(20, 10, 5, 1), JobState{}, "", 2, ByDemand},
		{"min does too", upToTen(job{Calculation: "min"}), read(20, 10, 5, 1, 0, 1), JobState{}, "", 5, ByDemand},
		{"sum rounds once", upToTen(job{Calculation: "sum"}), read(3, 2, 3, 2), JobState{}, "", 3, ByDemand},
		{"avg leaves inactive triggers out", upToTen(job{Calculation: "avg"}), read(2, 1, 6, 1, 0, 1), JobState{}, "", 4, ByDemand},
	} {
		if got := Jobs(&c.spec, c.readings, c.state, ParseVersion(c.version)); got.Create != c.create || got.LimitedBy != c.by {
			t.Errorf("%s: want %d by %s, got %+v", c.name, c.create, c.by, got)
		}
	}
}

func TestReplicas(t *testing.T) {
	plain := workload.Spec{Max: some(50)}
	idles := workload.Spec{Min: some(3), Object: workload.ObjectSpec{IdleReplicas: some(0), FallbackReplicas: some(6)}}
	for _, c := range []struct {
		name     string
		spec     workload.Spec
		readings []Reading
		state    ReplicaState
		want     int
		by       Factor
	}{
		{"the largest proposal wins", plain, read(20, 10, 5, 1), ReplicaState{Replicas: 1}, 5, ByDemand},
		{"within a tenth nothing changes", plain, read(22, 1), ReplicaState{Replicas: 20}, 20, ByDemand},
		{"past a tenth it does", plain, read(23, 1), ReplicaState{Replicas: 20}, 23, ByDemand},
		{"a total target scales the ready replicas", plain, []Reading{{Value: 30, Target: 10, Active: true, Total: true}}, ReplicaState{Replicas: 4, Ready: 4}, 12, ByDemand},
		{"the maximum caps it", plain, read(900, 1), ReplicaState{Replicas: 4}, 50, ByMaximum},
		{"activation gates the step from zero", plain, inactive, ReplicaState{}, 0, ByActivation},
		{"the cooldown keeps one", plain, read(0, 1), ReplicaState{Replicas: 4, CoolingDown: true}, 1, ByCooldown},
		{"idle goes under the minimum", idles, read(0, 1), ReplicaState{Replicas: 3}, 0, ByDemand},
		{"activity brings the minimum back", idles, read(1, 1), ReplicaState{}, 3, ByMinimum},
		{"CPU may ask for more", plain, read(2, 1), ReplicaState{Replicas: 2, ByResources: some(7)}, 7, ByResources},
		{"a fallback holds its count", idles, nil, ReplicaState{Fallback: true}, 6, ByFallback},
		{"a pause holds its count", plain, read(9, 1), ReplicaState{Replicas: 4, Pause: workload.Pause{Full: true, Replicas: some(2)}}, 2, ByPause},
		{"a paused scale-out holds the present count", plain, read(9, 1), ReplicaState{Replicas: 4, Pause: workload.Pause{ScaleOut: true}}, 4, ByPause},
		{"a paused scale-in lets it grow", plain, read(9, 1), ReplicaState{Replicas: 4, Pause: workload.Pause{ScaleIn: true}}, 9, ByDemand},
	} {
		if got := Replicas(&c.spec, c.readings, c.state); got.Wanted != c.want || got.LimitedBy != c.by {
			t.Errorf("%s: want %d by %s, got %+v", c.name, c.want, c.by, got)
		}
	}
}

// traitsOf reads "type key=value ...".
func traitsOf(text string) Traits {
	words := strings.Fields(text)
	trigger := workload.Trigger{Type: words[0], Metadata: map[string]string{}}
	for _, word := range words[1:] {
		key, value, _ := strings.Cut(word, "=")
		trigger.Metadata[key] = value
	}
	return TraitsOf(trigger)
}

func TestTraits(t *testing.T) {
	const unknown = -1
	yes, no, unsaid := workload.Some(true), workload.Some(false), workload.Opt[bool]{}
	for text, want := range map[string]struct {
		meaning            Meaning
		target, activation float64
		inFlight           workload.Opt[bool]
	}{
		"aws-sqs-queue": {Depth, 5, 0, yes},
		"aws-sqs-queue queueLength=2 activationQueueLength=7 scaleOnInFlight=false": {Depth, 2, 7, no},
		"aws-sqs-queue queueLength=many":                                            {Depth, unknown, 0, yes},
		"azure-queue queueLengthStrategy=visibleonly":                               {Depth, 5, 0, no},
		"azure-servicebus": {Depth, 5, 0, unsaid},
		"azure-servicebus useRegex=true operation=avg":            {Other, 5, 0, unsaid},
		"ibmmq queueName=a":                                       {Depth, 20, 0, unsaid},
		"ibmmq queueNames=a,b":                                    {Other, 20, 0, unsaid},
		"ibmmq queueName=a,b operation=sum":                       {Depth, 20, 0, unsaid},
		"artemis-queue":                                           {Depth, 10, 10, unsaid},
		"rabbitmq queueLength=3 hostFromEnv=HOST":                 {Depth, 3, 0, unsaid},
		"rabbitmq mode=QueueLength value=4 host=amqp://broker":    {Depth, 4, 0, no},
		"rabbitmq protocol=http activationValue=2":                {Depth, 20, 2, yes},
		"rabbitmq protocol=http mode=MessageRate value=9":         {Other, 9, 0, yes},
		"rabbitmq useRegex=true operation=max":                    {Other, 20, 0, yes},
		"redis":                                                   {Depth, 5, 0, no},
		"redis-streams consumerGroup=g lagCount=8":                {Depth, 8, 0, unsaid},
		"redis-streams consumerGroup=g":                           {Other, 5, 0, unsaid},
		"kafka":                                                   {Depth, 10, 0, unsaid},
		"kafka excludePersistentLag=true":                         {Other, 10, 0, unsaid},
		"gcp-pubsub mode=OldestUnackedMessageAge":                 {Other, 10, 0, unsaid},
		"postgresql targetQueryValue=1.5":                         {Query, 1.5, 0, unsaid},
		"prometheus threshold=4 activationThresholdFromEnv=LEVEL": {Query, 4, unknown, unsaid},
		"external scalerAddress=scaler:9090":                      {Query, unknown, unknown, unsaid},
		"external kubemqAddress=broker activationTargetWaiting=3": {Depth, 10, 3, unsaid},
		"yet-to-be-written":                                       {Query, unknown, unknown, unsaid},
		"cron":                                                    {Other, 1, 0, unsaid},
		"cpu value=60":                                            {Resource, 60, 0, unsaid},
	} {
		got := traitsOf(text)
		if got.Meaning != want.meaning || got.Target.Or(unknown) != want.target || got.Activation.Or(unknown) != want.activation || got.CountsInFlight != want.inFlight {
			t.Errorf("%s: got %+v, want %+v", text, got, want)
		}
	}
}

func TestEveryTriggerTypeNamesItsKeys(t *testing.T) {
	for name, kind := range triggerTypes {
		if got := traitsOf(name); (got.ActivationKey == "") != (kind.activationKey == noActivation) || len(kind.targetKeys) > 0 && got.TargetKey == "" {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestCapped(t *testing.T) {
	for _, c := range []struct {
		trigger        string
		value, highest float64
		want           bool
	}{
		{"kafka", 120, 129, true},
		{"kafka", 120, 130, false},
		{"kafka", 123, 123, false},
		{"kafka", 0, 0, false},
		{"kafka allowIdleConsumers=true", 120, 120, false},
		{"kafka limitToPartitionsWithLag=true", 20, 500, true},
		{"azure-eventhub", 128, 128, true},
		{"azure-blob", 5000, 5000, true},
		{"azure-blob", 5001, 5001, false},
		{"gcp-storage", 1000, 1000, true},
		{"redis", 100, 100, false},
	} {
		if traits := traitsOf(c.trigger); traits.Capped(c.value, c.highest) != c.want {
			t.Errorf("%+v: got the opposite", c)
		}
	}
}

func TestValueOfAQueue(t *testing.T) {
	queue := workload.Queue{Depth: workload.Some(7.0), Waiting: workload.Some(5.0), InFlight: workload.Some(2.0), Delayed: workload.Some(10.0)}
	for text, want := range map[string]workload.Opt[float64]{
		"aws-sqs-queue":                       workload.Some(7.0),
		"aws-sqs-queue scaleOnInFlight=false": workload.Some(5.0),
		"aws-sqs-queue scaleOnDelayed=true":   workload.Some(17.0),
		"rabbitmq hostFromEnv=HOST":           {},
		"rabbitmq mode=MessageRate":           {},
	} {
		traits := traitsOf(text)
		if got := traits.ValueOf(queue); got != want {
			t.Errorf("%s: got %v, want %v", text, got, want)
		}
		if got := traits.ValueOf(workload.Queue{}); got.Known {
			t.Errorf("%s: a queue that was not read gives %v", text, got)
		}
	}
}
