package packed_test

import (
	"bytes"
	"os"
	"slices"
	"testing"

	"github.com/parquetfs/parquetfs/internal/checksum"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/sparsetest"
	"github.com/parquetfs/parquetfs/internal/view"
	"github.com/parquetfs/parquetfs/option"
)

func dataOf(t *testing.T, tree view.Tree, id view.ID) (stretches []view.Range) {
	for off := int64(0); ; {
		data := testutil.Must(tree.Data(t.Context(), id, off))
		if data.Size == 0 {
			return stretches
		}
		stretches, off = append(stretches, data), data.Off+data.Size
	}
}

// look shows a table to a function, in the course of a commit of nothing.
func look(t *testing.T, location string, read option.Read, name string, at func(view.Table, view.ID)) {
	edit(t, location, read, option.Write{}, func(version view.Table) view.Edits {
		at(version, testutil.Must(view.Resolve(t.Context(), version, name)))
		return view.Edits{}
	})
}

func TestACommitOfASparseFileCostsOnlyItsData(t *testing.T) {
	for name, layout := range map[string]option.Write{
		"inline": {}, "v2 at fixed sizes": {PageVersion: 2, Chunking: "off"}, "arrow": {Chunking: "arrow"}, "self-reference": {Format: "file"},
		"gcm": {FooterKey: "kf"}, "ctr self-reference": {Format: "file", FooterKey: "kf", Cipher: "ctr"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			location, read := packFiles(t, layout, map[string][]byte{"a": {1}, "disk": {3}, "z": {2}})
			const size = 900 << 20
			var inodes []uint64
			rewrite := func(unchanged []view.Range, stretches ...view.Range) (compressed int64) {
				content := &sparsetest.Content{Size: size, Stretches: stretches}
				written := edit(t, location, read, option.Write{}, func(version view.Table) view.Edits {
					put := newFile("disk", "")
					put.Content, put.Attr.Size = content, size
					put.From, put.Unchanged = testutil.Must(view.Resolve(t.Context(), version, "disk")), unchanged
					return view.Edits{Put: []view.Put{put}}
				})
				if n := content.Read.Load(); n > 3<<20 || len(problemsOf(t, location, read)) > 0 {
					t.Errorf("the commit read %d bytes, or the table has problems", n)
				}
				look(t, location, read, "disk", func(version view.Table, id view.ID) {
					attr, file := testutil.Must(version.Stat(t.Context(), id)), view.Content(t.Context(), version, id, size)
					if got := dataOf(t, version, id); !slices.Equal(got, stretches) || attr.Holes < size-2<<20 || slices.Contains(inodes, attr.Ino) {
						t.Errorf("the data is at %v, want %v; %+v", got, stretches, attr)
					}
					inodes = append(inodes, attr.Ino)
					testutil.Check(t, checksum.Verify(file, size, testutil.Must(checksum.Of(content, size))))
					around := make([]byte, 5<<20)
					testutil.Must(file.ReadAt(around, 497<<20))
					if !bytes.Equal(around, content.Bytes(497<<20, 5<<20)) {
						t.Error("a read across holes gives other bytes")
					}
				})
				return written.Compressed
			}
			middle, first, last := view.Range{Off: 500<<20 + 1, Size: 1 << 20}, view.Range{Size: 9000}, view.Range{Off: size - 77, Size: 77}
			whole := rewrite(nil, middle)
			filled := rewrite([]view.Range{{Off: first.Size, Size: last.Off - first.Size}}, first, middle, last)
			punched := rewrite([]view.Range{{Size: middle.Off}, {Off: 600 << 20, Size: 300 << 20}}, first, last)
			if whole > middle.Size+10 || filled > 200<<10 || punched > 10<<10 {
				t.Errorf("the commits compressed %d, %d and %d bytes", whole, filled, punched)
			}
		})
	}
}

func TestADamagedHoleIsDataThatFails(t *testing.T) {
	for name, layout := range map[string]option.Write{"inline": {}, "self-reference": {Format: "file"}} {
		location, read := packFiles(t, layout, map[string][]byte{"disk": {3}})
		edit(t, location, read, option.Write{}, func(version view.Table) view.Edits {
			put := newFile("disk", "")
			put.Content, put.Attr.Size = &sparsetest.Content{Size: 8 << 20}, 8<<20
			put.From = testutil.Must(view.Resolve(t.Context(), version, "disk"))
			return view.Edits{Put: []view.Put{put}}
		})
		const frameStart, firstZero = "\x28\xb5\x2f\xfd\x84\x38", 13
		flip(t, location, int64(bytes.LastIndex(testutil.Must(os.ReadFile(location)), []byte(frameStart)))+firstZero, 0)
		look(t, location, read, "disk", func(version view.Table, id view.ID) {
			_, err := version.ReadAt(t.Context(), id, make([]byte, 10), 7<<20)
			if got := dataOf(t, version, id); err == nil || !slices.Equal(got, []view.Range{{Off: 6 << 20, Size: 2 << 20}}) {
				t.Errorf("%s: the data is at %v, and reading it gives %v", name, got, err)
			}
		})
		if len(problemsOf(t, location, read)) == 0 {
			t.Errorf("%s: the table passes", name)
		}
	}
}
