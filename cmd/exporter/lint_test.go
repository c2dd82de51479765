package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
)

func TestALiveLintThatFindsNothingSaysWhereItLooked(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"at": "2026-01-01T00:00:00Z", "workloads": []}`)
	}))
	defer server.Close()
	v := &view{g: &globals{}, exporterURL: server.URL}
	v.g.engine.Namespaces = []string{"paymnets"}
	found, err := lintCluster(t.Context(), v)
	if want := []string{"Looked in namespace paymnets. Use -A for all namespaces."}; err != nil || !slices.Equal(found.Notes, want) {
		t.Errorf("got %+v, %v", found, err)
	}
}
