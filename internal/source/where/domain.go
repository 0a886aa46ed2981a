package where

import (
	"bytes"
	"cmp"
	"math"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
)

// family is a way to compare. Of two that mix, the later is used.
type family int

const (
	undecided family = iota // a null, or text that takes the type of what it meets
	texts
	exacts // integers, decimals and booleans
	floats
	doubles
	dates
	instants
	clocks // times of day
	incomparable
)

func (f family) mixesWith(other family) bool {
	low, high := min(f, other), max(f, other)
	return high != incomparable && (low == undecided || low == high || low >= exacts && high <= doubles || low == dates && high == instants)
}

// domain is what all sides of a comparison are converted to.
type domain struct {
	family family
	scale  int // of exacts, which count in units of 10^-scale
}

// value has the field that its domain uses.
type value struct {
	text  []byte
	whole int64    // an exact, or the seconds of a time
	huge  *big.Int // an exact that does not fit in whole
	real  float64  // a float, or the nanoseconds of a time
}

func timeValue(t time.Time) value { return value{whole: t.Unix(), real: float64(t.Nanosecond())} }

func (v value) big() *big.Int {
	if v.huge != nil {
		return v.huge
	}
	return big.NewInt(v.whole)
}

func exactValue(n *big.Int) value {
	if n.IsInt64() {
		return value{whole: n.Int64()}
	}
	return value{huge: n}
}

func (d domain) compare(a, b value) int {
	switch {
	case d.family == texts:
		return bytes.Compare(a.text, b.text)
	case a.huge != nil || b.huge != nil:
		return a.big().Cmp(b.big())
	case a.whole != b.whole:
		return cmp.Compare(a.whole, b.whole)
	}
	// Negated, so that NaN is above every number, as in SQL, and not below.
	return cmp.Compare(-b.real, -a.real)
}

// source gives a term's value in the cursor's row, or false for a null.
type source func(*Cursor) (value, bool)

// maxScale bounds the powers of ten that a file can ask for.
const maxScale = 308

func familyOf(t term) family {
	switch n := t.node; {
	case t.kind == numberLiteral && isApproximate(t.text):
		return doubles
	case t.kind == numberLiteral, t.kind == booleanLiteral:
		return exacts
	case t.kind == dateLiteral:
		return dates
	case t.kind == timestampLiteral:
		return instants
	case n == nil:
		return undecided
	}
	return familyOfColumn(t.node)
}

func familyOfColumn(n *parquet.Node) family {
	isWhole := n.Type == parquet.Int32 || n.Type == parquet.Int64
	switch {
	case n.Type == parquet.Group, uint(n.Scale) > maxScale:
		return incomparable
	case n.Type == parquet.Float, n.Annotation == parquet.AsFloat16 && n.Width == 2:
		return floats
	case n.Type == parquet.Double:
		return doubles
	case n.Type == parquet.Int96, isWhole && n.Annotation == parquet.AsTimestamp:
		return instants
	case isWhole && n.Annotation == parquet.AsDate:
		return dates
	case isWhole && n.Annotation == parquet.AsTime:
		return clocks
	case isWhole, n.Type == parquet.Boolean, n.Annotation == parquet.AsDecimal:
		return exacts
	}
	return texts
}

func describe(n *parquet.Node) string {
	if n.Type == parquet.Boolean {
		return "true or false"
	}
	return [...]string{
		texts: "text", exacts: "numbers", floats: "numbers", doubles: "numbers",
		dates: "dates", instants: "timestamps", clocks: "times of day", incomparable: "several values",
	}[familyOfColumn(n)]
}

