package foreign

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/view"
	"github.com/parquetfs/parquetfs/option"
)

// sampleIndex returns a table whose index is yet to be built.
func sampleIndex(t testing.TB) *indexed {
	env, err := datafile.NewEnv(option.Read{CacheDir: t.TempDir(), Columns: []string{"file"}, Metadata: true})
	testutil.Check(t, err)
	t.Cleanup(func() { _ = env.Close() })
	path := testutil.Testdata("sample.parquet")
	object, err := env.Store.Open(path)
	testutil.Check(t, err)
	file, err := env.Open(object, path, filepath.Dir(path))
	testutil.Check(t, err)
	shards := []Shard{{Location: path, Info: object.Info(), Read: func(*datafile.Env) (*datafile.File, error) { return file, nil }}}
	table := newIndexed(env, shards, datafile.Place{Path: "."})
	testutil.Check(t, table.file.identify(env.Options, shards, nil))
	return table
}

func TestFullDiskLeavesATableToMemory(t *testing.T) {
	full, err := os.OpenFile("/dev/full", os.O_RDWR, 0)
	if err != nil {
		testutil.Missing(t, "there is no /dev/full")
	}
	defer full.Close()
	if err := sampleIndex(t).build(full, newMemoryFile); err != errNoIndex { //nolint:errorlint // it is never wrapped
		t.Errorf("got %v", err)
	}
}

// FuzzNameIndex changes an index behind its digests.
func FuzzNameIndex(f *testing.F) {
	table, built := sampleIndex(f), new(memoryFile)
	testutil.Check(f, table.build(built, newMemoryFile))
	testutil.Check(f, table.attach(built))
	var whole []byte
	for block := range slices.Chunk(built.data, blockSize) {
		whole = append(whole, block[:blockData]...)
	}
	s := table.names.summary
	text, _ := json.Marshal(s)
	for _, at := range []int64{0, blockData, s.SlotStarts, s.FolderList, s.Children, s.EntryMap - 40, s.EntryMap, s.Buckets[0].Offset} {
		f.Add(uint32(at), []byte{0xff, 0x7f}, text)
	}
	f.Fuzz(func(t *testing.T, at uint32, patch, summary []byte) {
		data := slices.Concat(whole, summary, make([]byte, blockData))
		binary.LittleEndian.PutUint64(data, uint64(len(whole)))
		binary.LittleEndian.PutUint64(data[8:], uint64(len(whole)+len(summary)))
		copy(data[int(at)%len(whole):], patch)
		names, err := parseNameIndex(func(number int64) ([]byte, error) {
			if number >= int64(len(data)/blockData) {
				return nil, errBadIndex
			}
			return data[number*blockData:][:blockData], nil
		}, table.file.key, 1)
		if err != nil {
			return
		}
		tree := newIndexed(table.env, table.sources, datafile.Place{Path: "."})
		tree.names = names
		for id := view.Root; id <= view.ID(s.Entries); id++ {
			_, _ = tree.Stat(t.Context(), id)
			_, _ = tree.Origin(t.Context(), id)
			_ = tree.List(t.Context(), id, 0, func(e view.Entry) bool {
				if found, err := tree.Lookup(t.Context(), id, e.Name); err == nil {
					if saved, err := names.entryOf(found); err != nil || !bytes.Equal(saved.text, []byte(e.Name)) {
						t.Fatalf("looking up %q gave %q, %v", e.Name, saved.text, err)
					}
				}
				return true
			})
		}
	})
}
