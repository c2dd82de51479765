package stage

import (
	"testing"

	"keda-backlog-exporter/test/cases"
)

func TestEveryCaseHasItsOwnScriptAndNamespace(t *testing.T) {
	namespaces := map[string]bool{}
	for _, c := range cases.All {
		if scripts[c.ID] == nil {
			t.Errorf("%s has no script", c.ID)
		}
		namespaces[c.Namespace] = true
	}
	if len(scripts) != len(cases.All) || len(namespaces) != len(cases.All) {
		t.Errorf("%d cases have %d scripts and %d namespaces", len(cases.All), len(scripts), len(namespaces))
	}
}
