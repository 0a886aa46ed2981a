package overlay

import "testing"

func TestAFolderWhoseNameStartsLikeTheSourcesIsNotInIt(t *testing.T) {
	for _, c := range []struct {
		source, inRoot, name string
		isInSource           bool
	}{
		{"", "en/a.parquet", "en/a.parquet", true},
		{"en", "en/a.parquet", "a.parquet", true},
		{"en/a.parquet", "en/a.parquet", "", true},
		{"en", "en-US/a.parquet", "", false},
		{"en", "ena.parquet", "", false},
	} {
		o := &Overlay{base: base{InRoot: c.source}}
		if name, isInSource := o.inSource(c.inRoot); isInSource != c.isInSource || isInSource && name != c.name {
			t.Errorf("for the source %q, %s is %q, %t", c.source, c.inRoot, name, isInSource)
		}
	}
}
