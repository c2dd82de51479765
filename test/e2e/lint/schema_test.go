//go:build e2e

package lint

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"keda-backlog-exporter/internal/lint"
	"keda-backlog-exporter/internal/manifest"
	"keda-backlog-exporter/internal/workload"
	"keda-backlog-exporter/test/lab"
)

// TestEveryScalerKey takes each key that KEDA's scalers declare. Only those that
// hold a credential may be scrubbed, and none may pass for a misspelling of another.
func TestEveryScalerKey(t *testing.T) {
	dir, err := lab.ModuleDir(t.Context(), "keda", "github.com/kedacore/keda/v2")
	lab.Must(t, err)
	text, err := os.ReadFile(filepath.Join(dir, "schema", "generated", "scalers-schema.json"))
	lab.Must(t, err)
	var schema struct {
		Scalers []struct {
			Type       string
			Parameters []struct{ Name string }
		}
	}
	lab.Must(t, json.Unmarshal(text, &schema))

	scrubbed := map[string]bool{}
	for _, scaler := range schema.Scalers {
		for _, parameter := range scaler.Parameters {
			for _, key := range []string{parameter.Name, parameter.Name + "FromEnv"} {
				trigger := manifest.NewTrigger(scaler.Type, manifest.Field{Value: map[string]any{key: "7"}})
				if trigger.Metadata[key] != "7" {
					scrubbed[key] = true
				}
				w := &workload.Workload{Key: workload.Key{Kind: workload.ScaledObject}, Spec: workload.Spec{Triggers: []workload.Trigger{trigger}}}
				for _, finding := range lint.Check(w, lint.Live{}) {
					if finding.Check == lint.BadValue {
						t.Errorf("%s: %s", scaler.Type, finding.Message)
					}
				}
			}
		}
	}
	// key and cert hold PEM, which is told by its value; connection strings are cut down.
	want := strings.Fields(`accessKey accessToken activeDirectoryClientPassword apiKey apiToken appCredentialSecret appKey authToken
		clientKey clientSecret credentials keyPassword keytab password personalAccessToken queryKey sentinelPassword tlsClientKey token`)
	if got := slices.Sorted(maps.Keys(scrubbed)); !slices.Equal(got, want) {
		t.Errorf("\n got %v\nwant %v", got, want)
	}
}
