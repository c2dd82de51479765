// Command lab installs the lab's programs and runs the lab for a person.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"keda-backlog-exporter/test/lab"
)

const usage = `usage:
  lab up                  run the lab, the exporter and the staged cases until Ctrl-C
  lab install [PROGRAM]…  install the named programs, or all that "up" runs
  lab path PROGRAM        print a program's path, installing it if needed`

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:])
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	switch {
	case len(args) == 1 && args[0] == "up":
		return up(ctx)
	case len(args) == 1 && args[0] == "install":
		return printPaths(ctx, lab.CorePrograms)
	case len(args) > 1 && args[0] == "install", len(args) == 2 && args[0] == "path":
		return printPaths(ctx, args[1:])
	default:
		return errors.New(usage)
	}
}

func printPaths(ctx context.Context, programs []string) error {
	for _, program := range programs {
		path, err := lab.Path(ctx, program)
		if err != nil {
			return err
		}
		fmt.Println(path)
	}
	return nil
}
