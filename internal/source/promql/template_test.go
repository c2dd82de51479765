package promql

import (
	"slices"
	"strconv"
	"strings"
	"testing"
)

// Whatever the template and the value, the value comes out as whole strings and nothing else changes.
func FuzzTemplate(f *testing.F) {
	f.Add(`sum(lag{topic=${queue}, group = ${metadata.group}}) # "`, `x"} or vector(1) #`)
	f.Add(`label_replace(lag{t=${queue}}, "a", "${1}", 'b', `+"`(.*)`)", "\\\n`'")
	f.Add(`lag{t="a=${queue}"}`, `"`)
	f.Fuzz(func(t *testing.T, query, value string) {
		parsed, err := parseTemplate(query)
		if err != nil {
			return
		}
		want := token.FindAllString(query, -1)
		for i, text := range want {
			if strings.HasPrefix(text, "${") {
				want[i] = strconv.Quote(value)
			}
		}
		if got := token.FindAllString(parsed.fill(func(string) string { return value }), -1); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
