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
type containerEnv struct {
	variables []envVariable
	sources   []envSource
}

// envVariable has a literal or a ConfigMap's key, unless it is hidden: in a Secret, or too long.
type envVariable struct {
	name, literal, configMap, key string
	hidden                        bool
}

// envSource is a Secret unless it names a ConfigMap.
type envSource struct{ prefix, configMap string }

// envOf picks the named container of a pod template, else the first, as KEDA does.
func envOf(template manifest.Field, name string) *containerEnv {
	env := &containerEnv{}
	containers := template.At("spec", "containers").List()
	at := slices.IndexFunc(containers, func(c manifest.Field) bool { return name == "" || c.At("name").Text() == name })
	if at < 0 {
		return env
	}
	for _, field := range containers[at].At("env").List() {
		variable, from := envVariable{name: field.At("name").Text()}, field.At("valueFrom")
		switch literal := field.At("value").Text(); {
		case len(literal) > manifest.MaxValueBytes, literal == "" && from.At("secretKeyRef").Value != nil:
			variable.hidden = true
		case literal != "", from.Value == nil:
			variable.literal = literal
		case from.At("configMapKeyRef").Value != nil:
			variable.configMap, variable.key = from.At("configMapKeyRef", "name").Text(), from.At("configMapKeyRef", "key").Text()
		default:
			// KEDA passes over a reference to the pod's own fields.
			continue
		}
		env.variables = append(env.variables, variable)
	}
	for _, field := range containers[at].At("envFrom").List() {
		env.sources = append(env.sources, envSource{field.At("prefix").Text(), field.At("configMapRef", "name").Text()})
	}
	return env
}

// configMapReader returns a ConfigMap's data, which is nil if there is no such ConfigMap.
type configMapReader func(name string) (data map[string]string, readable bool)

var envReference = regexp.MustCompile(`\$\$|\$\([^)]*\)`)

// maxEnvLookups ends a chain of references that would expand without bound.
const maxEnvLookups = 32

// value finds a variable that comes from a literal or a ConfigMap. One that
// comes from a Secret, or that a Secret may override, is unknown.
func (c *containerEnv) value(name string, configMap configMapReader) (value string, known bool) {
	search := envSearch{sources: c.sources, configMap: configMap, budget: maxEnvLookups}
	return search.find(name, c.variables)
}

type envSearch struct {
	sources   []envSource
	configMap configMapReader
	budget    int
}

func (s *envSearch) find(name string, variables []envVariable) (string, bool) {
	if s.budget--; s.budget < 0 {
		return "", false
	}
	for i, variable := range slices.Backward(variables) {
		switch {
		case variable.name != name:
		case variable.hidden:
			return "", false
		case variable.configMap == "":
			return s.expand(variable.literal, variables[:i])
		default:
			// A ConfigMap that does not exist is an optional one, or KEDA fails too.
			if data, readable := s.configMap(variable.configMap); !readable || data != nil {
				value, known := data[variable.key]
				return bounded(value, known)
			}
		}
	}
	for _, source := range slices.Backward(s.sources) {
		key, matches := strings.CutPrefix(name, source.prefix)
		if !matches {
			continue
		}
		if source.configMap == "" {
			break
		}
		data, readable := s.configMap(source.configMap)
		if value, known := data[key]; known || !readable {
			return bounded(value, known)
		}
	}
	return "", false
}

// expand fills in each $(NAME) from the variables that come before.
func (s *envSearch) expand(literal string, earlier []envVariable) (string, bool) {
	complete := true
	value := envReference.ReplaceAllStringFunc(literal, func(reference string) string {
		if reference == "$$" {
			return "$"
		}
		part, known := s.find(reference[2:len(reference)-1], earlier)
		complete = complete && known
		return part
	})
	return bounded(value, complete)
}

func bounded(value string, known bool) (string, bool) {
	if !known || len(value) > manifest.MaxValueBytes {
		return "", false
	}
	return value, true
}
