// Package config reads the configuration file. It knows the file's form and how
// to point at a mistake; each broker declares and checks its own section.
package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"go.yaml.in/yaml/v3"

	"keda-backlog-exporter/internal/human"
)

// MaxBytes is the size of the largest file that is read.
const MaxBytes = 1 << 20

// File is a configuration file that has been read. The zero File is an empty one.
type File struct {
	path string
	root yaml.Node
}

// Load decodes each top-level key into the pointer that sections holds for it.
// Any other key is an error. Without a path every section keeps its value.
func Load(path string, sections map[string]any) (*File, error) {
	file := &File{path: path}
	if path == "" {
		return file, nil
	}
	reader, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	data, err := io.ReadAll(io.LimitReader(reader, MaxBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > MaxBytes {
		return nil, fmt.Errorf("%s: the file is larger than 1 MiB", path)
	}
	if err := file.decode(data, sections); err != nil {
		return nil, cmp.Or(file.slip(data), err)
	}
	return file, nil
}

// slip names what copying or an editor did to a file that is not YAML.
func (f *File) slip(data []byte) error {
	if yaml.Unmarshal(data, new(yaml.Node)) == nil {
		return nil
	}
	for i, line := range bytes.Split(data, []byte("\n")) {
		if slip := human.YAMLSlip(line); slip != "" {
			return fmt.Errorf("%s:%d: %s", f.path, i+1, slip)
		}
	}
	return nil
}

func (f *File) decode(data []byte, sections map[string]any) error {
	// Only a struct makes the decoder refuse unknown keys, so one is made to fit.
	keys := slices.Sorted(maps.Keys(sections))
	fields := make([]reflect.StructField, len(keys))
	for i, key := range keys {
		fields[i] = reflect.StructField{Name: "S" + strconv.Itoa(i), Type: reflect.TypeOf(sections[key]), Tag: reflect.StructTag(`yaml:"` + key + `"`)}
	}
	document := reflect.New(reflect.StructOf(fields))
	for i, key := range keys {
		document.Elem().Field(i).Set(reflect.ValueOf(sections[key]))
	}

	decoder := yaml.NewDecoder(bytes.NewReader(data))
	decoder.KnownFields(true)
	if err := decoder.Decode(document.Interface()); err != nil && !errors.Is(err, io.EOF) {
		return f.reword(err)
	}
	for {
		var next yaml.Node
		switch err := decoder.Decode(&next); {
		case errors.Is(err, io.EOF):
			return f.reword(yaml.Unmarshal(data, &f.root))
		case err != nil:
			return f.reword(err)
		case next.Content[0].Tag != "!!null":
			return fmt.Errorf("%s:%d: the file must hold one YAML document", f.path, next.Line)
		}
	}
}

var (
	linePrefix = regexp.MustCompile(`^(?:yaml: )?(?:line (\d+): )?`)
	unknownKey = regexp.MustCompile(`(?s)^field (.*) not found in type .*`)
	// The decoder quotes the value, which may be a password.
	wrongType = regexp.MustCompile(`(?s)^cannot unmarshal (!!map|!!seq)?.* into (\[\]|bool|string)?`)
	// The type that was wanted says most; else the one that was given hints at it.
	expected = map[string]string{
		"[]": "a list", "bool": "true or false", "string": "text",
		"!!map": "a list", "!!seq": "keys with values", "": "keys with values, or a list of them",
	}
)

// reword turns the decoder's complaints into file:line: problem, free of Go's type names.
func (f *File) reword(err error) error {
	if err == nil {
		return nil
	}
	messages := []string{err.Error()}
	if typeError, ok := errors.AsType[*yaml.TypeError](err); ok {
		messages = typeError.Errors
	}
	problems := make([]error, len(messages))
	for i, message := range messages {
		prefix := linePrefix.FindStringSubmatch(message)
		message = message[len(prefix[0]):]
		if match := unknownKey.FindStringSubmatch(message); match != nil {
			message = fmt.Sprintf("unknown key %q", match[1])
		} else if match := wrongType.FindStringSubmatch(message); match != nil {
			message = "expected " + expected[cmp.Or(match[2], match[1])]
		}
		problems[i] = fmt.Errorf("%s: %s", strings.TrimSuffix(f.path+":"+prefix[1], ":"), message)
	}
	return errors.Join(problems...)
}

// Duration is a length of time in Prometheus's notation, whose mistakes are given a line.
type Duration time.Duration

// UnmarshalYAML implements yaml.Unmarshaler.
func (d *Duration) UnmarshalYAML(node *yaml.Node) error {
	parsed, err := model.ParseDuration(node.Value)
	if err != nil || parsed <= 0 {
		return fmt.Errorf("line %d: expected a duration, such as 90s or 5m", node.Line)
	}
	*d = Duration(parsed)
	return nil
}

// Place is a spot in the file, named by the keys and list indexes that lead to it.
type Place struct {
	file *File
	path []string
}

// At returns the place of a section.
func (f *File) At(section string) Place { return Place{file: f, path: []string{section}} }

// At descends by keys and list indexes.
func (p Place) At(steps ...any) Place {
	p.path = slices.Clip(p.path)
	for _, step := range steps {
		p.path = append(p.path, fmt.Sprint(step))
	}
	return p
}

// Errorf describes a mistake at the place, or at the nearest one that exists.
func (p Place) Errorf(format string, args ...any) error {
	line, _ := p.locate()
	return fmt.Errorf("%s:%d: %s: %w", p.file.path, line, strings.Join(p.path, "."), fmt.Errorf(format, args...))
}

// Dir is the directory that relative paths in the file start from.
func (p Place) Dir() string { return filepath.Dir(p.file.path) }

func (p Place) present() bool {
	_, found := p.locate()
	return found
}

func (p Place) locate() (line int, found bool) {
	if len(p.file.root.Content) == 0 {
		return 1, false
	}
	node := p.file.root.Content[0]
	line = node.Line
	for _, step := range p.path {
		start, value := child(node, step)
		if value == nil {
			return line, false
		}
		line, node = start.Line, value
	}
	return line, true
}

// child returns where an entry or item starts, and its value.
func child(parent *yaml.Node, step string) (start, value *yaml.Node) {
	for i, node := range parent.Content {
		switch {
		case parent.Kind == yaml.SequenceNode && strconv.Itoa(i) == step:
			return node, node
		case parent.Kind == yaml.MappingNode && i%2 == 0 && node.Value == step:
			return node, parent.Content[i+1]
		}
	}
	return nil, nil
}
