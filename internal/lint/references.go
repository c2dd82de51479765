package lint

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/validation"

	"keda-backlog-exporter/internal/manifest"
	"keda-backlog-exporter/internal/workload"
)

const (
	longestLabel = validation.LabelValueMaxLength
	hpaPrefix    = "keda-hpa-"
)

func nameTooLong(s *subject) {
	length := len(s.Name)
	if length+len(hpaPrefix) <= longestLabel || manifest.IsPlaceholder(s.Name) {
		return
	}
	path := []string{"metadata", "name"}
	switch {
	case length > longestLabel:
		outcome := "KEDA reports the ScaledJob as ready, but every Job that it creates is refused"
		if s.Kind == workload.ScaledObject {
			outcome = "KEDA cannot create the HPA"
		}
		s.report(certain, path, fmt.Sprintf("The name has %d characters, and the label that KEDA copies it to holds %d. %s.", length, longestLabel, outcome),
			fmt.Sprintf("Shorten metadata.name to %d characters.", longestLabel))
	case s.Kind == workload.ScaledObject && !s.Spec.Object.NamedHPA:
		// The operator copes, so it depends on the webhook's release and on whether it is installed.
		s.report(likely, path,
			fmt.Sprintf("With %s in front, the HPA's name has %d characters. The admission webhook of a recent KEDA refuses more than %d.", hpaPrefix, length+len(hpaPrefix), longestLabel),
			fmt.Sprintf("Shorten metadata.name to %d characters, or set spec.advanced.horizontalPodAutoscalerConfig.name.", longestLabel-len(hpaPrefix)))
	}
}

func missingReference(s *subject) {
	for _, index := range s.live.MissingAuth {
		if index >= len(s.triggers) {
			continue
		}
		t := &s.triggers[index]
		where := " in namespace " + s.Namespace
		if t.Auth.Kind == "ClusterTriggerAuthentication" {
			where = ""
		}
		s.report(certain, t.path("authenticationRef", "name"),
			fmt.Sprintf("There is no %s %q%s. KEDA takes that for empty credentials, so %s runs without the ones that were meant.", t.Auth.Kind, t.Auth.Name, where, t),
			"Create it, or correct the name and kind in authenticationRef.")
	}
	if target := s.Spec.Object.Target; s.live.MissingTarget {
		s.report(certain, specPath("scaleTargetRef", "name"),
			fmt.Sprintf("There is no %s %q that can be scaled in namespace %s, so KEDA scales nothing.", target.Kind, target.Name, s.Namespace),
			"Create it, or correct the name, kind and apiVersion in spec.scaleTargetRef.")
	}
}

func inlineCredentials(s *subject) {
	for _, t := range s.triggers {
		for _, key := range t.InlineCredentials {
			fix := "Put the value in a Secret, pass it as parameter " + key + " of a TriggerAuthentication, and rotate the credential."
			if s.Kind == workload.ContainerAppJob {
				fix = "Put the value in a secret of the job, name that in the rule's auth, and rotate the credential."
			}
			s.report(certain, t.path("metadata", key),
				fmt.Sprintf("The metadata of %s has a credential in %s. Anyone who can read this %s, or the repository that holds it, can use it.", &t, key, s.Kind), fix)
		}
	}
}
