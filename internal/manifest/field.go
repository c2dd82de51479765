package manifest

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"keda-backlog-exporter/internal/workload"
)

// MaxValueBytes is the longest metadata, label or annotation value that is kept.
// Longer ones are queries or certificates, which the exporter has no use for.
const MaxValueBytes = 2048

const (
	// maxEntries bounds the keys kept of one map, and maxItems the items kept of one list.
	maxEntries = 256
	maxItems   = 32
	// maxNameBytes is the longest name that Kubernetes allows.
	maxNameBytes = 253
)

// Field is a place in a decoded document. Reading past a missing or mistyped
// field gives an empty Field.
type Field struct{ Value any }

// At descends through maps.
func (f Field) At(path ...string) Field {
	for _, key := range path {
		f = Field{f.Map()[key]}
	}
	return f
}

// Map returns the field's entries.
func (f Field) Map() map[string]any {
	entries, _ := f.Value.(map[string]any)
	return entries
}

// List returns the field's items.
func (f Field) List() []Field {
	items, _ := f.Value.([]any)
	fields := make([]Field, len(items))
	for i, item := range items {
		fields[i] = Field{item}
	}
	return fields
}

// Text returns a scalar as text.
func (f Field) Text() string {
	switch value := f.Value.(type) {
	case string:
		return value
	case bool, int, int64, uint64, float64:
		return fmt.Sprint(value)
	}
	return ""
}

// Int returns a whole number that fits the API's 32 bits.
func (f Field) Int() workload.Opt[int] {
	var number float64
	switch value := f.Value.(type) {
	case int:
		number = float64(value)
	case int64:
		number = float64(value)
	case float64:
		number = value
	default:
		return workload.Opt[int]{}
	}
	if number != math.Trunc(number) || math.Abs(number) > math.MaxInt32 {
		return workload.Opt[int]{}
	}
	return workload.Some(int(number))
}

func (f Field) time() time.Time {
	at, _ := time.Parse(time.RFC3339, f.Text())
	return at
}

// name returns a scalar that should be short, cut to the length of a name.
func (f Field) name() string {
	text := f.Text()
	if len(text) > maxNameBytes {
		// A copy, so that the long original can be collected.
		return strings.Clone(strings.ToValidUTF8(text[:maxNameBytes], ""))
	}
	return text
}

func (f Field) texts(keep func(key string) bool) map[string]string {
	var texts map[string]string
	for key, value := range f.Map() {
		if text := (Field{value}).Text(); keep(key) && len(key)+len(text) <= MaxValueBytes {
			if texts == nil {
				texts = map[string]string{}
			}
			texts[key] = text
		}
	}
	if len(texts) <= maxEntries {
		return texts
	}
	// In order, so that the same object always gives the same record.
	first := make(map[string]string, maxEntries)
	for _, key := range slices.Sorted(maps.Keys(texts))[:maxEntries] {
		first[key] = texts[key]
	}
	return first
}

func firstFew[T any](items []T) []T {
	if len(items) > maxItems {
		return slices.Clone(items[:maxItems])
	}
	return items
}
