// Package curatetest edits a dataset at random through mounts, as people and their
// programs do, and holds the rows to a small model of the rules.
package curatetest

import (
	"fmt"
	"hash/crc32"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
)

const null = "null"

// row is what a row is meant to hold. bytes is a checksum.
type row struct {
	split, name, bytes, label, caption string
	// isOriginal is false for an added row, which may give way to one whose name it takes.
	isOriginal bool
	// hasAttribute says that the caption was set that way since the last commit, which wins over a sidecar.
	hasAttribute bool
	// isCopy says that only its bytes have told its row since the last commit, so they must not change.
	isCopy bool
	// lostSidecar is set until the next commit. To copy such a file away keeps its caption, as if both had been moved out.
	lostSidecar bool
}

func (r row) path() string { return r.label + "/" + r.name }

func (r row) String() string {
	return fmt.Sprintf("%s|%s:%s|%s|%s", r.split, r.name, r.bytes, r.label, r.caption)
}

func checksum(bytes []byte) string { return fmt.Sprint(crc32.ChecksumIEEE(bytes)) }

// replica is one copy of the dataset, and its mount.
type replica struct {
	*clitest.CLI
	source string
	// train is the folder of that split, in the mount.
	train string
	mount *clitest.Mount
}

func newReplica(t *testing.T, source, train string) *replica {
	r := &replica{CLI: clitest.New(t), source: source, train: train}
	testutil.Check(t, os.CopyFS(r.Path("repo"), os.DirFS(testutil.Testdata("edits", "fruit"))))
	r.mountAgain()
	return r
}

func (r *replica) mountAgain() {
	r.mount = r.MountAt("mnt", "--rw", "--name={label}/{name}", "--sidecar=txt=caption", r.source)
}

func (r *replica) kill() {
	r.mount.Signal(unix.SIGKILL)
	r.Shell("fusermount3 -uz mnt")
}

func (r *replica) stored(t *testing.T) (rows []row) {
	for _, text := range StoredRows(t, r.Path("repo"), checksum) {
		cells := strings.Split(text, "|")
		name, bytes, _ := strings.Cut(cells[1], ":")
		rows = append(rows, row{split: cells[0], name: name, bytes: bytes, label: cells[2], caption: cells[3]})
	}
	return rows
}

func inTrain(rows []row) []row {
	return slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return r.split != "train" })
}

// trial makes the same edits to the model, to a folder, and to its shard alone.
type trial struct {
	t      *testing.T
	random *rand.Rand
	// rows is the model, and committed what it was at the last commit.
	rows, committed []row
	folder, alone   *replica
	serial          int
}

// EditAtRandom returns the folder that it has edited, and the number of its rows.
func EditAtRandom(t *testing.T, seed uint64) (folder string, rows int) {
	s := &trial{
		t: t, random: rand.New(rand.NewPCG(seed, 22)),
		folder: newReplica(t, "repo", "data/train"), alone: newReplica(t, "repo/data/train-00000-of-00001.parquet", "."),
	}
	for _, r := range s.folder.stored(t) {
		r.isOriginal = true
		s.rows = append(s.rows, r)
	}
	s.committed = slices.Clone(s.rows)
	for range 6 {
		for range s.random.IntN(16) {
			s.edit()
		}
		steps := []func(){s.commit, s.commit, s.crash, s.crashInCommit, s.discard}
		steps[s.random.IntN(len(steps))]()
	}
	s.commit()
	for _, r := range s.replicas() {
		r.mount.Unmount()
		r.Must("verify", "repo")
	}
	return s.folder.Path("repo"), len(s.rows)
}

func (s *trial) replicas() []*replica { return []*replica{s.folder, s.alone} }

func (s *trial) commit() {
	s.t.Log("commit")
	for _, r := range s.replicas() {
		before, status := r.stored(s.t), StatusOf(s.t, r.CLI, "mnt")
		r.Must("commit", "mnt")
		s.checkStatus(r, status, before)
	}
	s.checkRows()
}

func (s *trial) crash() {
	s.t.Log("kill")
	for _, r := range s.replicas() {
		r.kill()
		r.mountAgain()
	}
}

