package lab

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// KEDA's workload resources, for use with Lab.Dynamic.
var (
	ScaledJobs    = schema.GroupVersionResource{Group: "keda.sh", Version: "v1alpha1", Resource: "scaledjobs"}
	ScaledObjects = schema.GroupVersionResource{Group: "keda.sh", Version: "v1alpha1", Resource: "scaledobjects"}
)

// Apply applies YAML or JSON documents on the server, refusing unknown fields.
// An object with no namespace of its own goes into the given one.
func (l *Lab) Apply(ctx context.Context, namespace, manifests string) error {
	decoder := yaml.NewYAMLOrJSONDecoder(strings.NewReader(manifests), 4096)
	for {
		var object unstructured.Unstructured
		if err := decoder.Decode(&object.Object); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if object.Object == nil {
			continue
		}
		if object.GetNamespace() == "" {
			object.SetNamespace(namespace)
		}
		if err := l.apply(ctx, &object); err != nil {
			return err
		}
	}
}

func (l *Lab) apply(ctx context.Context, object *unstructured.Unstructured) error {
	kind := object.GroupVersionKind()
	var mapping *meta.RESTMapping
	// A CRD that was just applied takes a moment to be served.
	err := Wait(ctx, time.Minute, func() (err error) {
		if mapping, err = l.mapper.RESTMapping(kind.GroupKind(), kind.Version); err != nil {
			l.mapper.Reset()
		}
		return err
	})
	if err != nil {
		return err
	}
	if mapping.Scope.Name() == meta.RESTScopeNameRoot {
		object.SetNamespace("")
	}
	client := l.Dynamic.Resource(mapping.Resource).Namespace(object.GetNamespace())
	if _, err := client.Apply(ctx, object.GetName(), object, metav1.ApplyOptions{FieldManager: "lab", Force: true}); err != nil {
		return fmt.Errorf("applying %s %s/%s: %w", kind.Kind, object.GetNamespace(), object.GetName(), err)
	}
	return nil
}

// CreateNamespace creates a namespace unless it exists.
func (l *Lab) CreateNamespace(ctx context.Context, name string) error {
	return l.Apply(ctx, "", fmt.Sprintf(`{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": %q}}`, name))
}

// ServiceAccountKubeconfig returns the path of a kubeconfig that acts as an existing ServiceAccount.
func (l *Lab) ServiceAccountKubeconfig(ctx context.Context, namespace, name string) (string, error) {
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(7 * 24 * 3600))}}
	token, err := l.Client.CoreV1().ServiceAccounts(namespace).CreateToken(ctx, name, request, metav1.CreateOptions{})
	if err != nil {
		return "", err
	}
	return l.writeKubeconfig(l.uniqueName(namespace+"."+name)+".kubeconfig", token.Status.Token)
}

// Kubectl runs kubectl as the administrator and returns its standard output.
func (l *Lab) Kubectl(ctx context.Context, args ...string) (string, error) {
	kubectl, err := Path(ctx, "kubectl")
	if err != nil {
		return "", err
	}
	return run(ctx, l.Dir, nil, kubectl, append([]string{"--kubeconfig=" + l.Kubeconfig, "--cache-dir=kubectl"}, args...)...)
}
