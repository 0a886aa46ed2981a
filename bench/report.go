package main

import (
	"fmt"
	"io"
	"strconv"
	"strings"
)

// measure takes one figure. Less is better.
type measure func() (float64, error)

type test struct {
	name, title string
	unit        string
	ours        measure
	limit       float64 // the most that our figure may be, if not 0
	baselines   []baseline
	exact       bool // one run is enough
	long        bool
}

// baseline is something that a test compares parquetfs with.
type baseline struct {
	name    string
	measure measure
	peer    bool // another program, not parquetfs in another setting
	// At most one of these is set.
	minSpeed float64 // its figure over ours
	maxRatio float64 // our figure over its
}

type figure struct {
	value  float64
	runs   int
	failed bool
}

func (t test) format(f figure) string {
	switch {
	case f.failed:
		return "failed"
	case f.value >= 100:
		return fmt.Sprintf("%.0f %s", f.value, t.unit)
	}
	return fmt.Sprintf("%.3g %s", f.value, t.unit)
}

// report prints a test's rows, given our figure and then each baseline's, and says
// whether all were taken and met their targets.
func (t test) report(w io.Writer, figures []figure) (passed bool) {
	ours := figures[0]
	passed = true
	row := func(against, theirs, ratio, target string, met, failed bool) {
		verdict := ""
		switch {
		case failed:
			verdict, ratio, passed = "**not measured**", "", false
		case target != "" && met:
			verdict = "met"
		case target != "":
			verdict, passed = "**missed**", false
		}
		fmt.Fprintf(w, "| %s |\n", strings.Join([]string{t.name, t.title, strconv.Itoa(ours.runs), t.format(ours), against, theirs, ratio, target, verdict}, " | "))
	}
	if t.limit > 0 {
		row("", "", "", "at most "+t.format(figure{value: t.limit}), ours.value <= t.limit, ours.failed)
	} else if len(t.baselines) == 0 {
		row("", "", "", "", true, ours.failed)
	}
	for i, r := range t.baselines {
		theirs := figures[i+1]
		ratio, target, met := ours.value/theirs.value, "", true
		if r.minSpeed > 0 || r.maxRatio == 0 && t.unit == "ms" {
			ratio = 1 / ratio
		}
		if r.minSpeed > 0 {
			target, met = fmt.Sprintf("at least %gx its speed", r.minSpeed), ratio >= r.minSpeed
		} else if r.maxRatio > 0 {
			target, met = fmt.Sprintf("at most %gx its figure", r.maxRatio), ratio <= r.maxRatio
		}
		row(r.name, t.format(theirs), fmt.Sprintf("%.2fx", ratio), target, met, ours.failed || theirs.failed)
	}
	return passed
}