func (s *trial) crashInCommit() {
	s.t.Log("commit and kill")
	for _, r := range s.replicas() {
		commit := r.Command("commit", "mnt")
		testutil.Check(s.t, commit.Start())
		time.Sleep(time.Duration(s.random.IntN(60)) * time.Millisecond)
		r.mount.Signal(unix.SIGKILL)
		_ = commit.Wait() // it may or may not have got through
		r.Shell("fusermount3 -uz mnt || true; parquetfs commit " + r.source)
		r.mountAgain()
	}
	s.checkRows()
}

func (s *trial) discard() {
	s.t.Log("discard")
	for _, r := range s.replicas() {
		r.Must("discard", "mnt")
	}
	s.rows = slices.Clone(s.committed)
}

func spell(rows []row) (lines []string) {
	for _, r := range rows {
		lines = append(lines, r.String())
	}
	return lines
}

func (s *trial) wantSame(what string, got, want []string) {
	s.t.Helper()
	if !slices.Equal(got, want) {
		s.t.Fatalf("%s:\n%s\nwant\n%s", what, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// checkRows is for when nothing waits.
func (s *trial) checkRows() {
	stored := s.folder.stored(s.t)
	s.wantSame("the rows", slices.Sorted(slices.Values(spell(stored))), slices.Sorted(slices.Values(spell(s.rows))))
	s.wantSame("the shard alone", spell(inTrain(s.alone.stored(s.t))), spell(inTrain(stored)))
	originals := slices.DeleteFunc(inTrain(s.rows), func(r row) bool { return !r.isOriginal })
	s.wantSame("the rows that keep their places", spell(inTrain(stored)[:len(originals)]), spell(originals))
	for i := range s.rows {
		s.rows[i].hasAttribute, s.rows[i].isCopy, s.rows[i].lostSidecar = false, false, false
	}
	s.committed = slices.Clone(s.rows)
}

// checkStatus applies what status said to the rows as they were, which must give them as they are.
func (s *trial) checkStatus(r *replica, status Status, before []row) {
	const unknown = "other bytes"
	keyOf := func(shown string) string { return path.Join("data/train", strings.TrimPrefix(shown, r.train+"/")) }
	if r == s.folder {
		keyOf = path.Clean
	}
	byPath := func(rows []row) map[string]row {
		all := map[string]row{}
		for _, r := range rows {
			all[path.Join("data", r.split, r.path())] = r
		}
		return all
	}
	old, told, after := byPath(before), byPath(before), byPath(r.stored(s.t))
	for _, c := range status.Changes {
		switch c.Change {
		case "removed":
			delete(told, keyOf(c.Path))
		case "renamed":
			delete(told, keyOf(c.From))
		}
	}
	for _, c := range status.Changes {
		key := keyOf(c.Path)
		changed := told[key]
		switch c.Change {
		case "removed":
			continue
		case "added":
			changed = row{bytes: unknown, label: null, caption: null}
		case "renamed":
			changed = old[keyOf(c.From)]
		case "modified":
			changed.bytes = unknown + " than " + changed.bytes
		}
		for name, cell := range map[string]*string{"label": &changed.label, "caption": &changed.caption} {
			if values, isChanged := c.Columns[name]; isChanged {
				if was := strings.Trim(string(values.Old), `"`); was != *cell {
					s.t.Errorf("status says that the %s of %s was %s, not %s", name, key, was, *cell)
				}
				*cell = strings.Trim(string(values.New), `"`)
			}
		}
		changed.split, changed.name = strings.Split(key, "/")[1], path.Base(key)
		if strings.HasPrefix(changed.bytes, unknown) && !strings.HasSuffix(changed.bytes, after[key].bytes) {
			changed.bytes = after[key].bytes
		}
		told[key] = changed
	}
	sorted := func(rows map[string]row) []string {
		return slices.Sorted(slices.Values(spell(slices.Collect(maps.Values(rows)))))
	}
	s.wantSame(fmt.Sprintf("the rows that status promised with %s", status), sorted(told), sorted(after))
}
