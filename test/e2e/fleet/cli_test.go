//go:build e2e

package fleet

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/creack/pty"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/report"
	"keda-backlog-exporter/internal/report/reporttest"
	"keda-backlog-exporter/internal/workload"
	"keda-backlog-exporter/test/cases"
	"keda-backlog-exporter/test/lab"
)

// A cli is one way to run status and explain.
type cli struct {
	flags, env []string
}

// askingExporter has no kubeconfig at all.
func askingExporter() cli {
	return cli{[]string{"--exporter-url=" + fleet.Exporter.URL}, []string{"KUBECONFIG=/nonexistent", "HOME=/nonexistent"}}
}

// fromLaptop has only the kubeconfig, and runs on lab time.
func fromLaptop() cli {
	return cli{flags: []string{
		"--poll-interval=" + lab.PollInterval.String(), "--window=" + lab.Window.String(), "--start-grace=" + lab.StartGrace.String(),
	}}
}

func (c cli) command(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	binary, err := lab.ExporterBinary()
	lab.Must(t, err)
	cmd := exec.CommandContext(t.Context(), binary, slices.Concat(args, c.flags)...)
	cmd.Env = slices.Concat(fleet.Lab.Env(), []string{"TERM=xterm", "NO_COLOR="}, c.env)
	return cmd
}

// run returns what an error wrote to standard error, or else standard output. The other must be empty.
func (c cli) run(t *testing.T, wantCode int, args ...string) string {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd := c.command(t, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	text, other := stdout.String(), stderr.String()
	if wantCode == 2 {
		text, other = other, text
	}
	if cmd.ProcessState.ExitCode() != wantCode || other != "" || strings.Contains(text, "\x1b") {
		t.Fatalf("%v: %v, want code %d and plain text on one stream\nstdout:\n%s\nstderr:\n%s", args, err, wantCode, &stdout, &stderr)
	}
	return text
}

func (c cli) json(t *testing.T, wantCode int, args ...string) *assess.Fleet {
	t.Helper()
	var answer assess.Fleet
	lab.Must(t, json.Unmarshal([]byte(c.run(t, wantCode, append(args, "-o", "json")...)), &answer))
	return &answer
}

func wantMatches(t *testing.T, text string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(text) {
			t.Errorf("nothing matches %s in:\n%s", pattern, text)
		}
	}
}

func TestCLIAgainstTheExporter(t *testing.T) {
	t.Parallel()
	awaitSettled(t)
	c := askingExporter()

	table := c.run(t, 1, "status")
	for _, want := range cases.All {
		verdict := want.Verdict
		if want.Healthy() || want.Fixed {
			verdict = "(idle|healthy)"
		}
		wantMatches(t, table, fmt.Sprintf(`(?m)^%s +%s/%s +%s `, want.Namespace, strings.ToLower(want.Kind), want.Name, verdict))
	}
	wantMatches(t, c.run(t, 0, "status", "-n", "chat", "-n", "crm"), "No fault in 2 workloads")
	wantMatches(t, c.run(t, 0, "status", "-n", "nowhere"), "No workloads found in namespace nowhere")

	var namespaces []string
	for _, a := range c.json(t, 1, "status", "-A", "-l", "team=payments").Workloads {
		namespaces = append(namespaces, a.Namespace)
	}
	if slices.Sort(namespaces); !slices.Equal(namespaces, []string{"checkout", "payments"}) {
		t.Errorf("team=payments picks %v", namespaces)
	}

	wantMatches(t, c.run(t, 1, "explain", "thumbnails"), "slots_stuck", "the trouble began soon after", `thumbnails-\S+ +thumbnails-\S+ +image_pull`, "KEDA's sum\n +- trigger 0")
	if history := c.json(t, 1, "explain", "so/ingest", "-n", "telemetry").Workloads[0].History; len(history) < 10 {
		t.Errorf("explain has %d samples of history", len(history))
	}
	wantMatches(t, c.run(t, 2, "explain", "so/thumbnails"), "did you mean:\n +scaledjob/thumbnails -n payments")
	wantMatches(t, c.run(t, 1, "explain", "payments/thumbnails"), "slots_stuck")
}

func TestCLIFromAKubeconfig(t *testing.T) {
	t.Parallel()
	awaitVerdict(t, cases.ByID("unpullable"), cases.ByID("crash-loop"), cases.ByID("queue-deleted"), cases.ByID("paused"), cases.ByID("no-progress"))
	c := fromLaptop()

	wantMatches(t, c.run(t, 1, "status", "-A"),
		`scaledjob/thumbnails +slots_stuck +\d+ `, `scaledobject/order-events +slots_stuck`, `scaledjob/labels +trigger_failing +unknown `, `scaledjob/contact-sync +paused +\d+ `)
	wantMatches(t, c.run(t, 0, "status"), "No workloads found in namespace default")
	wantMatches(t, c.run(t, 1, "explain", "sj", "thumbnails", "-n", "payments"), "cannot be pulled", `kubectl -n payments describe pod/thumbnails-`)
	wantMatches(t, c.run(t, 2, "explain", "thumbnails"), `no workload named "thumbnails" in namespace default`)
	wantMatches(t, c.run(t, 2, "status", "--context=absent"), "absent")

	// A queue that does not move shows only over time, and a short look must say so.
	wantMatches(t, c.run(t, 3, "explain", "compactor", "-n", "archive"), `\): unknown`, "This look lasted", "--observe")
	wantMatches(t, c.run(t, 1, "explain", "compactor", "-n", "archive", "--observe="+(lab.Window*5/4).String()), `\): no_progress`)
}

