package report

import (
	"fmt"
	"math"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"

	"keda-backlog-exporter/internal/assess"
	"keda-backlog-exporter/internal/human"
	"keda-backlog-exporter/internal/workload"
)

// Cell is a short text and how to show it.
type Cell struct {
	Text string
	Tone Tone
}

var (
	unknown = Cell{"unknown", Unsure}
	// inapplicable is a reading that cannot exist, such as a cron trigger's backlog.
	inapplicable = Cell{"-", Quiet}
)

func plain(text string) Cell { return Cell{Text: text} }

func choose[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}

func whole(n int) string { return human.Count(float64(n)) }

// Decimal writes a reading with a fraction only where that matters, and never rounds one to 0.
func Decimal(value float64) string {
	switch size := math.Abs(value); {
	case size >= 1:
		return human.Count(math.Round(value*10) / 10)
	case size > 0 && size < 0.01:
		return choose(value > 0, "<0.01", ">-0.01")
	}
	return human.Count(value)
}

func reading(number assess.Number, format func(float64) string) Cell {
	if !number.Known {
		return unknown
	}
	return plain(format(number.Value))
}

func amount(number assess.Number) Cell { return reading(number, Decimal) }

func perMinute(perSecond float64) string { return Decimal(perSecond*60) + "/min" }

// trend calls flat what would not move the backlog by three messages in an hour.
func trend(perSecond float64) string {
	if math.Abs(perSecond*3600) < 3 {
		return "flat"
	}
	return choose(perSecond > 0, "+", "") + perMinute(perSecond)
}

func elapsed(since, now time.Time) string { return human.Duration(now.Sub(since)) }

func ago(then, now time.Time) string { return elapsed(then, now) + " ago" }

// words turns a code such as not_found into "not found".
func words[T ~string](code T) string { return strings.ReplaceAll(string(code), "_", " ") }

// reference is the workload's name as kubectl and explain take it.
func reference(key workload.Key) string { return strings.ToLower(string(key.Kind)) + "/" + key.Name }

// PrintableLines is human.Printable for a whole JSON or HTML document. It keeps
// line breaks, and spells the rest out as \u001b, so that JSON keeps its meaning.
func PrintableLines(text string) string {
	unsafe := func(r rune) bool { return r < ' ' && r != '\n' || r > '~' && !unicode.IsPrint(r) }
	if !strings.ContainsFunc(text, unsafe) {
		return text
	}
	var out strings.Builder
	for _, r := range text {
		if !unsafe(r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}

func list(items []string) string { return strings.Join(items, ", ") }

// sentences joins texts that may lack their full stops.
func sentences(texts []string) string {
	var out strings.Builder
	for i, text := range texts {
		out.WriteString(choose(i > 0, " ", "") + strings.TrimSuffix(text, ".") + ".")
	}
	return out.String()
}
