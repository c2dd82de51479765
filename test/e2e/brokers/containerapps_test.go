//go:build e2e

package brokers

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"keda-backlog-exporter/internal/source/containerapps/armtest"
	"keda-backlog-exporter/test/lab"
)

const subscription = "00000000-0000-0000-0000-000000000001"

func (s *site) testContainerApps(t *testing.T) {
	arm, armAddr, identityAddr := new(armtest.Server), lab.FreeAddr(), lab.FreeAddr()
	lab.Must(t, cmp.Or(s.Serve(armAddr, arm), s.Serve(identityAddr, http.HandlerFunc(armtest.IssueToken))))
	jobs, queues := map[string]armtest.Job{}, map[string]storageQueue{}
	for _, name := range []string{"never-starts", "always-fails", "few-fail"} {
		queues[name] = s.azurite.create(t, name).withPoisonQueue(t)
		jobs[name] = armtest.Job{
			Subscription: subscription, Group: "Media", Name: name, TriggerType: "Event", MaxExecutions: 10, Created: time.Now().Add(-time.Hour),
			RuleType: "azure-queue", Metadata: lab.Fields{"accountName": account, "queueName": name, "queueLength": 1},
		}
		arm.Put(jobs[name])
	}
	arm.Execute(jobs["few-fail"], armtest.Execution{Name: "old", Status: "Failed", Start: time.Now().Add(-time.Hour)})

	exporter, err := s.StartExporter(t.Context(), lab.ExporterOptions{
		Env: armtest.IdentityEnv("http://" + identityAddr), Kubeconfig: filepath.Join(s.Dir, "no-such-kubeconfig"),
		Args: []string{"--config.file=" + s.writeConfig(t, "container-apps.yml", lab.Fields{
			"kubernetes":     false,
			"azure_queue":    s.azurite.settings(),
			"container_apps": lab.Fields{"url": "http://" + armAddr, "subscriptions": []lab.Fields{{"id": subscription}}},
		})},
	})
	lab.Must(t, err)
	defer exporter.Stop()
	for name := range jobs {
		expect(t, exporter, "media", name, func(own lab.Samples) error {
			return cmp.Or(own.Expect(0, deadLetters, "workload_kind", "ContainerAppJob"), own.Expect(0, messages), verdict(own, "idle"))
		})
	}

	// The test plays Azure: every second each queue gets a message, and two of the jobs run.
	ctx, stop := context.WithCancel(t.Context())
	var azure sync.WaitGroup
	defer azure.Wait()
	defer stop()
	azure.Go(func() {
		for i := 0; ctx.Err() == nil; i++ {
			body := "work"
			if i%10 == 9 {
				body = lab.Poison
			}
			err := cmp.Or(queues["never-starts"].send(ctx, "work"), queues["always-fails"].send(ctx, "work"), queues["few-fail"].send(ctx, body))
			failing := armtest.Execution{Name: fmt.Sprint("run-", i), Status: "Running", Start: time.Now()}
			working := failing
			arm.Execute(jobs["always-fails"], failing)
			arm.Execute(jobs["few-fail"], working)
			message, receiveErr := queues["few-fail"].Receive(ctx)
			if lab.Sleep(ctx, time.Second); message != nil {
				settle := message.Ack
				if working.Status, working.End = "Succeeded", time.Now(); message.Body == lab.Poison {
					working.Status, settle = "Failed", message.Reject
				}
				err = cmp.Or(err, settle(ctx))
			}
			failing.Status = "Failed"
			arm.Execute(jobs["always-fails"], failing)
			arm.Execute(jobs["few-fail"], working)
			if err := cmp.Or(err, receiveErr); err != nil && ctx.Err() == nil {
				t.Error(err)
			}
		}
	})
	for name, reason := range map[string]string{"never-starts": "jobs_not_created", "always-fails": "jobs_failing", "few-fail": "poison_messages"} {
		expect(t, exporter, "media", name, func(own lab.Samples) error { return verdict(own, reason) })
	}
	// The command line needs no cluster either.
	explain := exec.CommandContext(ctx, exporter.Path, "explain", "always-fails", "--namespace=media", "--poll-interval=1s", exporter.Args[0])
	explain.Env = append(s.Env(), append(exporter.Env, "KUBECONFIG="+os.DevNull)...)
	text, err := explain.CombinedOutput()
	if !strings.Contains(string(text), "jobs_failing") || strings.Contains(string(text), "kubectl") {
		t.Errorf("explain ended with %v, and said:\n%s", err, text)
	}
	stop()
	azure.Wait()

	arm.Delete(jobs["never-starts"])
	lab.Eventually(t, patience, exporter.Check(t.Context(), func(all lab.Samples) error {
		if left := all.Workload("media", "never-starts"); len(left) > 0 {
			return fmt.Errorf("a deleted job left series:\n%s", left)
		}
		return cmp.Or(
			atLeast(all.Workload("media", "few-fail"), 1, deadLetters, "queue", "azure/labaccount/few-fail-poison"),
			all.Expect(1, sourceUp, "source", "container_apps"), all.ExpectAbsent(sourceUp, "source", "kubernetes"), all.ExpectAbsent(sourceUp, "source", "keda"))
	}))
}
