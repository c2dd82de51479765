//go:build e2e

package install

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"keda-backlog-exporter/test/lab"
)

func TestTheReleaseArchiveRunsOutsideTheCheckout(t *testing.T) {
	t.Parallel()
	dist := t.TempDir()
	// With cgo as it is by default, the build shares the cache of the other tests.
	run(t, lab.RepoPath(), []string{
		"DIST=" + dist, "VERSION=0.0.0-test", "PLATFORMS=" + runtime.GOOS + "/" + runtime.GOARCH,
		"CGO_ENABLED=" + run(t, dist, nil, "go", "env", "CGO_ENABLED"),
	}, "go", "run", "./deploy/release")

	folder := "keda-backlog-exporter-0.0.0-test." + runtime.GOOS + "-" + runtime.GOARCH
	want := fmt.Sprintf("%x  %s.tar.gz\n", sha256.Sum256(got(os.ReadFile(filepath.Join(dist, folder+".tar.gz")))(t)), folder)
	if sums := got(os.ReadFile(filepath.Join(dist, "sha256sums.txt")))(t); string(sums) != want {
		t.Errorf("the checksums are %q, want %q", sums, want)
	}
	run(t, dist, nil, "tar", "-xzf", folder+".tar.gz")
	program := filepath.Join(dist, folder, "keda-backlog-exporter")
	if version := run(t, dist, nil, program, "--version"); !strings.Contains(version, "version 0.0.0-test") {
		t.Errorf("--version says %s", version)
	}
	expectDemoAndCluster(t, program, "from-archive")
}

func TestAFreshCloneBuildsAProgramThatNeedsNoCheckout(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	clone, program := filepath.Join(dir, "clone"), filepath.Join(dir, "keda-backlog-exporter")
	run(t, dir, nil, "git", "clone", "--quiet", lab.RepoPath(), clone)
	run(t, clone, nil, "make", "build")
	lab.Must(t, errors.Join(os.Rename(filepath.Join(clone, "bin", "keda-backlog-exporter"), program), os.RemoveAll(clone)))
	expectDemoAndCluster(t, program, "from-clone")
}

// expectDemoAndCluster runs the program in the lab's folder, far from any source.
func expectDemoAndCluster(t *testing.T, program, namespace string) {
	t.Helper()
	ctx, addr := t.Context(), lab.FreeAddr()
	demo := lab.Exporter{URL: "http://" + addr, Process: &lab.Process{
		Name: "demo", Path: program, Args: []string{"demo", "--web.listen-address=" + addr},
		Env: []string{"KUBECONFIG=" + os.DevNull}, Ready: lab.ReadyHTTP("http://" + addr + "/readyz"),
	}}
	lab.Must(t, cluster.Run(ctx, demo.Process))
	defer demo.Stop()
	lab.Eventually(t, patience, demo.Check(ctx, func(s lab.Samples) error {
		return errors.Join(s.Expect(1, "keda_backlog_replay"), s.Workload("payments", "thumbnails").Expect(1, "keda_backlog_verdict", "reason", "slots_stuck"))
	}))
	for path, want := range map[string]string{"/": "thumbnails", "/runbooks/": "KedaBacklogWorkStalled"} {
		if page := got(lab.Get(ctx, demo.URL+path))(t); !strings.Contains(string(page), want) {
			t.Errorf("the page %s lacks %s", path, want)
		}
	}
	demo.Stop()

	seen := stage(t, namespace)
	exporter := got(cluster.StartExporter(ctx, lab.ExporterOptions{Path: program, Args: []string{"--namespace=" + namespace, "--workload-labels=team"}}))(t)
	defer exporter.Stop()
	lab.Eventually(t, patience, exporter.Check(ctx, seen))
}
