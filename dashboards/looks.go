package dashboards

import (
	"slices"
	"strconv"

	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/units"

	"keda-backlog-exporter/internal/assess"
)

// Green is only for what was seen to be well. Grafana paints a missing value in
// the colour of a panel's lowest threshold, so that one is always plain.
const (
	plain  = "text"
	grey   = "#808080"
	green  = "green"
	blue   = "blue"
	yellow = "yellow"
	orange = "orange"
	red    = "red"
	purple = "purple"
)

const noData = "no data"

// A look is how a value is shown.
type look struct {
	unit string
	// alarm is the colour of 1 and more.
	alarm    string
	mappings []dashboard.ValueMapping
}

var (
	count     = look{unit: units.Short}
	seconds   = look{unit: units.Seconds}
	perSecond = look{unit: "suffix:/s"}

	verdictLook = wordsOf(assess.Verdicts, func(v assess.Definition) (key, text, colour string) {
		return strconv.Itoa(rankOf(v.Reason)), string(v.Reason), colourOf(v)
	})
	upLook    = worded(map[string]dashboard.ValueMappingResult{"0": shown("down", red), "1": shown("up", green)})
	drainLook = look{unit: units.Seconds, mappings: []dashboard.ValueMapping{{RangeMap: &dashboard.RangeMap{
		Type:    dashboard.MappingTypeRangeToText,
		Options: dashboard.DashboardRangeMapOptions{From: new(neverDrains), To: new(2 * neverDrains), Result: shown("not draining", plain)},
	}}}}
	deadLetterLook = look{unit: units.Short, alarm: red, mappings: worded(map[string]dashboard.ValueMappingResult{
		strconv.Itoa(noDeadLetterQueue): shown("no DLQ", grey),
	}).mappings}
)

func alarming(colour string) look { return look{unit: units.Short, alarm: colour} }

func shown(text, colour string) dashboard.ValueMappingResult {
	return dashboard.ValueMappingResult{Text: &text, Color: &colour}
}

func worded(words map[string]dashboard.ValueMappingResult) look {
	return look{unit: units.Number, mappings: []dashboard.ValueMapping{{
		ValueMap: &dashboard.ValueMap{Type: dashboard.MappingTypeValueToText, Options: words},
	}}}
}

// wordsOf shows a key of one of assess's tables as a text from the same row.
func wordsOf[Row any](table []Row, word func(Row) (key, text, colour string)) look {
	words := map[string]dashboard.ValueMappingResult{}
	for _, row := range table {
		key, text, colour := word(row)
		words[key] = shown(text, colour)
	}
	return worded(words)
}

// rankOf is 1 for the worst verdict.
func rankOf(reason assess.Reason) int {
	return 1 + slices.IndexFunc(assess.Verdicts, func(verdict assess.Definition) bool { return verdict.Reason == reason })
}

var classColours = map[assess.Class]string{
	assess.ClassOK: green, assess.ClassBlind: grey, assess.ClassTrigger: orange, assess.ClassRuntime: red, assess.ClassCapacity: yellow,
}

func colourOf(verdict assess.Definition) string {
	// A paused workload is not at fault, but does no work either.
	if verdict.Reason == assess.Paused {
		return blue
	}
	return classColours[verdict.Class]
}

func (l look) allMappings() []dashboard.ValueMapping {
	return append(slices.Clone(l.mappings), dashboard.ValueMapping{SpecialValueMap: &dashboard.SpecialValueMap{
		Type:    dashboard.MappingTypeSpecialValue,
		Options: dashboard.DashboardSpecialValueMapOptions{Match: dashboard.SpecialValueMatchNullAndNan, Result: shown(noData, grey)},
	}})
}

func (l look) thresholds() dashboard.ThresholdsConfig {
	steps := []dashboard.Threshold{{Color: plain}}
	if l.alarm != "" {
		steps = append(steps, dashboard.Threshold{Value: new(1.0), Color: l.alarm})
	}
	return dashboard.ThresholdsConfig{Mode: dashboard.ThresholdsModeAbsolute, Steps: steps}
}

func (l look) thresholdsBuilder() *dashboard.ThresholdsConfigBuilder {
	thresholds := l.thresholds()
	return dashboard.NewThresholdsConfigBuilder().Mode(thresholds.Mode).Steps(thresholds.Steps)
}
