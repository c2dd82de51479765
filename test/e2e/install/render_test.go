//go:build e2e

package install

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	kubeyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"keda-backlog-exporter/alerts"
	"keda-backlog-exporter/collector"
	"keda-backlog-exporter/dashboards"
	"keda-backlog-exporter/test/e2e/install/chart"
	"keda-backlog-exporter/test/lab"
)

type objects []*unstructured.Unstructured

func parse(t *testing.T, manifests string) (all objects) {
	t.Helper()
	for decoder := kubeyaml.NewYAMLOrJSONDecoder(strings.NewReader(manifests), 4096); ; {
		var fields map[string]any
		err := decoder.Decode(&fields)
		if errors.Is(err, io.EOF) {
			return all
		}
		if got(fields, err)(t) != nil {
			all = append(all, &unstructured.Unstructured{Object: fields})
		}
	}
}

func render(t *testing.T, values string, args ...string) objects {
	t.Helper()
	return parse(t, got(chart.Render(t.Context(), "home", values, args...))(t))
}

// places lists each object as kind@namespace, sorted.
func (all objects) places() (places []string) {
	for _, object := range all {
		places = append(places, object.GetKind()+"@"+object.GetNamespace())
	}
	slices.Sort(places)
	return places
}

func each[T any](t *testing.T, all objects, kind string) (typed []T) {
	t.Helper()
	for _, object := range all {
		if object.GetKind() == kind {
			typed = append(typed, *new(T))
			lab.Must(t, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &typed[len(typed)-1]))
		}
	}
	if len(typed) == 0 {
		t.Fatalf("no %s among %v", kind, all.places())
	}
	return typed
}

func podOf(t *testing.T, values string) corev1.PodTemplateSpec {
	t.Helper()
	return each[appsv1.Deployment](t, render(t, values), "Deployment")[0].Spec.Template
}

func TestHelmLintPasses(t *testing.T) {
	t.Parallel()
	for _, values := range []string{"", everything} {
		got(chart.Helm(t.Context(), values, "lint", "--strict", chart.Dir()))(t)
	}
}

func TestValuesChooseTheObjects(t *testing.T) {
	t.Parallel()
	const pod, account = "Deployment@home Service@home ", "ServiceAccount@home "
	for values, want := range map[string]string{
		"":                        pod + account + "ClusterRole@ ClusterRoleBinding@",
		"watchNamespaces: [a, b]": pod + account + "Role@a RoleBinding@a Role@b RoleBinding@b Role@keda RoleBinding@keda",
		"{watchNamespaces: [a], keda: {namespace: scaling}}":                 pod + account + "Role@a RoleBinding@a Role@scaling RoleBinding@scaling",
		"{watchNamespaces: [a], keda: {metricsURLs: ['http://keda:8080']}}":  pod + account + "Role@a RoleBinding@a",
		"{rbac: {create: false}, serviceAccount: {create: false, name: me}}": pod,
		"{rbac: {create: false}, replicaCount: 2}":                           pod + account + "PodDisruptionBudget@home",
		"{rbac: {create: false}, namespaceOverride: away}":                   "Deployment@away Service@away ServiceAccount@away",
	} {
		if places := render(t, values).places(); !slices.Equal(places, slices.Sorted(strings.FieldsSeq(want))) {
			t.Errorf("%q gives %v, want %s", values, places, want)
		}
	}
}

func TestBadValuesAreRefusedByName(t *testing.T) {
	t.Parallel()
	for values, want := range map[string]string{
		"replicas: 2":                                        "replicas",
		"serviceMonitor: {enable: true}":                     "enable",
		"watchNamespaces: shop":                              "watchNamespaces",
		"watchNamespaces: ['']":                              "watchNamespaces",
		"window: 10":                                         "window",
		"image: {digest: latest}":                            "digest",
		"serviceAccount: {create: false}":                    "serviceAccount.name",
		"resources: {limits: {memory: 256MB}}":               "resources.limits.memory",
		"resources: {limits: {memory: 256m}}":                "resources.limits.memory",
		"networkPolicy: {enabled: true, from: []}":           "from",
		"prometheusRule: {enabled: true, file: 'not rules'}": "prometheusRule.file",
		"prometheusRule: {enabled: true, alerts: {KedaFlapping: {enabled: false}}}": "no alert named KedaFlapping",
		"prometheusRule: {alerts: {KedaBacklogFlapping: {severity: info}}}":         "severity",
	} {
		if _, err := chart.Render(t.Context(), "home", values); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want a complaint about %s", values, err, want)
		}
	}
}

