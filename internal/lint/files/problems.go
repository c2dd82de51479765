package files

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"

	"keda-backlog-exporter/internal/human"
)

const unrendered = "this is an unrendered template; lint its output, as in: helm template CHART | keda-backlog-exporter lint -"

// templateAction is one that starts a line, a value or a list item, outside quotes and comments.
var templateAction = regexp.MustCompile(`^(?:\s*(?:- )*|[^#"']*: +)\{[{%]`)

// syntaxProblem words the parser's error. Only the scanner's and the parser's
// own messages are passed on: the others quote the input, which may be a password.
func syntaxProblem(err error, text []byte) Problem {
	failure, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return Problem{Message: "not valid YAML or JSON"}
	}
	// The end of the input is on the line after the last.
	line := min(max(failure.Mark.Line, 1), bytes.Count(bytes.TrimRight(text, "\n"), []byte("\n"))+1)
	switch failure.Stage {
	case yaml.ReaderStage:
		return Problem{Message: "has control characters, so it is not YAML or JSON text; save it as UTF-8"}
	case yaml.ComposerStage:
		return Problem{line, "an alias names no anchor; if this is a value that starts with *, put it in quotes"}
	case yaml.ScannerStage, yaml.ParserStage:
	default:
		return valueProblem(err, line)
	}

	// The parser trips on a cause, or soon after it.
	number, first := 0, min(cmp.Or(failure.ContextMark.Line, line), line)-1
	for source := range bytes.Lines(text) {
		if number++; number > line {
			break
		}
		if number < first {
			continue
		}
		if templateAction.Match(source) {
			return Problem{number, unrendered}
		}
		if slip := human.YAMLSlip(source); slip != "" {
			return Problem{number, slip}
		}
	}
	message := "not valid YAML or JSON: " + failure.Message
	if strings.Contains(failure.Message, "that is not allowed in a YAML tag") {
		message = "a tag is malformed; if this is a value that starts with !, put it in quotes"
	}
	if start := failure.ContextMark.Line; failure.ContextMsg != "" && start > 0 && start < line {
		message += fmt.Sprintf(" (%s that starts on line %d)", failure.ContextMsg, start)
	}
	return Problem{line, message}
}

// valueProblem words an error in turning sound syntax into values.
func valueProblem(err error, line int) Problem {
	if failure, ok := errors.AsType[*yaml.LoadError](err); ok {
		line = cmp.Or(failure.Mark.Line, line)
	}
	return Problem{line, "in this object a value does not fit its !!tag, a key is not a scalar, or << merges something other than maps"}
}
