package where

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
)

// binder makes the Filter of one file.
type binder struct {
	*Filter
	labels celltext.Labels
	table  *Binder
}

// comparisons says which outcomes of a three-way comparison each operator accepts.
var comparisons = map[string]func(order int) bool{
	"=": func(order int) bool { return order == 0 }, "==": func(order int) bool { return order == 0 },
	"<>": func(order int) bool { return order != 0 }, "!=": func(order int) bool { return order != 0 },
	"<": func(order int) bool { return order < 0 }, "<=": func(order int) bool { return order <= 0 },
	">": func(order int) bool { return order > 0 }, ">=": func(order int) bool { return order >= 0 },
}

func (b *binder) bind(e *expression) (test, error) {
	if e.children == nil {
		return b.bindPredicate(e)
	}
	tests := make([]test, len(e.children))
	for i, child := range e.children {
		var err error
		tests[i], err = b.bind(child)
		if err != nil {
			return nil, err
		}
	}
	switch e.operator {
	case "and":
		return junction(no, tests...), nil
	case "or":
		return junction(yes, tests...), nil
	}
	return func(c *Cursor) truth { return -tests[0](c) }, nil
}

// term is an operand in one file.
type term struct {
	operand
	node *parquet.Node // nil unless it is a column
}

func (t term) String() string {
	switch t.kind {
	case columnName:
		return fmt.Sprintf("the column %s, which holds %s", t.node.Path(), describe(t.node))
	case textLiteral, dateLiteral, timestampLiteral:
		return fmt.Sprintf("'%.40s'", t.text)
	}
	return fmt.Sprintf("%.40s", t.text)
}

func (b *binder) term(o operand) (term, error) {
	if o.kind != columnName {
		return term{operand: o}, nil
	}
	n := find(b.file.Schema(), o.text)
	switch {
	case n != nil && n.MaxRep() > 0:
		return term{}, errorAt(o.at, "the column %s is in a list, so it has no one value for a row", n.Path())
	case n != nil:
		return term{o, n}, nil
	case b.table.has(columnRef{column: o.text}):
		return term{operand: operand{kind: nullLiteral, at: o.at}}, nil
	}
	return term{}, errorAt(o.at, "there is no column %.80q; text goes in single quotes, and the columns are %s", o.text, choices(scalars(b.file.Schema())))
}

func (b *binder) bindPredicate(e *expression) (test, error) {
	terms := make([]term, len(e.operands))
	for i, o := range e.operands {
		var err error
		terms[i], err = b.term(o)
		if err != nil {
			return nil, err
		}
	}
	switch subject := terms[0]; e.operator {
	case "is null":
		return b.bindIsNull(subject), nil
	case "like":
		return b.bindLike(subject, terms[1:])
	case "in":
		return b.bindIn(terms)
	case "is true":
		if subject.kind != nullLiteral && subject.kind != booleanLiteral && (subject.node == nil || subject.node.Type != parquet.Boolean) {
			return nil, errorAt(subject.at, "%s, is neither true nor false; compare it with something", subject)
		}
		terms = append(terms, term{operand: operand{booleanLiteral, "true", subject.at}})
		e = &expression{operator: "="}
	}
	d, sources, err := b.unify(terms)
	switch {
	case err != nil:
		return nil, err
	case e.operator == "between":
		return junction(no, d.test(sources[0], ">=", sources[1]), d.test(sources[0], "<=", sources[2])), nil
	}
	return d.test(sources[0], e.operator, sources[1]), nil
}

func (d domain) test(left source, operator string, right source) test {
	accepts := comparisons[operator]
	return func(c *Cursor) truth {
		a, hasLeft := left(c)
		b, hasRight := right(c)
		if !hasLeft || !hasRight {
			return unknown
		}
		return truthOf(accepts(d.compare(a, b)))
	}
}

// read returns the place of a leaf's cursor.
func (b *binder) read(leaf *parquet.Node) int {
	if !slices.Contains(b.columns, leaf) {
		b.columns = append(b.columns, leaf)
	}
	return slices.Index(b.columns, leaf)
}

