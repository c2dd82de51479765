// Package files finds the workloads in manifests as people keep them, and
// knows the line of each field.
package files

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"keda-backlog-exporter/internal/workload"
)

// MaxBytes is the largest file that is read.
const MaxBytes = 32 << 20

// Stdin is the path that stands for standard input, and StdinName its name in results.
const (
	Stdin     = "-"
	StdinName = "<stdin>"
)

var extensions = []string{".yaml", ".yml", ".json"}

// A File is what was found in one file. It may have both workloads and problems.
type File struct {
	Name      string
	Workloads []Workload
	Problems  []Problem
}

// A Problem is why part of a file could not be read. It never quotes the file.
type Problem struct {
	// Line is 0 for the file as a whole.
	Line    int
	Message string
}

// Read calls each for every manifest under the paths, and only once for one
// that is named twice.
func Read(paths []string, stdin io.Reader, each func(File)) {
	named, seen := map[string]bool{}, map[string]bool{}
	for _, path := range paths {
		named[filepath.Clean(path)] = true
	}
	once := func(path string) {
		if clean := filepath.Clean(path); !seen[clean] {
			seen[clean] = true
			each(readFile(path, !named[clean], stdin))
		}
	}
	for _, path := range paths {
		if info, err := os.Stat(path); path == Stdin || err != nil || !info.IsDir() {
			once(path)
			continue
		}
		// The callback reports every error itself.
		_ = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
			full := filepath.Join(path, name)
			switch {
			case err != nil:
				each(unreadable(full, err))
			case entry.IsDir() && name != "." && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "node_modules"):
				return fs.SkipDir
			case slices.Contains(extensions, strings.ToLower(filepath.Ext(name))) && isFile(full):
				once(full)
			}
			return nil
		})
	}
}

// isFile follows links, and keeps a walk from blocking on a pipe.
func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

func readFile(path string, inFolder bool, stdin io.Reader) File {
	input := stdin
	if path == Stdin {
		path = StdinName
	} else {
		file, err := os.Open(path)
		if err != nil {
			return unreadable(path, err)
		}
		defer file.Close()
		input = file
	}
	text, err := readText(input)
	switch {
	case err != nil:
		return unreadable(path, err)
	case inFolder && !mentionsWorkload(text):
		// A repository is full of templates and near-JSON that are none of our business.
		return File{Name: path}
	case path == StdinName && len(bytes.TrimSpace(text)) == 0:
		return unreadable(path, errors.New("nothing was read; check the command before the pipe"))
	}
	return Parse(path, text)
}

func readText(input io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(input, MaxBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > MaxBytes {
		return nil, fmt.Errorf("larger than the limit of %d MiB; split it, or pass only the manifests", MaxBytes>>20)
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	return text, err
}

func mentionsWorkload(text []byte) bool {
	return slices.ContainsFunc([]string{string(workload.ScaledJob), string(workload.ScaledObject), kedaGroup + "/v1"},
		func(word string) bool { return bytes.Contains(text, []byte(word)) })
}

func unreadable(name string, err error) File {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathError.Err
	}
	return File{Name: name, Problems: []Problem{{Message: err.Error()}}}
}
