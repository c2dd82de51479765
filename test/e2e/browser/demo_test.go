//go:build e2e

package browser

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"keda-backlog-exporter/test/lab"
)

// openDemo starts the built binary's demo, and waits until it shows the stuck thumbnails.
func openDemo(t *testing.T) *tab {
	t.Helper()
	binary, err := lab.ExporterBinary()
	lab.Must(t, err)
	addr := lab.FreeAddr()
	root := "http://" + addr + "/"
	lab.Must(t, lab.New(t, lab.Options{}).Run(t.Context(), &lab.Process{
		Name: "demo", Path: binary, Args: []string{"demo", "--web.listen-address=" + addr}, Ready: lab.ReadyHTTP(root),
	}))
	lab.Eventually(t, 3*time.Minute, func() error {
		body, err := lab.Get(t.Context(), root+"api/v1/workloads?name=thumbnails&verdict=slots_stuck")
		if err == nil && !strings.Contains(string(body), "thumbnails") {
			err = errors.New("thumbnails is not yet stuck")
		}
		return err
	})
	b := newTab(t, root)
	b.open("")
	return b
}

func TestFromTheFleetToACauseAndItsRunbook(t *testing.T) {
	b := openDemo(t)
	b.save("fleet", wholePage)
	all := b.texts(".name")
	if tones := evaluate[[]string](b, `[...document.querySelectorAll(".fleet tbody tr")].map(e => e.className)`); len(b.texts("#replay")) != 1 || tones[0] != "is-bad" || tones[len(tones)-1] == "is-bad" {
		t.Errorf("want a replay banner and the worst first, got rows %v", tones)
	}

	b.follow(`.chip[href*=slots_stuck]`)
	if verdicts := slices.Compact(b.texts(".verdict .badge")); !slices.Equal(verdicts, []string{"slots_stuck"}) {
		t.Errorf("the chip leaves %v", verdicts)
	}
	b.load(chromedp.SendKeys(chromedp.CSS("[name=q]"), "THUMB\r"))
	if names := b.texts(".name"); !slices.Equal(names, []string{"payments/thumbnails"}) || !strings.HasPrefix(b.texts("[aria-current]")[0], "slots_stuck") {
		t.Fatalf("the search leaves %v, under the chips %v", names, b.texts("[aria-current]"))
	}

	b.follow(".name")
	b.save("workload", wholePage)
	if summary := b.texts(".summary")[0]; !strings.Contains(summary, "cannot be pulled") {
		t.Errorf("the summary is %q", summary)
	}
	if widths := evaluate[[]float64](b, `[...document.querySelectorAll("figure")].map(f => f.querySelector(".line")?.getBoundingClientRect().width ?? 0)`); len(widths) != 4 || widths[0] < 50 || widths[2] < 50 {
		t.Errorf("the plots' lines are %v pixels wide", widths)
	}
	lab.Must(t, chromedp.Do(b.ctx, chromedp.Click(chromedp.CSS("code"))))
	if selected := evaluate[string](b, "getSelection().toString().trim()"); selected != b.texts("code")[0] {
		t.Errorf("a click selects %q, not the whole command", selected)
	}

	b.follow("#back")
	if got := b.texts(".name"); len(got) != len(all) {
		t.Errorf("back at the fleet there are %d workloads, want %d", len(got), len(all))
	}
	b.open("workloads/payments/ScaledJob/thumbnails")
	b.follow("#runbook")
	if title := b.texts("h1")[0]; !strings.HasPrefix(title, "KedaBacklog") {
		t.Errorf("the runbook is %q", title)
	}
}

// With -screenshots, this saves the view that docs/images/status-page.png shows.
func TestASelectorMakesATeamsOwnPage(t *testing.T) {
	b := openDemo(t)
	b.open("?selector=team+in+(payments,logistics)")
	b.save("status-page", chromedp.Screenshot(chromedp.CSS("body")))
	if names := b.texts(".name"); !slices.Contains(names, "orders/fulfilment") || slices.Contains(names, "media/transcode") {
		t.Errorf("the selector leaves %v", names)
	}
	b.follow(`.chip[title]`)
	if names := b.texts(".name"); !slices.Contains(names, "media/transcode") {
		t.Errorf("removing the selector leaves %v", names)
	}
}

func TestEveryPageFitsAPhone(t *testing.T) {
	b := openDemo(t)
	b.resize(phoneWidth)
	b.wantFit()
	b.save("phone-fleet", chromedp.CaptureScreenshot())
	for _, path := range evaluate[[]string](b, `[...document.querySelectorAll(".name")].map(e => e.getAttribute("href"))`) {
		b.open(path)
		b.wantFit()
	}
}

func TestTheColoursFollowTheSystem(t *testing.T) {
	b := openDemo(t)
	b.open("workloads/telemetry/ScaledObject/ingest")
	red := func(property string) float64 {
		return evaluate[float64](b, `+getComputedStyle(document.body).`+property+`.match(/\d+/)[0]`)
	}
	for scheme, sign := range map[string]float64{"light": 1, "dark": -1} {
		b.prefer(scheme)
		b.save(scheme, wholePage)
		if background, text := red("backgroundColor"), red("color"); sign*(background-text) < 150 {
			t.Errorf("in %s mode the background is %v and the text %v, of 255", scheme, background, text)
		}
	}
}

func TestAPageNeverGoesStaleInSilence(t *testing.T) {
	b := openDemo(t)
	const visibility = `getComputedStyle(document.querySelector(".aged")).visibility`
	fresh := evaluate[string](b, visibility)
	if aged := evaluate[string](b, `document.getAnimations().forEach(a => a.finish()), `+visibility); fresh != "hidden" || aged != "visible" {
		t.Errorf("the notice of age is %s at first and %s later", fresh, aged)
	}
	b.follow("#refresh")
	// With no action, this waits for the page to load again by itself.
	b.load()
	if label := b.texts("#refresh")[0]; label != "Stop refreshing" {
		t.Errorf("after a refresh the link says %q", label)
	}
}
