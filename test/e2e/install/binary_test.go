//go:build e2e

package install

import (
	"crypto/sha256"
	"debug/elf"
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
	// Unlike `make release`, this keeps Go's default flags, and so shares the cache of `make build`.
	settings := []string{"DIST=" + dist, "VERSION=0.0.0-test", "PLATFORMS=" + runtime.GOOS + "/" + runtime.GOARCH}
	run(t, lab.RepoPath(), settings, "go", "run", "./deploy/release")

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

func TestTheImagesProgramNeedsNoLibrary(t *testing.T) {
	t.Parallel()
	dist := t.TempDir()
	run(t, lab.RepoPath(), []string{"DIST=" + dist, "VERSION=0.0.0-test"}, "go", "run", "./deploy/image")
	run(t, dist, nil, "tar", "-xf", "keda-backlog-exporter-image.tar")
	run(t, dist, nil, "tar", "-xzf", got(filepath.Glob(filepath.Join(dist, "*.tar.gz")))(t)[0])

	program := filepath.Join(dist, "bin", "keda-backlog-exporter")
	file := got(elf.Open(program))(t)
	defer file.Close()
	if libraries := got(file.ImportedLibraries())(t); len(libraries) > 0 {
		t.Errorf("the program needs %v", libraries)
	}
	if version := run(t, dist, nil, program, "--version"); !strings.Contains(version, "version 0.0.0-test") {
		t.Errorf("--version says %s", version)
	}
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

func startDemo(t *testing.T, program string) lab.Exporter {
	t.Helper()
	addr := lab.FreeAddr()
	demo := lab.Exporter{Addr: addr, URL: "http://" + addr, Process: &lab.Process{
		Name: "demo", Path: program, Args: []string{"demo", "--web.listen-address=" + addr},
		Env: []string{"KUBECONFIG=" + os.DevNull}, Ready: lab.ReadyHTTP("http://" + addr + "/readyz"),
	}}
	lab.Must(t, cluster.Run(t.Context(), demo.Process))
	t.Cleanup(demo.Stop)
	return demo
}

// expectDemoAndCluster runs the program in the lab's folder, far from any source.
func expectDemoAndCluster(t *testing.T, program, namespace string) {
	t.Helper()
	ctx, demo := t.Context(), startDemo(t, program)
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
