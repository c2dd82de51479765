package kube

import (
	"cmp"
	"context"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"keda-backlog-exporter/internal/source/keda"
	"keda-backlog-exporter/internal/source/poll"
)

var apiServices = schema.GroupVersionResource{Group: "apiregistration.k8s.io", Version: "v1", Resource: "apiservices"}

// OperatorFinder looks for KEDA's operator pods in one namespace only, since anyone can label a pod.
// Without a namespace, it takes the one that serves external metrics, else "keda".
func (c *Cluster) OperatorFinder(namespace string) keda.Finder {
	var located string
	return func(ctx context.Context) (keda.Operators, error) {
		found := keda.Operators{Namespace: namespace}
		if namespace == "" {
			if located == "" {
				var err error
				if located, err = c.externalMetricsNamespace(ctx); err != nil {
					return found, poll.Fail(statusOf(err))
				}
			}
			found.Namespace = located
		}
		var list corev1.PodList
		// Resource version 0 lets the API server answer from its cache.
		err := c.request(pods, found.Namespace).Param("labelSelector", "app=keda-operator").Param("resourceVersion", "0").Do(ctx).Into(&list)
		if len(list.Items) == 0 {
			located = ""
		}
		if err != nil {
			return found, poll.Fail(statusOf(err))
		}
		for i := range list.Items {
			pod := &list.Items[i]
			if port, serving := metricsPort(pod); !serving {
				found.Disabled = true
			} else if pod.Status.Phase == corev1.PodRunning && pod.Status.PodIP != "" {
				found.Endpoints = append(found.Endpoints, c.endpoint(pod, port))
			}
		}
		return found, nil
	}
}

// externalMetricsNamespace does not guess during an outage: "keda" may be a tenant's where KEDA is elsewhere.
func (c *Cluster) externalMetricsNamespace(ctx context.Context) (string, error) {
	service, err := document(ctx, c.request(apiServices, "").Name("v1beta1.external.metrics.k8s.io"))
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
		return "", err
	}
	return cmp.Or(service.At("spec", "service", "namespace").Text(), "keda"), nil
}

var (
	metricsOffFlag  = regexp.MustCompile(`(?i)--(enable-prometheus-metrics=(false|f|0)|metrics-bind-address[= ]0)( |$)`)
	metricsPortFlag = regexp.MustCompile(`--metrics-bind-address[= ]\S*:(\d+)( |$)`)
)

func metricsPort(pod *corev1.Pod) (port string, serving bool) {
	port = "8080"
	for _, container := range pod.Spec.Containers {
		if len(pod.Spec.Containers) > 1 && !strings.Contains(container.Name, "operator") {
			continue
		}
		command := strings.Join(slices.Concat(container.Command, container.Args), " ")
		if metricsOffFlag.MatchString(command) {
			return "", false
		}
		for _, declared := range container.Ports {
			if declared.Name == "metrics" {
				port = strconv.Itoa(int(declared.ContainerPort))
			}
		}
		if bound := metricsPortFlag.FindStringSubmatch(command); bound != nil {
			port = bound[1]
		}
	}
	return port, true
}

// endpoint dials a pod only where its address means that pod. From outside the
// cluster it could be anyone's, so the API server makes the call.
func (c *Cluster) endpoint(pod *corev1.Pod, port string) keda.Endpoint {
	server, err := url.Parse(c.config.Host)
	if c.inside || err == nil && net.ParseIP(server.Hostname()).IsLoopback() && net.ParseIP(pod.Status.PodIP).IsLoopback() {
		return keda.Endpoint{URL: "http://" + net.JoinHostPort(pod.Status.PodIP, port) + "/metrics"}
	}
	proxy := c.request(pods, pod.Namespace).Name(pod.Name + ":" + port).SubResource("proxy").Suffix("metrics")
	return keda.Endpoint{URL: proxy.URL().String(), Transport: c.http.Transport}
}
