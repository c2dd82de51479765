// Package binary builds the exporter for the archives and the image.
package binary

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
)

// Name is the program's.
const Name = "keda-backlog-exporter"

// A Platform is one that Go builds for.
type Platform struct{ OS, Arch string }

var (
	platformPattern = regexp.MustCompile(`^([a-z0-9]+)/([a-z0-9]+)$`)
	versionPattern  = regexp.MustCompile(`^\w[\w.+-]*$`)
)

// ParsePlatform reads os/arch.
func ParsePlatform(text string) (Platform, error) {
	match := platformPattern.FindStringSubmatch(text)
	if match == nil {
		return Platform{}, fmt.Errorf("platform %q is not of the form linux/amd64", text)
	}
	return Platform{OS: match[1], Arch: match[2]}, nil
}

// Version returns $VERSION, or dev. Go itself stamps the commit.
func Version() (string, error) {
	version := cmp.Or(os.Getenv("VERSION"), "dev")
	if !versionPattern.MatchString(version) {
		return "", fmt.Errorf("VERSION %q may hold only letters, digits and . _ + -", version)
	}
	return version, nil
}

// Build compiles ./cmd/exporter and returns the program. It is static, as the image has no C library.
func Build(ctx context.Context, platform Platform, version string) (_ []byte, err error) {
	dir, err := os.MkdirTemp("", Name+"-")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	path := filepath.Join(dir, Name)
	ldflags := "-s -w -X github.com/prometheus/common/version.Version=" + version
	build := exec.CommandContext(ctx, "go", "build", "-ldflags", ldflags, "-o", path, "./cmd/exporter")
	build.Env = append(os.Environ(), "GOOS="+platform.OS, "GOARCH="+platform.Arch, "CGO_ENABLED=0")
	build.Stderr = os.Stderr
	if err := build.Run(); err != nil {
		return nil, fmt.Errorf("building for %s/%s: %w", platform.OS, platform.Arch, err)
	}
	return os.ReadFile(path)
}
