//go:build e2e

package brokers

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"keda-backlog-exporter/test/lab"
)

var (
	rabbitPin = lab.Conda("rabbitmq-server=4.2.5")
	vhosts    = []string{"/", "shop", "routes"}
)

type rabbit struct{ amqpAddr, httpAddr string }

func (s *site) startRabbit(ctx context.Context) error {
	dir, err := rabbitPin.Dir(ctx)
	if err != nil {
		return err
	}
	amqpPort, httpPort, mapperPort := lab.FreePort(), lab.FreePort(), strconv.Itoa(lab.FreePort())
	s.rabbit = &rabbit{lab.Loopback(amqpPort), lab.Loopback(httpPort)}
	home := filepath.Join(s.Dir, "rabbitmq")
	err = cmp.Or(
		os.Mkdir(home, 0o700),
		s.write("rabbitmq/plugins", "[rabbitmq_management,rabbitmq_consistent_hash_exchange]."),
		s.write("rabbitmq/definitions.json", rabbitDefinitions()),
		s.write("rabbitmq/password", password),
		s.write("rabbitmq/rabbitmq.conf", fmt.Sprintf(`listeners.tcp.1 = %s
management.tcp.ip = 127.0.0.1
management.tcp.port = %d
distribution.listener.interface = 127.0.0.1
collect_statistics_interval = 1000
definitions.import_backend = local_filesystem
definitions.local.path = %s/definitions.json
`, s.rabbit.amqpAddr, httpPort, home)))
	if err != nil {
		return err
	}
	// Left to itself, Erlang starts a port mapper that listens everywhere and outlives the test.
	mapper := &lab.Process{
		Name: "epmd", Path: filepath.Join(dir, "bin", "epmd"), Args: []string{"-address", "127.0.0.1", "-port", mapperPort},
		Ready: lab.ReadyTCP("127.0.0.1:" + mapperPort),
	}
	if err := s.Run(ctx, mapper); err != nil {
		return err
	}
	return s.Run(ctx, &lab.Process{
		Name: "rabbitmq", Path: filepath.Join(dir, "lib", "rabbitmq", "sbin", "rabbitmq-server"),
		Env: []string{
			"PATH=" + filepath.Join(dir, "bin") + ":" + os.Getenv("PATH"), "HOME=" + home, "LC_ALL=C.UTF-8",
			"ERL_EPMD_ADDRESS=127.0.0.1", "ERL_EPMD_PORT=" + mapperPort, "RABBITMQ_DIST_PORT=" + strconv.Itoa(lab.FreePort()),
			"RABBITMQ_NODENAME=lab@localhost", "RABBITMQ_LOGS=-", "RABBITMQ_LOG_BASE=" + home, "RABBITMQ_MNESIA_BASE=" + home,
			"RABBITMQ_CONFIG_FILE=" + home + "/rabbitmq.conf", "RABBITMQ_ENABLED_PLUGINS_FILE=" + home + "/plugins",
			// Without this, the shell leaves the server in the background, to survive a killed test.
			"RABBITMQ_ALLOW_INPUT=true", "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=-noinput +sbwt none +sbwtdcpu none +sbwtdio none",
		},
		Ready: func(ctx context.Context) error {
			return cmp.Or(lab.ReadyTCP(s.rabbit.amqpAddr)(ctx), lab.ReadyHTTP(s.rabbit.url("http", "")+"api/vhosts")(ctx))
		},
	})
}

// rabbitDefinitions gives the exporter's user the least that the manual says it needs.
func rabbitDefinitions() string {
	var hosts, permissions []lab.Fields
	for _, vhost := range vhosts {
		hosts = append(hosts, lab.Fields{"name": vhost})
		for user, pattern := range map[string]string{"app": ".*", "monitor": "^$"} {
			permissions = append(permissions, lab.Fields{"user": user, "vhost": vhost, "configure": pattern, "write": pattern, "read": pattern})
		}
	}
	text, _ := json.Marshal(lab.Fields{
		"vhosts": hosts, "permissions": permissions,
		"users": []lab.Fields{{"name": "app", "password": password, "tags": "administrator"}, {"name": "monitor", "password": password, "tags": "monitoring"}},
		"policies": []lab.Fields{
			{"vhost": "shop", "name": "dead", "pattern": "^invoices$", "apply-to": "queues", "definition": lab.Fields{"dead-letter-exchange": "dead"}},
			{"vhost": "routes", "name": "loses", "pattern": "^overridden$", "apply-to": "queues", "definition": lab.Fields{"dead-letter-exchange": "nowhere"}},
		},
	})
	return string(text)
}

func (r *rabbit) settings() []lab.Fields {
	return []lab.Fields{{"name": "lab", "url": "http://" + r.httpAddr, "basic_auth": lab.Fields{"username": "monitor", "password_file": "rabbitmq/password"}}}
}

func (r *rabbit) url(scheme, vhost string) string {
	addr := map[string]string{"amqp": r.amqpAddr, "http": r.httpAddr}[scheme]
	return scheme + "://app:" + password + "@" + addr + "/" + url.PathEscape(vhost)
}

func (r *rabbit) trigger(scheme, vhost, name string) lab.Trigger {
	return lab.Trigger{Type: "rabbitmq", Metadata: map[string]string{"host": r.url(scheme, vhost), "queueName": name, "mode": "QueueLength", "value": "1"}}
}

// queueSpec is a queue, and the exchange that it is bound to if any.
type queueSpec struct {
	name      string
	arguments amqp.Table
	from      route
}

// route is a binding, and the declaration of its source.
type route struct {
	exchange, kind, key string
	arguments           amqp.Table
}

type rabbitQueue struct {
	*amqp.Channel
	name string
}

// declare declares queues and returns the first.
func (r *rabbit) declare(t *testing.T, vhost string, specs ...queueSpec) rabbitQueue {
	t.Helper()
	connection, err := amqp.Dial(r.url("amqp", vhost))
	lab.Must(t, err)
	t.Cleanup(func() { _ = connection.Close() })
	channel, err := connection.Channel()
	lab.Must(t, err)
	for _, spec := range specs {
		_, err := channel.QueueDeclare(spec.name, true, false, false, false, spec.arguments)
		lab.Must(t, err)
		if from := spec.from; from.exchange != "" {
			lab.Must(t, channel.ExchangeDeclare(from.exchange, from.kind, true, false, false, false, nil))
			lab.Must(t, channel.QueueBind(spec.name, from.key, from.exchange, false, from.arguments))
		}
	}
	return rabbitQueue{channel, specs[0].name}
}

func (q rabbitQueue) send(ctx context.Context, body string) error {
	return q.PublishWithContext(ctx, "", q.name, false, false, amqp.Publishing{Body: []byte(body), Timestamp: time.Now().Add(-time.Hour)})
}

func (q rabbitQueue) Receive(context.Context) (*lab.Message, error) {
	delivery, found, err := q.Get(q.name, false)
	if !found {
		return nil, err
	}
	return &lab.Message{
		Body:   string(delivery.Body),
		Ack:    func(context.Context) error { return delivery.Ack(false) },
		Reject: func(context.Context) error { return delivery.Reject(false) },
	}, nil
}

// take waits for a message.
func take(t *testing.T, q lab.Queue) (message *lab.Message) {
	t.Helper()
	lab.Eventually(t, patience, func() (err error) {
		if message, err = q.Receive(t.Context()); message == nil {
			return fmt.Errorf("no message: %w", err)
		}
		return nil
	})
	return message
}
