package packed_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/parquetfs/parquetfs/internal/job"
	"github.com/parquetfs/parquetfs/internal/source"
	"github.com/parquetfs/parquetfs/internal/source/schema"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/sourcetest"
	"github.com/parquetfs/parquetfs/internal/view"
	"github.com/parquetfs/parquetfs/option"
)

// Few contents, of which some have one length, under names of which some are escaped alike.
func stockContent(r *rand.Rand) string {
	n := r.IntN(6)
	return strings.Repeat(fmt.Sprint(n), []int{0, 30, 30, 900, 900, 5000}[n])
}

func stockName(r *rand.Rand) string {
	return fmt.Sprintf([]string{"%d.txt", "%d.json", "\xff%d", "%%FF%d"}[r.IntN(4)], r.IntN(8))
}

func packStock(t *testing.T, r *rand.Rand, read option.Read, layout option.Write) (location string, want map[string]string) {
	dir, location, want := t.TempDir(), filepath.Join(t.TempDir(), "t.parquet"), map[string]string{}
	for range 30 {
		name := stockName(r)
		want[name] = stockContent(r)
		testutil.Check(t, os.WriteFile(filepath.Join(dir, name), []byte(want[name]), 0o644))
	}
	testutil.Must(job.Pack(t.Context(), dir, location, job.Options{Read: read, Write: layout}))
	return location, want
}

// editStock removes, moves, overwrites or touches about a third of some files.
func editStock(t *testing.T, r *rand.Rand, version view.Table, files map[string]string) (edits view.Edits) {
	taken := maps.Clone(files)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		id := testutil.Must(view.Resolve(t.Context(), version, name))
		put := view.Put{Path: name, From: id, Attr: testutil.Must(version.Stat(t.Context(), id))}
		other := stockName(r) + "+"
		_, isTaken := taken[other]
		switch choice := r.IntN(14); {
		case choice == 0:
			edits.Removed = append(edits.Removed, id)
			delete(files, name)
			continue
		case choice == 1 && !isTaken:
			put.Path, files[other], taken[other] = other, files[name], ""
			delete(files, name)
		case choice == 2 && !isTaken:
			files[other], taken[other] = stockContent(r), ""
			put = newFile(other, files[other])
		case choice == 3:
			files[name] = stockContent(r)
			put = newFile(name, files[name])
			put.From = id
		case choice != 4:
			continue
		}
		edits.Put = append(edits.Put, put)
	}
	return edits
}

// readable returns the files that can be read.
func readable(location string, read option.Read, names []string) map[string]string {
	opened := testutil.Must(source.Open([]string{location}, read))
	defer opened.Close()
	got := map[string]string{}
	for _, name := range names {
		if s := sourcetest.ShowPath(opened, name); s.Err == nil {
			got[name] = s.Content
		}
	}
	return got
}

func countHolders(location string, read option.Read) (count int) {
	opened := testutil.Must(source.Open([]string{location}, read))
	defer opened.Close()
	for _, f := range testutil.Must(opened.Files()) {
		sums, lengths := f.Cursor(f.Schema().Columns()[schema.ChecksumColumn]), f.Cursor(f.Schema().Columns()[schema.LengthColumn])
		for row := range f.Rows() {
			if testutil.Must(sums.Row(row))[0].Value != nil && testutil.Must(lengths.Row(row))[0].Int() > 0 {
				count++
			}
		}
	}
	return count
}

func TestEveryDuplicateKeepsAHolder(t *testing.T) {
	for i, name := range slices.Sorted(maps.Keys(sourcetest.TinyLayouts)) {
		t.Run(name, func(t *testing.T) {
			r, layout := rand.New(rand.NewPCG(uint64(i), 18)), sourcetest.TinyLayouts[name]
			read := option.Read{KeyFile: sourcetest.WriteKeyFile(t), CacheDir: t.TempDir()}
			layout.Dedupe = new(i%3 > 0)
			location, want := packStock(t, r, read, layout)
			always := *layout.Dedupe
			for step := range 14 {
				dedupes := step < 8 || r.IntN(2) == 0
				always = always && dedupes
				edit(t, location, read, option.Write{Dedupe: &dedupes}, func(v view.Table) view.Edits { return editStock(t, r, v, want) })
				if got := readable(location, read, slices.Collect(maps.Keys(want))); !maps.Equal(got, want) {
					t.Fatalf("after commit %d, %d of %d files can be read, or some are wrong: %v", step, len(got), len(want), problemsOf(t, location, read))
				}
				distinct := slices.DeleteFunc(slices.Compact(slices.Sorted(maps.Values(want))), func(s string) bool { return s == "" })
				if holders := countHolders(location, read); always && holders != len(distinct) {
					t.Fatalf("after commit %d, %d contents are stored %d times", step, len(distinct), holders)
				}
			}
			if problems := problemsOf(t, location, read); problems != nil {
				t.Error(problems)
			}
		})
	}
}

