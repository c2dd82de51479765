package report

import (
	"fmt"
	"time"

	"keda-backlog-exporter/internal/human"
)

const eraseLine = "\r\x1b[K"

// Progress redraws one line that says what a look still waits for. Where nobody
// watches it writes nothing.
func (t Terminal) Progress(elapsed time.Duration, waiting string) {
	if !t.Live {
		return
	}
	line := []rune(fmt.Sprintf("%s: waiting for %s (Ctrl-C shows what is known)", human.Duration(elapsed), human.Printable(waiting)))
	// A line that wraps cannot be redrawn.
	if t.Width > 0 {
		line = line[:min(len(line), t.Width-1)]
	}
	_, _ = fmt.Fprint(t.Out, eraseLine, string(line))
}

// EndProgress erases the progress line.
func (t Terminal) EndProgress() {
	if t.Live {
		_, _ = fmt.Fprint(t.Out, eraseLine)
	}
}
