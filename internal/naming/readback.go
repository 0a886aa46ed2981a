package naming

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/parquetfs/parquetfs/internal/setting"
)

// Matcher reads paths back into the fields of a Template.
type Matcher struct {
	fields []string
	// A path has one reading if the fields that are longest and shortest agree.
	longest, shortest *regexp.Regexp
}

// Matcher is told which fields are built in. Any other is one path component at most.
func (t *Template) Matcher(isBuiltIn func(field string) bool) *Matcher {
	compile := func(repeat string) *regexp.Regexp {
		var pattern strings.Builder
		for i, field := range t.fields {
			char := `[^/]`
			if isBuiltIn(field) {
				char = map[string]string{"name": `.`, "stem": `.`, "ext": `[^/.]`, "row": `\d`}[field]
			}
			pattern.WriteString(literalPattern(t.literals[i]) + "(" + char + repeat + ")")
		}
		return regexp.MustCompile(`(?s)\A` + pattern.String() + literalPattern(t.literals[len(t.fields)]) + `\z`)
	}
	return &Matcher{t.fields, compile("+"), compile("+?")}
}

func literalPattern(text string) string { return regexp.QuoteMeta(strings.ToValidUTF8(text, "\uFFFD")) }

// Match returns each field's text, as Expand was given it.
func (m *Matcher) Match(path string) (map[string]string, error) {
	found := m.longest.FindStringSubmatch(path)
	switch {
	case found == nil:
		return nil, fmt.Errorf("the path does not have the form that %v gives", setting.Name)
	case !slices.Equal(found, m.shortest.FindStringSubmatch(path)):
		return nil, fmt.Errorf("%v could give this path in more than one way; put a slash between its fields, as in {label}/{name}", setting.Name)
	}
	values := map[string]string{}
	for i, field := range m.fields {
		if earlier, repeats := values[field]; repeats && earlier != found[i+1] {
			return nil, errors.New("the path gives two values for {" + field + "}")
		}
		values[field] = found[i+1]
	}
	return values, nil
}

var componentUnescapes = strings.NewReplacer("%2F", "/", "%5C", `\`, "%00", "\x00")

// ComponentValue is the inverse of SafeComponent, for a value that was not cut.
func ComponentValue(component string) string {
	switch component {
	case "_":
		return ""
	case "%2E", "%2E%2E":
		return strings.ReplaceAll(component, "%2E", ".")
	}
	return componentUnescapes.Replace(component)
}

var junk = regexp.MustCompile(`(?s)(^|/)(` +
	`\.DS_Store|\._[^/]*|Thumbs\.db|desktop\.ini|\.directory|\.goutputstream-\w+|` + // file managers
	`(\.ipynb_checkpoints|__MACOSX)/.*|` +
	`[^/]*~|\.[^/]*\.sw[a-px]|4913|#[^/]*#|\.#[^/]*|\.~lock\.[^/]*|[^/]*___jb_\w+___|[^/]*\.kate-swp|sed[A-Za-z0-9]{6}` + // editors
	`)$`)

// IsJunk reports whether a path is one that editors and file managers make for
// their own use.
func IsJunk(path string) bool { return junk.MatchString(path) }

var trash = regexp.MustCompile(`(^|/)(\.Trash(es|-\d+)?|\$RECYCLE\.BIN)$`)

// IsTrash reports whether a path is that of a folder in which a file manager keeps what
// the user has deleted.
func IsTrash(path string) bool { return trash.MatchString(path) }
