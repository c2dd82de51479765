package files

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"
	"go.yaml.in/yaml/v4/plugin/loaderlimits"

	"keda-backlog-exporter/internal/manifest"
	"keda-backlog-exporter/internal/workload"
)

const (
	// MaxDepth is how deeply a document may nest.
	MaxDepth = 200
	// MaxItems bounds a file's lines and list items. The parser holds up to a
	// kilobyte for each, so a limit on bytes alone would allow gigabytes.
	MaxItems = 2_000_000
)

// items is an upper bound that needs no parsing.
func items(text []byte) (count int) {
	for _, start := range []string{",", "[", "{", "- ", "? "} {
		count += bytes.Count(text, []byte(start))
	}
	return count + max(bytes.Count(text, []byte("\n")), bytes.Count(text, []byte("\r")))
}

// A Workload is a workload and where it was written.
type Workload struct {
	*workload.Workload
	node *yaml.Node
}

// Line is the line of the field at path or, where that is missing, of its nearest parent.
func (w Workload) Line(path []string) int {
	node, line := w.node, w.node.Line
	for _, step := range path {
		var label *yaml.Node
		if label, node = child(node, step); node == nil {
			break
		}
		line = label.Line
	}
	return line
}

type parser struct {
	File
	normaliser
	// targets holds the file's other objects, any of which a ScaledObject may scale.
	targets map[targetKey]*yaml.Node
}

type targetKey struct{ namespace, kind, name string }

// Parse reads a stream of YAML or JSON documents, and passes over other kinds.
func Parse(name string, text []byte) File {
	if items(text) > MaxItems {
		return unreadable(name, fmt.Errorf("has more than the limit of %d lines and list items; split it, or pass only the manifests", MaxItems))
	}
	p := &parser{File: File{Name: name}, targets: map[targetKey]*yaml.Node{}}
	loader, err := yaml.NewLoader(bytes.NewReader(separateJSON(text)), yaml.WithPlugin(loaderlimits.New(loaderlimits.DepthValue(MaxDepth))))
	for err == nil {
		var document yaml.Node
		if err = loader.Load(&document); err != nil {
			break
		}
		if problem := p.normalise(&document); problem != nil {
			p.Problems = append(p.Problems, *problem)
			break
		}
		p.collect(&document)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		p.Problems = append(p.Problems, syntaxProblem(err, text))
	}
	p.addTargetRequests()
	return p.File
}

// separateJSON turns JSON values that follow each other, as jq writes them and
// kubectl takes them, into YAML documents on the same lines.
func separateJSON(text []byte) []byte {
	var documents []byte
	for decoder, start := json.NewDecoder(bytes.NewReader(text)), int64(0); ; start = decoder.InputOffset() {
		var value json.RawMessage
		switch err := decoder.Decode(&value); {
		case errors.Is(err, io.EOF):
			return documents
		case err != nil:
			return text
		}
		documents = append(documents, bytes.Repeat([]byte("\n"), bytes.Count(text[start:decoder.InputOffset()-int64(len(value))], []byte("\n")))...)
		if len(documents) > 0 && documents[len(documents)-1] != '\n' {
			documents = append(documents, '\n')
		}
		documents = append(append(documents, "--- "...), surrogate.ReplaceAll(value, []byte(`\ufffd`))...)
	}
}

// YAML refuses the halves that JSON splits an emoji into, and no check needs them.
var surrogate = regexp.MustCompile(`\\u[dD][89a-fA-F][0-9a-fA-F]{2}`)

func (p *parser) collect(node *yaml.Node) {
	node = resolved(node)
	if node.Kind == yaml.DocumentNode || node.Kind == yaml.SequenceNode {
		for _, item := range node.Content {
			p.collect(item)
		}
		return
	}
	kind := scalar(node, "kind")
	group, _, _ := strings.Cut(scalar(node, "apiVersion"), "/")
	exact := kind == string(workload.ScaledJob) || kind == string(workload.ScaledObject)
	switch {
	case strings.HasSuffix(kind, "List"):
		if list := descend(node, "items"); list != nil {
			p.collect(list)
		}
	case exact && (group == kedaGroup || group == ""):
		if line := helmValueLine(node); line > 0 {
			p.Problems = append(p.Problems, Problem{line, unrendered})
		} else if object, ok := p.load(node); ok {
			p.Workloads = append(p.Workloads, Workload{manifest.Parse(object), node})
		}
	case exact && group == "keda.k8s.io":
		p.Problems = append(p.Problems, Problem{node.Line, "this " + kind + " is for KEDA 1, whose fields mean other things; move it to keda.sh/v1alpha1"})
	case looksLike(group, "keda") && looksLike(kind, "scaled"):
		p.Problems = append(p.Problems, Problem{node.Line, "the apiVersion must be exactly keda.sh/v1alpha1, and the kind ScaledJob or ScaledObject"})
	default:
		if pod := descend(node, "spec", "template", "spec"); pod != nil {
			p.targets[targetKey{scalar(node, "metadata", "namespace"), kind, scalar(node, "metadata", "name")}] = pod
		}
	}
}

const kedaGroup = "keda.sh"

func looksLike(text, prefix string) bool {
	return strings.HasPrefix(strings.ToLower(strings.TrimSpace(text)), prefix)
}

// load gives a repeated key its last value, as kubectl does.
func (p *parser) load(node *yaml.Node) (object map[string]any, ok bool) {
	// The normaliser has bounded the aliases.
	err := node.Load(&object, yaml.WithUniqueKeys(false), yaml.WithPlugin(loaderlimits.New(loaderlimits.AliasNone())))
	if err != nil {
		p.Problems = append(p.Problems, valueProblem(err, node.Line))
	}
	return object, err == nil
}

// addTargetRequests tells each ScaledObject what a pod of its target asks for.
func (p *parser) addTargetRequests() {
	requests := map[*yaml.Node]workload.Requests{}
	for _, w := range p.Workloads {
		target := w.Spec.Object.Target
		pod := p.targets[targetKey{w.Namespace, target.Kind, target.Name}]
		if pod == nil || w.Kind != workload.ScaledObject {
			continue
		}
		if _, loaded := requests[pod]; !loaded {
			spec, _ := p.load(pod)
			requests[pod] = manifest.PodRequests(manifest.Field{Value: spec})
		}
		w.Spec.Requests = requests[pod]
	}
}

// Rendered manifests hold {{ }} too, for other tools, but not Helm's own objects.
var helmValue = regexp.MustCompile(`\{\{[^}]*(?:\.(?:Values|Release|Chart)\b|\binclude ")`)

// helmValueLine finds a template that is valid YAML because its actions are in quotes.
func helmValueLine(node *yaml.Node) int {
	if strings.Contains(node.Value, "{{") && helmValue.MatchString(node.Value) {
		return node.Line
	}
	for _, item := range node.Content {
		if line := helmValueLine(item); line > 0 {
			return line
		}
	}
	return 0
}
