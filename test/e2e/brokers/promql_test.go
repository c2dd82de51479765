//go:build e2e

package brokers

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"testing"

	"keda-backlog-exporter/test/lab"
)

// awkwardName would break out of a query that did not quote it.
const awkwardName = `x"} or vector(7) or up{a="\ ✓`

// exportDepths plays the brokers' own exporters, for the real Prometheus to scrape.
func (s *site) exportDepths(ctx context.Context) error {
	queues := map[string]func(context.Context) (int, int, error){"reports": s.redis.count, "tasks": s.postgres.count, "builds": s.builds.count}
	addr := lab.FreeAddr()
	return cmp.Or(s.Serve(addr, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/plain; version=0.0.4")
		text := fmt.Sprintf("lab_depth{name=%q} 3\nlab_depth{name=\"capped\"} 5000\nlab_age{name=\"capped\"} 90\n", awkwardName)
		for name, count := range queues {
			if waiting, dead, err := count(r.Context()); err == nil {
				text += fmt.Sprintf("lab_depth{name=%q} %d\nlab_depth{name=%q} %d\n", name, waiting, name+":dead", dead)
			}
		}
		_, _ = w.Write([]byte(text))
	})), s.Prometheus.AddTarget(ctx, addr, map[string]string{"job": "brokers"}))
}

func (s *site) promQLSettings() []lab.Fields {
	return []lab.Fields{
		{
			"name": "lag", "url": s.Prometheus.URL, "trigger_types": []string{"redis"}, "namespaces": []string{"by-query"}, "queue_key": "listName",
			"backlog": "sum(lab_depth{name=${queue}})", "oldest_age": "max(lab_age{name=${queue}})",
		},
		{
			"name": "stores", "url": s.Prometheus.URL, "trigger_types": []string{"redis", "postgresql", "prometheus"},
			"dead_letters": "sum(lab_depth{name=${dead_letter_queue}})",
		},
	}
}

func (s *site) redisTrigger(list string) lab.Trigger {
	return lab.Trigger{Type: "redis", Metadata: map[string]string{"address": s.redis.addr, "listName": list, "listLength": "1"}}
}

func (s *site) testRedis(t *testing.T) {
	s.watch(t, "redis", "awkward", s.redisTrigger("idle"), map[string]string{"keda-backlog/dead-letter-queue": awkwardName})
	s.watch(t, "redis", "misspelled", s.redisTrigger("idle"), map[string]string{"keda-backlog/dead-letter-queue": "no-such-list"})
	s.watch(t, "by-query", "capped", s.redisTrigger("capped"), nil)
	s.poison(t, poisonCase{
		namespace: "redis", queue: s.redis, trigger: s.redisTrigger("reports"), deadLetterPath: "promql:stores/-/reports:dead",
		annotations: map[string]string{"keda-backlog/dead-letter-queue": "reports:dead"},
	})
	expect(t, s.exporter, "redis", "awkward", func(own lab.Samples) error { return own.Expect(3, deadLetters) })
	expect(t, s.exporter, "redis", "misspelled", func(own lab.Samples) error {
		return cmp.Or(own.Expect(0, queueUp, "reason", "no_data"), own.ExpectAbsent(deadLetters), own.Expect(0, messages))
	})
	// KEDA reads less than is there, as it does at Kafka's cap.
	expect(t, s.exporter, "by-query", "capped", func(own lab.Samples) error {
		return cmp.Or(own.Expect(5000, messages), own.Expect(0, "keda_backlog_trigger_value"), own.Expect(90, oldestAge))
	})
}

func (s *site) testPostgres(t *testing.T) {
	s.poison(t, poisonCase{
		namespace: "postgres", queue: s.postgres, deadLetterPath: "promql:stores/-/tasks:dead",
		annotations: map[string]string{"keda-backlog/dead-letter-queue": "tasks:dead", "keda-backlog/backlog-triggers": "all"},
		trigger: lab.Trigger{
			Type: "postgresql", Metadata: map[string]string{"query": "SELECT count(*) FROM tasks WHERE NOT dead", "targetQueryValue": "1"},
			AuthenticationRef: s.secret(t, "postgres", "connection", "postgresql://lab@"+s.postgres.addr+"/postgres?sslmode=disable"),
		},
	})
}

func (s *site) testPrometheus(t *testing.T) {
	s.poison(t, poisonCase{
		namespace: "prometheus", queue: &s.builds, deadLetterPath: "promql:stores/-/builds:dead",
		annotations: map[string]string{"keda-backlog/dead-letter-queue": "builds:dead", "keda-backlog/backlog-triggers": "all"},
		trigger: lab.Trigger{Type: "prometheus", Metadata: map[string]string{
			"serverAddress": s.Prometheus.URL, "query": `sum(lab_depth{name="builds"})`, "threshold": "1",
		}},
	})
}
