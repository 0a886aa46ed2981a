package packed_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/parquetfs/parquetfs/internal/job"
	"github.com/parquetfs/parquetfs/internal/job/extract"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source"
	"github.com/parquetfs/parquetfs/internal/source/schema"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/sourcetest"
	"github.com/parquetfs/parquetfs/internal/view"
	"github.com/parquetfs/parquetfs/option"
)

// variedTree has something in every column. No two files have the same bytes.
func variedTree(t *testing.T) string {
	top, random := t.TempDir(), rand.New(rand.NewPCG(1, 4))
	for i := range 42 {
		dir := filepath.Join(top, []string{".", "a", "a/deep/er", "a.b", "m\xff", "z"}[i%6])
		name := filepath.Join(dir, fmt.Sprintf([]string{"f%02d.txt", "g%02d", "\xfe%02d", "100%%-%02d"}[i%4], i))
		testutil.Check(t, os.MkdirAll(dir, 0o755))
		if i%11 == 5 {
			testutil.Check(t, os.Symlink(fmt.Sprint("to ", i), name))
			continue
		}
		testutil.Check(t, os.WriteFile(name, []byte(strings.Repeat(fmt.Sprintln("file", i), 1+random.IntN(50))), 0o640+os.FileMode(i%2)))
		if i%9 == 0 && unix.Setxattr(name, "user.n", []byte{byte(i)}, 0) != nil {
			testutil.Missing(t, "the temporary directory has no xattrs")
		}
	}
	return top
}

// storedPage is a page of a table, and the entries that have cells in it.
type storedPage struct {
	parquet.PageHeader
	file  string
	names []string
}

func pagesOf(t *testing.T, location string, read option.Read, column int) (pages []storedPage) {
	opened := testutil.Must(source.Open([]string{location}, read))
	defer opened.Close()
	names := map[string]map[int64]string{}
	note := func(name string, e view.Entry) error {
		origin := testutil.Must(opened.Origin(t.Context(), e.ID))
		if names[origin.File.Location] == nil {
			names[origin.File.Location] = map[int64]string{}
		}
		names[origin.File.Location][origin.Row] = name
		return nil
	}
	testutil.Check(t, errors.Join(note(".", view.Entry{ID: view.Root}), view.Walk(t.Context(), opened, view.Root, ".", note)))
	for _, f := range testutil.Must(opened.Files()) {
		node := f.Schema().Columns()[column]
		for i, group := range f.RowGroups() {
			stream, row := testutil.Must(f.Pages(i, node)), group.FirstRow
			for h, err := stream.NextHeader(); !errors.Is(err, io.EOF); h, err = stream.NextHeader() {
				testutil.Check(t, err)
				page, first, rows := storedPage{PageHeader: h, file: f.Location}, group.FirstRow, group.Rows
				if h.Type != parquet.DictionaryPage { // no row has two xattrs
					first, rows, row = row, int64(h.Entries), row+int64(h.Entries)
				}
				for r := range rows {
					page.names = append(page.names, names[f.Location][first+r])
				}
				pages = append(pages, page)
			}
		}
	}
	return pages
}

func flip(t *testing.T, name string, at int64, bit int) {
	data := testutil.Must(os.ReadFile(name))
	data[at] ^= 1 << bit
	testutil.Check(t, os.WriteFile(name, data, 0o644))
}

// extracted copies a table out, and returns what arrived and what was reported.
func extracted(t *testing.T, location string, read option.Read) (map[string]string, *view.Tally) {
	opened := testutil.Must(source.Open([]string{location}, read))
	defer opened.Close()
	out, tally, got := filepath.Join(t.TempDir(), "out"), new(view.Tally), map[string]string{}
	testutil.Check(t, extract.Into(t.Context(), out, opened, extract.Options{Problem: tally.Add, Notify: func(string) {}, Progress: func(int64) {}}))
	testutil.Check(t, filepath.WalkDir(out, func(path string, e fs.DirEntry, err error) error {
		switch name := testutil.Must(filepath.Rel(out, path)); {
		case err != nil || e.IsDir():
			got[name] = ""
		case e.Type() == fs.ModeSymlink:
			got[name] = testutil.Must(os.Readlink(path))
		default:
			got[name] = string(testutil.Must(os.ReadFile(path)))
		}
		return err
	}))
	return got, tally
}

func problemsOf(t *testing.T, location string, read option.Read) (problems []error) {
	opened := testutil.Must(source.Open([]string{location}, read))
	defer opened.Close()
	testutil.Must(job.Verify(t.Context(), opened, func(err error) { problems = append(problems, err) }, nil))
	return problems
}

