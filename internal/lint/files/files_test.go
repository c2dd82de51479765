package files

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"

	"keda-backlog-exporter/internal/lint"
	"keda-backlog-exporter/internal/workload"
)

const head = "apiVersion: keda.sh/v1alpha1\nkind: ScaledJob\n"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var sample = string(must(os.ReadFile("testdata/orders.yaml")))

func read(input io.Reader, paths ...string) (found []File) {
	Read(paths, input, func(file File) { found = append(found, file) })
	return found
}

func pipe(text string) File { return read(strings.NewReader(text), Stdin)[0] }

func only(t *testing.T, file File) Workload {
	t.Helper()
	if len(file.Workloads) != 1 || file.Problems != nil {
		t.Fatalf("got %+v", file)
	}
	return file.Workloads[0]
}

func TestOrdinaryVariantsReadAlike(t *testing.T) {
	_, job, _ := strings.Cut(sample, "---\n")
	asJSON := string(must(yaml.YAMLToJSON([]byte(job))))
	item := "- " + strings.ReplaceAll(strings.TrimSpace(job), "\n", "\n  ") + "\n"
	want := only(t, pipe(sample)).Workload
	for name, text := range map[string]string{
		"CRLF":                strings.ReplaceAll(sample, "\n", "\r\n"),
		"a BOM":               "\ufeff" + sample,
		"UTF-16LE":            must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)),
		"UTF-16BE":            must(unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(sample)),
		"a Latin-1 comment":   "# caf\xe9\n" + sample,
		"helm's blank pages":  "---\n# Source: empty.yaml\n---\n" + sample + "\n---\n\n...\n",
		"JSON":                asJSON,
		"JSON with tabs":      strings.ReplaceAll(asJSON, `,"`, ",\n\t\""),
		"JSON with escapes":   strings.Replace(strings.ReplaceAll(asJSON, "/", `\/`), "{", `{"note":"\ud83d\ude00",`, 1),
		"a JSON array":        "[" + asJSON + "]",
		"a JSON stream":       `{"kind": "Secret"}{"kind": "Pod"}` + "\n" + asJSON,
		"a List":              "apiVersion: v1\nitems:\n" + item + "kind: List\n",
		"a ScaledJobList":     "kind: ScaledJobList\nitems:\n" + item,
		"sorted keys":         string(must(yaml.JSONToYAML([]byte(asJSON)))),
		"a repeated key":      strings.Replace(sample, "  name: orders\n", "  name: old\n  name: orders\n", 1),
		"odd keys and dates":  job + "1: 2\non: 2026-01-01\n",
		"anchors and merges":  "base: &base {strategy: eager}\nname: &name orders\n" + strings.NewReplacer("    strategy: accurate", "    <<: [*base]\n    strategy: accurate", ": orders\n", ": *name\n").Replace(job),
		"another's ScaledJob": sample + "---\napiVersion: example.com/v1\nkind: ScaledJob\n",
		"other YAML":          "just text\n---\n[1, 2]\n---\nkind: [a]\nbucket: !Ref Bucket\n---\n" + job,
	} {
		t.Run(name, func(t *testing.T) {
			if got := only(t, pipe(text)).Workload; !reflect.DeepEqual(got, want) {
				t.Errorf("\n got %+v\nwant %+v", got, want)
			}
		})
	}
}

func TestScalarsHaveTheTypesThatKubectlGivesThem(t *testing.T) {
	w := only(t, pipe(head+`spec: {triggers: [{metadata: {tls: yes, quoted: "yes", tagged: !!str on, day: 2026-01-01, n: text}}]}`))
	if got := w.Spec.Mistyped; len(got) != 1 || got[0].Path[4] != "tls" {
		t.Errorf("got %+v", got)
	}
	if got := w.Spec.Triggers[0].Metadata; got["day"] != "2026-01-01" || got["n"] != "text" {
		t.Errorf("got %v", got)
	}
}