func TestCLIOnATerminal(t *testing.T) {
	t.Parallel()
	awaitVerdict(t, cases.ByID("unpullable"))
	// Given a cue, it presses Ctrl-C once that shows.
	onTerminal := func(c cli, cue string, args ...string) string {
		cmd := c.command(t, append([]string{"status", "-n", "payments"}, args...)...)
		terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: 80})
		lab.Must(t, err)
		defer func() { _ = terminal.Close() }()
		var text []byte
		// Linux ends a terminal's output with an error.
		for chunk := make([]byte, 4096); err == nil; {
			var n int
			n, err = terminal.Read(chunk)
			if text = append(text, chunk[:n]...); cue != "" && strings.Contains(string(text), cue) {
				_, err = io.WriteString(terminal, "\x03")
				cue = ""
			}
		}
		if err := cmd.Wait(); cmd.ProcessState.ExitCode() != 1 {
			t.Fatalf("%v, want code 1:\n%s", err, text)
		}
		return string(text)
	}
	wantMatches(t, onTerminal(fromLaptop(), ""), `^(\r\x1b\[K\d+ s: waiting for [^\r\n]+)+\r\x1b\[KNAME `, `\x1b\[1;31mslots_stuck`)
	wantMatches(t, onTerminal(fromLaptop(), "waiting for the observation to end", "--observe=5m"), "slots_stuck", `This look lasted \d+ s`)

	c := askingExporter()
	c.env = append(c.env, "NO_COLOR=1")
	if text := onTerminal(c, ""); strings.Contains(text, "\x1b") {
		t.Errorf("colour despite NO_COLOR: %q", text)
	}
}

// paste runs a line as a person would: in a shell, with the real kubectl.
func paste(t *testing.T, line string) {
	t.Helper()
	kubectl, err := lab.Path(t.Context(), "kubectl")
	lab.Must(t, err)
	shell := exec.CommandContext(t.Context(), "sh", "-c", line)
	shell.Env = append(fleet.Lab.Env(), "PATH="+filepath.Dir(kubectl)+":"+os.Getenv("PATH"), "KUBE_EDITOR=true", "KUBECACHEDIR="+filepath.Join(fleet.Lab.Dir, "kubectl-cache"))
	if output, err := shell.CombinedOutput(); err != nil {
		t.Errorf("%s: %v\n%s", line, err, output)
	}
}

// Commands that change the cluster are dry runs. Logs needs a kubelet, so only
// its flags are checked, and what follows it in a pipe reads the operator's log file.
func TestSuggestedCommandsRun(t *testing.T) {
	t.Parallel()
	awaitSettled(t)
	current, err := fleet.Lab.Kubectl(t.Context(), "config", "current-context")
	lab.Must(t, err)

	for _, c := range cases.All {
		text, _ := askingExporter().command(t, "explain", c.Name, "-n", c.Namespace, "--context", strings.TrimSpace(current)).Output() // The code is the verdict's.
		commands := regexp.MustCompile(`(?m)^  kubectl --context \S+ -n \S+ (\w+).*$`).FindAllStringSubmatch(string(text), -1)
		if len(commands) == 0 {
			t.Errorf("%s has no command:\n%s", c.ID, text)
		}
		for _, command := range commands {
			line, filter, piped := strings.Cut(command[0], " | ")
			if piped {
				paste(t, filter+" < '"+fleet.Lab.Operator.LogPath+"'")
			}
			switch verb := command[1]; {
			// The lab's operator runs without a lease.
			case verb == "logs", strings.Contains(line, "lease/"):
				line += " --help"
			case verb == "delete", verb == "patch", verb == "annotate", strings.Contains(line, "rollout undo"):
				line += " --dry-run=server"
			}
			paste(t, line)
		}
	}
}

func TestSuggestedRaiseOfTheMaximumSparesRunningJobs(t *testing.T) {
	t.Parallel()
	const namespace, name = "raised", "encode"
	queue := deployOnQueue(t, lab.Workload{Namespace: namespace, Name: name, Max: 2, Worker: lab.Worker{Mode: lab.Hang}}, lab.QueueOptions{})
	lab.Must(t, queue.Send(t.Context(), 10))
	awaitJobs := func(atLeast int) (names []string) {
		lab.Eventually(t, lab.Window, func() error {
			jobs, err := fleet.Lab.Client.BatchV1().Jobs(namespace).List(t.Context(), metav1.ListOptions{})
			if err != nil || len(jobs.Items) < atLeast {
				return errors.Join(err, fmt.Errorf("fewer than %d Jobs", atLeast))
			}
			for _, job := range jobs.Items {
				names = append(names, job.Name)
			}
			return nil
		})
		return names
	}
	before := awaitJobs(2)

	a := reporttest.Job(namespace, name, assess.AtCapacity)
	a.SuggestedSlots = workload.Some(8)
	commands := report.Explain(reporttest.Fleet(a), a, nil).Commands
	paste(t, commands[len(commands)-1].Line)
	if after := awaitJobs(8); slices.ContainsFunc(before, func(job string) bool { return !slices.Contains(after, job) }) {
		t.Errorf("the Jobs were %v, and are now %v", before, after)
	}
}
