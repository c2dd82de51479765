// Package containerapps reports Azure Container Apps Jobs as workloads, and their
// executions as Jobs. They run KEDA with no Kubernetes API to watch.
package containerapps

import (
	"cmp"
	"context"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"golang.org/x/time/rate"

	"keda-backlog-exporter/internal/config"
	"keda-backlog-exporter/internal/source/azure"
	"keda-backlog-exporter/internal/source/poll"
	"keda-backlog-exporter/internal/workload"
)

// Settings is the container_apps section.
type Settings struct {
	Cloud string `yaml:"cloud"`
	// URL replaces the cloud's Resource Manager endpoint.
	URL           string                 `yaml:"url"`
	Subscriptions []SubscriptionSettings `yaml:"subscriptions"`
}

// SubscriptionSettings is a subscription, or some resource groups in it.
type SubscriptionSettings struct {
	ID string `yaml:"id"`
	// Name tells this subscription's resource groups from their namesakes in others.
	Name           string   `yaml:"name"`
	ResourceGroups []string `yaml:"resource_groups"`
}

const sourceName = "container_apps"

// Resource Manager refills 25 reads a second for each subscription and principal, up to 250.
const (
	readsPerSecond = 20
	readBurst      = 200
)

var (
	subscriptionID    = regexp.MustCompile(`^(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
	resourceGroupName = regexp.MustCompile(`^[\pL\pN_().-]*[\pL\pN_()-]$`)
)

var source = poll.Source{Name: sourceName, Advice: map[workload.Reason]string{
	workload.StatusDenied:        "Azure refused the exporter. It needs the Reader role, or Microsoft.App/jobs/read and Microsoft.App/jobs/executions/read.",
	workload.StatusNoCredentials: "The exporter has no Azure credentials. Give it a managed or workload identity.",
	workload.StatusNotFound:      "A subscription or resource group under container_apps does not exist.",
}}

// Open implements poll.Settings.
func (s *Settings) Open(at config.Place, env poll.Env) (poll.Source, error) {
	azureCloud, err := azure.CloudNamed(at.At("cloud"), s.Cloud)
	if err != nil {
		return poll.Source{}, err
	}
	endpoint, err := azure.ParseURL(at.At("url"), cmp.Or(s.URL, azureCloud.Services[cloud.ResourceManager].Endpoint))
	if err != nil || len(s.Subscriptions) == 0 {
		return source, err
	}
	// Registering a resource provider is a write.
	client, err := arm.NewClient("keda-backlog-exporter", "v1.0.0", azureCloud.Identity(), &arm.ClientOptions{ClientOptions: azureCloud.Options(), DisableRPRegistration: true})
	if err != nil {
		return poll.Source{}, err
	}

	p := &platform{env: env}
	names, ids := poll.Names{}, map[string]bool{}
	for i, settings := range s.Subscriptions {
		place, id := at.At("subscriptions", i), strings.ToLower(settings.ID)
		if !subscriptionID.MatchString(id) || ids[id] {
			return poll.Source{}, place.At("id").Errorf("must be a subscription's GUID, listed once")
		}
		ids[id] = true
		if err := names.Add(place, cmp.Or(settings.Name, id)); err != nil {
			return poll.Source{}, err
		}
		sub := &subscription{env: env, endpoint: endpoint, pipeline: client.Pipeline(), id: id, reads: rate.NewLimiter(readsPerSecond, readBurst)}
		if settings.Name != "" || len(s.Subscriptions) > 1 {
			sub.suffix = "@" + cmp.Or(settings.Name, id)
		}
		if err := p.addScopes(place, sub, settings.ResourceGroups); err != nil {
			return poll.Source{}, err
		}
	}
	opened := source
	opened.Run, opened.Hosts = p.run, p.hosts
	return opened, nil
}

type platform struct {
	env    poll.Env
	scopes []*scope

	mu sync.Mutex
}

func (p *platform) addScopes(at config.Place, sub *subscription, groups []string) error {
	if len(groups) == 0 {
		p.scopes = append(p.scopes, newScope(sub, ""))
	}
	var seen []string
	for i, group := range groups {
		if group = strings.ToLower(group); !resourceGroupName.MatchString(group) || slices.Contains(seen, group) {
			return at.At("resource_groups", i).Errorf("must be a resource group's name, listed once")
		}
		seen, p.scopes = append(seen, group), append(p.scopes, newScope(sub, group))
	}
	return nil
}

func (p *platform) hosts(namespace string) bool {
	return slices.ContainsFunc(p.scopes, func(s *scope) bool {
		group, ours := strings.CutSuffix(strings.ToLower(namespace), strings.ToLower(s.suffix))
		return ours && resourceGroupName.MatchString(group) && cmp.Or(s.group, group) == group
	})
}

// run polls each scope at its own pace, so that a slow one delays no other.
func (p *platform) run(ctx context.Context, sink workload.Sink) {
	states := make([]state, len(p.scopes))
	for i := range states {
		states[i].status = workload.StatusStarting
	}
	publish := func(change func()) {
		p.mu.Lock()
		defer p.mu.Unlock()
		if change(); ctx.Err() == nil {
			sink.Apply(workload.Input{Health: new(healthOf(states))})
		}
	}
	publish(func() {})

	var loops sync.WaitGroup
	defer loops.Wait()
	for i, s := range p.scopes {
		loops.Go(func() {
			poll.Every(ctx, p.env.Interval, func() {
				latest := s.poll(ctx, sink)
				publish(func() { states[i] = latest })
			})
		})
	}
	poll.Every(ctx, p.env.Interval, func() { publish(func() {}) })
}

// state is how a scope's latest poll went.
type state struct {
	// status is the first failure, if there was one.
	status workload.Reason
	// blind lists the namespaces that the failure hides, and seeing is whether any other is left.
	blind  []string
	seeing bool
}

func healthOf(states []state) workload.Health {
	status, seeing := workload.StatusOK, false
	var blind []string
	for _, s := range states {
		if s.status == workload.StatusStarting {
			return source.Health(s.status)
		}
		if s.status != workload.StatusOK {
			status = s.status
		}
		blind, seeing = append(blind, s.blind...), seeing || s.seeing
	}
	health := source.Health(status)
	if seeing {
		slices.Sort(blind)
		health.Status, health.Blind = workload.StatusOK, slices.Compact(blind)
	}
	return health
}

func jobsPath(subscription, group string) string {
	path := "/subscriptions/" + subscription
	if group != "" {
		path += "/resourceGroups/" + url.PathEscape(group)
	}
	return path + "/providers/Microsoft.App/jobs"
}
