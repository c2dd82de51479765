package lab

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// KEDAVersion is the version that test/tools/keda/go.mod pins.
const KEDAVersion = "2.20.2"

const (
	kedaModule  = "github.com/kedacore/keda/v2"
	kedaLDFlags = "-ldflags=-s -w -X " + kedaModule + "/version.Version=" + KEDAVersion
)

var (
	kubernetesPin = Conda("kubernetes-server=1.34.3", "kubernetes-client=1.34.3")
	motoPin       = Conda("moto=5.1.22", "flask=3.1.3", "flask-cors=6.0.2")
)

// programs are those that the lab itself runs, and those that several suites share.
var programs = map[string]Pin{
	"etcd":                    GoTool("etcd", "etcd", "go.etcd.io/etcd/server/v3"),
	"kube-apiserver":          kubernetesPin,
	"kube-controller-manager": kubernetesPin,
	"kubectl":                 kubernetesPin,
	"keda-operator":           GoTool("keda-operator", "keda", kedaLDFlags, kedaModule+"/cmd/operator"),
	"keda-adapter":            loopbackAdapter(),
	"moto_server":             motoPin,
	"prometheus":              prometheusTool("prometheus"),
	"promtool":                prometheusTool("promtool"),
	"prometheus-alertmanager": alertmanagerPin,
	"amtool":                  alertmanagerPin,
	"kube-state-metrics":      GoTool("kube-state-metrics", "ksm", "-ldflags=-s -w", "k8s.io/kube-state-metrics/v2"),
	"helm":                    Conda("kubernetes-helm=4.2.0"),
	"golangci-lint":           Conda("golangci-lint=2.12.2"),
}

// CorePrograms are those that a lab with every part runs.
var CorePrograms = []string{
	"etcd", "kube-apiserver", "kube-controller-manager", "kubectl", "keda-operator", "keda-adapter",
	"moto_server", "prometheus", "prometheus-alertmanager",
}

// Path returns the path of one of the lab's own programs, installing it if needed.
func Path(ctx context.Context, program string) (string, error) {
	pin, ok := programs[program]
	if !ok {
		return "", fmt.Errorf("no program %q is pinned; choose from %s", program, strings.Join(slices.Sorted(maps.Keys(programs)), ", "))
	}
	return pin.Path(ctx, program)
}

func prometheusTool(program string) Pin {
	return GoTool(program, "prometheus", "-tags=remove_all_sd", "-ldflags=-s -w", "github.com/prometheus/prometheus/cmd/"+program)
}

// loopbackAdapter is KEDA's adapter with one string changed: it serves its own
// metrics on every interface, and has no flag to say otherwise.
func loopbackAdapter() Pin {
	pin := GoTool("keda-adapter", "keda", kedaLDFlags)
	pin.install = func(ctx context.Context, dir string) error {
		keda, err := ModuleDir(ctx, "keda", kedaModule)
		if err != nil {
			return err
		}
		source, err := os.ReadFile(filepath.Join(keda, "cmd", "adapter", "main.go"))
		if err != nil {
			return err
		}
		patched := bytes.Replace(source, []byte(`":%v"`), []byte(`"127.0.0.1:%v"`), 1)
		if bytes.Equal(patched, source) {
			return errors.New("the adapter's listen address is no longer where it was")
		}
		main := filepath.Join(dir, "main.go")
		if err := errors.Join(os.MkdirAll(dir, 0o750), os.WriteFile(main, patched, 0o600)); err != nil {
			return err
		}
		return goBuild(ctx, "keda", filepath.Join(dir, "keda-adapter"), kedaLDFlags, main)
	}
	return pin
}
