package sys

import (
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"
)

var windowsDevice = regexp.MustCompile(`(?i)^(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³]) *(\.|$)`)

// SafeName writes as %XX each byte of a name that a system, named as in GOOS, would
// refuse or take for something else.
func SafeName(system, name string) string {
	if system != "windows" && system != "darwin" {
		return name
	}
	var safe strings.Builder
	for i, size := 0, 0; i < len(name); i += size {
		var r rune
		r, size = utf8.DecodeRuneInString(name[i:])
		unfit := r == utf8.RuneError && size == 1
		if system == "windows" {
			unfit = unfit || r < ' ' || strings.ContainsRune(`<>:"\|?*`, r) ||
				i == len(name)-1 && (r == '.' || r == ' ') || i == 0 && windowsDevice.MatchString(name)
		}
		if unfit {
			fmt.Fprintf(&safe, "%%%02X", name[i])
		} else {
			safe.WriteString(name[i : i+size])
		}
	}
	return safe.String()
}
