package parquet

// Incomplete returns an error that says what may be missing, if the file was
// salvaged without a sound footer.
func (f *File) Incomplete() error { return f.incomplete }
