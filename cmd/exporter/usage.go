package main

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/alecthomas/kingpin/v2"

	"keda-backlog-exporter/internal/human"
)

var strayArgument = regexp.MustCompile(`^unknown (?:long|short) flag '(.+)'$|^unexpected (.+)$`)

// usageError adds what kingpin leaves out: whose value was bad, or what may have been meant.
func usageError(app *kingpin.Application, args []string, err error) error {
	if stray := strayArgument.FindStringSubmatch(err.Error()); stray != nil {
		return fmt.Errorf("%w; %s", err, suggestion(app.Model(), args, stray[1]+stray[2]))
	}
	if parsed, parseErr := app.ParseContext(args); parseErr == nil {
		for _, element := range parsed.Elements {
			if flag, ok := element.Clause.(*kingpin.FlagClause); ok && flag.Model().Value.Set(*element.Value) != nil {
				return fmt.Errorf("--%s: %w", flag.Model().Name, err)
			}
		}
	}
	return fmt.Errorf("%w; try --help", err)
}

func suggestion(app *kingpin.ApplicationModel, args []string, stray string) string {
	// takenBy has the commands that take each flag; none means all.
	takenBy, commands := map[string][]string{}, []string{}
	for _, flag := range app.Flags {
		takenBy["--"+flag.Name] = nil
	}
	for _, command := range app.Commands {
		commands = append(commands, command.Name)
		for _, flag := range command.Flags {
			takenBy["--"+flag.Name] = append(takenBy["--"+flag.Name], command.Name)
			if flag.Short != 0 {
				takenBy["-"+string(flag.Short)] = takenBy["--"+flag.Name]
			}
		}
	}
	for _, arg := range args {
		name, _, _ := strings.Cut(arg, "=")
		if _, isLong := takenBy["-"+name]; isLong && strings.HasPrefix(name, "-") {
			return "write -" + name + " with two dashes"
		}
	}
	if len(takenBy[stray]) > 0 {
		return "it goes after one of these commands: " + strings.Join(takenBy[stray], ", ")
	}
	switch near := human.Nearest("--"+strings.TrimLeft(stray, "-"), slices.Sorted(maps.Keys(takenBy))); {
	case near != "":
		return "did you mean " + near + "?"
	case strings.HasPrefix(stray, "-"):
	case slices.Contains(args, "status"):
		return "give a namespace with -n, or use explain for one workload"
	case !slices.ContainsFunc(args, func(arg string) bool { return slices.Contains(commands, arg) }):
		return "the commands are " + strings.Join(commands, ", ")
	}
	return "try --help"
}
