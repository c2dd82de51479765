package lint

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"keda-backlog-exporter/internal/human"
	"keda-backlog-exporter/internal/manifest"
	"keda-backlog-exporter/internal/workload"
)

func annotationPath(name string) []string { return []string{"metadata", "annotations", name} }

func (s *subject) badAnnotationValues() {
	if len(s.Annotations) == 0 {
		return
	}
	for _, bad := range s.badAnnotations {
		switch {
		case errors.Is(bad.Problem, workload.ErrUnknownAnnotation):
			s.unknownAnnotation(bad.Name)
		// A patch may name triggers that it does not repeat.
		case bad.Name != workload.AnnotationBacklogTriggers || whole(s):
			s.badText(certain, annotationPath(bad.Name), s.Annotations[bad.Name], "cannot be read, so the exporter uses its default.", "The value "+bad.Problem.Error()+".")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Annotations)) {
		if !strings.HasPrefix(name, workload.AnnotationPrefix) && manifest.MeantForUs(name) {
			s.unknownAnnotation(name)
		}
	}
	s.unknownSkippedCheck()
	s.badPause()
}

func (s *subject) unknownAnnotation(name string) {
	known := make([]string, len(workload.AnnotationNames))
	for i, annotation := range workload.AnnotationNames {
		known[i] = strings.TrimPrefix(annotation, workload.AnnotationPrefix)
	}
	const problem = "is not an annotation that the exporter knows, so it has no effect."
	_, suffix, _ := strings.Cut(name, "/")
	if meant := human.Nearest(suffix, known); meant != "" {
		s.badField(certain, annotationPath(name), problem, "Rename it to "+workload.AnnotationPrefix+meant+".")
	} else {
		s.badField(likely, annotationPath(name), problem, "Remove it, or use "+workload.AnnotationPrefix+" with one of: "+strings.Join(known, ", ")+".")
	}
}

func (s *subject) unknownSkippedCheck() {
	for _, id := range s.options.SkipChecks {
		if slices.ContainsFunc(checks, func(c check) bool { return c.id == id }) {
			continue
		}
		fix := "Name checks by the ids in their findings, with commas between them."
		if meant := human.Nearest(id, Checks()); meant != "" {
			fix = "Write " + meant + "."
		}
		s.badField(likely, annotationPath(workload.AnnotationSkipChecks), "names a check that does not exist.", fix)
		return
	}
}

// badPause catches "no" and "off", which KEDA takes for true.
func (s *subject) badPause() {
	const paused = workload.KEDAAnnotationPrefix + "paused"
	if value, set := s.Annotations[paused]; set {
		if _, err := strconv.ParseBool(value); err != nil {
			s.badText(likely, annotationPath(paused), value, `is neither "true" nor "false", and KEDA pauses the workload on any such value.`, `Write "true" or "false", or remove it.`)
		}
	}
}
