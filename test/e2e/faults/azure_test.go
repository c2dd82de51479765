//go:build e2e

package faults

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/storage/azqueue/v2"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azqueue/v2/sas"

	"keda-backlog-exporter/internal/source/containerapps/armtest"
	"keda-backlog-exporter/internal/workload"
	"keda-backlog-exporter/test/lab"
)

const (
	azureQueue   = "azure_queue"
	subscription = "00000000-0000-0000-0000-000000000001"
)

// onAzureQueue reads with a shared access signature, whose expiry Azurite checks.
func onAzureQueue(t *testing.T, l *lab.Lab) *broker {
	b := newBroker(t, l, azureQueue)
	g := newGate(t, "http://"+azurite.Addr, http.DefaultTransport, nil)
	b.behind(g, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Ms-Error-Code", "ServerBusy")
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	key := must(azqueue.NewSharedKeyCredential(lab.AzureAccount, lab.AzureKey))(t)
	expiringIn := func(left time.Duration) string {
		signature := must(sas.AccountSignatureValues{Permissions: "r", ResourceTypes: "co", ExpiryTime: time.Now().Add(left).UTC()}.SignWithSharedKey(key))(t)
		return fmt.Sprintf("QueueEndpoint=http://%s/%s;SharedAccessSignature=%s", g.addr, lab.AzureAccount, signature.Encode())
	}
	connection := newSecret(t, expiringIn(time.Hour))
	b.expired = breakage{func() { connection.set(expiringIn(-time.Minute)) }, func() { connection.set(expiringIn(time.Hour)) }}
	b.options = configured(t, lab.Fields{azureQueue: azureSettings(connection)})
	b.workload.Triggers = []lab.Trigger{azurite.Trigger(b.workload.Namespace)}
	b.stockAzurite()
	return b
}

func azureSettings(connection secret) lab.Fields {
	return lab.Fields{"accounts": []lab.Fields{{"name": lab.AzureAccount, "connection_string_file": connection.file}}}
}

func (b *broker) stockAzurite() {
	t, ctx := b.t, b.t.Context()
	b.put = func(name string, count int) string {
		queue := azurite.Service.NewQueueClient(name)
		must(queue.Create(ctx, nil))(t)
		for range count {
			must(queue.EnqueueMessage(ctx, "work", nil))(t)
		}
		return "azure/" + lab.AzureAccount + "/" + name
	}
	b.stock(azureQueue, func() { must(azurite.Service.DeleteQueue(ctx, b.workload.Namespace, nil))(t) })
}

// onContainerApps has no Kubernetes. Its outages are Resource Manager's, and its queues are Azurite's.
func onContainerApps(t *testing.T, l *lab.Lab) *broker {
	b, arm := newBroker(t, l, containerApps), new(armtest.Server)
	identity, expiry := newToken(t)
	g := newStandInGate(t, lab.FreeAddr(), identity.guard(func(w http.ResponseWriter, r *http.Request) {
		r.Header.Set("Authorization", "Bearer "+armtest.Token)
		arm.ServeHTTP(w, r)
	}))
	b.behind(g, tooManyRequests)
	// The SDK keeps a token until it is about to expire, so these always are.
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if text, err := os.ReadFile(identity.file); err == nil {
			armtest.Issue(w, r, string(text), time.Minute)
		}
	}))
	t.Cleanup(issuer.Close)
	b.options = configured(t, lab.Fields{
		"kubernetes": false, azureQueue: azureSettings(newSecret(t, azurite.Connection)),
		containerApps: lab.Fields{"url": "http://" + g.addr, "subscriptions": []lab.Fields{{"id": subscription}}},
	})
	b.expired, b.options.Env = expiry, armtest.IdentityEnv(issuer.URL)

	job := armtest.Job{
		Subscription: subscription, Group: b.workload.Namespace, Name: b.workload.Name, TriggerType: "Event", MaxExecutions: b.workload.Max, Created: time.Now().Add(-time.Hour),
		RuleType: "azure-queue", Metadata: lab.Fields{"accountName": lab.AzureAccount, "queueName": b.workload.Namespace, "queueLength": 1},
	}
	for i := range held {
		arm.Execute(job, armtest.Execution{Name: fmt.Sprint("worker-", i), Status: "Running", Start: time.Now()})
	}
	b.runJob = func() {
		arm.Execute(job, armtest.Execution{Name: fmt.Sprint("success-", b.succeeded), Status: "Succeeded", Start: time.Now(), End: time.Now()})
	}
	b.route = func(name string) {
		b.annotate(name)
		job.Tags = map[string]string{}
		for annotation, value := range b.workload.Annotations {
			job.Tags["keda-backlog-"+strings.TrimPrefix(annotation, workload.AnnotationPrefix)] = value
		}
		arm.Put(job)
	}
	// Azure does not show how its own KEDA fares.
	b.unreported = true
	b.sources = map[string]check{containerApps: all(is(held, slots, "state", "running"), b.countIsRight)}
	b.stockAzurite()
	return b
}

// --namespace also takes a resource group whose name Kubernetes would refuse.
func testBothPlatforms(t *testing.T, l *lab.Lab) {
	s, arm := newScene(t, l), new(armtest.Server)
	for _, group := range []string{"my_media", "other"} {
		arm.Put(armtest.Job{Subscription: subscription, Group: group, Name: "resize", TriggerType: "Event", RuleType: "cron"})
	}
	manager, issuer := httptest.NewServer(arm), httptest.NewServer(http.HandlerFunc(armtest.IssueToken))
	t.Cleanup(manager.Close)
	t.Cleanup(issuer.Close)
	options := configured(t, lab.Fields{containerApps: lab.Fields{"url": manager.URL, "subscriptions": []labels{{"id": subscription, "name": "prod"}}}})
	options.Args, options.Env, s.shifting = append(options.Args, "--namespace=my_media@prod"), armtest.IdentityEnv(issuer.URL), true
	s.observe(options)
	s.within(patience, all(
		of(s.workload.Name, s.slotsAreRight), of("resize", is(1, workloadInfo), is(1, workloadInfo, "workload_namespace", "my_media@prod")),
		is(1, sourceUp, "source", containerApps), absent("keda_backlog_source_blind_namespaces")))
}
