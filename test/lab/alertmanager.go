package lab

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

// Debian's build reads its default templates from /usr/share, so it cannot just be unpacked.
var alertmanagerPin = DebianInstalled("prometheus-alertmanager=0.25.*")

// WebhookPlaceholder stands in an Alertmanager config for the URL of the lab's
// receiver, which accepts JSON on any path.
const WebhookPlaceholder = "WEBHOOK_URL"

const sendEverything = `
route: {receiver: lab, group_by: ['...'], group_wait: 1s, group_interval: 2s}
receivers:
- name: lab
  webhook_configs: [{url: ` + WebhookPlaceholder + `}]
`

// AlertmanagerOptions configure an Alertmanager.
type AlertmanagerOptions struct {
	// Config is the text of alertmanager.yml, with WebhookPlaceholder for each URL.
	// By default every alert is sent on its own.
	Config string
}

// An AlertmanagerServer is a real Alertmanager and a webhook receiver.
type AlertmanagerServer struct {
	*Process
	Addr, URL string

	mu       sync.Mutex
	received []Notification
}

// A Notification is one call of the webhook.
type Notification struct {
	At   time.Time `json:"-"`
	Path string    `json:"-"`
	// Body is the whole payload, for receivers with a format of their own.
	Body     json.RawMessage `json:"-"`
	Receiver string          `json:"receiver"`
	Status   string          `json:"status"`
	Alerts   []Alert         `json:"alerts"`
}

// An Alert is one alert of a Notification.
type Alert struct {
	Status      string            `json:"status"`
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
	StartsAt    time.Time         `json:"startsAt"`
	EndsAt      time.Time         `json:"endsAt"`
}

// StartAlertmanager starts a further Alertmanager with its own receiver.
func (l *Lab) StartAlertmanager(ctx context.Context, options AlertmanagerOptions) (*AlertmanagerServer, error) {
	addr, webhookAddr, name := FreeAddr(), FreeAddr(), l.uniqueName("alertmanager-data")
	a := &AlertmanagerServer{Addr: addr, URL: "http://" + addr}
	if err := l.Serve(webhookAddr, http.HandlerFunc(a.receive)); err != nil {
		return nil, err
	}
	config := strings.ReplaceAll(cmp.Or(options.Config, sendEverything), WebhookPlaceholder, "http://"+webhookAddr)
	if err := os.WriteFile(filepath.Join(l.Dir, name+".yml"), []byte(config), 0o600); err != nil {
		return nil, err
	}
	a.Process = &Process{
		Name: "prometheus-alertmanager", Ready: ReadyHTTP(a.URL + "/-/ready"),
		Args: []string{
			"--config.file=" + name + ".yml", "--storage.path=" + name,
			"--web.listen-address=" + addr, "--web.external-url=" + a.URL, "--cluster.listen-address=",
		},
	}
	return a, l.Run(ctx, a.Process)
}

func (a *AlertmanagerServer) receive(w http.ResponseWriter, r *http.Request) {
	n := Notification{At: time.Now(), Path: r.URL.Path}
	if err := errors.Join(json.NewDecoder(r.Body).Decode(&n.Body), json.Unmarshal(n.Body, &n)); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.received = append(a.received, n)
}

// Notifications returns every call of the webhook so far, oldest first.
func (a *AlertmanagerServer) Notifications() []Notification {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.received)
}

// Alerts returns the alerts of every notification so far, repeats included.
func (a *AlertmanagerServer) Alerts() []Alert {
	var all []Alert
	for _, n := range a.Notifications() {
		all = append(all, n.Alerts...)
	}
	return all
}
