package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/clientcmd"
)

// Access says which cluster to use. Empty, it means kubectl's rules, then the pod's own account.
type Access struct {
	Kubeconfig, Context string
}

func (a Access) loader() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = a.Kubeconfig
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: a.Context})
}

// Namespace returns the context's namespace, as kubectl would.
func (a Access) Namespace() (string, error) {
	namespace, _, err := a.loader().Namespace()
	return namespace, a.explain(err)
}

// explain tells a missing file from a missing context, which client-go words alike.
func (a Access) explain(err error) error {
	if err == nil {
		return nil
	}
	loader := a.loader()
	kubeconfig, readErr := loader.RawConfig()
	contexts := strings.Join(slices.Sorted(maps.Keys(kubeconfig.Contexts)), ", ")
	switch name := cmp.Or(a.Context, kubeconfig.CurrentContext); {
	case readErr != nil:
		return fmt.Errorf("cannot read the kubeconfig: %w", readErr)
	case contexts == "":
		return fmt.Errorf("no cluster is configured: %s is missing or has no context; give --kubeconfig or set KUBECONFIG (the demo command needs none)",
			strings.Join(loader.ConfigAccess().GetLoadingPrecedence(), " or "))
	case name == "":
		return fmt.Errorf("the kubeconfig has no current context; give --context with one of: %s", contexts)
	case kubeconfig.Contexts[name] == nil:
		return fmt.Errorf("the kubeconfig has no context %q; give --context with one of: %s", name, contexts)
	}
	return err
}

// CheckLogin says why the API server cannot be reached or does not know the caller.
// It quotes the client's own error, so it is for the owner of the kubeconfig and not for a log or a page.
func (c *Cluster) CheckLogin(ctx context.Context, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := c.typed.Get().AbsPath("/version").MaxRetries(0).Do(ctx).Error()
	server := c.typed.Get().URL().Host
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("the Kubernetes API server at %s does not answer in time", server)
	}
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("cannot use the Kubernetes API server at %s: %w", server, failure.Err)
	}
	if apierrors.IsUnauthorized(err) {
		return fmt.Errorf("the Kubernetes API server at %s does not accept the credentials; log in again", server)
	}
	return nil
}