func (b *binder) bindIsNull(t term) test {
	if t.node == nil || len(t.node.Columns()) == 0 {
		return always(truthOf(t.kind == nullLiteral))
	}
	// Any leaf of a group tells, and one that holds no payload is cheaper.
	leaves := t.node.Columns()
	column := b.read(leaves[max(0, slices.IndexFunc(leaves, celltext.IsText))])
	return func(c *Cursor) truth {
		if e, ok := c.entry(column, (*parquet.Cursor).Levels); ok {
			return truthOf(e.Def < t.node.MaxDef())
		}
		return unknown
	}
}

// bindIn searches the constants of a list, which may be thousands.
func (b *binder) bindIn(terms []term) (test, error) {
	subject, list := terms[0], terms[1:]
	names := slices.DeleteFunc(slices.Clone(list), func(t term) bool { return t.kind != textLiteral })
	if b.labels[subject.node] != nil && len(names) > 0 && len(names) < len(list) {
		// Classes by name and by number are compared in different domains.
		byName, err := b.bindIn(append([]term{subject}, names...))
		if err != nil {
			return nil, err
		}
		byNumber, err := b.bindIn(append([]term{subject}, slices.DeleteFunc(list, func(t term) bool { return t.kind == textLiteral })...))
		return junction(yes, byName, byNumber), err
	}
	d, sources, err := b.unify(terms)
	if err != nil {
		return nil, err
	}
	var constants []value
	tests := []test{func(c *Cursor) truth {
		v, ok := sources[0](c)
		if !ok {
			return unknown
		}
		_, found := slices.BinarySearchFunc(constants, v, d.compare)
		return truthOf(found)
	}}
	for i, t := range list {
		if t.kind == columnName || t.kind == nullLiteral {
			tests = append(tests, d.test(sources[0], "=", sources[i+1]))
		} else {
			v, _ := sources[i+1](nil)
			constants = append(constants, v)
		}
	}
	slices.SortFunc(constants, d.compare)
	return junction(yes, tests...), nil
}

func (b *binder) bindLike(subject term, arguments []term) (test, error) {
	pattern, err := compileLike(arguments)
	if err != nil {
		return nil, err
	}
	if subject.kind != nullLiteral && subject.kind != textLiteral && b.labels[subject.node] == nil && familyOf(subject) != texts {
		return nil, errorAt(subject.at, "LIKE takes text, not %s", subject)
	}
	text, err := b.source(subject, domain{family: texts})
	return func(c *Cursor) truth {
		if v, ok := text(c); ok {
			return truthOf(pattern.Match(v.text))
		}
		return unknown
	}, err
}

// compileLike takes the pattern, and the escape character if there is one.
func compileLike(arguments []term) (*regexp.Regexp, error) {
	escape := rune(-1)
	if len(arguments) > 1 {
		if utf8.RuneCountInString(arguments[1].text) != 1 {
			return nil, errorAt(arguments[1].at, "ESCAPE takes one character")
		}
		escape, _ = utf8.DecodeRuneInString(arguments[1].text)
	}
	const anything = ".*"
	parts, escaped := []string{"^"}, false
	for _, r := range arguments[0].text {
		switch {
		case escaped, r != escape && r != '%' && r != '_':
			parts, escaped = append(parts, regexp.QuoteMeta(string(r))), false
		case r == escape:
			escaped = true
		case r == '_':
			parts = append(parts, ".")
		case parts[len(parts)-1] != anything:
			parts = append(parts, anything)
		}
	}
	if escaped {
		return nil, errorAt(arguments[0].at, "the pattern ends in its escape character")
	}
	// Without the anchors that % makes idle, the search for a word is much quicker.
	parts = append(parts, "$")
	if parts[len(parts)-2] == anything {
		parts = parts[:len(parts)-2]
	}
	if len(parts) > 1 && parts[1] == anything {
		parts = parts[2:]
	}
	pattern, err := regexp.Compile("(?s)" + strings.Join(parts, ""))
	if err != nil {
		return nil, errorAt(arguments[0].at, "the pattern is too long")
	}
	return pattern, nil
}

// checkClass takes a name that no file knows for a typo.
func (b *binder) checkClass(column, name term) error {
	if slices.Contains(b.labels[column.node], name.text) || b.table.has(columnRef{column.text, name.text, true}) {
		return nil
	}
	return errorAt(name.at, "the column %s has no class %s; its classes are %s", column.node.Path(), name, choices(b.labels[column.node]))
}
