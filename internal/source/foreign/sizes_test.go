package foreign

import (
	"bytes"
	"testing"
)

func FuzzSlots(f *testing.F) {
	f.Add([]byte("\n\x00\x01\x00\x07"), int64(1), uint8(0))
	f.Add([]byte(".png .bin \n\x00\x01\x01\x80\x01\x01\x00\x00\x00\x00\x02\x02\x09"), int64(2), uint8(1))
	f.Fuzz(func(t *testing.T, data []byte, rows int64, depth uint8) {
		if rows < 0 {
			return // the footer's parser refuses it
		}
		slots, extensions := parseSlots(data, rows, int(depth))
		for i := range slots {
			s := &slots[i]
			if int64(s.row) >= rows || int(s.nth) > i || (s.nth == 0) != (s.rep == 0) || s.rep > depth || int(s.extension) > len(extensions) || s.size.Load() < 0 {
				t.Fatalf("slot %d is %+v", i, s)
			}
		}
		if slots == nil {
			return
		}
		saved := appendSlots(nil, slots, extensions)
		slots, extensions = parseSlots(saved, rows, int(depth))
		if !bytes.Equal(saved, appendSlots(nil, slots, extensions)) {
			t.Fatalf("%q does not survive being saved", data)
		}
	})
}
