package lab

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Debian pins Debian packages that run without their dependencies. They are
// unpacked into the cache, not installed. Give each as name=upstreamVersion*,
// since the archive drops a revision once it has a newer one.
func Debian(packages ...string) Pin {
	return packagePin(packages, "usr/bin", func(ctx context.Context, dir string) error {
		if err := os.MkdirAll(dir, 0o750); err != nil {
			return err
		}
		if err := aptGet(ctx, dir, append([]string{"download"}, packages...)...); err != nil {
			return err
		}
		archives, err := filepath.Glob(filepath.Join(dir, "*.deb"))
		if err != nil {
			return err
		}
		for _, archive := range archives {
			if _, err := run(ctx, "", nil, "dpkg", "--extract", archive, dir); err != nil {
				return err
			}
			if err := os.Remove(archive); err != nil {
				return err
			}
		}
		return nil
	})
}

// DebianInstalled pins Debian packages that need their dependencies or their
// usual paths. Unless they are on the system already it installs them there,
// which takes root, and starts no service. Dir then mirrors the system's /usr.
func DebianInstalled(packages ...string) Pin {
	pin := packagePin(packages, "usr/bin", func(ctx context.Context, dir string) error {
		if !onSystem(ctx, packages) {
			if err := withLock(ctx, "policy-rc.d", func() error { return installOnSystem(ctx, packages) }); err != nil {
				return err
			}
		}
		return errors.Join(os.MkdirAll(dir, 0o750), os.Symlink("/usr", filepath.Join(dir, "usr")))
	})
	pin.name += "-system"
	pin.intact = func(ctx context.Context) bool { return onSystem(ctx, packages) }
	return pin
}

func onSystem(ctx context.Context, packages []string) bool {
	for _, pinned := range packages {
		name, version, _ := strings.Cut(pinned, "=")
		state, err := run(ctx, "", nil, "dpkg-query", "--show", "--showformat=${db:Status-Status} ${Version}", name)
		if err != nil || !strings.HasPrefix(state, "installed "+strings.TrimSuffix(version, "*")) {
			return false
		}
	}
	return true
}

func installOnSystem(ctx context.Context, packages []string) (err error) {
	if os.Geteuid() != 0 {
		return fmt.Errorf("this takes root; run: sudo apt-get install '%s'", strings.Join(packages, "' '"))
	}
	// Debian starts a service on install unless this script exits with 101.
	const policy = "/usr/sbin/policy-rc.d"
	if _, statErr := os.Stat(policy); errors.Is(statErr, fs.ErrNotExist) {
		if err := os.WriteFile(policy, []byte("#!/bin/sh\nexit 101\n"), 0o700); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, os.Remove(policy)) }()
	}
	return aptGet(ctx, "", append([]string{"install", "--yes", "--no-install-recommends", "-o", "DPkg::Lock::Timeout=300"}, packages...)...)
}

// aptGet refreshes the package lists after a failure, since a new machine has none.
func aptGet(ctx context.Context, dir string, args ...string) error {
	env := []string{"DEBIAN_FRONTEND=noninteractive"}
	return withLock(ctx, "apt-get", func() error {
		_, firstErr := run(ctx, dir, env, "apt-get", args...)
		if firstErr == nil {
			return nil
		}
		if _, err := run(ctx, dir, env, "apt-get", "update"); err != nil {
			return fmt.Errorf("%w\nand the package lists could not be refreshed: %w", firstErr, err)
		}
		_, err := run(ctx, dir, env, "apt-get", args...)
		return err
	})
}
