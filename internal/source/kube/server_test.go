package kube

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"
)

func decode[T any](t testing.TB, text string) *T {
	t.Helper()
	var object T
	if err := yaml.UnmarshalStrict([]byte(text), &object); err != nil {
		t.Fatal(err)
	}
	return &object
}

func expectEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("\n got %+v\nwant %+v", got, want)
	}
}

// apiServer is a stand-in that lists, pages, watches and gets.
type apiServer struct {
	t       *testing.T
	cluster *Cluster
	// streams is whether it can send a list through a watch.
	streams bool

	mu sync.Mutex
	// objects is by resource, and then by namespace/name.
	objects  map[string]map[string]*unstructured.Unstructured
	watches  map[chan event]selection
	answers  map[string]http.HandlerFunc
	requests []string
}

type event struct {
	Type   string `json:"type"`
	Object any    `json:"object"`
}

var kindsOf = map[string]string{
	"pods": "Pod", "events": "Event", "jobs": "Job", "deployments": "Deployment", "statefulsets": "StatefulSet", "configmaps": "ConfigMap",
	"horizontalpodautoscalers": "HorizontalPodAutoscaler", "scaledjobs": "ScaledJob", "scaledobjects": "ScaledObject",
	"triggerauthentications": "TriggerAuthentication", "clustertriggerauthentications": "ClusterTriggerAuthentication",
}

func newAPIServer(t *testing.T) *apiServer {
	s := &apiServer{t: t, objects: map[string]map[string]*unstructured.Unstructured{}, watches: map[chan event]selection{}, answers: map[string]http.HandlerFunc{}}
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	var err error
	if s.cluster, err = connect(&rest.Config{Host: server.URL}, false); err != nil {
		t.Fatal(err)
	}
	return s
}

// put adds or replaces an object, which is in the namespace shop unless it says otherwise.
func (s *apiServer) put(format string, args ...any) {
	object := &unstructured.Unstructured{Object: *decode[map[string]any](s.t, fmt.Sprintf(format, args...))}
	if object.GetNamespace() == "" {
		object.SetNamespace("shop")
	}
	object.SetResourceVersion("1")
	resource, key := strings.ToLower(object.GetKind())+"s", object.GetNamespace()+"/"+object.GetName()
	object.Object["metadata"].(map[string]any)["uid"] = object.GetName()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.objects[resource] == nil {
		s.objects[resource] = map[string]*unstructured.Unstructured{}
	}
	s.objects[resource][key] = object
	s.announce("MODIFIED", resource, object)
}

func (s *apiServer) remove(resource, name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.announce("DELETED", resource, s.objects[resource]["shop/"+name])
	delete(s.objects[resource], "shop/"+name)
}

// A watch's selection has its resource for a name.
func (s *apiServer) announce(change, resource string, object *unstructured.Unstructured) {
	for events, watched := range s.watches {
		if watched.owner.Name == resource && selects(watched, object) {
			events <- event{change, object}
		}
	}
}

func selects(s selection, object *unstructured.Unstructured) bool {
	return (s.owner.Namespace == "" || s.owner.Namespace == object.GetNamespace()) && s.selector.Matches(labels.Set(object.GetLabels()))
}

// watching reports whether a watch of the resource is open.
func (s *apiServer) watching(resource string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(slices.Collect(maps.Values(s.watches)), func(watched selection) bool { return watched.owner.Name == resource })
}

// expire ends every watch as too old, and loses the named Jobs on the way.
func (s *apiServer) expire(lostJobs ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range lostJobs {
		delete(s.objects["jobs"], "shop/"+name)
	}
	for events := range s.watches {
		events <- event{"ERROR", map[string]any{"apiVersion": "v1", "kind": "Status", "status": "Failure", "reason": "Expired", "code": http.StatusGone}}
	}
	clear(s.watches)
}

// answer takes over the requests whose URL holds the text. A nil handler gives them back.
func (s *apiServer) answer(text string, handler http.HandlerFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.answers[text] = handler; handler == nil {
		delete(s.answers, text)
	}
}

// asked counts the requests whose URL matches.
func (s *apiServer) asked(pattern string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(regexp.MustCompile("(?m)^.*"+pattern).FindAllString(strings.Join(s.requests, "\n"), -1))
}

func status(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
}

func hang(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func reply(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, text) }
}

var resourcePath = regexp.MustCompile(`^/(?:api/|apis/)((?:[^/]+/)??v\w+)(?:/namespaces/([^/]+))?/(\w+)(?:/([^/]+))?$`)

func (s *apiServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	s.mu.Lock()
	s.requests = append(s.requests, r.URL.String())
	handler, longest := s.serveObjects, ""
	for text, answer := range s.answers {
		if strings.Contains(r.URL.String(), text) && len(text) > len(longest) {
			handler, longest = answer, text
		}
	}
	s.mu.Unlock()
	handler(w, r)
}

func (s *apiServer) serveObjects(w http.ResponseWriter, r *http.Request) {
	parts, query := resourcePath.FindStringSubmatch(r.URL.Path), r.URL.Query()
	selector, err := labels.Parse(query.Get("labelSelector"))
	switch {
	case parts == nil || kindsOf[parts[3]] == "":
		w.WriteHeader(http.StatusNotFound)
		return
	case err != nil, query.Has("sendInitialEvents") && !s.streams:
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	version, resource, name := parts[1], parts[3], parts[4]
	wanted := selection{selector: selector}
	wanted.owner.Namespace, wanted.owner.Name = parts[2], resource
	field, byName := strings.CutPrefix(query.Get("fieldSelector"), "metadata.name=")

	s.mu.Lock()
	items, events := []any{}, make(chan event, 4*pageSize)
	for _, key := range slices.Sorted(maps.Keys(s.objects[resource])) {
		if object := s.objects[resource][key]; selects(wanted, object) && (name == "" || name == object.GetName()) && (!byName || field == object.GetName()) {
			items = append(items, object)
		}
	}
	if query.Has("watch") {
		s.watches[events] = wanted
	}
	s.mu.Unlock()

	out := json.NewEncoder(w)
	switch {
	case name != "" && len(items) == 0:
		w.WriteHeader(http.StatusNotFound)
	case name != "":
		_ = out.Encode(items[0])
	case !query.Has("watch"):
		from, _ := strconv.Atoi(query.Get("continue"))
		metadata := map[string]any{"resourceVersion": "1"}
		items = items[min(from, len(items)):]
		if limit, _ := strconv.Atoi(query.Get("limit")); limit > 0 && len(items) > limit {
			items, metadata["continue"] = items[:limit], strconv.Itoa(from+limit)
		}
		_ = out.Encode(map[string]any{"apiVersion": version, "kind": kindsOf[resource] + "List", "metadata": metadata, "items": items})
	default:
		if query.Has("sendInitialEvents") {
			for _, item := range items {
				_ = out.Encode(event{"ADDED", item})
			}
			_ = out.Encode(event{"BOOKMARK", map[string]any{"apiVersion": version, "kind": kindsOf[resource], "metadata": map[string]any{
				"resourceVersion": "1", "annotations": map[string]string{"k8s.io/initial-events-end": "true"},
			}}})
		}
		for {
			w.(http.Flusher).Flush()
			select {
			case next := <-events:
				_ = out.Encode(next)
			case <-r.Context().Done():
				return
			}
		}
	}
}
