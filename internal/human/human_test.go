package human

import (
	"math"
	"testing"
	"time"
)

func TestTextForPeople(t *testing.T) {
	for _, c := range [][2]string{
		{Duration(-time.Second), "0 s"},
		{Duration(119 * time.Second), "119 s"},
		{Duration(150 * time.Second), "3 min"},
		{Duration(time.Hour - 10*time.Second), "1 h"},
		{Duration(125 * time.Minute), "2 h 5 min"},
		{Duration(70 * time.Hour), "3 days"},
		{Seconds(math.Inf(1)), "36500 days"},
		{Count(0.254), "0.25"},
		{Count(-0.001), "0"},
		{Count(999.6), "1,000"},
		{Count(-1234567), "-1,234,567"},
		{Plural(0, "Job"), "0 Jobs"},
		{Plural(1.001, "message"), "1 message"},
		{Plural(1204, "slot"), "1,204 slots"},
		{Printable("né\x1b[2J\u202e\n"), "né\ufffd[2J\ufffd\ufffd"},
	} {
		if got, want := c[0], c[1]; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestEachArgumentStaysOneWord(t *testing.T) {
	for arg, want := range map[string]string{
		"job/a-1.b": "job/a-1.b", "a=b": "a=b", "": "''", "=ls": "'=ls'", "~": "'~'", "a b": "'a b'", "$(id)": "'$(id)'", "`id`;*": "'`id`;*'",
		"it's!": `'it'\''s!'`, "a\n": "'a\ufffd'",
	} {
		if got := Shell(arg); got != want {
			t.Errorf("Shell(%q) = %s, want %s", arg, got, want)
		}
	}
}
