package lab

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// A Pin is a set of programs at fixed versions. It is installed on first use
// into a cache outside the checkout, which concurrent labs share.
type Pin struct {
	name string
	// version returns whatever, once changed, calls for a new install.
	version func() (string, error)
	install func(ctx context.Context, dir string) error
	binDir  string
	// intact, if set, checks the part of an install that lies outside the cache.
	intact func(context.Context) bool
}

// Path returns the path of one of the pin's programs, installing the pin if needed.
func (p Pin) Path(ctx context.Context, program string) (string, error) {
	dir, err := p.Dir(ctx)
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, p.binDir, program)
	if _, err := os.Stat(path); err != nil {
		return "", fmt.Errorf("%s provides no program %s (delete %s to install it again): %w", p.name, program, dir, err)
	}
	return path, nil
}

// Dir returns the directory that holds the pin, installing the pin if needed.
func (p Pin) Dir(ctx context.Context) (string, error) {
	version, err := p.version()
	if err != nil {
		return "", err
	}
	cache, err := cacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, fmt.Sprintf("%s-%.4x", p.name, sha256.Sum256([]byte(version))))
	marker := filepath.Join(dir, ".installed")
	return dir, withLock(ctx, filepath.Base(dir), func() error {
		if _, err := os.Stat(marker); err == nil && (p.intact == nil || p.intact(ctx)) {
			return nil
		}
		fmt.Fprintf(os.Stderr, "lab: installing %s into %s\n", p.name, dir)
		// An interrupted install leaves files but no marker.
		if err := os.RemoveAll(dir); err != nil {
			return err
		}
		if err := p.install(ctx, dir); err != nil {
			return fmt.Errorf("installing %s: %w", p.name, err)
		}
		return os.WriteFile(marker, nil, 0o600)
	})
}

// GoTool pins a program that is built from the module test/tools/<module>,
// whose go.mod fixes the version. The last argument is the package to build.
func GoTool(program, module string, buildArgs ...string) Pin {
	return Pin{
		name: program,
		version: func() (string, error) {
			goMod, err := os.ReadFile(RepoPath("test", "tools", module, "go.mod"))
			return string(goMod) + strings.Join(buildArgs, " "), err
		},
		install: func(ctx context.Context, dir string) error {
			return goBuild(ctx, module, filepath.Join(dir, program), buildArgs...)
		},
	}
}

// Conda pins conda-forge packages, each given as name=version, in one environment.
func Conda(packages ...string) Pin {
	return packagePin(packages, "bin", func(ctx context.Context, dir string) error {
		args := append([]string{"create", "--yes", "--quiet", "--prefix", dir, "--override-channels", "--channel", "conda-forge"}, packages...)
		return withLock(ctx, "micromamba", func() error {
			_, err := run(ctx, "", nil, "micromamba", args...)
			return err
		})
	})
}

// NPM pins npm packages, each given as name@version.
func NPM(packages ...string) Pin {
	return packagePin(packages, "node_modules/.bin", func(ctx context.Context, dir string) error {
		_, err := run(ctx, "", nil, "npm", append([]string{"install", "--prefix", dir, "--ignore-scripts", "--no-audit", "--no-fund"}, packages...)...)
		return err
	})
}

func packagePin(packages []string, binDir string, install func(context.Context, string) error) Pin {
	return Pin{
		name:    strings.NewReplacer("=", "-", "@", "-", "/", "-", "*", "").Replace(packages[0]),
		version: func() (string, error) { return strings.Join(packages, " "), nil },
		install: install,
		binDir:  binDir,
	}
}

// RepoPath returns the absolute path of a file in the checkout.
func RepoPath(elem ...string) string {
	_, thisFile, _, _ := runtime.Caller(0)
	return filepath.Join(append([]string{filepath.Dir(thisFile), "..", ".."}, elem...)...)
}

// ModuleDir returns the source directory of a dependency of test/tools/<module>.
func ModuleDir(ctx context.Context, module, dependency string) (string, error) {
	dir := RepoPath("test", "tools", module)
	if _, err := run(ctx, dir, nil, "go", "mod", "download", dependency); err != nil {
		return "", err
	}
	out, err := run(ctx, dir, nil, "go", "list", "-m", "-f", "{{.Dir}}", dependency)
	return strings.TrimSpace(out), err
}

func goBuild(ctx context.Context, module, output string, args ...string) error {
	_, err := run(ctx, RepoPath("test", "tools", module), []string{"CGO_ENABLED=0"}, "go", append([]string{"build", "-buildvcs=false", "-o", output}, args...)...)
	return err
}

func cacheDir() (string, error) {
	base, err := os.UserCacheDir()
	return filepath.Join(base, "keda-backlog-exporter"), err
}

// namedLock returns a lock that all of this user's labs share.
func namedLock(name string) (*flock.Flock, error) {
	cache, err := cacheDir()
	if err != nil {
		return nil, err
	}
	dir := filepath.Join(cache, "locks")
	return flock.New(filepath.Join(dir, name)), os.MkdirAll(dir, 0o750)
}

func withLock(ctx context.Context, name string, do func() error) error {
	lock, err := namedLock(name)
	if err != nil {
		return err
	}
	if _, err := lock.TryLockContext(ctx, 200*time.Millisecond); err != nil {
		return fmt.Errorf("waiting for another install of %s: %w", name, err)
	}
	return errors.Join(do(), lock.Unlock())
}

var prerequisites = map[string]string{
	"micromamba": "it installs the lab's conda-forge packages",
	"npm":        "it comes with Node.js and installs the lab's npm packages",
	"apt-get":    "the lab takes some programs from Debian 12",
	"dpkg":       "the lab takes some programs from Debian 12",
	"go":         "it builds the lab's Go programs",
}

// run runs a command to its end and returns its standard output.
func run(ctx context.Context, dir string, env []string, program string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), env...), &stderr
	out, err := cmd.Output()
	if errors.Is(err, exec.ErrNotFound) {
		return "", fmt.Errorf("%s is not on PATH: %s (see docs/testing.md)", program, prerequisites[program])
	}
	if err != nil {
		return string(out), fmt.Errorf("%s: %w\n%s%s", cmd, err, out, &stderr)
	}
	return string(out), nil
}
