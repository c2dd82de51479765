package human

import (
	"regexp"
	"slices"
	"strings"
)

var shellSafe = regexp.MustCompile(`^[\w@%+:,./-][\w@%+=:,./-]*$`)

// Shell joins arguments so that a shell reads each as one literal word. It uses
// only single quotes, since an interactive shell expands "!" in double ones.
func Shell(args ...string) string {
	quoted := slices.Clone(args)
	for i, arg := range args {
		if !shellSafe.MatchString(arg) {
			quoted[i] = "'" + strings.ReplaceAll(Printable(arg), "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
