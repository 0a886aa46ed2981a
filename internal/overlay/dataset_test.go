package overlay

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/parquetfs/parquetfs/change"
	"github.com/parquetfs/parquetfs/internal/card"
	"github.com/parquetfs/parquetfs/internal/source"
	"github.com/parquetfs/parquetfs/internal/sys"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/edittest"
	"github.com/parquetfs/parquetfs/internal/view"
	"github.com/parquetfs/parquetfs/option"
)

// sample is a row of a dataset. A column that is null is "".
type sample struct{ bytes, label, caption, score string }

// samples holds rows by split and name, as "data/train/7.png".
type samples map[string]sample

// readSamples also gives each row's shard, and checks that the card and all the
// shards are of one version.
func readSamples(t *testing.T, folder string) (rows samples, shards map[string]string) {
	t.Helper()
	s, err := source.Open([]string{folder}, option.Read{CacheDir: filepath.Join(filepath.Dir(folder), "cache")})
	testutil.Check(t, err)
	defer s.Close()
	c := testutil.Must(card.Load(func(name string) ([]byte, error) { return os.ReadFile(filepath.Join(folder, name)) }))
	rows, shards = samples{}, map[string]string{}
	for _, split := range []string{"data/train", "data/test"} {
		testutil.Check(t, s.List(t.Context(), testutil.Must(s.Resolve(t.Context(), split)), 0, func(e view.Entry) bool {
			column := func(name string) string {
				value, _ := s.Xattr(t.Context(), e.ID, "user.parquetfs."+name)
				return string(value)
			}
			data := make([]byte, 1<<16)
			data = data[:testutil.Must(s.ReadAt(t.Context(), e.ID, data, 0))]
			key := split + "/" + e.Name
			rows[key], shards[key] = sample{string(data), column("column.label"), column("column.caption"), column("column.score")}, column("source")
			return true
		}))
	}
	s.Catalog().CheckCards(s.Env().Opener, func(err error) { t.Fatal(err) })
	for _, file := range testutil.Must(s.Files()) {
		own, want := testutil.Must(card.FooterFeatures(file.Value(card.FooterKey))).Classes("label"), c.ConfigFeatures(card.DefaultConfig).Classes("label")
		if !slices.Equal(own, want) || !slices.Equal(own[:3], []string{"cat", "dog", "bird"}) {
			t.Fatalf("%s has the classes %q, and the card %q", file.Name(), own, want)
		}
	}
	return rows, shards
}

// curator edits a dataset at random, as people and their programs do.
type curator struct {
	*driver
	t      *testing.T
	random *rand.Rand
	folder string
	disk   *simDisk
	rows   samples
	// shownIn has each row's folder, which does not follow an attribute until a remount.
	shownIn map[string]string
	serial  int
	last    string // the row that was edited last
}

func openDataset(t *testing.T, folder string, disk sys.Disk) *driver {
	t.Helper()
	o := option.Read{Name: "{label}/{name}", Sidecars: []string{"txt=caption"}, CacheDir: t.TempDir()}
	if waiting, _ := Await(folder, ""); waiting {
		o.Name, o.Sidecars = "", nil // the journal has them
	}
	tables, err := source.OpenWritable(folder, o, option.Write{})
	testutil.Check(t, err)
	t.Cleanup(func() { _ = tables.Close() })
	s, err := tryOpen(t, Config{Source: folder, Open: tables.Open, Store: tables.Store()}, disk)
	testutil.Check(t, err)
	t.Cleanup(s.kill)
	return s
}

func (c *curator) mount() {
	c.disk = newSimDisk(c.t, filepath.Dir(c.folder))
	c.driver = openDataset(c.t, c.folder, c.disk)
	for key, row := range c.rows {
		c.shownIn[key] = path.Join(path.Dir(key), row.label)
	}
}

func (c *curator) pick(choices ...string) string { return choices[c.random.IntN(len(choices))] }

func (c *curator) unique(prefix string) string {
	c.serial++
	return fmt.Sprint(prefix, c.serial)
}

// step makes one call, after which a commit may come.
func (c *curator) step(kind edittest.Kind, at, name, data string) {
	c.t.Helper()
	c.do(edittest.Op{Kind: kind, Path: at, Name: name, Data: []byte(data)})
	if c.random.IntN(8) == 0 {
		c.commitUnseen()
	}
}

