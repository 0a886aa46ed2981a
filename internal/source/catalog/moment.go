package catalog

import (
	"regexp"
	"strings"
	"time"
)

var momentText = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)(?:[T ](\d\d?:\d\d)(:\d\d)?([.,]\d+)?)? ?(Z|UTC|[+-]\d\d(?::?\d\d)?)?$`)

// parseMoment returns the last instant of a date, a minute or a second, or the very instant
// of a time with a fraction. It is in the local zone unless the text has one.
func parseMoment(text string, local *time.Location) (last time.Time, ok bool) {
	match := momentText.FindStringSubmatch(strings.ToUpper(text))
	if match == nil {
		return last, false
	}
	date, minute, second, fraction, zone := match[1], match[2], match[3], match[4], match[5]
	switch {
	case minute == "":
		minute, second, fraction = "23:59", ":59", ".999999999"
	case second == "" && fraction != "":
		return last, false
	case second == "":
		second, fraction = ":59", ".999999999"
	case fraction == "":
		fraction = ".999999999"
	}
	layout := "2006-01-02 15:04:05"
	if zone != "" {
		layout += "Z0700"
		zone = strings.NewReplacer(":", "", "UTC", "Z").Replace(zone)
		if len(zone) == len("+01") {
			zone += "00"
		}
	}
	last, err := time.ParseInLocation(layout, date+" "+minute+second+fraction+zone, local)
	return last, err == nil
}
