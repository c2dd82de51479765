//go:build e2e

package install

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"keda-backlog-exporter/test/e2e/install/chart"
	"keda-backlog-exporter/test/lab"
)

// A pod is the built binary, run as a release's Deployment says.
type pod struct {
	*lab.Process
	// addrs holds the loopback address that stands for each port, by its name.
	addrs map[string]string
}

// runPod plays the kubelet for the Deployment in a namespace. It changes only what a
// container would isolate: ports move to loopback, and volumes to a folder.
func runPod(t *testing.T, namespace, kubeconfig string) pod {
	t.Helper()
	spec := got(cluster.Client.AppsV1().Deployments(namespace).Get(t.Context(), chart.Name, metav1.GetOptions{}))(t).Spec.Template.Spec
	container, root := spec.Containers[0], t.TempDir()
	p := pod{addrs: map[string]string{}}
	var moves []string
	for _, port := range container.Ports {
		p.addrs[port.Name] = lab.FreeAddr()
		moves = append(moves, fmt.Sprintf("=:%d", port.ContainerPort), "="+p.addrs[port.Name])
	}
	for _, mount := range container.VolumeMounts {
		moves = append(moves, mount.MountPath, root+mount.MountPath)
	}
	move := strings.NewReplacer(moves...).Replace
	for _, mount := range container.VolumeMounts {
		lab.Must(t, os.MkdirAll(move(mount.MountPath), 0o700))
		for name, text := range filesOf(t, namespace, spec.Volumes, mount.Name) {
			lab.Must(t, os.WriteFile(filepath.Join(move(mount.MountPath), name), []byte(move(text)), 0o400))
		}
	}

	url := func(probe *corev1.Probe) string {
		return "http://" + p.addrs[probe.HTTPGet.Port.StrVal] + probe.HTTPGet.Path
	}
	p.Process = &lab.Process{
		Name: "exporter", Path: got(lab.ExporterBinary())(t), Args: []string{"--kubeconfig=" + kubeconfig},
		Env: []string{"AWS_ACCESS_KEY_ID=" + lab.ExporterAccessKey}, Ready: lab.ReadyHTTP(url(container.ReadinessProbe)),
	}
	for _, arg := range container.Args {
		if strings.Contains(move(arg), "=:") {
			t.Fatalf("%s listens on a port that the container does not declare", arg)
		}
		p.Args = append(p.Args, move(arg))
	}
	for _, variable := range container.Env {
		p.Env = append(p.Env, variable.Name+"="+variable.Value)
	}
	lab.Must(t, cluster.Run(t.Context(), p.Process))
	t.Cleanup(p.Stop)
	got(lab.Get(t.Context(), url(container.LivenessProbe)))(t)
	return p
}

func filesOf(t *testing.T, namespace string, volumes []corev1.Volume, name string) map[string]string {
	t.Helper()
	core, files := cluster.Client.CoreV1(), map[string]string{}
	for _, volume := range volumes {
		switch {
		case volume.Name != name:
		case volume.ConfigMap != nil:
			maps.Copy(files, got(core.ConfigMaps(namespace).Get(t.Context(), volume.ConfigMap.Name, metav1.GetOptions{}))(t).Data)
		default:
			for key, data := range got(core.Secrets(namespace).Get(t.Context(), volume.Secret.SecretName, metav1.GetOptions{}))(t).Data {
				files[key] = string(data)
			}
		}
	}
	return files
}

func (p pod) eventually(t *testing.T, check func(lab.Samples) error) {
	t.Helper()
	exporter := lab.Exporter{URL: "http://" + p.addrs["http"]}
	lab.Eventually(t, patience, exporter.Check(t.Context(), check))
}
