package treediff_test

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/parquetfs/parquetfs/change"
	"github.com/parquetfs/parquetfs/internal/job/treediff"
	"github.com/parquetfs/parquetfs/internal/source"
	"github.com/parquetfs/parquetfs/internal/testutil"
	. "github.com/parquetfs/parquetfs/internal/testutil/memtree" //nolint:staticcheck // trees read best bare
	"github.com/parquetfs/parquetfs/internal/view"
)

func TestCompare(t *testing.T) {
	long := strings.Repeat("x", 1<<20)
	changed := func(change func(*Node)) *Node {
		n := File("f", "a")
		change(n)
		return n
	}
	summed := func(data, checksum string) *Node {
		return changed(func(n *Node) { n.Data, n.Checksum = data, checksum })
	}
	unreadable := func(n *Node) *Node {
		n.Fault = errors.New("damaged")
		return n
	}
	for name, c := range map[string]struct {
		before, after *Node
		want          []string
	}{
		"equal":             {File("f", long), File("f", long), nil},
		"last byte":         {File("f", long+"a"), File("f", long+"b"), []string{"modified f"}},
		"renamed":           {Dir("b", File("f", "")), Dir("a", File("f", "")), []string{"renamed a b", "renamed a/f b/f"}},
		"empty files":       {File("f", ""), File("g", ""), []string{"removed f", "added g"}},
		"equal size":        {File("f", "a"), File("g", "b"), []string{"removed f", "added g"}},
		"renamed link":      {Link("l", "a"), Link("m", "a"), []string{"renamed m l"}},
		"renamed and mode":  {File("g", "a"), changed(func(n *Node) { n.Mode |= 0o111 }), []string{"renamed f g", "attributes f"}},
		"copied and edited": {Dir("d", File("f", "a")), Dir("d", File("f", "b"), File("f~", "a")), []string{"modified d/f", "added d/f~"}},
		"empty directory":   {Dir("b", Dir("e"), File("f", "a")), Dir("a", Dir("e"), File("f", "a")), []string{"renamed a b", "renamed a/e b/e", "renamed a/f b/f"}},
		"type":              {Dir("f", File("g", "")), File("f", ""), []string{"removed f", "added f", "removed f/g"}},
		"link":              {Link("l", "a"), Link("l", "b"), []string{"modified l"}},
		"mode":              {File("f", "a"), changed(func(n *Node) { n.Mode |= 0o111 }), []string{"attributes f"}},
		"xattr":             {File("f", "a"), changed(func(n *Node) { n.Xattrs = []view.Xattr{{Name: "user.a"}} }), []string{"attributes f"}},
		"assumed mode":      {File("f", "a"), changed(func(n *Node) { n.Mode, n.Assumed = n.Mode&^0o200, true }), nil},
		"time":              {File("f", "a"), changed(func(n *Node) { n.Mtime = time.Unix(1, 0) }), nil},
		"equal digests":     {unreadable(summed("a", "SHA-256:1")), summed("a", "SHA-256:1"), nil},
		"unequal digests":   {unreadable(summed("a", "MD5:1")), summed("b", "MD5:2"), []string{"modified f"}},
		"other algorithms":  {summed("a", "MD5:1"), summed("a", "SHA-256:2"), nil},
		"equal CRCs":        {summed("a", "CRC32:1"), summed("b", "CRC32:1"), []string{"modified f"}},
		"equal ETags":       {summed("a", "ETAG:1"), summed("b", "ETAG:1"), []string{"modified f"}},
		"damaged file":      {unreadable(File("f", "a")), File("f", "a"), []string{"f: damaged"}},
		"damaged listing":   {Dir("d", File("f", "")), unreadable(Dir("d")), []string{"d: damaged"}},
	} {
		var got []string
		set, err := treediff.Compare(t.Context(), New(c.before), New(c.after), func(err error) { got = append(got, err.Error()) })
		got = append(got, lines(set)...)
		if err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, c.want)
		}
	}
}

func lines(set change.Set) (all []string) {
	for _, c := range set.Changes {
		line := strings.TrimSpace(fmt.Sprint(c.Kind, " ", c.Path, " ", c.From))
		for _, cell := range c.Cells {
			line += fmt.Sprintf(" %s:%s>%s", cell.Column, cell.Old, cell.New)
		}
		all = append(all, line)
	}
	for _, c := range set.Table {
		all = append(all, fmt.Sprint(c.Kind, " ", c.Of, " ", c.Name))
	}
	return all
}

// table is a tree of rows, each given as "NAME CONTENT COLUMN=VALUE...". A # in the name
// stands for the row's number.
type table struct {
	*Tree
	rows map[string]source.Row
}

