package promql

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
)

// The placeholders. Any key of the trigger's metadata can follow metadataPrefix.
const (
	placeholderQueue      = "queue"
	placeholderDeadLetter = "dead_letter_queue"
	placeholderNamespace  = "namespace"
	metadataPrefix        = "metadata."
)

// template is a query with a placeholder between each two of its parts.
type template struct{ parts, placeholders []string }

var (
	// A string, a comment, a placeholder, or a quote that is never closed.
	token            = regexp.MustCompile(`"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|` + "`[^`]*`" + `|#[^\r\n]*|\$\{[^}]*\}?|["'` + "`]")
	placeholder      = regexp.MustCompile(`\$\{(queue|dead_letter_queue|namespace|metadata\.\w+)\}`)
	afterEqualsLabel = regexp.MustCompile(`[\w"]\s*=\s*$`)
)

// parseTemplate takes placeholders only as the whole value of label=..., the one
// place where a quoted string can mean nothing but itself.
func parseTemplate(query string) (template, error) {
	var t template
	start := 0
	for _, span := range token.FindAllStringIndex(query, -1) {
		text := query[span[0]:span[1]]
		name := placeholder.FindStringSubmatch(text)
		switch {
		case text[0] == '#':
		case len(text) == 1:
			return t, errors.New("has a quote that is never closed")
		case text[0] != '$' && placeholder.MatchString(text):
			return t, errors.New("has a placeholder inside quotes: write label=${queue}, since the value is quoted for you")
		case text[0] != '$':
		case name == nil || name[0] != text:
			return t, errors.New("has a placeholder other than ${queue}, ${dead_letter_queue}, ${namespace} and ${metadata.KEY}")
		case !afterEqualsLabel.MatchString(query[start:span[0]]):
			return t, errors.New("may use a placeholder only as label=${queue}, since a pattern or a negation could match other queues")
		default:
			t.parts, t.placeholders = append(t.parts, query[start:span[0]]), append(t.placeholders, name[1])
			start = span[1]
		}
	}
	t.parts = append(t.parts, query[start:])
	return t, nil
}

func (t template) uses(placeholder string) bool { return slices.Contains(t.placeholders, placeholder) }

// fill returns the query. PromQL's strings follow Go's rules.
func (t template) fill(value func(placeholder string) string) string {
	query := t.parts[0]
	for i, name := range t.placeholders {
		query += strconv.Quote(value(name)) + t.parts[i+1]
	}
	return query
}
