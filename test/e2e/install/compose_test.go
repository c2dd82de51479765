//go:build e2e

package install

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"keda-backlog-exporter/test/lab"
)

var compose = lab.Conda("docker-compose=5.5.1")

// The lab has no container engine, so this checks the files and starts nothing.
func TestTheComposeFileIsValid(t *testing.T) {
	t.Parallel()
	var project struct {
		Services map[string]struct {
			Volumes []struct{ Source, Target string }
			Ports   []struct {
				HostIP string `json:"host_ip"`
			}
		}
	}
	text := run(t, lab.RepoPath("deploy", "compose"), nil, got(compose.Path(t.Context(), "docker-compose"))(t), "config", "--format=json")
	lab.Must(t, json.Unmarshal([]byte(text), &project))

	root := t.TempDir()
	for name, service := range project.Services {
		if len(service.Ports) != 1 || service.Ports[0].HostIP != "127.0.0.1" {
			t.Errorf("%s publishes %v, want one port on loopback", name, service.Ports)
		}
		for _, volume := range service.Volumes {
			got(os.Stat(volume.Source))(t)
			target := filepath.Join(root, volume.Target)
			lab.Must(t, os.MkdirAll(filepath.Dir(target), 0o700))
			lab.Must(t, os.Symlink(volume.Source, target))
		}
	}
	// These are the paths that the images read by default.
	run(t, root, nil, got(lab.Path(t.Context(), "promtool"))(t), "check", "config", "etc/prometheus/prometheus.yml")
	run(t, root, nil, got(lab.Path(t.Context(), "amtool"))(t), "check-config", "etc/alertmanager/alertmanager.yml")
}
