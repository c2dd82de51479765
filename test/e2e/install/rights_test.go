//go:build e2e

package install

import (
	"bytes"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"keda-backlog-exporter/test/e2e/install/chart"
)

var auditLog string

// auditServiceAccounts returns the API server's flags to log what ServiceAccounts ask for.
func auditServiceAccounts(dir string) ([]string, error) {
	const policy = `{apiVersion: audit.k8s.io/v1, kind: Policy, omitStages: [RequestReceived],
rules: [{level: Metadata, userGroups: ["system:serviceaccounts"]}]}`
	path := filepath.Join(dir, "audit-policy.yaml")
	auditLog = filepath.Join(dir, "audit.log")
	return []string{"--audit-policy-file=" + path, "--audit-log-path=" + auditLog}, os.WriteFile(path, []byte("---\n"+policy), 0o600)
}

// refusedResources lists what the release in a namespace asked for and was denied.
func refusedResources(t *testing.T, namespace string) (refused []string) {
	t.Helper()
	requests := 0
	for line := range bytes.Lines(got(os.ReadFile(auditLog))(t)) {
		var event struct {
			User           struct{ Username string }
			ObjectRef      struct{ Resource string }
			ResponseStatus struct{ Code int }
		}
		// The last line may be half written.
		if json.Unmarshal(line, &event) != nil || event.User.Username != "system:serviceaccount:"+namespace+":"+chart.Name {
			continue
		}
		requests++
		if event.ResponseStatus.Code == http.StatusForbidden {
			refused = append(refused, event.ObjectRef.Resource)
		}
	}
	if requests == 0 {
		t.Fatal("the exporter did not act as the chart's ServiceAccount")
	}
	slices.Sort(refused)
	return slices.Compact(refused)
}

func clientOf(t *testing.T, kubeconfig string) kubernetes.Interface {
	t.Helper()
	return got(kubernetes.NewForConfig(got(clientcmd.BuildConfigFromFlags("", kubeconfig))(t)))(t)
}

// expectReadOnly asks the API server for all of an account's rights, then tries a few that it must lack.
func expectReadOnly(t *testing.T, kubeconfig string, namespaces ...string) {
	t.Helper()
	client, ctx := clientOf(t, kubeconfig), t.Context()
	for _, namespace := range namespaces {
		review := &authorizationv1.SelfSubjectRulesReview{Spec: authorizationv1.SelfSubjectRulesReviewSpec{Namespace: namespace}}
		for _, rule := range got(client.AuthorizationV1().SelfSubjectRulesReviews().Create(ctx, review, metav1.CreateOptions{}))(t).Status.ResourceRules {
			// Every account may ask who it is and what it may do.
			if strings.HasPrefix(rule.Resources[0], "selfsubject") {
				continue
			}
			writes := slices.ContainsFunc(rule.Verbs, func(verb string) bool { return verb != "get" && verb != "list" && verb != "watch" })
			reaches := slices.ContainsFunc(rule.Resources, func(resource string) bool {
				// A subresource such as exec, log or proxy gives away more than its verb says.
				return resource == "secrets" || resource != "*/scale" && strings.ContainsAny(resource, "*/")
			})
			if writes || reaches {
				t.Errorf("in %s the account may %v %v", namespace, rule.Verbs, rule.Resources)
			}
		}

		_, listSecrets := client.CoreV1().Secrets(namespace).List(ctx, metav1.ListOptions{})
		_, getSecret := client.CoreV1().Secrets(namespace).Get(ctx, "any", metav1.GetOptions{})
		_, create := client.CoreV1().ConfigMaps(namespace).Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "any"}}, metav1.CreateOptions{})
		for _, err := range []error{listSecrets, getSecret, create, client.BatchV1().Jobs(namespace).Delete(ctx, "any", metav1.DeleteOptions{})} {
			if !apierrors.IsForbidden(err) {
				t.Errorf("in %s got %v, want forbidden", namespace, err)
			}
		}
	}
}
