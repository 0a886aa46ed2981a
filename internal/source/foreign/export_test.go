package foreign

// TakeAllForLarge gives every table an index on disk, until undo is called.
func TakeAllForLarge() (undo func()) {
	before := largeRows
	largeRows = 0
	return func() { largeRows = before }
}
