package files

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"keda-backlog-exporter/internal/human"
)

// MaxAliasedValues is how many values all the aliases in one file may stand for.
const MaxAliasedValues = 1_000_000

// kubectl and Helm read YAML 1.1, where these are booleans unless quoted.
var (
	oldTrue  = []string{"y", "Y", "yes", "Yes", "YES", "on", "On", "ON"}
	oldFalse = []string{"n", "N", "no", "No", "NO", "off", "Off", "OFF"}
)

// A normaliser makes documents read as they do to kubectl, and bounds the work
// of following their aliases before any is followed.
type normaliser struct {
	// sizes holds how many values each finished anchor stands for.
	sizes   map[*yaml.Node]int
	aliased int
	problem *Problem
}

func (n *normaliser) normalise(document *yaml.Node) *Problem {
	n.sizes = map[*yaml.Node]int{}
	n.walk(document)
	return n.problem
}

func (n *normaliser) refuse(node *yaml.Node, message string) {
	if n.problem == nil {
		n.problem = &Problem{node.Line, message}
	}
}

func (n *normaliser) walk(node *yaml.Node) (size int) {
	switch {
	case n.problem != nil:
		return 0
	case node.Kind == yaml.AliasNode:
		size = n.sizes[node.Alias]
		if n.aliased += size; size == 0 {
			n.refuse(node, "this alias is inside its own anchor, or its anchor is in another document")
		} else if n.aliased > MaxAliasedValues {
			n.refuse(node, fmt.Sprintf("aliases expand to more than the limit of %d values", MaxAliasedValues))
		}
		return size
	case node.Kind == yaml.ScalarNode && node.Style == 0:
		if isTrue := slices.Contains(oldTrue, node.Value); isTrue || slices.Contains(oldFalse, node.Value) {
			node.Tag, node.Value = "!!bool", strconv.FormatBool(isTrue)
		} else if node.ShortTag() == "!!timestamp" {
			node.Tag = "!!str"
		}
	}
	size = 1
	for i, item := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 0 {
			n.key(node, item)
		}
		size += n.walk(item)
	}
	if node.Anchor != "" {
		n.sizes[node] = size
	}
	return size
}

// key makes a key a string, as it is in JSON.
func (n *normaliser) key(mapping, key *yaml.Node) {
	switch {
	case strings.HasPrefix(key.Value, "\u00a0"):
		// Indenting with them is valid YAML, in which every key is at the top.
		n.refuse(key, human.NoBreakSpace)
	case key.Kind == yaml.ScalarNode && !isMerge(key):
		key.Tag, key.Style = "!!str", yaml.DoubleQuotedStyle
	case key.Kind == yaml.MappingNode && mapping.Style&yaml.FlowStyle != 0:
		// {{ .Values.name }} is valid YAML: a map whose key is a map.
		n.refuse(key, unrendered)
	}
}

func isMerge(key *yaml.Node) bool { return key.Value == "<<" && key.ShortTag() == "!!merge" }

func resolved(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// child finds a map's entry or a list's item, and the node that labels it.
func child(parent *yaml.Node, step string) (label, value *yaml.Node) {
	parent = resolved(parent)
	if parent.Kind == yaml.SequenceNode {
		if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(parent.Content) {
			return parent.Content[i], resolved(parent.Content[i])
		}
		return nil, nil
	}
	var merged []*yaml.Node
	for i := len(parent.Content) - 2; i >= 0; i -= 2 {
		key, value := parent.Content[i], resolved(parent.Content[i+1])
		switch {
		case isMerge(key) && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		case isMerge(key):
			merged = append(merged, value)
		case key.Value == step:
			return key, value
		}
	}
	for _, source := range merged {
		if label, value = child(source, step); value != nil {
			break
		}
	}
	return label, value
}

func descend(node *yaml.Node, path ...string) *yaml.Node {
	for _, step := range path {
		if _, node = child(node, step); node == nil {
			break
		}
	}
	return node
}

func scalar(node *yaml.Node, path ...string) string {
	if node = descend(node, path...); node == nil || node.ShortTag() == "!!null" {
		return ""
	}
	return node.Value
}
