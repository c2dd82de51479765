package containerapps

import (
	"encoding/json"
	"strings"
	"testing"
)

func FuzzJob(f *testing.F) {
	f.Add(`{"id":"/subscriptions/s/resourceGroups/G/providers/Microsoft.App/jobs/j","tags":{"keda-backlog-queue":5},` +
		`"properties":{"configuration":{"triggerType":"Event","eventTriggerConfig":{"scale":{"rules":[{"type":"x","metadata":{"a":1}},7]}}}}}`)
	f.Add(`{"id":"/","properties":[]}`)
	f.Fuzz(func(t *testing.T, text string) {
		var j job
		if err := json.Unmarshal([]byte(text), &j); (err == nil) != json.Valid([]byte(text)) && !strings.Contains(err.Error(), "number") {
			t.Errorf("an odd job spoils its list: %v", err)
		}
		if j.workload != nil && (j.group == "" || j.workload.UID == "") {
			t.Errorf("got %+v in %q", j.workload, j.group)
		}
	})
}
