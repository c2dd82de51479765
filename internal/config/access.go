package config

import (
	"path"
	"slices"
	"strings"
)

// Access restricts which queues are read for a namespace. Left out of the file,
// it allows everything; once present, it allows only what a rule names.
type Access []AccessRule

// AccessRule lets some namespaces have some queues read. Both are shell patterns.
type AccessRule struct {
	Namespaces []string `yaml:"namespaces"`
	Queues     []string `yaml:"queues"`
}

const namespacePlaceholder = "${namespace}"

// Check reports the first mistake in the rules.
func (a Access) Check(at Place) error {
	if a == nil && at.present() {
		return at.Errorf("has no rules: write [] to allow no queue, or leave the key out to allow all")
	}
	for i, rule := range a {
		if len(rule.Namespaces) == 0 || len(rule.Queues) == 0 {
			return at.At(i).Errorf("needs both namespaces and queues")
		}
		for j, pattern := range rule.Namespaces {
			if _, err := path.Match(pattern, ""); err != nil {
				return at.At(i, "namespaces", j).Errorf("%w", err)
			}
		}
		for j, pattern := range rule.Queues {
			pattern = strings.ReplaceAll(pattern, namespacePlaceholder, "n")
			if _, err := path.Match(pattern, ""); err != nil || strings.Count(pattern, "/") != 2 || strings.Contains(pattern, "${") {
				return at.At(i, "queues", j).Errorf("must be a pattern of three parts, such as eu-west-1/*/%s-*", namespacePlaceholder)
			}
		}
	}
	return nil
}

var literal = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`)

// Allows reports whether the queue with this path may be read for the namespace.
func (a Access) Allows(namespace, queue string) bool {
	matches := func(patterns []string, text string) bool {
		return slices.ContainsFunc(patterns, func(pattern string) bool {
			matched, _ := path.Match(strings.ReplaceAll(pattern, namespacePlaceholder, literal.Replace(namespace)), text)
			return matched
		})
	}
	return a == nil || slices.ContainsFunc(a, func(rule AccessRule) bool {
		return matches(rule.Namespaces, namespace) && matches(rule.Queues, queue)
	})
}