func TestThePlatformMayChooseTheUser(t *testing.T) {
	t.Parallel()
	got := podOf(t, "podSecurityContext: {runAsUser: null, runAsGroup: null, fsGroup: null}").Spec.SecurityContext
	if got.RunAsUser != nil || got.RunAsGroup != nil || got.FSGroup != nil || got.RunAsNonRoot == nil || got.SeccompProfile == nil {
		t.Errorf("the pod's security context is %v", got)
	}
}

func TestTheSoftMemoryLimitFollowsTheHardOne(t *testing.T) {
	t.Parallel()
	for values, want := range map[string]string{
		"resources: {limits: {memory: 100Mi}}":        "[94371840]",
		"resources: {limits: {memory: 1.5Gi}}":        "[1449551462]",
		"resources: {limits: {memory: 500M}}":         "[450000000]",
		"resources: {limits: {memory: 2000000000}}":   "[1800000000]",
		"resources: {limits: {memory: '1e9'}}":        "[900000000]",
		"resources: {limits: null}":                   "[]",
		"resources: null":                             "[]",
		"extraEnv: [{name: GOMEMLIMIT, value: 1GiB}]": "[1GiB]",
	} {
		var limits []string
		for _, variable := range podOf(t, values).Spec.Containers[0].Env {
			if variable.Name == "GOMEMLIMIT" {
				limits = append(limits, variable.Value)
			}
		}
		if fmt.Sprint(limits) != want {
			t.Errorf("%q gives %v, want %s", values, limits, want)
		}
	}
}

func TestThePodFollowsItsValues(t *testing.T) {
	t.Parallel()
	digest := "sha256:" + strings.Repeat("0", 64)
	pod := podOf(t, `{image: {registry: "", repository: own/exporter, tag: "1", digest: "`+digest+`"},
selector: "team in (a, b)", podLabels: {app.kubernetes.io/name: other}, config: {access: []}}`)
	container := pod.Spec.Containers[0]
	if container.Image != "own/exporter:1@"+digest || !slices.Contains(container.Args, "--selector=team in (a, b)") {
		t.Errorf("got %s %q", container.Image, container.Args)
	}
	if !*container.SecurityContext.ReadOnlyRootFilesystem || pod.Labels["app.kubernetes.io/name"] != chart.Name {
		t.Errorf("got %v and the labels %v", container.SecurityContext, pod.Labels)
	}
	if maps.Equal(pod.Annotations, podOf(t, "config: {kubernetes: true}").Annotations) {
		t.Error("a new config would not restart the pod")
	}
}

type ruleFile struct {
	Groups []struct {
		Name     string           `json:"name"`
		Interval string           `json:"interval,omitempty"`
		Rules    []map[string]any `json:"rules"`
	} `json:"groups"`
}

// rulesOf returns the chart's rules, once promtool has accepted them.
func rulesOf(t *testing.T, values string, args ...string) ruleFile {
	t.Helper()
	type prometheusRule struct {
		Spec ruleFile `json:"spec"`
	}
	rules := each[prometheusRule](t, render(t, values, append(args, "--set=prometheusRule.enabled=true")...), "PrometheusRule")[0].Spec
	dir := t.TempDir()
	lab.Must(t, os.WriteFile(filepath.Join(dir, "rules.yaml"), got(yaml.Marshal(rules))(t), 0o600))
	run(t, dir, nil, got(lab.Path(t.Context(), "promtool"))(t), "check", "rules", "--lint-fatal", "rules.yaml")
	return rules
}

func generatedRules(t *testing.T, change func(*alerts.Options)) (text []byte, rules ruleFile) {
	t.Helper()
	options := alerts.Defaults()
	change(&options)
	text = got(alerts.Rules(options))(t)
	lab.Must(t, yaml.Unmarshal(text, &rules))
	return text, rules
}

