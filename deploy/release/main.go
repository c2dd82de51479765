// Command release builds an archive for each platform, and their checksums. Run
// it from the root of the checkout. It reads these variables:
//
//	PLATFORMS  os/arch pairs, separated by spaces or commas
//	VERSION    the version to stamp; dev by default
//	DIST       where to write; dist by default
package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing/fstest"
	"time"

	"keda-backlog-exporter/deploy/internal/binary"
)

const defaultPlatforms = "linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64"

// stamp dates every file, so that the same source gives the same checksums. Zip has no earlier date.
var stamp = time.Date(1980, 1, 1, 0, 0, 0, 0, time.UTC)

func main() {
	log.SetFlags(0)
	if err := release(context.Background()); err != nil {
		log.Fatal("release: ", err)
	}
}

func release(ctx context.Context) error {
	version, err := binary.Version()
	if err != nil {
		return err
	}
	platforms, err := parsePlatforms(cmp.Or(os.Getenv("PLATFORMS"), defaultPlatforms))
	if err != nil {
		return err
	}
	licence, err := os.ReadFile("LICENSE")
	if err != nil {
		return err
	}
	dist := cmp.Or(os.Getenv("DIST"), "dist")
	if err := os.MkdirAll(dist, 0o755); err != nil {
		return err
	}

	var checksums []byte
	for _, platform := range platforms {
		program, err := binary.Build(ctx, platform, version)
		if err != nil {
			return err
		}
		name, archive, err := pack(platform, version, program, licence)
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dist, name), archive, 0o644); err != nil {
			return err
		}
		checksums = fmt.Appendf(checksums, "%x  %s\n", sha256.Sum256(archive), name)
		fmt.Println(filepath.Join(dist, name))
	}
	return os.WriteFile(filepath.Join(dist, "sha256sums.txt"), checksums, 0o644)
}

func parsePlatforms(list string) (platforms []binary.Platform, err error) {
	for text := range strings.FieldsSeq(strings.ReplaceAll(list, ",", " ")) {
		platform, err := binary.ParsePlatform(text)
		if err != nil {
			return nil, err
		}
		platforms = append(platforms, platform)
	}
	if len(platforms) == 0 {
		return nil, errors.New("PLATFORMS names no platform")
	}
	return platforms, nil
}

// pack returns an archive that unpacks into one folder of its own name.
func pack(platform binary.Platform, version string, program, licence []byte) (name string, archive []byte, err error) {
	folder := fmt.Sprintf("%s-%s.%s-%s", binary.Name, version, platform.OS, platform.Arch)
	files := func(programName string) fs.FS {
		return fstest.MapFS{
			folder:                     {Mode: fs.ModeDir | 0o755, ModTime: stamp},
			folder + "/" + programName: {Data: program, Mode: 0o755, ModTime: stamp},
			folder + "/LICENSE":        {Data: licence, Mode: 0o644, ModTime: stamp},
		}
	}
	var out bytes.Buffer
	if platform.OS == "windows" {
		writer := zip.NewWriter(&out)
		err = errors.Join(writer.AddFS(files(binary.Name+".exe")), writer.Close())
		return folder + ".zip", out.Bytes(), err
	}
	compressor := gzip.NewWriter(&out)
	writer := tar.NewWriter(compressor)
	err = errors.Join(writer.AddFS(files(binary.Name)), writer.Close(), compressor.Close())
	return folder + ".tar.gz", out.Bytes(), err
}
