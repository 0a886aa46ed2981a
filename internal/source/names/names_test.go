package names

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/parquetfs/parquetfs/internal/cache"
	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/view"
)

var testSidecars = []string{"txt", "m.txt"}

// randomFiles asks for names that meet each other, each other's marks and sidecars.
func randomFiles(seed uint64, count int) (files []Entry) {
	r, row := rand.New(rand.NewPCG(seed, 0)), int64(0)
	for range count {
		row += r.Int64N(2)
		stem := []string{"a", "a.m", ".b", fmt.Sprint(r.IntN(count)), strings.Repeat("x", 245+r.IntN(5))}[r.IntN(5)]
		for range r.IntN(5) / 2 {
			stem += fmt.Sprint("~", []int64{row, r.Int64N(4), row + 1}[r.IntN(3)])
		}
		name := stem + []string{"", ".txt", ".png", ".t~1"}[r.IntN(4)]
		files = append(files, Entry{Name: name[:min(len(name), view.MaxName)], Row: row, Kind: File, Priority: Stored + Priority(r.IntN(2))})
	}
	return files
}

func fillWith(files []Entry) Fill {
	return func(b *Builder) (Result, error) {
		b.Attach([]byte("attached"))
		for _, e := range files {
			b.Add(Root, e.Name, &e)
		}
		return Result{Keep: true}, b.Settle([]string{"a~1"}, nil, func(uint32, *Entry) {})
	}
}

// model is the rules as the manual gives them. It returns each file's name, then its sidecars'.
func model(files []Entry) [][]string {
	taken, given := map[string]bool{"a~1": true}, make([][]string, len(files))
	take := func(name string) string {
		if taken[name] || len(name) > view.MaxName {
			return ""
		}
		taken[name] = true
		return name
	}
	wanted := func(i, nth int) string {
		if nth == 0 {
			return files[i].Name
		}
		return naming.Stem(given[i][0]) + "." + testSidecars[nth-1]
	}
	renameLosers := func() {
		for i, e := range files {
			for nth := range given[i] {
				for attempt := 0; given[i][nth] == ""; attempt++ {
					given[i][nth] = take(naming.WithRow(wanted(i, nth), e.Row, attempt))
				}
			}
		}
	}
	for _, priority := range []Priority{Stored, MadeUp} {
		for i, e := range files {
			if e.Priority == priority {
				given[i] = []string{take(e.Name)}
			}
		}
	}
	renameLosers()
	for nth := range testSidecars {
		for i := range files {
			given[i] = append(given[i], take(wanted(i, nth+1)))
		}
	}
	renameLosers()
	return given
}

func TestNamesAreThoseOfTheModel(t *testing.T) {
	for seed := range testutil.Repeats[uint64](100, 1000) {
		files := randomFiles(seed, 5+int(seed%50))
		spec := Spec{Key: []byte("key"), Sidecars: testSidecars, Cache: cache.New(1 << 20)}
		if seed == 0 { // enough to spill
			files, spec.Path = randomFiles(seed, 20_000), filepath.Join(t.TempDir(), "index")
		}
		x := testutil.Must(Build(spec, fillWith(files)))
		root, listed := testutil.Must(x.Entry(Root)), 0
		testutil.Check(t, x.Children(&root, 0, func(position uint64, child uint32) bool {
			listed++
			return uint64(child) == position+1
		}))
		if listed != len(files) {
			t.Fatalf("seed %d: %d of %d are listed in order", seed, listed, len(files))
		}
		for i, want := range model(files) {
			for nth, name := range want {
				if got, found, err := x.Find(Root, name); got != (Holder{uint32(i + 1), nth - 1}) || !found || err != nil {
					t.Fatalf("seed %d: %q is held by %v (%t, %v), want %d and %d", seed, name, got, found, err, i+1, nth-1)
				}
			}
		}
		testutil.Check(t, x.Close())
	}
}

func inMemory(t testing.TB, spec *Spec) (data []byte) {
	built := new(memory)
	_, err := spec.write(built, "", fillWith(randomFiles(1, 40)))
	testutil.Check(t, err)
	for _, block := range built.blocks {
		data = append(data, block[:]...)
	}
	return data
}

func TestAFileHasTheBytesOfMemory(t *testing.T) {
	spec := Spec{Path: filepath.Join(t.TempDir(), "index"), Key: []byte("key"), Sidecars: testSidecars}
	testutil.Check(t, testutil.Must(Build(spec, fillWith(randomFiles(1, 40)))).Close())
	if !slices.Equal(testutil.Must(os.ReadFile(spec.Path)), inMemory(t, &spec)) {
		t.Error("they differ")
	}
	spec.Key = []byte("other")
	if _, ok := Load(spec); ok {
		t.Error("a stale index was loaded")
	}
}

func TestAFullDiskLeavesAnIndexToMemory(t *testing.T) {
	full, err := os.OpenFile("/dev/full", os.O_RDWR, 0)
	if err != nil {
		testutil.Missing(t, "there is no /dev/full")
	}
	defer full.Close()
	if _, err := new(Spec).write(full, "", fillWith(nil)); !errors.Is(err, errNoRoom) {
		t.Errorf("got %v", err)
	}
	if x, err := Build(Spec{Path: "/dev/full/index"}, fillWith(nil)); err != nil || !x.InMemory() {
		t.Errorf("got %v", err)
	}
}

// FuzzIndex changes an index behind its digests.
func FuzzIndex(f *testing.F) {
	spec := &Spec{Key: []byte("key"), Sidecars: testSidecars}
	whole := inMemory(f, spec)
	for at := 0; at < len(whole); at += 397 {
		f.Add(uint32(at), []byte{0xff, 0x7f})
	}
	f.Fuzz(func(t *testing.T, at uint32, patch []byte) {
		data, m := slices.Clone(whole), new(memory)
		copy(data[int(at)%len(data):], patch)
		_, _ = m.WriteAt(data, 0)
		x, err := parseIndex(spec, m.block)
		if err != nil {
			return
		}
		_, _ = x.Attachment(0)
		_, _ = x.Filter(func(row int64) bool { return row%2 == 0 })
		_ = x.Each(func(number uint32, e *Entry) {
			_, _ = x.Path(number)
			_ = x.Children(e, 0, func(uint64, uint32) bool { return true })
			holder, found, _ := x.Find(e.Parent, e.Name)
			if other, _ := x.Entry(holder.Entry); found && holder.Sidecar < 0 && other.Name != e.Name {
				t.Fatalf("looking up %q gave %q", e.Name, other.Name)
			}
		})
	})
}