// edit commits the edits that change makes to the version in place.
func edit(t *testing.T, location string, read option.Read, flags option.Write, change func(view.Table) view.Edits) view.Written {
	t.Helper()
	opened := testutil.Must(source.OpenWritable(location, read, flags))
	defer opened.Close()
	version := testutil.Must(opened.Open(nil))
	defer version.Close()
	return commit(t, location, version, change(version))
}

func newFile(name, content string) view.Put {
	return view.Put{Path: name, Attr: view.Attr{Mode: syscall.S_IFREG | 0o644, Size: int64(len(content))}, Content: strings.NewReader(content)}
}

// damageCase is a table with one damaged page.
type damageCase struct {
	location string
	read     option.Read
	column   int
	page     storedPage
	want     map[string]sourcetest.Shown
}

// missing checks an extraction, and returns the names that it lacks.
func (c *damageCase) missing(t *testing.T) (missing []string) {
	got, tally := extracted(t, c.location, c.read)
	for name, s := range c.want {
		if content, found := got[name]; !found {
			missing = append(missing, name)
		} else if content != s.Content {
			t.Errorf("%q holds %.40q", name, content)
		}
	}
	if count, _, _ := tally.Count(); int(count) != len(missing) || len(got)+len(missing) != len(c.want) {
		t.Errorf("%d entries arrived and %d are reported lost, but %q are", len(got), count, missing)
	}
	slices.Sort(missing)
	return missing
}

// checkListings resumes each listing after every entry, as a mount may.
func (c *damageCase) checkListings(t *testing.T, missing []string) {
	opened := testutil.Must(source.Open([]string{c.location}, c.read))
	defer opened.Close()
	listed := map[string]bool{".": true}
	walked := view.Walk(t.Context(), opened, view.Root, ".", func(name string, e view.Entry) error {
		listed[name] = true
		if testutil.Must(view.Resolve(t.Context(), opened, name)) != e.ID || e.Type != c.want[name].Attr.Mode&syscall.S_IFMT {
			t.Errorf("%q is listed as %+v", name, e)
		}
		return nil
	})
	for name, s := range c.want {
		id, err := view.Resolve(t.Context(), opened, name)
		if !listed[name] && (err == nil || view.IsAnswer(err) || walked == nil || !slices.Contains(missing, name)) {
			t.Errorf("%q is not listed; a lookup gives %v, and the walk %v", name, err, walked)
		}
		if !listed[name] || !s.IsDir() {
			continue
		}
		all, ended := view.Entries(t.Context(), opened, id)
		for other := range c.want {
			if !listed[other] && filepath.Dir(other) == name && view.IsComplete(ended) {
				t.Errorf("the listing of %q lacks %q, and ends in %v", name, other, ended)
			}
		}
		for i, e := range all {
			var rest []view.Entry
			err := opened.List(t.Context(), id, e.Next, func(e view.Entry) bool { rest = append(rest, e); return true })
			if !slices.Equal(rest, all[i+1:]) || (err == nil) != (ended == nil) {
				t.Errorf("after %q in %q come %v and %v", e.Name, name, rest, err)
			}
		}
	}
}

func (c *damageCase) checkSalvage(t *testing.T, missing []string) {
	read := c.read
	read.Salvage = true
	got, _ := extracted(t, c.location, read)
	if slices.Contains([]int{schema.OffsetColumn, schema.SizeColumn, schema.InlineColumn, schema.LinkTargetColumn}, c.column) {
		return
	}
	for _, name := range missing {
		s := c.want[name]
		unprovable := c.column == schema.ChecksumColumn && len(s.Content) > selfRefThreshold && strings.Contains(t.Name(), "snappy")
		if c.column <= schema.RawPathColumn {
			name = ""
			for found, content := range got {
				if strings.HasPrefix(found, "lost+found/") && content == s.Content {
					name = found
				}
			}
		}
		if !s.IsDir() && got[name] != s.Content && !unprovable {
			t.Errorf("%.20q was not salvaged", s.Content)
		}
	}
}