func TestLines(t *testing.T) {
	for _, c := range []struct {
		text, path string
		want       int
	}{
		{sample, "spec.scalingStrategy.strategy", 16},
		{sample, "spec.triggers.0", 28},
		{sample, "spec.triggers.0.metadata.queueLength", 32},
		{sample, "spec.rollout.strategy", 14},
		{sample, "spec.triggers.7.metadata", 27},
		{head + "base: &base\n  maxReplicaCount: 1\nspec:\n  <<: *base\n", "spec.maxReplicaCount", 4},
		{"\n{}\n\n  {\"kind\": \"ScaledJob\",\n\"spec\": {}}", "spec", 5},
	} {
		if got := only(t, pipe(c.text)).Line(strings.Split(c.path, ".")); got != c.want {
			t.Errorf("%s is on line %d, want %d", c.path, got, c.want)
		}
	}
}

func TestAScaledObjectLearnsItsTargetsRequests(t *testing.T) {
	deployment := "---\nkind: Deployment\nmetadata: {name: web, namespace: %s}\nspec: {template: {spec: {containers: [{resources: {requests: {cpu: %d}}}]}}}\n"
	w := only(t, pipe("kind: ScaledObject\nmetadata: {namespace: shop}\nspec: {scaleTargetRef: {name: web}}\n"+fmt.Sprintf(deployment+deployment, "shop", 2, "other", 9)))
	if w.Spec.Requests != (workload.Requests{Cores: 2}) {
		t.Errorf("got %+v", w.Spec.Requests)
	}
}

func aliasBomb(merge string) string {
	text := head + "a0: &a0 {k: v}\n"
	for i := 1; i < 30; i++ {
		text += fmt.Sprintf("a%d: &a%[1]d {%s: [%s]}\n", i, merge, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 10))
	}
	return text
}

func TestProblemsGiveTheLineAndCauseButNoValue(t *testing.T) {
	for _, c := range []struct {
		name, text string
		line       int
		says       string
	}{
		{"bad indentation", head + "spec:\n    a: 1\n  password: hunter2\n", 5, "did not find expected key"},
		{"a tab", head + "spec:\n\tpassword: hunter2\n", 4, "a tab"},
		{"a no-break space after a key", head + "spec:\u00a0x\npassword: hunter2\n", 3, "no-break space"},
		{"no-break spaces for indentation", head + "spec:\n\u00a0\u00a0password: hunter2\n", 4, "no-break space"},
		{"a code fence", "```yaml\n" + head + "```\n", 1, "Markdown"},
		{"a kind in lower case", "apiVersion: keda.sh/v1alpha1\nkind: scaledjob\n", 1, "must be exactly"},
		{"a misspelt group", "apiVersion: keda.io/v1alpha1\nkind: ScaledJob\n", 1, "must be exactly"},
		{"an open quote", head + "password: \"hunter2\nspec: {}\n", 4, "starts on line 3"},
		{"cut-off JSON", "{\"kind\": \"ScaledJob\",\n\"password\": \"hunter2\"", 2, "not valid YAML or JSON"},
		{"a password like an alias", head + "password: *hunter2\n", 3, "put it in quotes"},
		{"a password like a tag", head + "password: !hunter2^\n", 3, "put it in quotes"},
		{"a wrong tag", head + "password: !!int hunter2\n", 1, "!!tag"},
		{"a list for a key", head + "spec:\n  ? [hunter2]\n  : 1\n", 4, "key is not a scalar"},
		{"a merged scalar", head + "spec:\n  <<: hunter2\n", 4, "merges"},
		{"a template's value", head + "metadata:\n  name: {{ .Values.name }}\n", 4, "unrendered"},
		{"a template's condition", "{{- if .Values.enabled }}\n" + head + "{{- end }}\n", 1, "unrendered"},
		{"a template's include", head + "metadata:\n  labels:\n    {{- include \"labels\" . | nindent 4 }}\n", 5, "unrendered"},
		{"a template's suffix", head + "metadata:\n  name: {{ .Release.Name }}-orders\n", 4, "unrendered"},
		{"a template in quotes", head + "metadata:\n  name: \"{{ .Values.name }}\"\n", 4, "unrendered"},
		{"KEDA 1", "\napiVersion: keda.k8s.io/v1alpha1\nkind: ScaledObject\n", 2, "KEDA 1"},
		{"an alias bomb", aliasBomb("k"), 9, "limit of 1000000 values"},
		{"a merge bomb", aliasBomb("<<"), 9, "limit of 1000000 values"},
		{"an alias in its anchor", head + "spec: &a {<<: *a}\n", 3, "its own anchor"},
		{"deep nesting", head + "spec: " + strings.Repeat("[", MaxDepth+1), 3, "max depth of 200"},
		{"millions of tiny values", "[" + strings.Repeat("a,", MaxItems) + "]", 0, "limit of 2000000 lines and list items"},
		{"binary", "\x00\x01hunter2", 0, "control characters"},
		{"nothing", "\n", 0, "nothing was read"},
	} {
		t.Run(c.name, func(t *testing.T) {
			file := pipe(c.text)
			if len(file.Problems) != 1 || len(file.Workloads) != 0 {
				t.Fatalf("got %+v", file)
			}
			if p := file.Problems[0]; p.Line != c.line || !strings.Contains(p.Message, c.says) || strings.Contains(p.Message, "hunter2") {
				t.Errorf("got %+v, want line %d and %q", p, c.line, c.says)
			}
		})
	}
}