// What a damaged page has left can be read, and still can after a commit that takes holders away.
func TestDamageAmongDuplicatesSpreadsNoFurther(t *testing.T) {
	read := option.Read{CacheDir: t.TempDir()}
	r := rand.New(rand.NewPCG(18, 18))
	sound, all := packStock(t, r, read, option.Write{Dedupe: new(true), PageRowLimit: 7, SelfRefThreshold: new(int64(1000))})
	for column := schema.ModeColumn; column < schema.SharingColumnCount; column++ {
		for i, page := range pagesOf(t, sound, read, column) {
			t.Run(fmt.Sprintf("column %d/page %d", column, i), func(t *testing.T) {
				location := filepath.Join(t.TempDir(), "t.parquet")
				testutil.Check(t, os.WriteFile(location, testutil.Must(os.ReadFile(sound)), 0o644))
				flip(t, location, page.Offset+page.HeaderSize+r.Int64N(page.BodySize), r.IntN(8))
				left := readable(location, read, slices.Collect(maps.Keys(all)))
				for name, content := range all {
					got, ok := left[name]
					sharesWithPage := slices.ContainsFunc(page.names, func(other string) bool { return all[other] == content })
					if ok && got != content || !ok && !sharesWithPage {
						t.Fatalf("%q is wrong or lost, and the page has %q", name, page.names)
					}
				}
				edit(t, location, read, option.Write{}, func(v view.Table) (edits view.Edits) {
					for _, name := range slices.Sorted(maps.Keys(all))[:8] {
						edits.Removed = append(edits.Removed, testutil.Must(view.Resolve(t.Context(), v, name)))
						delete(left, name)
					}
					return edits
				})
				after := readable(location, read, slices.Collect(maps.Keys(all)))
				for name, content := range all {
					_, was := left[name]
					if got, is := after[name]; was && !is || is && got != content {
						t.Errorf("the commit has lost or changed %q: %v", name, problemsOf(t, location, read))
					}
				}
			})
		}
	}
}

func TestNewColumnsKeepTheSecretsThatTheyRepeat(t *testing.T) {
	read := option.Read{KeyFile: sourcetest.WriteKeyFile(t), CacheDir: t.TempDir()}
	location, _ := packStock(t, rand.New(rand.NewPCG(1, 1)), read, option.Write{FooterKey: "kf", ColumnKeys: map[string]string{"path": "kc", "file": "kc"}})
	edit(t, location, read, option.Write{Dedupe: new(true)}, func(view.Table) view.Edits {
		return view.Edits{Put: []view.Put{newFile("one", "same"), newFile("two", "same")}}
	})
	opened := testutil.Must(source.Open([]string{location}, read))
	defer opened.Close()
	f := testutil.Must(opened.Files())[0]
	keys := testutil.Must(f.Encryption()).ColumnKeys
	for _, column := range f.Schema().Columns()[schema.HardLinkColumn:schema.SharingColumnCount] {
		if key := keys[column.Path()]; string(key.Metadata) != "kc" {
			t.Errorf("%s is under the key %q", column.Path(), key.Metadata)
		}
	}
}

func TestATableCutOffBeforeSameAsGivesNoWrongBytes(t *testing.T) {
	read := option.Read{CacheDir: t.TempDir()}
	location, want := packStock(t, rand.New(rand.NewPCG(2, 2)), read, option.Write{Dedupe: new(true)})
	holders := countHolders(location, read)
	testutil.Check(t, os.Truncate(location, pagesOf(t, location, read, schema.SamePathColumn)[0].Offset))
	read.Salvage = true
	for name, got := range readable(location, read, slices.Collect(maps.Keys(want))) {
		if got != want[name] {
			t.Errorf("%q has the wrong bytes", name)
		} else if got != "" {
			holders--
		}
	}
	if holders != 0 {
		t.Errorf("%d holders were not saved", holders)
	}
}
