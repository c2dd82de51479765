package lab

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

func useEmptyCache(t *testing.T) {
	t.Helper()
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	t.Setenv("HOME", t.TempDir())
}

func countingPin(version string, installs *atomic.Int32, failure error) Pin {
	return packagePin([]string{"tool=" + version}, "", func(_ context.Context, dir string) error {
		installs.Add(1)
		return errors.Join(os.MkdirAll(dir, 0o750), os.WriteFile(filepath.Join(dir, "tool"), nil, 0o600), failure)
	})
}

func TestEachVersionIsInstalledOnce(t *testing.T) {
	useEmptyCache(t)
	var installs atomic.Int32
	var group sync.WaitGroup
	for _, version := range []string{"1", "1", "1", "2"} {
		group.Go(func() {
			if _, err := countingPin(version, &installs, nil).Path(t.Context(), "tool"); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	if installs.Load() != 2 {
		t.Errorf("two versions took %d installs", installs.Load())
	}
}

func TestAFailedInstallIsNotUsed(t *testing.T) {
	useEmptyCache(t)
	var installs atomic.Int32
	broken := errors.New("cut off")
	if _, err := countingPin("1", &installs, broken).Path(t.Context(), "tool"); !errors.Is(err, broken) {
		t.Fatalf("got %v, want the install's error", err)
	}
	if _, err := countingPin("1", &installs, nil).Path(t.Context(), "tool"); err != nil || installs.Load() != 2 {
		t.Errorf("after %d installs: %v", installs.Load(), err)
	}
}

func TestAMissingPrerequisiteIsNamed(t *testing.T) {
	useEmptyCache(t)
	t.Setenv("PATH", "")
	for prerequisite, pin := range map[string]Pin{"micromamba": Conda("a=1"), "npm": NPM("a@1"), "apt-get": Debian("a=1*")} {
		if _, err := pin.Dir(t.Context()); err == nil || !strings.Contains(err.Error(), prerequisite+" is not on PATH") {
			t.Errorf("without %s: %v", prerequisite, err)
		}
	}
}
