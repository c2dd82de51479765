package main

import (
	"archive/tar"
	"bytes"
	"crypto/x509"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"keda-backlog-exporter/deploy/internal/binary"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestTheTarballHoldsAValidNonRootImage(t *testing.T) {
	path, tag := filepath.Join(t.TempDir(), "image.tar"), must(name.NewTag(defaultImage))
	built := must(assemble(binary.Platform{OS: "linux", Arch: "arm64"}, "1.2.3", []byte("program"), []byte("licence")))
	if err := tarball.WriteToFile(path, tag, built); err != nil {
		t.Fatal(err)
	}
	image := must(tarball.ImageFromPath(path, &tag))
	if err := validate.Image(image); err != nil {
		t.Fatal(err)
	}
	config := must(image.ConfigFile())
	if config.Config.User != "65532:65532" || config.OS != "linux" || config.Architecture != "arm64" {
		t.Errorf("got %+v", config)
	}

	files := map[string][]byte{}
	for archive := tar.NewReader(mutate.Extract(image)); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		name := "/" + must(header, err).Name
		files[name] = must(io.ReadAll(archive))
		want := int64(0o644)
		if header.FileInfo().IsDir() || name == config.Config.Entrypoint[0] {
			want = 0o755
		}
		if header.Uid != 0 || header.Mode != want {
			t.Errorf("%s has owner %d and mode %o, want root and %o", name, header.Uid, header.Mode, want)
		}
	}
	if program := files[config.Config.Entrypoint[0]]; string(program) != "program" {
		t.Errorf("the entry point holds %q", program)
	}
	if !x509.NewCertPool().AppendCertsFromPEM(files["/etc/ssl/certs/ca-certificates.crt"]) {
		t.Error("the image trusts no authority")
	}
}

func TestTheInstallsUseTheNameThatIsBuilt(t *testing.T) {
	// The manifests are the chart with its defaults.
	for _, path := range []string{"../manifests/exporter/exporter.yaml", "../compose/compose.yaml"} {
		if !bytes.Contains(must(os.ReadFile(path)), []byte(defaultImage)) {
			t.Errorf("%s does not use %s", path, defaultImage)
		}
	}
}

func TestOnlyLinuxHasAnImage(t *testing.T) {
	t.Setenv("PLATFORM", "darwin/arm64")
	if err := build(t.Context()); err == nil || !strings.Contains(err.Error(), "for linux") {
		t.Errorf("got %v", err)
	}
}