// commitUnseen checks that a commit changes nothing in the tree.
func (c *curator) commitUnseen() {
	c.t.Helper()
	before := c.tree()
	// In the middle of a save, a temporary file or a backup is a problem.
	if _, err := c.Commit(c.t.Context(), ""); !errors.As(err, new(*change.Refused)) {
		testutil.Check(c.t, err)
	}
	after := c.tree()
	for _, name := range slices.Concat(slices.Collect(maps.Keys(before)), slices.Collect(maps.Keys(after))) {
		// An attribute is listed only until it has become a column.
		if was, _, _ := strings.Cut(before[name], "map["); after[name] != was+"map[]" && after[name] != before[name] {
			c.t.Fatalf("a commit changed %s from %q to %q", name, before[name], after[name])
		}
	}
}

func (c *curator) save(at, content string) {
	_, missing := c.readFile(at)
	write := func(at string) {
		c.step(edittest.Create, at, "", "")
		c.step(edittest.Write, at, "", content)
	}
	switch temporary := path.Join(path.Dir(at), c.pick("sedAb12Cd", "draft.tmp")); {
	case missing != nil:
		write(at)
	case c.random.IntN(3) == 0:
		c.step(edittest.Truncate, at, "", "")
		c.step(edittest.Write, at, "", content)
	case c.random.IntN(2) == 0:
		write(temporary)
		c.step(edittest.Rename, temporary, at, "")
	default:
		c.step(edittest.Rename, at, at+"~", "")
		write(at)
		c.step(edittest.Unlink, at+"~", "", "")
	}
}

func (c *curator) someFolder(split string) string {
	folder := path.Join(split, c.pick("cat", "dog", "bird", "cat", "dog", "fox", "owl"))
	if _, err := c.readFile(folder); os.IsNotExist(err) {
		c.step(edittest.Mkdir, folder, "", "")
	}
	return folder
}

func textBeside(image string) string { return strings.TrimSuffix(image, path.Ext(image)) + ".txt" }

// edit returns the row that it changed.
func (c *curator) edit() (key string) {
	key = c.pick(slices.Sorted(maps.Keys(c.rows))...)
	if _, exists := c.rows[c.last]; exists && c.random.IntN(2) == 0 {
		key = c.last
	}
	row, at := c.rows[key], path.Join(c.shownIn[key], path.Base(key))
	both := []func(string) string{path.Clean, textBeside}
	c.random.Shuffle(2, func(i, j int) { both[i], both[j] = both[j], both[i] })
	if row.caption == "" {
		both = []func(string) string{path.Clean}
	}
	switch c.random.IntN(9) {
	case 0, 1, 2:
		folder, name := c.someFolder(c.pick("data/train", "data/test", path.Dir(key))), c.pick(path.Base(key), c.unique("renamed")+".png")
		for _, of := range both {
			c.step(edittest.Rename, of(at), of(path.Join(folder, name)), "")
		}
		if path.Base(folder) != path.Base(c.shownIn[key]) {
			row.label = path.Base(folder)
		}
		delete(c.rows, key)
		moved := path.Join(path.Dir(folder), name)
		c.rows[moved], c.shownIn[moved], c.last = row, folder, moved
		return key
	case 3:
		for _, of := range both {
			c.step(edittest.Unlink, of(at), "", "")
		}
		delete(c.rows, key)
		return key
	case 4:
		folder, name := c.someFolder(c.pick("data/train", "data/test")), c.unique("new")+".png"
		key, row = path.Join(path.Dir(folder), name), sample{bytes: c.unique("image"), label: path.Base(folder)}
		c.shownIn[key] = folder
		c.save(path.Join(folder, name), row.bytes)
		c.commitUnseen() // until it has a row, its attributes go with it when it is replaced
	case 5:
		row.bytes = c.unique("image")
		c.save(at, row.bytes)
	case 6:
		if row.caption != "" && c.random.IntN(3) == 0 {
			row.caption = ""
			c.step(edittest.Unlink, textBeside(at), "", "")
			break
		}
		row.caption = c.unique("caption")
		c.save(textBeside(at), row.caption+c.pick("", "\n"))
	case 7:
		row.score = c.unique("") + ".5"
		c.step(edittest.SetXattr, at, view.ColumnXattr+"score", row.score)
	default:
		row.label = c.pick("cat", "dog", "bird")
		c.step(edittest.SetXattr, at, view.ColumnXattr+"label", row.label)
		c.commitUnseen() // within one commit, it would win over a later move
	}
	c.rows[key], c.last = row, key
	return key
}

func (c *curator) wantRows(folder string) {
	c.t.Helper()
	got, _ := readSamples(c.t, folder)
	for _, key := range slices.Concat(slices.Collect(maps.Keys(got)), slices.Collect(maps.Keys(c.rows))) {
		if got[key] != c.rows[key] {
			c.t.Fatalf("%s is %.20q, want %.20q", key, got[key], c.rows[key])
		}
	}
}

