package chunk

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/parquetfs/parquetfs/internal/testutil"
)

type entry struct {
	def, rep int
	value    []byte
}

// vector is a column and the pages that pyarrow cut it into.
type vector struct {
	Shape     string `json:"shape"`
	Seed      uint64 `json:"seed"`
	Rows      int    `json:"rows"`
	MinLength uint64 `json:"min_length"`
	MaxLength uint64 `json:"max_length"`
	Min       int64  `json:"min_size"`
	Max       int64  `json:"max_size"`
	NormLevel int    `json:"norm_level"`
	Pages     []int  `json:"entries_per_page"`
}

// next is SplitMix64.
func (v *vector) next() uint64 {
	v.Seed += 0x9E3779B97F4A7C15
	z := (v.Seed ^ v.Seed>>30) * 0xBF58476D1CE4E5B9
	z = (z ^ z>>27) * 0x94D049BB133111EB
	return z ^ z>>31
}

func (v *vector) value() []byte {
	length := uint64(8)
	if strings.HasSuffix(v.Shape, "binary") {
		length = v.MinLength + v.next()%(v.MaxLength-v.MinLength+1)
	}
	var value []byte
	for uint64(len(value)) < length {
		value = binary.LittleEndian.AppendUint64(value, v.next())
	}
	return value[:length]
}

func (v *vector) row() []entry {
	present := strings.Count(v.Shape, "optional")
	switch {
	case present == 0:
		return []entry{{value: v.value()}}
	case !strings.Contains(v.Shape, "list"):
		if v.next()%10 == 0 {
			return []entry{{def: present - 1}}
		}
		return []entry{{def: present, value: v.value()}}
	case v.next()%10 == 0:
		return []entry{{}}
	}
	var list []entry
	for i := range v.next() % 8 {
		list = append(list, entry{3, min(int(i), 1), v.value()})
	}
	if list == nil {
		return []entry{{def: 1}}
	}
	return list
}

func feedFrom(t *testing.T) func(*Column, int, int, []byte) bool {
	return func(c *Column, def, rep int, value []byte) bool {
		cut, err := c.FeedFrom(def, rep, bytes.NewReader(value), int64(len(value)))
		if err != nil {
			t.Fatal(err)
		}
		return cut
	}
}

func newColumn(t testing.TB, o Options, hasDef, hasRep bool) *Column {
	t.Helper()
	c, err := NewColumn(o, hasDef, hasRep)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestColumnCutsWherePyarrowDoes(t *testing.T) {
	text, err := os.ReadFile(testutil.Testdata("chunk-vectors.json"))
	if err != nil {
		t.Fatal(err)
	}
	var vectors []vector
	if err := json.Unmarshal(text, &vectors); err != nil || len(vectors) == 0 {
		t.Fatalf("%d vectors, %v", len(vectors), err)
	}
	for name, feed := range map[string]func(*Column, int, int, []byte) bool{"Feed": (*Column).Feed, "FeedFrom": feedFrom(t)} {
		for _, v := range vectors {
			label := fmt.Sprintf("%s, seed %d", v.Shape, v.Seed)
			c := newColumn(t, Options{v.Min, v.Max, v.NormLevel}, strings.Contains(v.Shape, "optional"), strings.Contains(v.Shape, "list"))
			pages := []int{0}
			for range v.Rows {
				for _, e := range v.row() {
					if feed(c, e.def, e.rep, e.value) && pages[len(pages)-1] > 0 {
						pages = append(pages, 0)
					}
					pages[len(pages)-1]++
				}
			}
			if !slices.Equal(pages, v.Pages) {
				t.Errorf("%s of %s:\n got %v\nwant %v", name, label, pages, v.Pages)
			}
		}
	}
}

func TestTablesAreArrows(t *testing.T) {
	if first, last := gearTables()[0][0], gearTables()[7][255]; first != 0xf09f35a563783945 || last != 0x8df9314914f0857e {
		t.Errorf("tables run from %x to %x", first, last)
	}
}

type countingReader struct {
	io.ReaderAt
	read int
}

func (c *countingReader) ReadAt(p []byte, off int64) (int, error) {
	c.read += len(p)
	return c.ReaderAt.ReadAt(p, off)
}

func TestFeedFromSkipsTheMiddle(t *testing.T) {
	value := &countingReader{ReaderAt: bytes.NewReader(noise(1, 16<<20))}
	cut, err := newColumn(t, DefaultOptions(), true, false).FeedFrom(1, 0, value, 16<<20)
	if err != nil || !cut || value.read > 1<<20 {
		t.Errorf("cut %v after reading %d bytes: %v", cut, value.read, err)
	}
}

func TestFeedFromReportsAShortValue(t *testing.T) {
	_, err := newColumn(t, DefaultOptions(), false, false).FeedFrom(0, 0, strings.NewReader("short"), 1<<20)
	if !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %v", err)
	}
}

func TestValidateGivesTheRange(t *testing.T) {
	for o, want := range map[Options]string{
		DefaultOptions():         "",
		{0, math.MaxInt64, 0}:    "",
		{256 << 10, 1 << 20, 14}: "",
		{0, 1, -1}:               "",
		{-1, 100, 0}:             "at least 0",
		{100, 100, 0}:            "greater than the minimum, 100",
		{256 << 10, 1 << 20, 15}: "from -48 to 14",
		{0, 1, 0}:                "from -63 to -1",
		{0, 1, math.MinInt}:      "from -63 to -1",
	} {
		_, err := NewColumn(o, false, false)
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", o, err, want)
		}
	}
}

func noise(seed byte, n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(b)
	return b
}

func BenchmarkFeed(b *testing.B) {
	data := noise(1, 1<<20)
	for _, size := range []int{0, 8, 72} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			c := newColumn(b, DefaultOptions(), true, false)
			for i := 0; b.Loop(); i += size {
				c.Feed(1, 0, data[i&(1<<19-1):][:size])
			}
		})
	}
}