func newTable(rows ...string) table {
	byPath := map[string]source.Row{}
	top := Dir(".")
	for i, text := range rows {
		fields := strings.Fields(text)
		name := strings.NewReplacer("~#", fmt.Sprint("~", i), "#", fmt.Sprintf("%06d", i)).Replace(fields[0])
		row := source.Row{IsValue: true, Numbered: name != fields[0]}
		for _, cell := range fields[2:] {
			column, value, _ := strings.Cut(cell, "=")
			row.Cells = append(row.Cells, source.Cell{Column: column, JSON: value})
		}
		byPath[name] = row
		parent := top
		if dir := path.Dir(name); dir != "." {
			if !slices.ContainsFunc(top.Children, func(n *Node) bool { return n.Name == dir }) {
				top.Children = append(top.Children, Dir(dir))
			}
			parent = top.Children[slices.IndexFunc(top.Children, func(n *Node) bool { return n.Name == dir })]
			parent.Assumed = true
		}
		parent.Children = append(parent.Children, File(path.Base(name), fields[1]))
	}
	return table{New(top.Children...), byPath}
}

func (t table) Rows() source.RowReader {
	byID := rowsByID{}
	for name, row := range t.rows {
		byID[testutil.Must(view.Resolve(context.Background(), t, name))] = row
	}
	return byID
}

type rowsByID map[view.ID]source.Row

func (r rowsByID) Read(_ context.Context, id view.ID) (source.Row, error) { return r[id], nil }

func (rowsByID) Unread(context.Context, func(string, source.Row)) error { return nil }

func TestADirectoryIsMatchedWithTheRowsThatItCameFrom(t *testing.T) {
	extracted := New(File("000000.j", "a"), File("000001.j", "b"), File("000002.j", "c"), File("000003.j", "d"))
	set, err := treediff.Compare(t.Context(), extracted, newTable("#.j b", "#.j x", "#.j d"), func(err error) { t.Error(err) })
	if got, want := lines(set), []string{"removed 000000.j", "modified 000001.j"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestRowsAreMatchedByContent(t *testing.T) {
	for name, c := range map[string]struct{ before, after, want string }{
		"deleted":              {"#.j a, #.j b, #.j c, #.j d", "#.j a, #.j c, #.j d", "removed 000001.j"},
		"inserted":             {"#.j a, #.j b", "#.j c n=1 m=null, #.j a, #.j b", "added 000000.j n:null>1"},
		"deleted and appended": {"#.j a, #.j b, #.j c", "#.j b, #.j c, #.j d", "removed 000000.j, added 000002.j"},
		"deleted and modified": {"#.j a, #.j b, #.j c, #.j d", "#.j b, #.j x, #.j d", "removed 000000.j, modified 000001.j"},
		"next to each other":   {"#.j a n=1, #.j b n=2", "#.j x n=2", "removed 000000.j, modified 000000.j"},
		"deleted and labelled": {"#.j a n=1, #.j b n=2", "#.j b n=3", "removed 000000.j, columns 000000.j n:2>3"},
		"one of two equal":     {"#.j a n=1, #.j a n=2", "#.j a n=2", "removed 000000.j"},
		"to another class":     {"c/#.j a n=1, c/#.j b n=1, d/#.j c n=2", "c/#.j a n=1, d/#.j b n=2, d/#.j c n=2", "renamed d/000001.j c/000001.j n:1>2"},
		"given a name":         {"#.j a", "x.j a", "renamed x.j 000000.j"},
		"a list":               {"#/0.j a, #/0.j b", "#/0.j b", "removed 000000/0.j"},
		"equal names":          {"s.py a, s~#.py b, s~#.py c", "s.py b, s~#.py c", "removed s.py"},
		"stored numbers":       {"000001.j a", "000002.j a", "renamed 000002.j 000001.j"},
		"name column":          {`a.j a name="a.j"`, `b.j a name="b.j"`, "renamed b.j a.j"},
		"converted":            {"a.wav a n=1", "a.flac bb n=1", "renamed a.flac a.wav, modified a.flac"},
		"modified with a cell": {"a.j a n=1", "a.j b n=2", "modified a.j n:1>2"},
		"other columns":        {"a a n=1, b b n=2", "a a m=5, b b m=null", "columns a m:null>5, removed column n, added column m"},
	} {
		before, after := newTable(strings.Split(c.before, ", ")...), newTable(strings.Split(c.after, ", ")...)
		set, err := treediff.Compare(t.Context(), before, after, func(err error) { t.Error(name, err) })
		if got := strings.Join(lines(set), ", "); err != nil || got != c.want {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, c.want)
		}
	}
}
