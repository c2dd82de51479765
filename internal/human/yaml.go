package human

import "regexp"

// NoBreakSpace is said of a line that has one.
const NoBreakSpace = "has a no-break space, as text copied from a web page does; replace it with a plain space"

var yamlSlips = []struct {
	line    *regexp.Regexp
	message string
}{
	{regexp.MustCompile(`^[^#"']*\x{a0}`), NoBreakSpace},
	{regexp.MustCompile(`^ *\t\s*[\w-]`), "is indented with a tab; YAML needs spaces"},
	{regexp.MustCompile("^```"), "has a Markdown code fence; remove it"},
}

// YAMLSlip says what is wrong with a line, if it is something that a parser's own message would not name.
func YAMLSlip(line []byte) string {
	for _, slip := range yamlSlips {
		if slip.line.Match(line) {
			return slip.message
		}
	}
	return ""
}
