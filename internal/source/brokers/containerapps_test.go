package brokers_test

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"keda-backlog-exporter/internal/source/containerapps/armtest"
	"keda-backlog-exporter/internal/source/poll/polltest"
	"keda-backlog-exporter/internal/workload"
)

const containerApps = "container_apps"

func eventJob(group, name string) armtest.Job {
	return armtest.Job{
		Subscription: subscription, Group: group, Name: name, TriggerType: "Event", MaxExecutions: 5, Created: time.Unix(1e9, 0),
		RuleType: "azure-queue", Metadata: object{"queueName": "orders", "queueLength": 2, "connection": "AccountName=store;AccountKey=" + secret},
	}
}

// workloads returns those that exist, by namespace/name.
func (w *world) workloads() map[string]*workload.Workload {
	all := map[string]*workload.Workload{}
	for _, input := range w.Inputs() {
		if input.Workload != nil && input.Change.Gone() {
			delete(all, input.Workload.String())
		} else if input.Workload != nil {
			all[input.Workload.String()] = input.Workload
		}
	}
	return all
}

func (w *world) expectWorkloads(want string) {
	w.t.Helper()
	polltest.Await(w.t, "workloads", want, func() string { return strings.Join(slices.Sorted(maps.Keys(w.workloads())), " ") })
}

// expectStory waits for the whole sequence of reports about one execution.
func (w *world) expectStory(name, want string) {
	w.t.Helper()
	polltest.Await(w.t, name, want, func() string {
		var steps []string
		for _, input := range w.Inputs() {
			if job := input.Job; job != nil && job.Name == name {
				state := map[bool]string{true: "pending", false: "running"}[job.Started.IsZero()]
				if job.Outcome != "" {
					state = string(job.Outcome) + " " + string(job.Failure)
				}
				steps = append(steps, strings.TrimSpace(string(input.Change)+" "+state))
			}
		}
		return strings.Join(steps, ", ")
	})
}

func TestEventJobsBecomeWorkloads(t *testing.T) {
	const second = "00000000-0000-0000-0000-000000000002"
	w := newWorld(t)
	tagged, manual, namesake, elsewhere := eventJob("Media", "tagged"), eventJob("media", "manual"), eventJob("media", "resize"), eventJob("other", "unlisted")
	tagged.Tags, manual.TriggerType = map[string]string{"Keda-Backlog-Dead-Letter-Queue": "failed", "keda-backlog-queue": "amqp://u:" + secret + "@h/", "team": "video"}, "Manual"
	namesake.Subscription, elsewhere.Subscription = second, second
	for _, job := range []armtest.Job{manual, tagged, namesake, elsewhere} {
		w.arm.Put(job)
	}
	w.start(`container_apps: {url: "http://$container_apps", subscriptions: [{id: ` + subscription + `, name: prod}, {id: ` + second + `, name: test, resource_groups: [MEDIA]}]}`)
	w.expectWorkloads("media@prod/resize media@prod/tagged media@test/resize")
	if first := w.Inputs()[0].Health; first == nil || first.Status != workload.StatusStarting {
		t.Errorf("the first input is %+v", w.Inputs()[0])
	}
	got := w.workloads()["media@prod/tagged"]
	if options, _ := got.Options(); options.DeadLetterQueue != "failed" || got.Labels["team"] != "video" || got.Kind != workload.ContainerAppJob || got.Platform != containerApps ||
		got.Spec.Max.Value != 5 || got.Spec.Job.DeadlineSeconds.Value != 1800 || got.Spec.Triggers[0].Metadata["queueLength"] != "2" || !got.Created.Equal(tagged.Created) {
		t.Errorf("got %+v", got)
	}

	tagged.Image = "worker:v2"
	w.arm.Put(tagged)
	polltest.Await(t, "the generation after a rollout", 2, func() int64 { return w.workloads()["media@prod/tagged"].Generation })
	tagged.Created = tagged.Created.Add(time.Hour)
	w.arm.Put(tagged)
	polltest.Await(t, "a job made again has a new UID", false, func() bool {
		again := w.workloads()["media@prod/tagged"]
		return again == nil || again.UID == got.UID
	})
	w.arm.Delete(tagged)
	w.expectWorkloads("media@prod/resize media@test/resize")
}

func TestEachExecutionIsReportedOnceForEachChange(t *testing.T) {
	w, job, now := newWorld(t), eventJob("media", "resize"), time.Now()
	run := func(name, status string, took time.Duration) {
		w.arm.Execute(job, armtest.Execution{Name: name, Status: status, Start: now.Add(-took), End: now})
	}
	run("earlier", "Succeeded", time.Minute)
	run("forgotten", "Unknown", 24*time.Hour)
	w.start(everything)
	w.expectStory("earlier", "existing succeeded")

	run("slow", "Processing", 0)
	w.expectStory("slow", "pending")
	run("slow", "Running", 0)
	w.expectStory("slow", "pending, running")
	run("slow", "Failed", time.Hour)
	run("stopped", "Stopped", 0)
	run("degraded", "Degraded", 0)
	w.expectStory("slow", "pending, running, failed deadline")
	w.expectStory("stopped", "interrupted")
	w.expectStory("degraded", "pending")

	var burst []armtest.Execution
	for i := range armtest.History {
		burst = append(burst, armtest.Execution{Name: fmt.Sprint(i), Status: "Failed", Start: now})
	}
	w.arm.Execute(job, burst...)
	w.expectStory("earlier", "existing succeeded, vanished succeeded")
	for _, execution := range burst {
		w.expectStory(execution.Name, "failed other")
	}
	w.expectStory("forgotten", "")
}

