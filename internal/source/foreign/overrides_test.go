package foreign

import (
	"bytes"
	"encoding/gob"
	"reflect"
	"testing"

	"github.com/parquetfs/parquetfs/internal/testutil"
)

// These types restate docs/format.md, and must not follow a rename in the product.
type (
	format1Time struct{ Seconds, Nanoseconds int64 }
	format1Cell struct {
		Row          int64
		Payload, Nth int
	}
	format1Attributes struct {
		Mode, UID, GID uint32
		Mtime          format1Time
	}
	format1Override struct {
		Cell            format1Cell
		Path            string
		Attributes      *format1Attributes
		Added, Numbered bool
	}
	format1Overrides struct {
		Mtime             format1Time
		Raw               bool
		Rows, Directories []format1Override
	}
)

// A gob drops a field that its reader lacks, so every field here is set.
func TestOverridesKeepEveryFieldOfFormat1(t *testing.T) {
	one := format1Override{format1Cell{3, 4, 5}, "a/b", &format1Attributes{6, 7, 8, format1Time{9, 10}}, true, true}
	stored := format1Overrides{format1Time{1, 2}, true, []format1Override{one}, []format1Override{one}}
	data := bytes.NewBuffer([]byte{1})
	testutil.Check(t, gob.NewEncoder(data).Encode(stored))

	got := testutil.Must(decodeOverrides(data.Bytes()))
	own := override{
		Cell: cell{Row: 3, Payload: 4, Nth: 5}, Path: "a/b", Added: true, Numbered: true,
		Attributes: &attributes{Mode: 6, UID: 7, GID: 8, Mtime: instant{Seconds: 9, Nanoseconds: 10}},
	}
	if want := (&overrides{Mtime: instant{1, 2}, Raw: true, Rows: []override{own}, Directories: []override{own}}); !reflect.DeepEqual(got, want) {
		t.Errorf("read %+v", got)
	}

	var back format1Overrides
	written := testutil.Must(got.encode())
	testutil.Check(t, gob.NewDecoder(bytes.NewReader(written[1:])).Decode(&back))
	if written[0] != 1 || !reflect.DeepEqual(back, stored) {
		t.Errorf("wrote version %d of %+v", written[0], back)
	}
}
