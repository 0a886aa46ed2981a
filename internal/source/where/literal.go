package where

import (
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// spellings says how a value of each family is written.
var spellings = map[family]string{
	exacts: "a number, true or false", floats: "a number", doubles: "a number",
	dates: "a date as '2024-01-31'", instants: "a timestamp as '2024-01-31 23:59:59'", clocks: "a time as '23:59:59'",
}

// maxDigits is the most that SQL's decimals have.
const maxDigits = 38

var decimalPattern = regexp.MustCompile(`^[+-]?(?:\d+\.?\d*|\.\d+)$`)

// isApproximate reports whether a number is a double, and not a decimal.
func isApproximate(number string) bool {
	return !decimalPattern.MatchString(number) || len(strings.Replace(strings.TrimLeft(number, "+-"), ".", "", 1)) > maxDigits
}

func scaleOf(t term) int {
	if t.node != nil {
		return t.node.Scale
	}
	if isApproximate(t.text) {
		return 0
	}
	_, fraction, _ := strings.Cut(t.text, ".")
	return len(fraction)
}

// literal reports false for text that spells no value of the domain.
func (d domain) literal(o operand) (value, bool) {
	switch {
	case o.kind == nullLiteral:
		return value{}, true
	case d.family == texts:
		return value{text: []byte(o.text)}, true
	case d.family == clocks:
		t, ok := parseTime("1970-01-01 " + o.text)
		return timeValue(t), ok
	case d.family >= dates:
		t, ok := parseTime(o.text)
		if d.family == dates || o.kind == dateLiteral {
			t = time.Date(t.Year(), t.Month(), t.Day(), 0, 0, 0, 0, time.UTC)
		}
		return timeValue(t), ok
	}
	text := o.text
	switch strings.ToLower(text) {
	case "true":
		text = "1"
	case "false":
		text = "0"
	}
	if !isApproximate(text) {
		exact, _ := new(big.Rat).SetString(text)
		if d.family != exacts {
			return d.rounded(exact), true
		}
		return exactValue(exact.Mul(exact, new(big.Rat).SetInt(powerOfTen(d.scale))).Num()), true
	}
	bits := 64
	if d.family == floats {
		bits = 32
	}
	f, err := strconv.ParseFloat(text, bits)
	return value{real: f}, err == nil && d.family != exacts
}

// parseTime takes a time without a zone to be in UTC.
func parseTime(text string) (time.Time, bool) {
	text = strings.Replace(text, "T", " ", 1)
	for _, clock := range [...]string{"", " 15:04", " 15:04:05", " 15:04:05Z07:00", " 15:04:05Z07"} {
		if t, err := time.Parse("2006-1-2"+clock, text); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}
