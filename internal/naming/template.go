package naming

import (
	"fmt"
	"slices"
	"strings"

	"github.com/parquetfs/parquetfs/internal/setting"
)

// Template builds names from fields, as in "{label}/{name}". A doubled brace
// stands for itself.
type Template struct {
	literals []string // one before each field, and one after the last
	fields   []string
}

// ParseTemplate reads the value of --name.
func ParseTemplate(text string) (*Template, error) {
	t := &Template{}
	var literal strings.Builder
	for rest := text; rest != ""; {
		switch {
		case strings.HasPrefix(rest, "{{"), strings.HasPrefix(rest, "}}"):
			literal.WriteByte(rest[0])
			rest = rest[2:]
		case rest[0] == '{':
			field, after, closed := strings.Cut(rest[1:], "}")
			if !closed || field == "" || strings.Contains(field, "{") {
				return nil, fmt.Errorf("%v %q: each { needs a field and a }, as in {label}/{name}; write {{ for a brace", setting.Name, text)
			}
			t.literals, t.fields = append(t.literals, literal.String()), append(t.fields, field)
			literal.Reset()
			rest = after
		case rest[0] == '}':
			return nil, fmt.Errorf("%v %q: a } closes nothing; write }} for a brace", setting.Name, text)
		default:
			literal.WriteByte(rest[0])
			rest = rest[1:]
		}
	}
	if len(t.fields) == 0 {
		return nil, fmt.Errorf("%v %q would give every file one name: use {row}, {name}, {stem}, {ext} or {COLUMN} in it, or pick a column with %v", setting.Name, text, setting.NameColumn)
	}
	t.literals = append(t.literals, literal.String())
	return t, nil
}

// Fields lists the fields once each, in order of first use.
func (t *Template) Fields() []string {
	var fields []string
	for _, field := range t.fields {
		if !slices.Contains(fields, field) {
			fields = append(fields, field)
		}
	}
	return fields
}

// Expand puts in each field's value as it is. The caller passes a column's
// value through SafeComponent, and the result through Safe.
func (t *Template) Expand(field func(name string) string) string {
	var name strings.Builder
	for i, f := range t.fields {
		name.WriteString(t.literals[i])
		name.WriteString(field(f))
	}
	name.WriteString(t.literals[len(t.fields)])
	return name.String()
}
