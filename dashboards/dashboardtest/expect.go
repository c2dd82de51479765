package dashboardtest

import (
	"maps"
	"slices"
	"strconv"
)

// ExpectNumbers checks the text of stat panels, by title.
func (v View) ExpectNumbers(want Row) {
	v.t.Helper()
	for title, text := range want {
		if got := v.Number(title); got != text {
			v.t.Errorf("%s %v: %s shows %q, want %q", v.UID, v.chosen, title, got, text)
		}
	}
}

// ExpectTable checks that a table has these rows and no others. Cells that are left out may hold anything.
func (v View) ExpectTable(title string, want ...Row) {
	v.t.Helper()
	if rows := v.ExpectRows(title, want...); len(rows) != len(want) {
		v.t.Errorf("%s %v: %s has the rows %v, want %d", v.UID, v.chosen, title, rows, len(want))
	}
}

// ExpectRows checks that a table has each of these rows once, and returns all of its rows.
func (v View) ExpectRows(title string, want ...Row) []Row {
	v.t.Helper()
	rows := v.Table(title)
	for _, cells := range want {
		matching := slices.DeleteFunc(slices.Clone(rows), func(row Row) bool {
			with := maps.Clone(row)
			maps.Copy(with, cells)
			return !maps.Equal(with, row)
		})
		if len(matching) != 1 {
			v.t.Errorf("%s %v: %s has %d rows with %v, want 1 among %v", v.UID, v.chosen, title, len(matching), cells, rows)
		}
	}
	return rows
}

// ExpectLatest checks that a curve's last value lies between two bounds, or on one.
func (v View) ExpectLatest(title, legend string, low, high float64) {
	v.t.Helper()
	curves := v.Curves(title)
	values := append([]string{"none"}, curves[legend]...)
	if latest, err := strconv.ParseFloat(values[len(values)-1], 64); err != nil || latest < low || latest > high {
		v.t.Errorf("%s %v: %s does not end with %s between %v and %v: %v", v.UID, v.chosen, title, legend, low, high, curves)
	}
}