// checkCommits adds a file beside each one of the page, and then repairs the table.
func (c *damageCase) checkCommits(t *testing.T, missing []string) {
	edit(t, c.location, c.read, option.Write{}, func(version view.Table) (edits view.Edits) {
		for _, name := range []string{c.page.names[len(c.page.names)/2] + "+", "~last"} {
			if version.Allow(t.Context(), view.Proposal{Action: view.Add, Path: name}) == nil {
				edits.Put, c.want[name] = append(edits.Put, newFile(name, name)), sourcetest.Shown{Content: name}
			}
		}
		edits.Put, c.want["!"] = append(edits.Put, newFile("!", "!")), sourcetest.Shown{Content: "!"}
		if version.Allow(t.Context(), view.Proposal{Action: view.Add, Path: "!"}) != nil {
			t.Fatal("a name before all others is refused")
		}
		return edits
	})
	if after := c.missing(t); !slices.Equal(after, missing) {
		t.Fatalf("%q were lost before a commit, and %q after it", missing, after)
	}
	if len(missing) > 0 && len(problemsOf(t, c.location, c.read)) == 0 {
		t.Error("the table verifies with its damage")
	}
	if c.column <= schema.RawPathColumn && len(missing) > 0 || c.column == schema.PathColumn {
		return
	}
	edit(t, c.location, c.read, option.Write{}, func(version view.Table) (edits view.Edits) {
		for _, name := range c.page.names {
			id, s := testutil.Must(view.Resolve(t.Context(), version, name)), c.want[name]
			_, err := version.Xattrs(t.Context(), id) // which extract does not ask of a link
			switch lost := slices.Contains(missing, name) || err != nil && !s.IsDir(); {
			case lost && len(name)%2 == 0:
				edits.Removed = append(edits.Removed, id)
				delete(c.want, name)
			case lost:
				edits.Removed, edits.Put, c.want[name] = append(edits.Removed, id), append(edits.Put, newFile(name, name)), sourcetest.Shown{Content: name}
			case s.IsDir():
				edits.Put = append(edits.Put, view.Put{Path: name, From: id, Attr: s.Attr})
			}
		}
		edits.Put, c.want["!!"] = append(edits.Put, newFile("!!", "!")), sourcetest.Shown{Content: "!"}
		return edits
	})
	if after := c.missing(t); len(after) > 0 {
		t.Errorf("%q are lost after the repair", after)
	}
	if problems := problemsOf(t, c.location, c.read); len(problems) > 0 && len(missing) > 0 {
		t.Errorf("after the repair: %v", problems)
	}
}

const selfRefThreshold = 300

// By default one page of each column is damaged in each layout; the long run takes them all.
func TestADamagedPageCostsOnlyItsOwnRows(t *testing.T) {
	tree := variedTree(t)
	for name, layout := range map[string]option.Write{
		"zstd":          {},
		"snappy-shards": {Codec: "snappy", PageVersion: 2, ShardSize: 12 << 10},
		"ctr":           {FooterKey: "kf", Cipher: "ctr", Codec: "snappy"},
		"gcm":           {FooterKey: "kf", RowGroupSize: 12 << 10},
	} {
		layout.PageRowLimit, layout.SelfRefThreshold = 7, new(int64(selfRefThreshold))
		sound, read := t.TempDir(), option.Read{KeyFile: sourcetest.WriteKeyFile(t), CacheDir: t.TempDir()}
		testutil.Must(job.Pack(t.Context(), tree, filepath.Join(sound, "t.parquet"), job.Options{Read: read, Write: layout}))
		want, random := sourcetest.ShowFile(filepath.Join(sound, "t.parquet"), read), rand.New(rand.NewPCG(14, uint64(len(name))))
		for column := range schema.ColumnCount {
			pages := pagesOf(t, filepath.Join(sound, "t.parquet"), read, column)
			chosen := random.IntN(len(pages))
			for i, page := range pages {
				at, bit := page.Offset+random.Int64N(page.HeaderSize+page.BodySize), random.IntN(8)
				if i != chosen && !testutil.IsLong() && (column != schema.PathColumn || name != "zstd") {
					continue
				}
				t.Run(fmt.Sprintf("%s%s/column %d/page %d", name, layout.Codec, column, i), func(t *testing.T) {
					t.Parallel()
					dir := t.TempDir()
					testutil.Check(t, os.CopyFS(dir, os.DirFS(sound)))
					flip(t, strings.Replace(page.file, sound, dir, 1), at, bit)
					c := &damageCase{filepath.Join(dir, "t.parquet"), read, column, page, maps.Clone(want)}
					missing := c.missing(t)
					if slices.ContainsFunc(missing, func(name string) bool { return !slices.Contains(page.names, name) }) {
						t.Errorf("%q are lost, but the page has only %q", missing, page.names)
					}
					c.checkListings(t, missing)
					c.checkSalvage(t, missing)
					c.checkCommits(t, missing)
				})
			}
		}
	}
}