type endless struct{}

func (endless) Read(buffer []byte) (int, error) { return len(buffer), nil }

func TestEndlessInputIsRefused(t *testing.T) {
	if got := read(endless{}, Stdin)[0].Problems; len(got) != 1 || !strings.Contains(got[0].Message, "limit of 32 MiB") {
		t.Errorf("got %+v", got)
	}
}

func TestFolders(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{
		"a.yaml": sample, "deep/b.YML": sample, "deep/broken.yaml": head + "{", "notes.txt": sample,
		".git/c.yaml": sample, "node_modules/d.yaml": sample, "chart/service.yaml": "{{ if }}", "named.yaml": "{",
	} {
		must(0, os.MkdirAll(filepath.Dir(name), 0o700))
		must(0, os.WriteFile(name, []byte(text), 0o600))
	}
	var got []string
	for _, file := range read(nil, ".", "./a.yaml", "notes.txt", "named.yaml", "missing.yaml") {
		if len(file.Workloads)+len(file.Problems) > 0 {
			got = append(got, fmt.Sprint(filepath.ToSlash(file.Name), " ", len(file.Workloads), len(file.Problems)))
		}
	}
	if want := []string{"a.yaml 1 0", "deep/b.YML 1 0", "deep/broken.yaml 0 1", "named.yaml 0 1", "notes.txt 1 0", "missing.yaml 0 1"}; !slices.Equal(got, want) {
		t.Errorf("\n got %q\nwant %q", got, want)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		sample, aliasBomb("<<"), `{"kind":"List","items":[{"kind":"ScaledObject","spec":{"scaleTargetRef":{"name":"a"},"triggers":[{"type":"cpu"}]}}]} {}`,
		head + "a: &a {b: yes}\nspec: {<<: *a, triggers: [*a], maxReplicaCount: {{ x }}}",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		file := Parse("fuzz", text)
		for _, problem := range file.Problems {
			if problem.Message == "" || problem.Line < 0 {
				t.Errorf("got %+v", problem)
			}
		}
		for _, w := range file.Workloads {
			for _, finding := range lint.Check(w.Workload, lint.Live{}) {
				if line := w.Line(finding.Path); line < 1 || line > len(text) {
					t.Errorf("%+v is on line %d", finding, line)
				}
			}
		}
	})
}
