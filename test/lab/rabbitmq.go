package lab

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
)

var rabbitPin = Conda("rabbitmq-server=4.2.5")

// BrokerPassword is the dummy secret behind RabbitMQ's users and Azurite's key.
const BrokerPassword = "lab-dummy-password"

// RabbitMQOptions are what a RabbitMQ has from its start.
type RabbitMQOptions struct {
	VHosts   []string
	Policies []Fields
}

// A RabbitMQ is a real server with its management API. Its users are the
// administrator app, and monitor, who has the least that the manual asks for.
type RabbitMQ struct{ AMQPAddr, HTTPAddr string }

// StartRabbitMQ starts the lab's one RabbitMQ.
func (l *Lab) StartRabbitMQ(ctx context.Context, options RabbitMQOptions) (*RabbitMQ, error) {
	dir, err := rabbitPin.Dir(ctx)
	if err != nil {
		return nil, err
	}
	httpPort, mapperPort, home := FreePort(), strconv.Itoa(FreePort()), filepath.Join(l.Dir, "rabbitmq")
	r := &RabbitMQ{FreeAddr(), Loopback(httpPort)}
	write := func(name, text string) error { return os.WriteFile(filepath.Join(home, name), []byte(text), 0o600) }
	err = cmp.Or(
		os.Mkdir(home, 0o700),
		write("plugins", "[rabbitmq_management,rabbitmq_consistent_hash_exchange]."),
		write("definitions.json", options.definitions()),
		write("rabbitmq.conf", fmt.Sprintf(`listeners.tcp.1 = %s
management.tcp.ip = 127.0.0.1
management.tcp.port = %d
distribution.listener.interface = 127.0.0.1
collect_statistics_interval = 1000
definitions.import_backend = local_filesystem
definitions.local.path = %s/definitions.json
`, r.AMQPAddr, httpPort, home)))
	if err != nil {
		return nil, err
	}
	// Left to itself, Erlang starts a port mapper that listens everywhere and outlives the test.
	mapper := &Process{
		Name: "epmd", Path: filepath.Join(dir, "bin", "epmd"), Args: []string{"-address", "127.0.0.1", "-port", mapperPort},
		Ready: ReadyTCP("127.0.0.1:" + mapperPort),
	}
	if err := l.Run(ctx, mapper); err != nil {
		return nil, err
	}
	return r, l.Run(ctx, &Process{
		Name: "rabbitmq", Path: filepath.Join(dir, "lib", "rabbitmq", "sbin", "rabbitmq-server"),
		Env: []string{
			"PATH=" + filepath.Join(dir, "bin") + ":" + os.Getenv("PATH"), "HOME=" + home, "LC_ALL=C.UTF-8",
			"ERL_EPMD_ADDRESS=127.0.0.1", "ERL_EPMD_PORT=" + mapperPort, "RABBITMQ_DIST_PORT=" + strconv.Itoa(FreePort()),
			"RABBITMQ_NODENAME=lab@localhost", "RABBITMQ_LOGS=-", "RABBITMQ_LOG_BASE=" + home, "RABBITMQ_MNESIA_BASE=" + home,
			"RABBITMQ_CONFIG_FILE=" + home + "/rabbitmq.conf", "RABBITMQ_ENABLED_PLUGINS_FILE=" + home + "/plugins",
			// Without this, the shell leaves the server in the background, to survive a killed test.
			"RABBITMQ_ALLOW_INPUT=true", "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=-noinput +sbwt none +sbwtdcpu none +sbwtdio none",
		},
		Ready: func(ctx context.Context) error {
			return cmp.Or(ReadyTCP(r.AMQPAddr)(ctx), ReadyHTTP(r.URL("http", "")+"api/vhosts")(ctx))
		},
	})
}

func (o RabbitMQOptions) definitions() string {
	var hosts, permissions []Fields
	for _, vhost := range o.VHosts {
		hosts = append(hosts, Fields{"name": vhost})
		for user, pattern := range map[string]string{"app": ".*", "monitor": "^$"} {
			permissions = append(permissions, Fields{"user": user, "vhost": vhost, "configure": pattern, "write": pattern, "read": pattern})
		}
	}
	// Maps of strings always marshal.
	text, _ := json.Marshal(Fields{
		"vhosts": hosts, "permissions": permissions, "policies": append([]Fields{}, o.Policies...),
		"users": []Fields{{"name": "app", "password": BrokerPassword, "tags": "administrator"}, {"name": "monitor", "password": BrokerPassword, "tags": "monitoring"}},
	})
	return string(text)
}

// URL is the administrator's address for a vhost. The scheme is amqp or http.
func (r *RabbitMQ) URL(scheme, vhost string) string {
	addr := map[string]string{"amqp": r.AMQPAddr, "http": r.HTTPAddr}[scheme]
	return scheme + "://app:" + BrokerPassword + "@" + addr + "/" + url.PathEscape(vhost)
}

// Trigger asks for one worker for each message in a queue.
func (r *RabbitMQ) Trigger(scheme, vhost, name string) Trigger {
	return Trigger{Type: "rabbitmq", Metadata: map[string]string{"host": r.URL(scheme, vhost), "queueName": name, "mode": "QueueLength", "value": "1"}}
}
