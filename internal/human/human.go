// Package human writes numbers and untrusted text for people to read, and spots their slips.
package human

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/agnivade/levenshtein"
)

// Duration rounds to the unit that matters: "40 s", "14 min", "2 h 5 min", "3 days".
func Duration(d time.Duration) string {
	seconds := int(max(d, 0).Round(time.Second).Seconds())
	minutes := (seconds + 30) / 60
	switch {
	case seconds < 120:
		return strconv.Itoa(seconds) + " s"
	case minutes < 60:
		return strconv.Itoa(minutes) + " min"
	case minutes >= 48*60:
		return strconv.Itoa((minutes+12*60)/(24*60)) + " days"
	case minutes%60 == 0:
		return strconv.Itoa(minutes/60) + " h"
	}
	return fmt.Sprintf("%d h %d min", minutes/60, minutes%60)
}

// Seconds is Duration for a number of seconds, however large.
func Seconds(seconds float64) string {
	const century = 100 * 365 * 24 * 3600
	return Duration(time.Duration(min(seconds, century) * float64(time.Second)))
}

// Count groups thousands, and keeps decimals only on small fractions: "1,204", "0.25".
func Count(value float64) string {
	if math.Abs(value) < 10 && value != math.Trunc(value) {
		// cmp.Or turns a negative zero into a plain one.
		return strconv.FormatFloat(cmp.Or(math.Round(value*100)/100, 0), 'f', -1, 64)
	}
	digits := strconv.FormatFloat(math.Abs(value), 'f', 0, 64)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	if value < 0 {
		return "-" + digits
	}
	return digits
}

// Plural writes a count with its noun: "1 message", "2 messages".
func Plural[N int | float64](count N, noun string) string {
	text := Count(float64(count))
	if text != "1" {
		noun += "s"
	}
	return text + " " + noun
}

// Printable replaces whatever could steer a terminal or reorder text.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return unicode.ReplacementChar
	}, text)
}

// Nearest is the candidate that word is a slip of the keyboard away from, if any.
func Nearest(word string, candidates []string) (best string) {
	fewest := min(len(word)/4, 3) + 1
	for _, candidate := range candidates {
		if max(len(word)-len(candidate), len(candidate)-len(word)) >= fewest {
			continue
		}
		if edits := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(candidate)); edits < fewest {
			best, fewest = candidate, edits
		}
	}
	return best
}
