package kube

import (
	"regexp"
	"slices"
	"strings"

	"keda-backlog-exporter/internal/manifest"
	"keda-backlog-exporter/internal/workload"
)

// envKeys are the trigger keys that say where a queue is. No other variable is ever looked up.
var envKeys = []string{"queueURL", "queueName", "host", "connection", "kubemqAddress"}

type envRequest struct {
	trigger       int
	key, variable string
}

func wantedEnv(w *workload.Workload) (wanted []envRequest) {
	for i, trigger := range w.Spec.Triggers {
		for _, key := range envKeys {
			if variable := trigger.Metadata[key+"FromEnv"]; variable != "" && trigger.Metadata[key] == "" {
				wanted = append(wanted, envRequest{i, key, variable})
			}
		}
	}
	return wanted
}

// containerEnv is a container's env and envFrom.
type containerEnv struct{ env, envFrom []manifest.Field }

// envOf picks the named container of a pod template, else the first, as KEDA does.
func envOf(template manifest.Field, name string) *containerEnv {
	for _, container := range template.At("spec", "containers").List() {
		if name == "" || container.At("name").Text() == name {
			return &containerEnv{container.At("env").List(), container.At("envFrom").List()}
		}
	}
	return &containerEnv{}
}

var envReference = regexp.MustCompile(`\$\([A-Za-z_][A-Za-z0-9_.-]*\)`)

// maxEnvLookups ends a chain of references that would expand without bound.
const maxEnvLookups = 32

// value finds a variable that comes from a literal or a ConfigMap. One from a Secret is unknown.
func (c *containerEnv) value(name string, configMap func(name string) map[string]string) (value string, known bool) {
	budget := maxEnvLookups
	var find func(name string, env []manifest.Field) (string, bool)
	find = func(name string, env []manifest.Field) (string, bool) {
		if budget--; budget < 0 {
			return "", false
		}
		for i, variable := range slices.Backward(env) {
			if variable.At("name").Text() != name {
				continue
			}
			if from := variable.At("valueFrom"); from.Value != nil {
				value, known := configMap(from.At("configMapKeyRef", "name").Text())[from.At("configMapKeyRef", "key").Text()]
				return value, known
			}
			complete := true
			value := envReference.ReplaceAllStringFunc(variable.At("value").Text(), func(reference string) string {
				part, known := find(reference[2:len(reference)-1], env[:i])
				complete = complete && known
				return part
			})
			return value, complete
		}
		for _, source := range slices.Backward(c.envFrom[:min(len(c.envFrom), maxEnvLookups)]) {
			if key, found := strings.CutPrefix(name, source.At("prefix").Text()); found {
				if value, known := configMap(source.At("configMapRef", "name").Text())[key]; known {
					return value, true
				}
			}
		}
		return "", false
	}
	value, known = find(name, c.env)
	return value, known && len(value) <= manifest.MaxValueBytes
}