func TestAHistoryThatWasReplacedBetweenPollsIsReported(t *testing.T) {
	w, job := newWorld(t), eventJob("media", "resize")
	finish := func(batch string, count int) {
		burst := make([]armtest.Execution, count)
		for i := range burst {
			burst[i] = armtest.Execution{Name: fmt.Sprint(batch, i), Status: "Succeeded", Start: time.Now()}
		}
		w.arm.Execute(job, burst...)
	}
	overflows := func() int {
		return len(slices.DeleteFunc(w.Inputs(), func(input workload.Input) bool { return input.Overflow == nil }))
	}
	// Each change comes with a certain request, so that it is known which pages show it.
	var beforeList, betweenPages atomic.Pointer[func()]
	w.servers[containerApps].set(func(out http.ResponseWriter, r *http.Request) {
		var change *func()
		if strings.HasSuffix(r.URL.Path, "/jobs") {
			change = beforeList.Swap(nil)
		} else if r.URL.Query().Has("$skiptoken") {
			change = betweenPages.Swap(nil)
		}
		if change != nil {
			(*change)()
		}
		w.arm.ServeHTTP(out, r)
	})
	finish("old", armtest.History)
	w.start(everything)
	w.expectStory("old0", "existing succeeded")

	beforeList.Store(new(func() { finish("fits", armtest.History-1) }))
	w.expectStory("old0", "existing succeeded, vanished succeeded")
	if overflows() != 0 {
		t.Fatal("an overflow was reported although every end was seen")
	}
	beforeList.Store(new(func() {
		finish("burst", armtest.History+20)
		betweenPages.Store(new(func() { finish("late", 5) }))
	}))
	w.expectStory("fits0", "succeeded, vanished succeeded")
	if overflows() != 1 {
		t.Errorf("%d overflows were reported, want 1", overflows())
	}
}

func TestAnUnreadableResourceGroupBlindsOnlyItself(t *testing.T) {
	w := newWorld(t)
	w.arm.Put(eventJob("locked", "job"))
	w.servers[containerApps].set(func(out http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, "/locked/") {
			status(http.StatusForbidden)(out, r)
		} else {
			w.arm.ServeHTTP(out, r)
		}
	})
	w.start(everything)
	polltest.Await(t, "health", "ok [locked]", func() string { return fmt.Sprint(w.Health(containerApps).Status, " ", w.Health(containerApps).Blind) })
	w.expectWorkloads("locked/job media/resize")
}

func TestASubscriptionThatWasNeverListedCountsAsBlind(t *testing.T) {
	const other = "00000000-0000-0000-0000-000000000002"
	w := newWorld(t)
	w.servers[containerApps].set(func(out http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, other) {
			status(http.StatusForbidden)(out, r)
		} else {
			w.arm.ServeHTTP(out, r)
		}
	})
	w.start(`container_apps: {url: "http://$container_apps", subscriptions: [{id: ` + subscription + `}, {id: ` + other + `, name: locked}]}`)
	polltest.Await(t, "health", "ok [*@locked]", func() string { return fmt.Sprint(w.Health(containerApps).Status, " ", w.Health(containerApps).Blind) })
}

func TestABrokenListDeletesNothing(t *testing.T) {
	for name, link := range map[string]func(*world, *http.Request) string{
		"a link elsewhere": func(w *world, r *http.Request) string { return w.stranger.url + r.URL.String() },
		"a link to itself": func(_ *world, r *http.Request) string { return "http://" + r.Host + r.URL.String() },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.start(everything)
			w.expectHealth(containerApps, workload.StatusOK)
			w.servers[containerApps].set(func(out http.ResponseWriter, r *http.Request) {
				reply(out, object{"value": []any{}, "nextLink": link(w, r)})
			})
			w.expectHealth(containerApps, workload.StatusMalformed)
			w.awaitPolls(5)
			w.expectWorkloads("media/resize")
		})
	}
}

func TestRetryAfterIsHonoured(t *testing.T) {
	w := newWorld(t)
	server := w.servers[containerApps]
	server.set(func(out http.ResponseWriter, r *http.Request) {
		out.Header().Set("Retry-After", "600")
		status(http.StatusTooManyRequests)(out, r)
	})
	w.start(everything)
	w.expectHealth(containerApps, workload.StatusThrottled)
	w.awaitPolls(5)
	if requests := server.heard("\n"); requests != 1 {
		t.Errorf("%d requests were sent", requests)
	}
}

// awaitPolls counts polls by their inputs, of which an idle world has two each.
func (w *world) awaitPolls(count int) {
	w.t.Helper()
	goal := len(w.Inputs()) + 2*count
	polltest.Await(w.t, "further polls", true, func() bool { return len(w.Inputs()) >= goal })
}

func TestResourceGroupsAreToldFromOtherNamespaces(t *testing.T) {
	const second = "00000000-0000-0000-0000-000000000002"
	for subscriptions, namespaces := range map[string]map[string]bool{
		``:                           {"media": false},
		`{id: ` + subscription + `}`: {"media": true, "my_group.(1)": true, "Media": true, "media@prod": false, "a,b": false, "": false},
		`{id: ` + subscription + `, name: prod}, {id: ` + second + `, resource_groups: [Media]}`: {
			"any@prod": true, "media@" + second: true, "other@" + second: false, "media": false, "media@test": false, "@prod": false,
		},
	} {
		set, err := load(t, `container_apps: {subscriptions: [`+subscriptions+`]}`)
		if err != nil {
			t.Fatal(err)
		}
		for namespace, want := range namespaces {
			if got := set.Hosts(namespace); got != want {
				t.Errorf("with [%s], Hosts(%q) is %v", subscriptions, namespace, got)
			}
		}
	}
}
