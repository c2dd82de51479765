//go:build e2e

// Package browser tests the status page in Chromium.
package browser

import (
	"context"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"keda-backlog-exporter/test/lab"
)

var screenshots = flag.String("screenshots", "", "directory to save screenshots in")

// Chromium has no version, because Debian serves only its newest.
var chromium = lab.DebianInstalled("chromium", "fonts-liberation")

const (
	desktopWidth = 1280
	phoneWidth   = 360
)

// tab is a page in a browser of its own. The test fails if the page asks for
// anything outside root, or if the browser logs an error, as it does for a
// missing file or a breach of the content security policy.
type tab struct {
	ctx  context.Context
	t    *testing.T
	root string
}

func newTab(t *testing.T, root string) *tab {
	t.Helper()
	path, err := chromium.Path(t.Context(), "chromium")
	lab.Must(t, err)
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, slices.Concat(chromedp.DefaultExecAllocatorOptions[:], []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.WSURLReadTimeout(3 * time.Minute),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	})...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)

	var mu sync.Mutex
	var requests, complaints []string
	lab.Must(t, chromedp.Listen(ctx, func(event any) {
		mu.Lock()
		defer mu.Unlock()
		switch event := event.(type) {
		case *network.EventRequestWillBeSent:
			requests = append(requests, event.Request.URL)
		case *log.EventEntryAdded:
			if event.Entry.Level == log.EntryLevelError {
				complaints = append(complaints, event.Entry.URL+": "+event.Entry.Text)
			}
		}
	}))
	t.Cleanup(func() {
		mu.Lock()
		defer mu.Unlock()
		if !slices.Contains(requests, root+"static/style.css") {
			t.Errorf("the style sheet is not among the requests: %v", requests)
		}
		// The browser draws its own form controls from data: addresses.
		outside := slices.DeleteFunc(requests, func(url string) bool { return strings.HasPrefix(url, root) || strings.HasPrefix(url, "data:") })
		if len(outside)+len(complaints) > 0 {
			t.Errorf("requests outside %s: %v; errors: %v", root, outside, complaints)
		}
	})
	b := &tab{ctx, t, root}
	b.resize(desktopWidth)
	return b
}

func (b *tab) resize(width int64) {
	b.t.Helper()
	lab.Must(b.t, chromedp.Do(b.ctx, chromedp.EmulateViewport(width, 860)))
}

func (b *tab) prefer(scheme string) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	lab.Must(b.t, err)
}

// load runs actions that lead to another page, and waits for it.
func (b *tab) load(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	response, err := chromedp.RunResponse(b.ctx, actions...)
	lab.Must(b.t, err)
	if response.Status != 200 {
		b.t.Fatalf("%s answered %d", response.URL, response.Status)
	}
}

func (b *tab) open(path string) {
	b.t.Helper()
	b.load(chromedp.Navigate(b.root + path))
}

func (b *tab) follow(selector string) {
	b.t.Helper()
	if len(b.texts(selector)) == 0 {
		b.t.Fatalf("no %s on the page: %v", selector, b.texts("body"))
	}
	b.load(chromedp.Click(chromedp.CSS(selector)))
}

func evaluate[T any](b *tab, expression string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](expression))
	lab.Must(b.t, err)
	return value
}

func (b *tab) texts(selector string) []string {
	b.t.Helper()
	return evaluate[[]string](b, "[...document.querySelectorAll(`"+selector+"`)].map(e => e.textContent)")
}

// wantFit fails if the page scrolls sideways, or if a table's cells are cut off.
func (b *tab) wantFit() {
	b.t.Helper()
	if wide := evaluate[[]string](b, `[...document.querySelectorAll("html, table, section")].filter(e => e.scrollWidth > e.clientWidth + 1).map(e => e.tagName + " in " + location)`); len(wide) > 0 {
		b.t.Errorf("too wide for the window: %v", wide)
	}
}

func (b *tab) save(name string, shot chromedp.Action[[]byte]) {
	b.t.Helper()
	if *screenshots != "" {
		image, err := chromedp.Run(b.ctx, shot)
		lab.Must(b.t, err)
		lab.Must(b.t, os.WriteFile(filepath.Join(*screenshots, name+".png"), image, 0o600))
	}
}

var wholePage = chromedp.FullScreenshot(100)
