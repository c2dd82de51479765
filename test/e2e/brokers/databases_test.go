//go:build e2e

package brokers

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"keda-backlog-exporter/test/lab"
)

var (
	redisPin = lab.Conda("redis-server=8.8.0")
	// PostgreSQL runs as another user than root, who could not reach the lab's cache.
	postgresPin = lab.DebianInstalled("postgresql-15=15.*")
)

// output runs a client and returns what it printed.
func output(ctx context.Context, command ...string) (string, error) {
	out, err := exec.CommandContext(ctx, command[0], command[1:]...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", command[0], err, out)
	}
	return strings.TrimSpace(string(out)), nil
}

// store is a queue kept in a database. Each field is a command for its client; %s stands for a body.
type store struct {
	client                   []string
	push, pop, bury, measure string
}

func (s store) run(ctx context.Context, command string) (string, error) {
	return output(ctx, append(s.client[:len(s.client):len(s.client)], command)...)
}

func (s store) send(ctx context.Context, body string) error {
	_, err := s.run(ctx, fmt.Sprintf(s.push, body))
	return err
}

func (s store) Receive(ctx context.Context) (*lab.Message, error) {
	body, err := s.run(ctx, s.pop)
	if body == "" {
		return nil, err
	}
	return &lab.Message{Body: body, Reject: func(ctx context.Context) error {
		_, err := s.run(ctx, fmt.Sprintf(s.bury, body))
		return err
	}}, nil
}

func (s store) count(ctx context.Context) (waiting, dead int, err error) {
	text, err := s.run(ctx, s.measure)
	_, scanErr := fmt.Sscan(text, &waiting, &dead)
	return waiting, dead, cmp.Or(err, scanErr)
}

type database struct {
	addr string
	store
}

func (s *site) startRedis(ctx context.Context) error {
	dir, err := redisPin.Dir(ctx)
	if err != nil {
		return err
	}
	port := strconv.Itoa(lab.FreePort())
	s.redis = &database{"127.0.0.1:" + port, store{
		client: []string{"sh", "-c", `echo "$2" | "$0" -h 127.0.0.1 -p "$1"`, filepath.Join(dir, "bin", "redis-cli"), port},
		push:   "RPUSH reports %s", pop: "LPOP reports", bury: "RPUSH reports:dead %s", measure: "LLEN reports\nLLEN reports:dead",
	}}
	return s.Run(ctx, &lab.Process{
		Name: "redis", Path: filepath.Join(dir, "bin", "redis-server"), Args: []string{"--bind", "127.0.0.1", "--port", port, "--save", ""},
		Ready: lab.ReadyTCP(s.redis.addr),
	})
}

func (s *site) startPostgres(ctx context.Context, t *testing.T) error {
	dir, err := postgresPin.Dir(ctx)
	if err != nil {
		return err
	}
	bin, err := filepath.EvalSymlinks(filepath.Join(dir, "usr", "lib", "postgresql", "15", "bin"))
	if err != nil {
		return err
	}
	data := filepath.Join(os.TempDir(), filepath.Base(s.Dir)+"-postgres")
	command := func(program string, args ...string) []string {
		line := []string{"env", "--chdir=/"}
		if os.Geteuid() == 0 {
			line = append(line, "setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups", "--pdeathsig=keep")
		}
		return append(append(line, filepath.Join(bin, program), "-D", data), args...)
	}
	t.Cleanup(func() { lab.Must(t, os.RemoveAll(data)) })
	if _, err := output(ctx, command("initdb", "--username=lab", "--auth=trust", "--no-sync", "--no-locale")...); err != nil {
		return err
	}
	port := strconv.Itoa(lab.FreePort())
	s.postgres = &database{"127.0.0.1:" + port, store{
		client:  []string{filepath.Join(bin, "psql"), "-XAtq", "-F", " ", "-h", "127.0.0.1", "-p", port, "-U", "lab", "-d", "postgres", "-c"},
		push:    "INSERT INTO tasks (body, dead) VALUES ('%s', false)",
		bury:    "INSERT INTO tasks (body, dead) VALUES ('%s', true)",
		pop:     "DELETE FROM tasks WHERE id = (SELECT id FROM tasks WHERE NOT dead ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED) RETURNING body",
		measure: "SELECT count(*) FILTER (WHERE NOT dead), count(*) FILTER (WHERE dead) FROM tasks",
	}}
	line := command("postgres", "-h", "127.0.0.1", "-p", port, "-k", "", "-F")
	server := &lab.Process{Name: "postgres", Path: line[0], Args: line[1:], Ready: func(ctx context.Context) error {
		_, err := s.postgres.run(ctx, "CREATE TABLE IF NOT EXISTS tasks (id serial, body text, dead boolean)")
		return err
	}}
	// A fast shutdown, unlike a kill, frees the server's shared memory.
	t.Cleanup(func() {
		if server.Running() {
			server.Signal(syscall.SIGINT)
			server.ExitCode()
		}
	})
	return s.Run(ctx, server)
}
