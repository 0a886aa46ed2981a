package catalog

import (
	"testing"
	"time"
)

func TestAMomentIsTheEndOfWhatItNames(t *testing.T) {
	local := time.FixedZone("", -5*3600)
	for text, want := range map[string]string{
		"2025-12-22":                "2025-12-23T04:59:59.999999999Z",
		"2025-12-22Z":               "2025-12-22T23:59:59.999999999Z",
		"2025-12-22 9:30":           "2025-12-22T14:30:59.999999999Z",
		"2025-12-22t09:30:05z":      "2025-12-22T09:30:05.999999999Z",
		"2025-12-22T09:30:05.25+01": "2025-12-22T08:30:05.25Z",
		"2025-12-22 09:30:05 +0530": "2025-12-22T04:00:05.999999999Z",
		"2025-12-22 09:30 UTC":      "2025-12-22T09:30:59.999999999Z",
		"2025-02-30":                "",
		"2025-12-22T25:00":          "",
		"20251222":                  "",
		"main":                      "",
	} {
		got := ""
		if moment, ok := parseMoment(text, local); ok {
			got = moment.UTC().Format(time.RFC3339Nano)
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}
