// Package naming turns what a table stores into names that a filesystem can
// show. Every function is pure, so a tree is the same on any host and in any
// order of access. Two stored names may give one shown name; the caller settles
// that with WithRow.
package naming

import (
	"fmt"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/cespare/xxhash/v2"

	"github.com/parquetfs/parquetfs/internal/view"
)

const (
	// MaxDepth is the most components that a name from Safe has.
	MaxDepth = 128
	// MaxPath is the most bytes in a name from Safe. It leaves a quarter of
	// PATH_MAX for the mount point and the table's own folders.
	MaxPath = 3072

	maxExtension = 16
)

// Safe returns the relative, slash-separated path under which a stored name is
// shown, or "" if nothing usable is left of it. Directories past MaxDepth or
// MaxPath are folded into the last component.
func Safe(stored string) string {
	if isPlain(stored) {
		return stored
	}
	var parts []string
	for part := range strings.FieldsFuncSeq(withoutURL(stored), func(r rune) bool { return r == '/' || r == '\\' }) {
		if part != "." {
			parts = append(parts, SafeComponent(part))
		}
	}
	if shown := strings.Join(parts, "/"); len(parts) <= MaxDepth && len(shown) <= MaxPath {
		return shown
	}
	kept, length := 0, 0
	for kept < MaxDepth-1 && length+len(parts[kept])+1 <= MaxPath-view.MaxName {
		length += len(parts[kept]) + 1
		kept++
	}
	return strings.Join(parts[:kept], "/") + "/" + shorten(strings.Join(parts[kept:], "%2F"))
}

// isPlain recognises, without allocating, most names that need no change.
func isPlain(name string) bool {
	if len(name) > view.MaxName || strings.ContainsAny(name, ":\\\x00") {
		return false
	}
	for part := range strings.SplitSeq(name, "/") {
		if part == "" || part == "." || part == ".." {
			return false
		}
	}
	return true
}

// Hadoop writes its own schemes with one slash.
var urlScheme = regexp.MustCompile(`^(?i:[a-z][a-z0-9+.-]+://|(?:file|dbfs|hdfs):/)`)

// withoutURL reduces a URL to its host and decoded path. Credentials go too:
// they must not show in a listing.
func withoutURL(name string) string {
	scheme := strings.ToLower(urlScheme.FindString(name))
	if scheme == "" {
		return name
	}
	name = name[len(scheme):]
	// A filesystem's URL has no query, and Spark leaves a "?" in one as it is.
	if kind, _, _ := strings.Cut(scheme, ":"); kind != "file" && kind != "dbfs" && kind != "hdfs" {
		name, _, _ = strings.Cut(name, "?")
	}
	if strings.HasPrefix(scheme, "http") {
		name, _, _ = strings.Cut(name, "#")
	}
	if strings.HasSuffix(scheme, "//") {
		host, _, _ := strings.Cut(name, "/")
		name = name[strings.LastIndexByte(host, '@')+1:]
	}
	if decoded, err := url.PathUnescape(name); err == nil {
		return decoded
	}
	return name
}

var componentEscapes = strings.NewReplacer("/", "%2F", `\`, "%5C", "\x00", "%00")

// ColumnRank says whether a column with this name is taken to hold file names: -1
// if not, and otherwise a rank, of which the lowest wins.
func ColumnRank(column string) int {
	return slices.Index([]string{"path", "file_path", "filepath", "file_name", "filename", "name"}, strings.ToLower(column))
}

// IsTextColumn reports whether a text column with this name is taken to hold files.
func IsTextColumn(column string) bool {
	return slices.Contains([]string{"content", "text", "code"}, strings.ToLower(column))
}

// SafeComponent makes exactly one path component of a value.
func SafeComponent(value string) string {
	switch value {
	case "":
		return "_"
	case ".":
		return "%2E"
	case "..":
		return "%2E%2E"
	}
	return shorten(componentEscapes.Replace(value))
}

func shorten(component string) string {
	if len(component) <= view.MaxName {
		return component
	}
	return withMark(component, fmt.Sprintf("~%016x", xxhash.Sum64String(component)))
}

// WithRow marks the last component of a contested name with its row: a~12.png
// at attempt 0, then a~12~1.png and so on.
func WithRow(name string, row int64, attempt int) string {
	mark := "~" + strconv.FormatInt(row, 10)
	if attempt > 0 {
		mark += "~" + strconv.Itoa(attempt)
	}
	base := strings.LastIndexByte(name, '/') + 1
	return name[:base] + withMark(name[base:], mark)
}

// withMark puts a mark before the extension, and cuts the stem to make room.
func withMark(component, mark string) string {
	ext := extensionOf(component)
	stem := component[:len(component)-len(ext)]
	if room := view.MaxName - len(mark) - len(ext); len(stem) > room {
		end := room
		for end > room-utf8.UTFMax+1 && !utf8.RuneStart(stem[end]) {
			end--
		}
		stem = stem[:end]
	}
	return stem + mark + ext
}

// extensionOf returns a component's extension with its dot. A leading dot
// starts none.
func extensionOf(component string) string {
	dot := strings.LastIndexByte(component, '.')
	if dot <= 0 || len(component)-dot > maxExtension {
		return ""
	}
	return component[dot:]
}

// Stem returns a path without the extension of its last component.
func Stem(name string) string {
	return name[:len(name)-len(extensionOf(name[strings.LastIndexByte(name, '/')+1:]))]
}

// RowPath stands for a row that shows no file, in a list of changes.
func RowPath(table string, row int64) string { return path.Join(table, fmt.Sprintf("(row %d)", row)) }

// RowName is the name, less its extension, of a value that has none.
func RowName(row int64) string {
	digits := strconv.FormatInt(row, 10)
	return "000000"[min(len(digits), 6):] + digits
}

// Join puts a name below a directory, of which "" and "." are the top.
func Join(dir, name string) string {
	switch {
	case dir == "" || dir == ".":
		return name
	case name == ".":
		return dir
	}
	return dir + "/" + name
}

// Ino returns an inode number that is the same in every mount, and changes with
// the content if there is a checksum. It is never 0 or 1, and fits an int64.
func Ino(path string, checksum []byte) uint64 { return InoIn("", path, checksum) }

// InoIn is Ino of a prefix followed by a name. It spares a listing from joining each pair.
func InoIn[T string | []byte](prefix, name string, checksum T) uint64 {
	text := make([]byte, 0, 256)
	text = append(text, prefix...)
	text = append(text, name...)
	text = append(text, 0)
	text = append(text, checksum...)
	return max(xxhash.Sum64(text)>>1, 2)
}

// Escape spells a name as text: each byte that is not UTF-8 becomes %XX.
func Escape(name string) string {
	var escaped strings.Builder
	for name != "" {
		r, size := utf8.DecodeRuneInString(name)
		if r == utf8.RuneError && size == 1 {
			fmt.Fprintf(&escaped, "%%%02X", name[0])
		} else {
			escaped.WriteString(name[:size])
		}
		name = name[size:]
	}
	return escaped.String()
}