// unify finds the domain in which terms are compared, and a source for each.
func (b *binder) unify(terms []term) (d domain, sources []source, err error) {
	byName := slices.ContainsFunc(terms, func(t term) bool { return t.kind == textLiteral || familyOf(t) == texts })
	var decider, class term
	for _, t := range terms {
		own := familyOf(t)
		if byName && b.labels[t.node] != nil {
			own, class = texts, t
		}
		switch {
		case t.kind == columnName && own == incomparable:
			return d, nil, errorAt(t.at, "%s, cannot be compared; the columns that can are %s", t, choices(scalars(b.file.Schema())))
		case !own.mixesWith(d.family):
			return d, nil, errorAt(t.at, "cannot compare %s, with %s; text and dates go in single quotes", decider, t)
		case own > d.family:
			d.family, decider = own, t
		}
		d.scale = max(d.scale, scaleOf(t))
	}
	d.family = max(d.family, texts)
	for _, t := range terms {
		if class.node != nil && t.kind == textLiteral {
			if err := b.checkClass(class, t); err != nil {
				return d, nil, err
			}
		}
		if t.kind == textLiteral && decider.node != nil && decider.node.Annotation == parquet.AsUUID {
			t.text = strings.ToLower(t.text)
		}
		s, err := b.source(t, d)
		if err != nil {
			if t.kind == textLiteral {
				err = errorAt(t.at, "cannot compare %s, with %s; write %s", decider, t, spellings[d.family])
			}
			return d, nil, err
		}
		sources = append(sources, s)
	}
	return d, sources, nil
}

func (b *binder) source(t term, d domain) (source, error) {
	if t.node == nil {
		v, ok := d.literal(t.operand)
		if !ok {
			return nil, errorAt(t.at, "%s is not valid; write %s", t, spellings[familyOf(t)])
		}
		return func(*Cursor) (value, bool) { return v, t.kind != nullLiteral }, nil
	}
	column, convert := b.read(t.node), b.converter(t.node, d)
	return func(c *Cursor) (value, bool) {
		e, ok := c.entry(column, (*parquet.Cursor).Row)
		if !ok || e.Def < t.node.MaxDef() {
			return value{}, false
		}
		return convert(e), true
	}, nil
}

const secondsPerDay = 24 * 60 * 60

// converter returns what takes a column's entries into a domain.
func (b *binder) converter(n *parquet.Node, d domain) func(parquet.Entry) value {
	switch own := familyOfColumn(n); {
	case d.family == texts && own == texts && n.Annotation != parquet.AsUUID:
		return func(e parquet.Entry) value { return value{text: e.Value} }
	case d.family == texts:
		return func(e parquet.Entry) value { return value{text: b.labels.AppendText(nil, n, e.Value)} }
	case own == dates:
		return func(e parquet.Entry) value { return value{whole: e.Int() * secondsPerDay} }
	case own == instants:
		return func(e parquet.Entry) value { return timeValue(celltext.Time(n, e.Value)) }
	case own == clocks:
		return func(e parquet.Entry) value { return timeValue(time.Unix(0, e.Int()*int64(n.Unit))) }
	case own != exacts:
		return func(e parquet.Entry) value { return value{real: celltext.Float(n, e.Value)} }
	case d.family != exacts:
		unit := powerOfTen(n.Scale)
		return func(e parquet.Entry) value {
			return d.rounded(new(big.Rat).SetFrac(unscaled(n, e).big(), unit))
		}
	}
	factor := exactValue(powerOfTen(d.scale - n.Scale))
	return func(e parquet.Entry) value {
		v := unscaled(n, e)
		if v.huge == nil && factor.huge == nil && math.Abs(float64(v.whole)*float64(factor.whole)) < 1<<62 {
			return value{whole: v.whole * factor.whole}
		}
		return exactValue(new(big.Int).Mul(v.big(), factor.big()))
	}
}

func powerOfTen(exponent int) *big.Int {
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(exponent)), nil)
}

// unscaled reads an integer, a boolean or the digits of a decimal.
func unscaled(n *parquet.Node, e parquet.Entry) value {
	switch {
	case n.Type == parquet.Boolean:
		return value{whole: int64(e.Value[0])}
	case n.Type != parquet.Int32 && n.Type != parquet.Int64:
		return exactValue(celltext.TwosComplement(e.Value))
	case n.Annotation != parquet.AsUnsigned || e.Int() >= 0:
		return value{whole: e.Int()}
	case n.Type == parquet.Int32:
		return value{whole: int64(uint32(e.Int()))}
	}
	return value{huge: new(big.Int).SetUint64(uint64(e.Int()))}
}

// rounded gives a number the precision of the floats that it is compared with, so
// that score = 0.8 finds what was stored as 0.8.
func (d domain) rounded(exact *big.Rat) value {
	if d.family == floats {
		f, _ := exact.Float32()
		return value{real: float64(f)}
	}
	f, _ := exact.Float64()
	return value{real: f}
}