// crashWhileCommitting cuts the power at some of a commit's steps.
func (c *curator) crashWhileCommitting() {
	testutil.Check(c.t, c.Sync())
	var crashes []image
	c.disk.step = func() error {
		if c.random.IntN(12) == 0 {
			crashes = append(crashes, c.disk.crash(c.random, []float64{0, 0.5, 1}[c.random.IntN(3)]))
		}
		return nil
	}
	c.commit()
	c.disk.step = func() error { return nil }
	for _, img := range crashes[max(0, len(crashes)-3):] {
		root := filepath.Join(c.t.TempDir(), "root")
		img.restore(c.t, root)
		folder := filepath.Join(root, filepath.Base(c.folder))
		s := openDataset(c.t, folder, quickDisk{})
		readSamples(c.t, folder)
		s.close()
		c.wantRows(folder)
	}
}

func TestRandomEditsOfADataset(t *testing.T) {
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			c := &curator{t: t, random: newRandom(seed), folder: filepath.Join(t.TempDir(), "repo"), shownIn: map[string]string{}}
			testutil.Check(t, os.CopyFS(c.folder, os.DirFS(testutil.Testdata("troubles", "hub-repo"))))
			c.rows, _ = readSamples(t, c.folder)
			c.mount()
			for range 10 {
				for range 4 {
					c.edit()
				}
				c.crashWhileCommitting()
				c.wantRows(c.folder)
				if c.random.IntN(3) == 0 {
					c.close()
					c.mount()
				}
			}
		})
	}
}

func TestUntouchedShardsStayAsTheyAre(t *testing.T) {
	c := &curator{t: t, random: newRandom(1), folder: filepath.Join(t.TempDir(), "repo"), shownIn: map[string]string{}}
	testutil.Check(t, os.CopyFS(c.folder, os.DirFS(testutil.Testdata("troubles", "hub-repo"))))
	c.rows, _ = readSamples(t, c.folder)
	c.mount()
	for range 12 {
		old := maps.Clone(c.rows)
		_, was := readSamples(t, c.folder)
		files, stats := testutil.Must(filepath.Glob(filepath.Join(c.folder, "data", "*"))), map[string]os.FileInfo{}
		for _, file := range files {
			stats[file] = testutil.Must(os.Stat(file))
		}
		readme := string(testutil.Must(os.ReadFile(filepath.Join(c.folder, card.Name))))
		key := c.edit()
		c.commit()
		_, is := readSamples(t, c.folder)
		changed := map[string]bool{was[key]: true}
		for key, row := range c.rows {
			if row != old[key] {
				changed[is[key]] = true
				if !strings.Contains(readme, row.label) { // a new class
					clear(stats)
				}
			}
		}
		for file, before := range stats {
			after := testutil.Must(os.Stat(file))
			// A temporary file may pass through the last shard of a split.
			if isLast := strings.Contains(file, "00002-of") || strings.Contains(file, "test-"); !changed[file] && !isLast && (!os.SameFile(before, after) || !before.ModTime().Equal(after.ModTime())) {
				t.Errorf("an edit of %s wrote %s", key, file)
			}
		}
	}
}

func TestAShardThatIsEmptiedGoes(t *testing.T) {
	c := &curator{t: t, random: newRandom(1), folder: filepath.Join(t.TempDir(), "repo"), shownIn: map[string]string{}}
	testutil.Check(t, os.CopyFS(c.folder, os.DirFS(testutil.Testdata("troubles", "hub-repo"))))
	c.rows, _ = readSamples(t, c.folder)
	c.mount()
	train := slices.Sorted(maps.Keys(c.rows))[6:]
	for round, gone := range [][]string{train[:10], train[10:19], train[19:]} {
		for _, key := range gone {
			c.do(edittest.Op{Kind: edittest.Unlink, Path: path.Join(c.shownIn[key], path.Base(key))})
			delete(c.rows, key)
		}
		if round == 2 {
			c.writeFile("data/train/cat/new.png", "new")
			c.rows["data/train/new.png"] = sample{bytes: "new", label: "cat"}
		}
		c.commitUnseen()
		c.wantRows(c.folder)
		_, shards := readSamples(t, c.folder)
		if used := len(slices.Compact(slices.Sorted(maps.Values(shards)))); used != []int{3, 3, 2}[round] || round == 2 && !strings.Contains(shards["data/train/new.png"], "00000-of") {
			t.Errorf("after round %d, the rows are in %v", round, shards)
		}
	}
}
