package generate_test

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"keda-backlog-exporter/alerts"
	"keda-backlog-exporter/internal/generate"
)

func expectFiles(t *testing.T, dir fs.FS, want generate.Files, advice string) {
	t.Helper()
	for name, content := range want {
		if got, err := fs.ReadFile(dir, name); err != nil || !bytes.Equal(got, content) {
			t.Errorf("%s differs (error: %v)%s", name, err, advice)
		}
	}
}

func TestCommittedFilesAreCurrent(t *testing.T) {
	root := os.DirFS("../..")
	files, err := generate.Repository(root)
	if err != nil {
		t.Fatal(err)
	}
	expectFiles(t, root, files, "; run make generate")
}

func TestABundleTakesTheOptionsEverywhere(t *testing.T) {
	options := alerts.Defaults()
	options.ClusterLabel = "site_id"
	files, err := generate.Bundle(options)
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"rules.yaml", "dashboards/keda-backlog-fleet.json", "alertmanager/alertmanager.yml"} {
		if !bytes.Contains(files[name], []byte("site_id")) {
			t.Errorf("%s lacks the cluster label", name)
		}
	}
	dir := filepath.Join(t.TempDir(), "new", "folder")
	if err := files.Write(dir); err != nil {
		t.Fatal(err)
	}
	expectFiles(t, os.DirFS(dir), files, "")
}

func TestFillReplacesOnlyItsSection(t *testing.T) {
	const other = "\nprose\n<!-- generated: b -->\nkept\n<!-- end -->\n"
	page := []byte("# Title\n<!-- generated: a -->\nold\n<!-- end -->" + other)
	got, err := generate.Fill(page, map[string]string{"a": "costs $1\n"})
	if want := "# Title\n<!-- generated: a -->\n\ncosts $1\n\n<!-- end -->" + other; err != nil || string(got) != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
	if _, err := generate.Fill(page, map[string]string{"c": ""}); err == nil || !strings.Contains(err.Error(), "generated: c") {
		t.Errorf("a missing section gives %v", err)
	}
}
