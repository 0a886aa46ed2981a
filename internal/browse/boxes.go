package browse

import (
	"context"
	"math"
	"regexp"
	"slices"

	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/view"
)

// Box is a bounding box as it is stored. Tables do not say what its numbers mean.
type Box struct {
	Numbers [4]float64
	Label   string
}

// maxBoxes is the most that a row gives.
const maxBoxes = 1000

var (
	boxName   = regexp.MustCompile(`(?i)(^|_)(b|bnd|bounding)?box(es)?($|_)`)
	labelName = regexp.MustCompile(`(?i)^(categor(y|ies)|labels?|class(es)?|names?)(_names?|_ids?)?$`)
)

// Boxes returns those of a file's row, from the first column whose name says that
// it has some. That holds lists of four numbers, or groups of four fields.
func (r *Reader) Boxes(ctx context.Context, id view.ID) ([]Box, error) {
	origin, err := r.turnTo(ctx, id)
	if origin.File == nil {
		return nil, err
	}
	node := r.findBoxes(r.file.Schema().Root())
	if node == nil {
		return nil, nil
	}
	leaves := node.Columns()
	var boxes []Box
	for i, leaf := range leaves {
		entries, err := r.file.Cursor(leaf).Row(origin.Row)
		if err != nil {
			return nil, err
		}
		if len(leaves) == 1 {
			boxes = r.boxesInList(leaf, entries)
			continue
		}
		for n, e := range entries[:min(len(entries), maxBoxes)] {
			if n == len(boxes) {
				boxes = append(boxes, Box{})
			}
			boxes[n].Numbers[i] = r.coordinate(leaf, e)
		}
	}
	err = r.label(boxes, node, origin.Row)
	return slices.DeleteFunc(boxes, func(b Box) bool { return !isFinite(b.Numbers[0] + b.Numbers[1] + b.Numbers[2] + b.Numbers[3]) }), err
}

func (c *columns) findBoxes(n *parquet.Node) *parquet.Node {
	for _, child := range n.Children {
		leaves := child.Columns()
		fits := len(leaves) == 4 || len(leaves) == 1 && leaves[0].MaxRep() > 0
		isOther := func(leaf *parquet.Node) bool { return !c.kindOf(leaf).isNumber() || c.isLocked(leaf) }
		if fits && boxName.MatchString(child.Name) && !slices.ContainsFunc(leaves, isOther) {
			return child
		}
		if found := c.findBoxes(child); found != nil {
			return found
		}
	}
	return nil
}

// coordinate gives NaN for a null.
func (c *columns) coordinate(leaf *parquet.Node, e parquet.Entry) float64 {
	if e.Def < leaf.MaxDef() {
		return math.NaN()
	}
	return c.number(leaf, e.Value)
}

// boxesInList gives a box for each innermost list, which is not finite unless that has four numbers.
func (c *columns) boxesInList(leaf *parquet.Node, entries []parquet.Entry) (boxes []Box) {
	for len(entries) > 0 && len(boxes) < maxBoxes {
		length := 1
		for length < len(entries) && entries[length].Rep == leaf.MaxRep() {
			length++
		}
		box := Box{Numbers: [4]float64{math.NaN()}}
		if length == 4 {
			for i := range box.Numbers {
				box.Numbers[i] = c.coordinate(leaf, entries[i])
			}
		}
		boxes, entries = append(boxes, box), entries[length:]
	}
	return boxes
}

// label names boxes from a column beside theirs that has a value for each.
func (c *columns) label(boxes []Box, node *parquet.Node, row int64) error {
	for _, beside := range node.Parent().Children {
		leaves := beside.Columns()
		if len(leaves) != 1 || !labelName.MatchString(beside.Name) || !c.describes(leaves[0]) || c.isLocked(leaves[0]) {
			continue
		}
		entries, err := c.file.Cursor(leaves[0]).Row(row)
		if err != nil {
			return err
		}
		if min(len(entries), maxBoxes) != len(boxes) {
			continue
		}
		for i := range boxes {
			if entries[i].Def == leaves[0].MaxDef() {
				boxes[i].Label = string(c.classes.AppendText(nil, leaves[0], entries[i].Value))
			}
		}
		return nil
	}
	return nil
}
