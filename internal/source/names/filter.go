package names

import (
	"github.com/RoaringBitmap/roaring/v2"
)

// Filter is the entries of an index that are left when some rows are rejected. Those
// that are not still hold their names. It can be stored as a gob.
type Filter struct {
	Shown *roaring.Bitmap
	// Subdirectories counts the shown ones, of each directory that has any.
	Subdirectories map[uint32]uint32
}

// Filter keeps the entries of some rows, and the directories that lead to them.
func (x *Index) Filter(keeps func(row int64) bool) (*Filter, error) {
	f := &Filter{Shown: roaring.BitmapOf(Root), Subdirectories: map[uint32]uint32{}}
	var failure error
	err := x.Each(func(number uint32, e *Entry) {
		if failure == nil && (e.Kind == Generated || e.HasRow() && keeps(e.Row)) {
			failure = f.show(x, number, *e)
		}
	})
	if err != nil {
		return nil, err
	}
	return f, failure
}

// show adds an entry, and the directories above it.
func (f *Filter) show(x *Index, number uint32, e Entry) error {
	for f.Shown.CheckedAdd(number) {
		if e.IsDir() {
			f.Subdirectories[e.Parent]++
		}
		number = e.Parent
		if f.Shown.Contains(number) {
			break
		}
		parent, err := x.Entry(number)
		if err != nil {
			return err
		}
		e = parent
	}
	return nil
}
