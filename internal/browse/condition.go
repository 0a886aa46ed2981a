package browse

import (
	"regexp"
	"strings"

	"github.com/parquetfs/parquetfs/internal/parquet"
)

var (
	plainName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	keyword   = regexp.MustCompile(`(?i)^(and|or|not|in|is|null|true|false|like|escape|between|date|timestamp)$`)
	hasOr     = regexp.MustCompile(`(?i)\bor\b`)
)

// columnName spells a column for a condition.
func columnName(n *parquet.Node) string {
	name := n.Name
	if !plainName.MatchString(name) || keyword.MatchString(name) {
		name = `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
	}
	if n.Parent().Parent() == nil {
		return name
	}
	return columnName(n.Parent()) + "." + name
}

// quote spells text for a condition.
func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// Toggle adds a Bucket's condition to a filter or, if it has been added already,
// takes it out again.
func Toggle(filter, condition string) (toggled string, wasOn bool) {
	const and = " and "
	before, after, wasOn := strings.Cut(and+filter+and, and+condition+and)
	switch {
	case wasOn:
		return strings.TrimSuffix(strings.TrimPrefix(before+and+after, and), and), true
	case filter == "":
		return condition, false
	case hasOr.MatchString(filter):
		return "(" + filter + ")" + and + condition, false
	}
	return filter + and + condition, false
}
