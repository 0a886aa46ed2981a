package treediff_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/parquetfs/parquetfs/internal/job/treediff"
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
		"equal":            {File("f", long), File("f", long), nil},
		"last byte":        {File("f", long+"a"), File("f", long+"b"), []string{"modified f"}},
		"renamed":          {Dir("b", File("f", "")), Dir("a", File("f", "")), []string{"added a", "added a/f", "removed b", "removed b/f"}},
		"type":             {Dir("f", File("g", "")), File("f", ""), []string{"removed f", "removed f/g", "added f"}},
		"link":             {Link("l", "a"), Link("l", "b"), []string{"modified l"}},
		"mode":             {File("f", "a"), changed(func(n *Node) { n.Mode |= 0o111 }), []string{"attributes f"}},
		"xattr":            {File("f", "a"), changed(func(n *Node) { n.Xattrs = []view.Xattr{{Name: "user.a"}} }), []string{"attributes f"}},
		"assumed mode":     {File("f", "a"), changed(func(n *Node) { n.Mode, n.Assumed = n.Mode&^0o200, true }), nil},
		"time":             {File("f", "a"), changed(func(n *Node) { n.Mtime = time.Unix(1, 0) }), nil},
		"equal digests":    {unreadable(summed("a", "SHA-256:1")), summed("a", "SHA-256:1"), nil},
		"unequal digests":  {unreadable(summed("a", "MD5:1")), summed("b", "MD5:2"), []string{"modified f"}},
		"other algorithms": {summed("a", "MD5:1"), summed("a", "SHA-256:2"), nil},
		"equal CRCs":       {summed("a", "CRC32:1"), summed("b", "CRC32:1"), []string{"modified f"}},
		"equal ETags":      {summed("a", "ETAG:1"), summed("b", "ETAG:1"), []string{"modified f"}},
		"damaged file":     {unreadable(File("f", "a")), File("f", "a"), []string{"f: damaged"}},
		"damaged listing":  {Dir("d", File("f", "")), unreadable(Dir("d")), []string{"d: damaged"}},
	} {
		var got []string
		err := treediff.Compare(t.Context(), New(c.before), New(c.after), treediff.Report{
			Change:  func(c treediff.Change) { got = append(got, string(c.Kind)+" "+c.Path) },
			Problem: func(err error) { got = append(got, err.Error()) },
		})
		if err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, c.want)
		}
	}
}
