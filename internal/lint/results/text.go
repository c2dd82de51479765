package results

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"

	"keda-backlog-exporter/internal/human"
	"keda-backlog-exporter/internal/lint"
	"keda-backlog-exporter/internal/workload"
)

// prefix is the file:line: that editors and CI systems turn into a link.
func (p Place) prefix() string {
	switch {
	case p.File == "":
		return ""
	case p.Line == 0:
		return p.File + ": "
	}
	return p.File + ":" + strconv.Itoa(p.Line) + ": "
}

// WriteText writes the findings, the notes and a summary.
func (r *Results) WriteText(out io.Writer) error {
	text := bufio.NewWriter(out)
	for _, f := range r.Findings {
		name := f.Name
		if f.Namespace != "" {
			name = f.String()
		}
		writeLines(text, fmt.Sprintf("%s%s: %s %s [%s]", f.prefix(), f.Severity, f.Kind, name, f.Check), "  "+f.Message, "  Fix: "+f.Fix, "")
	}
	writeLines(text, r.Notes...)
	writeLines(text, r.summary())
	return text.Flush()
}

// WriteUnreadable writes what could not be read, one line each.
func (r *Results) WriteUnreadable(out io.Writer) error {
	text := bufio.NewWriter(out)
	for _, problem := range r.Unreadable {
		writeLines(text, problem.prefix()+problem.Message)
	}
	return text.Flush()
}

// writeLines leaves errors to Flush.
func writeLines(text *bufio.Writer, lines ...string) {
	for _, line := range lines {
		_, _ = text.WriteString(human.Printable(line) + "\n")
	}
}

func (r *Results) summary() string {
	var counts []string
	for _, severity := range lint.Severities {
		n := 0
		for _, f := range r.Findings {
			if f.Severity == severity {
				n++
			}
		}
		switch {
		case n == 0:
		case severity == workload.SeverityInfo:
			counts = append(counts, fmt.Sprintf("%d info", n))
		default:
			counts = append(counts, human.Plural(n, string(severity)))
		}
	}
	summary := fmt.Sprintf("Checked %s: %s.", human.Plural(r.Workloads, "workload"), cmp.Or(strings.Join(counts, ", "), "no findings"))
	switch {
	case len(r.Unreadable) > 0 && r.Workloads == 0:
		return "Nothing was checked."
	case len(r.Unreadable) > 0:
		return summary + " Some input could not be read."
	case r.Workloads == 0:
		return "Found no ScaledJob or ScaledObject."
	}
	return summary
}
