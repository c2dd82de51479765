package main

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"slices"
	"strings"
	"testing"

	"keda-backlog-exporter/deploy/internal/binary"
)

func TestWindowsGetsAZipWithAnExe(t *testing.T) {
	name, archive, err := pack(binary.Platform{OS: "windows", Arch: "amd64"}, "1.2.3", []byte("program"), []byte("licence"))
	if err != nil || name != "keda-backlog-exporter-1.2.3.windows-amd64.zip" {
		t.Fatal(name, err)
	}
	files, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	if err != nil {
		t.Fatal(err)
	}
	if program, err := fs.ReadFile(files, "keda-backlog-exporter-1.2.3.windows-amd64/keda-backlog-exporter.exe"); string(program) != "program" {
		t.Errorf("got %q, %v", program, err)
	}
}

func TestPlatformsAreSplitOnSpacesAndCommas(t *testing.T) {
	got, err := parsePlatforms(" linux/arm64, darwin/amd64\n")
	if want := []binary.Platform{{OS: "linux", Arch: "arm64"}, {OS: "darwin", Arch: "amd64"}}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestBadSettingsAreRefusedBeforeAnyBuild(t *testing.T) {
	for _, setting := range [][2]string{
		{"PLATFORMS", "linux/amd64 linux"}, {"PLATFORMS", ","}, {"VERSION", "1 -X main.x=y"}, {"VERSION", "../1"},
	} {
		t.Run(setting[1], func(t *testing.T) {
			t.Setenv(setting[0], setting[1])
			if err := release(t.Context()); err == nil || !strings.Contains(strings.ToUpper(err.Error()), strings.TrimSuffix(setting[0], "S")) {
				t.Errorf("got %v", err)
			}
		})
	}
}
