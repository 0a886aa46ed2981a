package foreign

import (
	"bytes"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"
)

func FuzzIndex(f *testing.F) {
	f.Add([]byte("\n\x00\x01\x00\x07"), int64(1), uint8(0))
	f.Add([]byte(".png .bin \n\x00\x01\x01\x80\x01\x01\x00\x00\x00\x00\x02\x02\x09"), int64(2), uint8(1))
	f.Fuzz(func(t *testing.T, data []byte, rows int64, depth uint8) {
		if rows < 0 {
			return // the footer's parser refuses it
		}
		slots, extensions := parseIndex(data, rows, int(depth))
		for i := range slots {
			s := &slots[i]
			if int64(s.row) >= rows || int(s.nth) > i || (s.nth == 0) != (s.rep == 0) || s.rep > depth || int(s.extension) > len(extensions) || s.size.Load() < 0 {
				t.Fatalf("slot %d is %+v", i, s)
			}
		}
		if slots == nil {
			return
		}
		saved := appendIndex(nil, slots, extensions)
		if slots, extensions = parseIndex(saved, rows, int(depth)); !bytes.Equal(saved, appendIndex(nil, slots, extensions)) {
			t.Fatalf("%q does not survive being saved", data)
		}
	})
}

func TestPruneKeepsTheNewest(t *testing.T) {
	dir := t.TempDir()
	for i := range 5 {
		path := filepath.Join(dir, strconv.Itoa(i))
		if err := os.WriteFile(path, make([]byte, 5000), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := os.Chtimes(path, time.Time{}, time.Unix(int64(i), 0)); err != nil {
			t.Fatal(err)
		}
	}
	prune(dir, 12_000)
	if left, _ := os.ReadDir(dir); len(left) != 2 || left[0].Name() != "3" {
		t.Errorf("left: %v", left)
	}
}
