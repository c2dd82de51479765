package lab

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	// startTimeout is generous because labs share small, busy machines.
	startTimeout = 5 * time.Minute
	stopTimeout  = 10 * time.Second
)

// A Process is a server that a lab runs. It dies with the program that started it.
// Change Args or Env between Stop and Start to restart it differently.
type Process struct {
	Name string
	Path string
	Args []string
	// Env is added to the lab's environment, which holds dummy AWS keys.
	Env []string
	// Ready, if set, is polled by Start until it returns nil.
	Ready func(context.Context) error
	// LogPath is set by Lab.Run. Restarts append to it.
	LogPath string

	dir     string
	baseEnv []string

	mu     sync.Mutex
	cmd    *exec.Cmd
	exited chan struct{}
}

// Start starts the process, on the same ports as before, and waits until it is ready.
func (p *Process) Start(ctx context.Context) error {
	if p.Running() {
		return fmt.Errorf("%s is already running", p.Name)
	}
	if err := p.spawn(); err != nil {
		return fmt.Errorf("starting %s: %w", p.Name, err)
	}
	if p.Ready == nil {
		return nil
	}
	err := Wait(ctx, startTimeout, func() error {
		if !p.Running() {
			return nil
		}
		attempt, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		return p.Ready(attempt)
	})
	if !p.Running() {
		err = fmt.Errorf("exited with code %d", p.ExitCode())
	}
	if err != nil {
		return fmt.Errorf("%s did not become ready: %w\nend of %s:\n%s", p.Name, err, p.LogPath, p.logTail())
	}
	return nil
}

func (p *Process) spawn() error {
	log, err := os.OpenFile(p.LogPath, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	cmd := exec.Command(p.Path, p.Args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = p.dir, log, log, processAttributes()
	cmd.Env = append(append([]string{}, p.baseEnv...), p.Env...)

	started, exited := make(chan error), make(chan struct{})
	go func() {
		// The parent-death signal follows the thread that forked, so that thread must outlive the child.
		runtime.LockOSThread()
		defer close(exited)
		started <- cmd.Start()
		_ = cmd.Wait() // ExitCode reports the outcome.
	}()
	if err := errors.Join(<-started, log.Close()); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cmd, p.exited = cmd, exited
	return nil
}

func (p *Process) current() (*exec.Cmd, <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.cmd, p.exited
}

// Running reports whether the process is alive. A frozen process is.
func (p *Process) Running() bool {
	cmd, exited := p.current()
	select {
	case <-exited:
		return false
	default:
		return cmd != nil
	}
}

// PID returns the id of the latest run.
func (p *Process) PID() int {
	cmd, _ := p.current()
	return cmd.Process.Pid
}

// ExitCode waits for the latest run to end and returns its code, or -1 if a signal ended it.
func (p *Process) ExitCode() int {
	cmd, exited := p.current()
	<-exited
	return cmd.ProcessState.ExitCode()
}

// Signal signals the process and its children, unless it has ended.
func (p *Process) Signal(signal syscall.Signal) {
	if p.Running() {
		_ = syscall.Kill(-p.PID(), signal) // It can only fail because the process has just ended.
	}
}

// Freeze hangs the process with its connections open.
func (p *Process) Freeze() { p.Signal(syscall.SIGSTOP) }

// Thaw undoes Freeze.
func (p *Process) Thaw() { p.Signal(syscall.SIGCONT) }

// Kill ends the process at once and waits for it.
func (p *Process) Kill() {
	if p.Running() {
		p.Signal(syscall.SIGKILL)
		p.ExitCode()
	}
}

// Stop sends SIGTERM and waits, and kills a process that takes too long.
func (p *Process) Stop() {
	if p.Running() {
		p.Signal(syscall.SIGTERM)
		p.Thaw()
		defer time.AfterFunc(stopTimeout, p.Kill).Stop()
		p.ExitCode()
	}
}

// Restart is Stop, then Start.
func (p *Process) Restart(ctx context.Context) error {
	p.Stop()
	return p.Start(ctx)
}

// Log returns all that the process has written.
func (p *Process) Log() string {
	log, err := os.ReadFile(p.LogPath)
	if err != nil {
		return err.Error()
	}
	return string(log)
}

func (p *Process) logTail() string {
	lines := strings.Split(p.Log(), "\n")
	return strings.Join(lines[max(0, len(lines)-20):], "\n")
}

// ReadyHTTP is a Process.Ready that waits for a 200.
func ReadyHTTP(url string) func(context.Context) error {
	return func(ctx context.Context) error {
		_, err := Get(ctx, url)
		return err
	}
}

// ReadyTCP is a Process.Ready that waits for a listener.
func ReadyTCP(addr string) func(context.Context) error {
	return func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
		if err != nil {
			return err
		}
		return conn.Close()
	}
}