func TestTheChartPassesRulesOnUnchanged(t *testing.T) {
	t.Parallel()
	if _, want := generatedRules(t, func(*alerts.Options) {}); !reflect.DeepEqual(rulesOf(t, ""), want) {
		t.Error("the chart's rules differ from the generated ones")
	}
	text, want := generatedRules(t, func(o *alerts.Options) { o.ClusterLabel = "site" })
	path := filepath.Join(t.TempDir(), "own.yaml")
	lab.Must(t, os.WriteFile(path, text, 0o600))
	if !reflect.DeepEqual(rulesOf(t, "", "--set-file=prometheusRule.file="+path), want) {
		t.Error("the chart's rules differ from the given file")
	}
}

func TestEachAlertCanBeDisabledOrOverridden(t *testing.T) {
	t.Parallel()
	file := rulesOf(t, `
prometheusRule:
  alertLabels: {tier: batch}
  runbookBaseURL: http://127.0.0.1:9877/runbooks/
  keepFiringFor: false
  alerts:
    KedaBacklogFlapping: {enabled: false}
    KedaBacklogAtCapacity: {for: 15m, labels: {severity: critical, tier: online}, annotations: {summary: Full.}}
  rules: [{alert: Own, expr: up == 0}]`)
	var names []string
	for _, rule := range file.Groups[0].Rules {
		name, isAlert := rule["alert"].(string)
		if !isAlert {
			if rule["labels"] != nil && rule["labels"].(map[string]any)["tier"] != nil {
				t.Errorf("%s has the alerts' labels", rule["record"])
			}
			continue
		}
		names = append(names, name)
		labels, annotations := rule["labels"].(map[string]any), rule["annotations"].(map[string]any)
		overridden := rule["for"] == "15m" && labels["severity"] == "critical" && labels["tier"] == "online" && annotations["summary"] == "Full."
		if overridden != (name == alerts.AtCapacity) || !overridden && labels["tier"] != "batch" || rule["keep_firing_for"] != nil ||
			annotations["description"] == nil || annotations["runbook_url"] != "http://127.0.0.1:9877/runbooks/"+name+".md" {
			t.Errorf("got %v", rule)
		}
	}
	if want := slices.DeleteFunc(alerts.Names(), func(name string) bool { return name == alerts.Flapping }); !slices.Equal(names, want) {
		t.Errorf("got the alerts %v, want %v", names, want)
	}
	if file.Groups[1].Rules[0]["alert"] != "Own" {
		t.Errorf("got the further rules %v", file.Groups[1])
	}
}

func TestCopiedLabelsReachTheAlertsUnderTheExportersNames(t *testing.T) {
	t.Parallel()
	labels := []string{"team", "app.kubernetes.io/part-of", "2fa", "cost-centre", "job", "instance", "pod", "container", "service", "endpoint", "namespace", "severity", "alertname"}
	for _, metric := range collector.Catalogue {
		labels = append(labels, slices.DeleteFunc(slices.Clone(metric.AllLabels()), func(label string) bool { return slices.Contains(labels, label) })...)
	}
	var names []string
	for _, label := range labels {
		names = append(names, collector.LabelName(label))
	}
	want := "group_left (" + strings.Join(names, ", ") + ")"
	if rules := rulesOf(t, "workloadLabels: ["+strings.Join(labels, ", ")+"]"); !strings.Contains(fmt.Sprint(rules), want) {
		t.Errorf("the rules lack %s", want)
	}
}

func TestTheSidecarGetsEachDashboardUnchanged(t *testing.T) {
	t.Parallel()
	want := got(dashboards.Files(dashboards.Options{}))(t)
	for route, all := range map[string]objects{
		"helm":      render(t, "dashboards: {enabled: true}"),
		"kustomize": parse(t, got(cluster.Kubectl(t.Context(), "kustomize", lab.RepoPath("dashboards")))(t)),
	} {
		files := map[string]string{}
		for _, configMap := range each[corev1.ConfigMap](t, all, "ConfigMap") {
			if configMap.Labels["grafana_dashboard"] == "1" {
				maps.Copy(files, configMap.Data)
			}
		}
		if !maps.EqualFunc(files, want, func(a string, b []byte) bool { return strings.TrimSpace(a) == strings.TrimSpace(string(b)) }) {
			t.Errorf("%s gives %v, which differ from the generated dashboards", route, slices.Sorted(maps.Keys(files)))
		}
	}
}
