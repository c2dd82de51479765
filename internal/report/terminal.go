package report

import (
	"encoding/json"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/mitchellh/go-wordwrap"
	"golang.org/x/term"

	"keda-backlog-exporter/internal/human"
)

// Terminal is where text goes, and what it can show.
type Terminal struct {
	Out io.Writer
	// Live means that a person watches, and that lines can be redrawn.
	Live   bool
	Colour bool
	// Width is where prose wraps; at 0 it does not.
	Width int
}

// NewTerminal finds out what a file can show.
func NewTerminal(file *os.File) Terminal {
	terminal := Terminal{Out: file}
	if width, _, err := term.GetSize(int(file.Fd())); err == nil && os.Getenv("TERM") != "dumb" {
		terminal.Live, terminal.Colour, terminal.Width = true, os.Getenv("NO_COLOR") == "", width
	}
	return terminal
}

// JSON writes a value, indented.
func (t Terminal) JSON(value any) error {
	text, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	_, err = io.WriteString(t.Out, PrintableLines(string(text))+"\n")
	return err
}

var colours = map[Tone]string{Bad: "1;31", Warn: "33", Unsure: "35", Good: "32", Quiet: "2", Strong: "1"}

const (
	widestProse    = 110
	narrowestProse = 30
	columnGap      = 2
)

// screen builds a terminal's text. All of it passes through write, which is
// what keeps a tenant's text from steering the terminal.
type screen struct {
	Terminal
	text strings.Builder
}

func (s *screen) flush() error {
	_, err := io.WriteString(s.Out, s.text.String())
	return err
}

func (s *screen) write(cell Cell) {
	text := human.Printable(cell.Text)
	if colour := colours[cell.Tone]; s.Colour && colour != "" && text != "" {
		text = "\x1b[" + colour + "m" + text + "\x1b[0m"
	}
	s.text.WriteString(text)
}

func (s *screen) line(cells ...Cell) {
	for _, cell := range cells {
		s.write(cell)
	}
	s.text.WriteByte('\n')
}

func (s *screen) heading(title string) {
	s.line()
	s.line(Cell{title, Strong})
}

func width(text string) int { return utf8.RuneCountInString(human.Printable(text)) }

func spaces(n int) Cell { return plain(strings.Repeat(" ", max(n, 0))) }

// paragraph writes the lead, then the body wrapped to hang beside it.
func (s *screen) paragraph(body Cell, lead ...Cell) {
	indent := 0
	for _, cell := range lead {
		s.write(cell)
		indent += width(cell.Text)
	}
	text := human.Printable(body.Text)
	if s.Width > 0 {
		text = wordwrap.WrapString(text, uint(max(min(s.Width, widestProse)-indent, narrowestProse)))
	}
	for i, line := range strings.Split(text, "\n") {
		s.line(spaces(choose(i > 0, indent, 0)), Cell{line, body.Tone})
	}
}

// table aligns columns itself, since text/tabwriter counts colour codes as text.
func (s *screen) table(indent int, header []string, rows [][]Cell) {
	titles := make([]Cell, len(header))
	for i, title := range header {
		titles[i] = plain(strings.ToUpper(title))
	}
	rows = append([][]Cell{titles}, rows...)
	widths := make([]int, len(header))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], width(cell.Text))
		}
	}
	for _, row := range rows {
		padding := indent
		for i, cell := range row {
			s.write(spaces(padding))
			s.write(cell)
			padding = widths[i] - width(cell.Text) + columnGap
		}
		s.line()
	}
}
