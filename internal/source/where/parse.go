package where

import (
	"fmt"
	"slices"
	"strings"
)

const (
	maxLength = 64 << 10
	maxDepth  = 100 // of brackets and NOTs
)

// expression is a node of a condition.
type expression struct {
	// operator is "and", "or" or "not", which have children; or a comparison such
	// as "<=", "in", "between", "like" or "is null", which have operands.
	operator string
	children []*expression
	operands []operand
}

type operandKind int

const (
	columnName operandKind = iota
	nullLiteral
	textLiteral
	numberLiteral
	booleanLiteral
	dateLiteral
	timestampLiteral
)

type operand struct {
	kind operandKind
	text string
	at   int
}

// Parse reads the value of --where.
func Parse(text string) (*Condition, error) {
	if len(text) > maxLength {
		return nil, &Error{fmt.Sprintf(" is %d bytes long, over the limit of %d; shorten it", len(text), maxLength)}
	}
	tokens, err := scan(text)
	if err != nil {
		return nil, err
	}
	p := &parser{tokens: tokens}
	top := p.disjunction()
	if p.tokens[0].kind != end {
		p.fail("AND, OR or the end")
	}
	if p.err != nil {
		return nil, p.err
	}
	return &Condition{top}, nil
}

// parser skips to the end at its first error, so that every rule returns.
type parser struct {
	tokens []token // what is left; the last is always the end
	depth  int
	err    error
}

func (p *parser) stop(err error) {
	if p.err == nil {
		p.err, p.tokens = err, p.tokens[len(p.tokens)-1:]
	}
}

func (p *parser) fail(expected string) {
	t, found := p.tokens[0], "the end"
	if t.kind != end {
		found = fmt.Sprintf("%.40q", t.text)
	}
	p.stop(errorAt(t.at, "expected %s, but found %s", expected, found))
}

func (p *parser) next() token {
	t := p.tokens[0]
	p.tokens = p.tokens[1:]
	return t
}

// accept takes a keyword or a symbol, if it is next.
func (p *parser) accept(text string) bool {
	t := p.tokens[0]
	if t.kind != word && t.kind != symbol || !strings.EqualFold(t.text, text) {
		return false
	}
	p.next()
	return true
}

func (p *parser) expect(text string) {
	if !p.accept(text) {
		p.fail(text)
	}
}

func (p *parser) disjunction() *expression {
	return p.series("or", func() *expression { return p.series("and", p.factor) })
}

func (p *parser) series(operator string, one func() *expression) *expression {
	children := []*expression{one()}
	for p.accept(operator) {
		children = append(children, one())
	}
	if len(children) == 1 {
		return children[0]
	}
	return &expression{operator: operator, children: children}
}

func (p *parser) factor() *expression {
	if p.depth > maxDepth {
		p.stop(errorAt(p.tokens[0].at, "it is nested deeper than the limit of %d", maxDepth))
	}
	p.depth++
	defer func() { p.depth-- }()
	switch {
	case p.accept("NOT"):
		return negatedIf(true, p.factor())
	case p.accept("("):
		inner := p.disjunction()
		p.expect(")")
		return inner
	}
	return p.predicate()
}

func negatedIf(negated bool, e *expression) *expression {
	if negated {
		return &expression{operator: "not", children: []*expression{e}}
	}
	return e
}

func (p *parser) predicate() *expression {
	e := &expression{operands: []operand{p.operand()}}
	take := func() { e.operands = append(e.operands, p.operand()) }
	if t := p.tokens[0]; t.kind == symbol && comparisons[t.text] != nil {
		e.operator = p.next().text
		take()
		return e
	}
	if p.accept("IS") {
		e.operator = "is null"
		negated := p.accept("NOT")
		p.expect("NULL")
		return negatedIf(negated, e)
	}
	negated := p.accept("NOT")
	switch {
	case p.accept("IN"):
		e.operator = "in"
		p.expect("(")
		for take(); p.accept(","); {
			take()
		}
		p.expect(")")
	case p.accept("BETWEEN"):
		e.operator = "between"
		take()
		p.expect("AND")
		take()
	case p.accept("LIKE"):
		e.operator = "like"
		e.operands = append(e.operands, p.text())
		if p.accept("ESCAPE") {
			e.operands = append(e.operands, p.text())
		}
	case negated:
		p.fail("IN, BETWEEN or LIKE")
	default:
		e.operator = "is true"
		if t := p.tokens[0]; t.kind != end && t.text != ")" && !strings.EqualFold(t.text, "and") && !strings.EqualFold(t.text, "or") {
			p.fail("a comparison, IN, BETWEEN, LIKE or IS NULL")
		}
	}
	return negatedIf(negated, e)
}

func (p *parser) text() operand {
	t := p.tokens[0]
	if t.kind != quotedText {
		p.fail("text in single quotes")
		return operand{}
	}
	return operand{textLiteral, p.next().text, t.at}
}

var reserved = []string{"and", "or", "not", "in", "between", "like", "is"}

func (p *parser) operand() operand {
	t := p.tokens[0]
	keyword := ""
	if t.kind == word {
		keyword = strings.ToLower(t.text)
	}
	switch {
	case t.kind == quotedText:
		return p.text()
	case t.kind == number:
		return operand{numberLiteral, p.next().text, t.at}
	case t.kind == symbol && (t.text == "-" || t.text == "+") && p.tokens[1].kind == number:
		return operand{numberLiteral, p.next().text + p.next().text, t.at}
	case keyword == "null":
		return operand{nullLiteral, p.next().text, t.at}
	case keyword == "true" || keyword == "false":
		return operand{booleanLiteral, p.next().text, t.at}
	case keyword == "date" && p.tokens[1].kind == quotedText:
		p.next()
		return operand{dateLiteral, p.next().text, t.at}
	case keyword == "timestamp" && p.tokens[1].kind == quotedText:
		p.next()
		return operand{timestampLiteral, p.next().text, t.at}
	case t.kind == quotedName || t.kind == word && !slices.Contains(reserved, keyword):
		return p.column()
	}
	p.fail("a column or a value")
	return operand{}
}

func (p *parser) column() operand {
	first := p.next()
	names := []string{first.text}
	for p.accept(".") {
		if kind := p.tokens[0].kind; kind != word && kind != quotedName {
			p.fail("the name of a field")
			break
		}
		names = append(names, p.next().text)
	}
	return operand{columnName, strings.Join(names, "."), first.at}
}
