// Command image builds the container image as a tarball, with no daemon and no
// base image. Run it from the root of the checkout. It reads these variables:
//
//	IMAGE     the image's name; the chart's default by default
//	PLATFORM  linux/arch; this machine's architecture by default
//	VERSION   the version to stamp; dev by default
//	DIST      where to write; dist by default
package main

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"testing/fstest"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"golang.org/x/crypto/x509roots/fallback/bundle"

	"keda-backlog-exporter/deploy/internal/binary"
)

// defaultImage is under localhost so that no runtime looks for it in a public registry.
const defaultImage = "localhost/" + binary.Name + ":dev"

func main() {
	log.SetFlags(0)
	if err := build(context.Background()); err != nil {
		log.Fatal("image: ", err)
	}
}

func build(ctx context.Context) error {
	tag, badName := name.NewTag(cmp.Or(os.Getenv("IMAGE"), defaultImage))
	platform, badPlatform := binary.ParsePlatform(cmp.Or(os.Getenv("PLATFORM"), "linux/"+runtime.GOARCH))
	version, badVersion := binary.Version()
	if err := errors.Join(badName, badPlatform, badVersion); err != nil {
		return err
	}
	if platform.OS != "linux" {
		return fmt.Errorf("the image is for linux, not %s", platform.OS)
	}
	licence, err := os.ReadFile("LICENSE")
	if err != nil {
		return err
	}
	program, err := binary.Build(ctx, platform, version)
	if err != nil {
		return err
	}
	image, err := assemble(platform, version, program, licence)
	if err != nil {
		return err
	}
	dist := cmp.Or(os.Getenv("DIST"), "dist")
	if err := os.MkdirAll(dist, 0o755); err != nil {
		return err
	}
	path := filepath.Join(dist, binary.Name+"-image.tar")
	if err := tarball.WriteToFile(path, tag, image); err != nil {
		return err
	}
	fmt.Println(path, "holds", tag)
	return nil
}

func assemble(platform binary.Platform, version string, program, licence []byte) (v1.Image, error) {
	files := fstest.MapFS{
		"bin/" + binary.Name:                {Data: program, Mode: 0o755},
		"LICENSE":                           {Data: licence, Mode: 0o644},
		"etc/passwd":                        {Data: []byte("nonroot:x:65532:65532::/nonexistent:/sbin/nologin\n"), Mode: 0o644},
		"etc/group":                         {Data: []byte("nonroot:x:65532:\n"), Mode: 0o644},
		"etc/ssl/certs/ca-certificates.crt": {Data: certificates(), Mode: 0o644},
	}
	for _, dir := range []string{"bin", "etc", "etc/ssl", "etc/ssl/certs"} {
		files[dir] = &fstest.MapFile{Mode: fs.ModeDir | 0o755}
	}
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	if err := errors.Join(writer.AddFS(files), writer.Close()); err != nil {
		return nil, err
	}
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(archive.Bytes())), nil
	}, tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}

	base, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: platform.OS, Architecture: platform.Arch, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			Entrypoint: []string{"/bin/" + binary.Name},
			Env:        []string{"PATH=/bin"},
			// Only a number lets the kubelet verify runAsNonRoot.
			User:         "65532:65532",
			ExposedPorts: map[string]struct{}{"9877/tcp": {}},
			Labels: map[string]string{
				"org.opencontainers.image.title":    binary.Name,
				"org.opencontainers.image.version":  version,
				"org.opencontainers.image.licenses": "Apache-2.0",
			},
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layer)
}

// certificates returns Mozilla's roots, without those whose limits a PEM file cannot state.
func certificates() (text []byte) {
	for root := range bundle.Roots() {
		if root.Constraint == nil {
			text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return text
}
