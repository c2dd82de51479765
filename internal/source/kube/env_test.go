package kube

import (
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"keda-backlog-exporter/internal/manifest"
)

func readConfigMap(name string) (map[string]string, bool) {
	return map[string]map[string]string{
		"one": {"Q": "first", "KEY": "keyed"}, "two": {"Q": "second"}, "long": {"Q": strings.Repeat("x", manifest.MaxValueBytes+1)},
	}[name], name != "forbidden"
}

const unknown = "(unknown)"

func valueIn(container any, name string) string {
	template := map[string]any{"spec": map[string]any{"containers": []any{container}}}
	value, known := envOf(manifest.Field{Value: template}, "").value(name, readConfigMap)
	if !known {
		return unknown
	}
	return value
}

// The order and the expansion are those of resolveEnv in KEDA's pkg/scaling/resolver.
var envCases = []struct{ container, want string }{
	{`{}`, unknown},
	{`env: [{name: Q, value: plain}]`, "plain"},
	{`env: [{name: Q, value: early}, {name: Q, value: late}]`, "late"},
	{`env: [{name: Q, valueFrom: {configMapKeyRef: {name: one, key: KEY}}}]`, "keyed"},
	{`env: [{name: Q, valueFrom: {configMapKeyRef: {name: one, key: ABSENT}}}]`, unknown},
	{`env: [{name: Q, value: early}, {name: Q, valueFrom: {configMapKeyRef: {name: absent, key: Q, optional: true}}}]`, "early"},
	{`env: [{name: Q, value: early}, {name: Q, valueFrom: {configMapKeyRef: {name: forbidden, key: Q}}}]`, unknown},
	{`env: [{name: Q, value: early}, {name: Q, valueFrom: {secretKeyRef: {name: one, key: Q}}}]`, unknown},
	{`env: [{name: Q, value: early}, {name: Q, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]`, "early"},
	{`{env: [{name: Q, value: own}], envFrom: [{configMapRef: {name: one}}, {secretRef: {name: s}}]}`, "own"},
	{`envFrom: [{configMapRef: {name: one}}, {configMapRef: {name: two}}, {configMapRef: {name: absent}}]`, "second"},
	{`envFrom: [{configMapRef: {name: one}}, {prefix: OTHER_, configMapRef: {name: two}}]`, "first"},
	{`envFrom: [{secretRef: {name: s}}, {configMapRef: {name: one}}]`, "first"},
	{`envFrom: [{configMapRef: {name: one}}, {secretRef: {name: s}}]`, unknown},
	{`envFrom: [{configMapRef: {name: one}}, {prefix: DB_, secretRef: {name: s}}]`, "first"},
	{`envFrom: [{configMapRef: {name: one}}, {configMapRef: {name: forbidden}}]`, unknown},
	{`envFrom: [{configMapRef: {name: long}}]`, unknown},
	{`{env: [{name: Q, value: "$(MY_KEY)/$(Q)"}], envFrom: [{prefix: MY_, configMapRef: {name: one}}, {configMapRef: {name: two}}]}`, "keyed/second"},
	{`env: [{name: A, value: a}, {name: Q, value: "$$(A)-$(A)"}]`, "$(A)-a"},
	{`env: [{name: Q, value: "$(LATER)"}, {name: LATER, value: a}]`, unknown},
	{`env: [{name: S, valueFrom: {secretKeyRef: {name: s, key: k}}}, {name: Q, value: "https://$(S)/orders"}]`, unknown},
	{`env: [{name: Q, value: x}` + strings.Repeat(`, {name: Q, value: "$(Q)$(Q)"}`, 100) + `]`, unknown},
}

func TestAVariableHasKEDAsValueOrNone(t *testing.T) {
	for _, c := range envCases {
		if got := valueIn(*decode[any](t, c.container), "Q"); got != c.want {
			t.Errorf("%.200s gives %q, want %q", c.container, got, c.want)
		}
	}
}

func TestTheContainerIsChosenByName(t *testing.T) {
	template := manifest.Field{Value: *decode[any](t, `spec: {containers: [{name: a, env: [{name: Q, value: a}]}, {name: b, env: [{name: Q, value: b}]}]}`)}
	for name, want := range map[string]string{"": "a true", "b": "b true", "absent": " false"} {
		value, known := envOf(template, name).value("Q", readConfigMap)
		expectEqual(t, fmt.Sprintf("%s %t", value, known), want)
	}
}

func FuzzEnv(f *testing.F) {
	for _, c := range envCases {
		f.Add(c.container, "Q")
	}
	f.Fuzz(func(t *testing.T, text, name string) {
		var container map[string]any
		if yaml.Unmarshal([]byte(text), &container) != nil || container == nil {
			return
		}
		if value := valueIn(container, name); len(value) > manifest.MaxValueBytes {
			t.Errorf("a value of %d bytes", len(value))
		}
		env, _ := container["env"].([]any)
		container["env"] = append(env, map[string]any{"name": name, "valueFrom": map[string]any{"secretKeyRef": map[string]any{}}})
		if value := valueIn(container, name); value != unknown {
			t.Errorf("a variable that a Secret sets has the value %q", value)
		}
	})
}
