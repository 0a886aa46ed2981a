package schema

import (
	"encoding/hex"
	"strings"
	"unicode/utf8"
)

// XattrKey returns the key of the xattrs column for an attribute's name. A key
// is a STRING, so a name that is not UTF-8 becomes a NUL, which no name holds,
// and hex digits.
func XattrKey(name string) string {
	if utf8.ValidString(name) {
		return name
	}
	return "\x00" + hex.EncodeToString([]byte(name))
}

// XattrName reverses XattrKey. It reports false for a key that is no name.
func XattrName(key string) (string, bool) {
	if digits, escaped := strings.CutPrefix(key, "\x00"); escaped {
		name, _ := hex.DecodeString(digits)
		key = string(name)
	}
	return key, key != "" && !strings.Contains(key, "\x00")
}
