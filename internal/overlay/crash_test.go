package overlay

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/parquetfs/parquetfs/internal/source"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/edittest"
	"github.com/parquetfs/parquetfs/internal/view"
	"github.com/parquetfs/parquetfs/option"
)

// script is a series of edits that succeed, and the tree after each number of them.
type script struct {
	plot  string
	ops   []edittest.Op
	trees []edittest.Tree
}

// In a plot, e is an edit, s a sync, c a commit, C a commit with two edits and a
// sync in its middle, k a checkpoint, p the punching of garbage, and r a restart
// after kill -9. o opens the file "open", v checks it, R is a commit that an edit
// makes start again, and g gives the ballast up.
const plot = "eeeeeseeceeseCeekeespeeree" + "Ceseeeeceee"

func newScript(t *testing.T, seed uint64) script {
	r, model := newRandom(seed), newModel(t)
	sc := script{plot: plot, trees: []edittest.Tree{treeOf(t, model)}}
	for len(sc.ops) < len(plot) {
		op := edittest.Next(r, sc.trees[len(sc.ops)])
		op.Off, op.Data = op.Off%3000, op.Data[:min(len(op.Data), 5000)]
		if op.Kind != edittest.Hold && model.Apply(op) == nil {
			sc.ops, sc.trees = append(sc.ops, op), append(sc.trees, treeOf(t, model))
		}
	}
	return sc
}

// newOrphanScript removes a file that is open, with bytes in the table and in a
// large segment, and then a file that is being committed.
func newOrphanScript(t *testing.T) script {
	model := newModel(t)
	sc := script{plot: "eeceeeogesRvec", trees: []edittest.Tree{treeOf(t, model)}, ops: []edittest.Op{
		{Kind: edittest.Create, Path: "open"}, {Kind: edittest.Write, Path: "open", Data: []byte("committed")},
		{Kind: edittest.Write, Path: "open", Off: 6, Data: []byte(" staged")},
		{Kind: edittest.Create, Path: "bulk"}, {Kind: edittest.Write, Path: "bulk", Data: make([]byte, 2*headroom)},
		{Kind: edittest.Unlink, Path: "open"}, {Kind: edittest.Unlink, Path: "bulk"}, {Kind: edittest.Mkdir, Path: "last"},
	}}
	for _, op := range sc.ops {
		testutil.Check(t, model.Apply(op))
		sc.trees = append(sc.trees, treeOf(t, model))
	}
	return sc
}

// newSharingScript takes the bytes of duplicates and hard links away from under them: the
// row that has them is removed, renamed, written to and punched.
func newSharingScript(t *testing.T) script {
	model, content := newModel(t), bytes.Repeat([]byte("shared"), 500)
	sc := script{plot: "eeeeeeeeec" + "esec" + "eekesrc" + "eCc" + "eekrc", trees: []edittest.Tree{treeOf(t, model)}}
	for _, name := range []string{"a", "b", "c", "d"} {
		sc.ops = append(sc.ops, edittest.Op{Kind: edittest.Create, Path: name}, edittest.Op{Kind: edittest.Write, Path: name, Data: content})
	}
	sc.ops = append(sc.ops, []edittest.Op{
		{Kind: edittest.Link, Path: "b", Name: "y"},
		{Kind: edittest.Unlink, Path: "a"}, {Kind: edittest.Link, Path: "y", Name: "x"},
		{Kind: edittest.Rename, Path: "b", Name: "z"}, {Kind: edittest.Unlink, Path: "x"}, {Kind: edittest.Link, Path: "d", Name: "e"},
		{Kind: edittest.Write, Path: "y", Off: 10, Data: []byte("changed")},
		{Kind: edittest.Punch, Path: "c", Off: 100, Data: content[:1000]}, {Kind: edittest.Unlink, Path: "z"},
		{Kind: edittest.Punch, Path: "e", Off: 2900, Data: content}, {Kind: edittest.Rename, Path: "y", Name: "d"},
	}...)
	for _, op := range sc.ops {
		testutil.Check(t, model.Apply(op))
		sc.trees = append(sc.trees, treeOf(t, model))
	}
	return sc
}

// crashed is what a crash left, and how many edits had been begun, synced and
// committed by then.
type crashed struct {
	image
	begun, synced, committed int
}

// play is one run of a script on a simulated disk.
type play struct {
	script
	t      *testing.T
	flavor flavor
	disk   *simDisk
	s      *driver
	random *rand.Rand
	opened Attr

	steps, failAt int
	failure       error
	failed        bool // and nothing has been tried again since
	state         crashed
	crashes       []crashed
}

func newPlay(t *testing.T, f flavor, sc script, root string) *play {
	image{".": nil}.restore(t, root)
	p := &play{script: sc, t: t, flavor: f, disk: newSimDisk(t, root), random: newRandom(1)}
	p.disk.step = func() error {
		p.steps++
		if p.failure == nil {
			p.crash()
		} else if p.steps == p.failAt {
			p.failed = true
			return &os.PathError{Op: "simulated", Path: root, Err: p.failure}
		}
		return nil
	}
	return p
}

func (p *play) crash() {
	p.state.image = p.disk.crash(p.random, []float64{0, 0.5, 0.9, 1}[p.random.IntN(4)])
	p.crashes = append(p.crashes, p.state)
}

// attempt runs something that may fail only of the injected error, and only once.
func (p *play) attempt(what string, try func() error) {
	err := try()
	if err != nil && p.failed {
		p.failed = false
		p.crash()
		err = try()
	}
	if err != nil {
		p.t.Fatalf("%s, with %v at step %d: %v", what, p.failure, p.failAt, err)
	}
}

func (p *play) open() {
	p.attempt("open", func() (err error) {
		p.s, err = tryOpen(p.t, p.flavor.config(p.t, sourceIn(p.disk.root)), p.disk)
		return err
	})
}

func (p *play) edit() {
	op := p.ops[p.state.begun]
	p.state.begun++
	p.attempt(op.String(), func() error { return p.s.apply(op) })
}

func (p *play) act(action rune) {
	begun := p.state.begun
	switch action {
	case 'e':
		p.edit()
		return
	case 's':
		p.attempt("sync", p.s.Sync)
		p.state.synced = begun
	case 'o':
		var err error
		p.opened, err = p.s.find("open")
		testutil.Check(p.t, err)
	case 'v':
		if got := string(p.s.content(p.opened)); got != "commit staged" {
			p.t.Fatalf("with %v at step %d, the open file holds %q", p.failure, p.failAt, got)
		}
	case 'g':
		p.s.freeBallast(ballastStep)
	case 'C', 'R':
		p.s.restartAt = 1
		p.s.duringWrite = func() {
			p.s.duringWrite = nil
			p.edit()
			if action == 'C' {
				p.edit()
			}
			// A failed Sync would wait for this very commit.
			if p.s.flush() == nil {
				p.state.synced = p.state.begun
			}
		}
		fallthrough
	case 'c':
		p.attempt("commit", func() error { _, err := p.s.Commit(context.Background(), ""); return err })
		p.state.synced, p.state.committed = max(p.state.synced, begun), begun
	case 'k':
		_ = p.s.locked(p.s.checkpoint)
	case 'p':
		_ = p.s.punchGarbage(false)
	case 'r':
		p.s.kill()
		p.open()
	}
	if p.failure != nil && p.steps >= p.failAt && len(p.crashes) < 3 {
		p.crash()
	}
}

func (p *play) run() {
	defer p.disk.close()
	p.open()
	for _, action := range p.plot {
		p.act(action)
	}
	if diff := p.s.tree().Diff(p.trees[p.state.begun]); diff != "" {
		p.t.Fatalf("with %v at step %d:\n%s", p.failure, p.failAt, diff)
	}
	if _, err := p.s.Close(context.Background()); err != nil {
		p.failed = false
		p.open()
		p.s.close()
	}
	p.state.synced, p.state.committed = p.state.begun, p.state.begun
	p.crash()
}

// check recovers from the crashes of a play.
func (p *play) check(root string) {
	src := sourceIn(root)
	// Most steps leave what an earlier one did. That passed with no more edits begun, so it passes again.
	type outcome struct {
		files             string
		synced, committed int
	}
	isChecked := map[outcome]bool{}
	isNew := func(o outcome) bool {
		defer func() { isChecked[o] = true }()
		return !isChecked[o]
	}
	for i, c := range p.crashes {
		if !isNew(outcome{c.digest(), c.synced, c.committed}) {
			continue
		}
		// A subtest lets go of the tables that it opens, which together would take gigabytes.
		passed := p.t.Run(fmt.Sprint("crash ", i), func(t *testing.T) {
			if file := c.image[filepath.Base(src)]; file != nil && isNew(outcome{files: string(file), committed: c.committed}) {
				p.checkFileAlone(t, root, c)
			}
			p.checkRecovery(t, root, c)
		})
		if !passed {
			p.t.Fatalf("that was with %v at step %d", p.failure, p.failAt)
		}
	}
}

func (p *play) checkFileAlone(t *testing.T, root string, c crashed) {
	src := sourceIn(root)
	image{".": nil, filepath.Base(src): c.image[filepath.Base(src)]}.restore(t, root)
	p.wantValid(t, src)
	alone := start(t, p.flavor.config(t, src))
	p.wantAmong(t, "the file alone", alone.tree(), c.committed, c.begun)
	alone.kill()
}

func (p *play) checkRecovery(t *testing.T, root string, c crashed) {
	src := sourceIn(root)
	c.restore(t, root)
	s := start(t, p.flavor.config(t, src))
	p.wantAmong(t, "the recovered tree", s.tree(), c.synced, c.begun)
	// Edits after a recovery must survive the next one.
	s.writeFile("after", "the crash")
	testutil.Check(t, s.Remove(view.Root, "after", false))
	s.kill()
	s = start(t, p.flavor.config(t, src))
	p.wantAmong(t, "the tree recovered twice", s.tree(), c.synced, c.begun)
	s.close()
	wantOnlySource(t, src)
	p.wantValid(t, src)
}

func (p *play) wantAmong(t *testing.T, what string, got edittest.Tree, from, to int) {
	t.Helper()
	if !slices.ContainsFunc(p.trees[from:to+1], func(want edittest.Tree) bool { return got.Diff(want) == "" }) {
		t.Fatalf("%s is none of the trees after %d to %d edits:\n%s", what, from, to, got.Diff(p.trees[from]))
	}
}

func (p *play) wantValid(t *testing.T, src string) {
	if !strings.Contains(p.flavor.name, "parquet") {
		return
	}
	tables, err := source.Open([]string{src}, readOptions(src))
	testutil.Check(t, err)
	defer tables.Close()
	Verify(t, tables)
}

// failAtStep plays a script with an error at one step, and reports whether it has that many.
func failAtStep(t *testing.T, f flavor, sc script, root string, step int, failure error) (isReached bool) {
	// As in check, a subtest lets go of what it opens.
	passed := t.Run(fmt.Sprint("step ", step), func(t *testing.T) {
		p := newPlay(t, f, sc, root)
		p.failAt, p.failure = step, failure
		p.run()
		p.check(root)
		isReached = p.steps >= step
	})
	if !passed {
		t.FailNow()
	}
	return isReached
}

// Verify is set from outside, since the package that verifies imports this one.
var Verify func(*testing.T, *source.Source)

// everyNth returns one crash in n, and the last.
func everyNth(crashes []crashed, n, offset int) (sample []crashed) {
	for i, c := range crashes {
		if (i+offset)%n == 0 || i == len(crashes)-1 {
			sample = append(sample, c)
		}
	}
	return sample
}

// sampling is how many steps go by for each that crashes or fails. The protocol is the same
// for every kind of table, and only a long test can afford all its steps on real Parquet.
func sampling(flavorIndex int) int {
	if testutil.IsLong() || flavorIndex < len(fakes) {
		return 1
	}
	return 11
}

func TestCrashAtEveryStep(t *testing.T) {
	for i, f := range slices.Concat(fakes, parquets) {
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			root := fastDir(t)
			p := newPlay(t, f, newScript(t, uint64(i)), root)
			p.run()
			p.crashes = everyNth(p.crashes, sampling(i), i)
			p.check(root)
			t.Log(len(p.crashes), "crashes")
		})
	}
}

func TestCrashAtEveryStepOfLinksHolesAndDuplicates(t *testing.T) {
	root := fastDir(t)
	p := newPlay(t, flavor{"parquet", parquet(option.Write{SelfRefThreshold: new(int64(2000)), Dedupe: new(true)})}, newSharingScript(t), root)
	p.run()
	p.check(root)
	if p.state.begun != len(p.ops) {
		t.Errorf("the plot makes %d of %d edits", p.state.begun, len(p.ops))
	}
}

func TestOrphansAndRestartsAtEveryStep(t *testing.T) {
	root, sc := fastDir(t), newOrphanScript(t)
	whole := newPlay(t, encrypted, sc, root)
	whole.run()
	whole.check(root)
	stride := 3
	if testutil.IsLong() {
		stride = 1
	}
	for step := 1; step <= whole.steps; step += stride {
		failAtStep(t, plain, sc, root, step, []syscall.Errno{syscall.EIO, syscall.ENOSPC}[step%2])
	}
}

// By default the kinds of source and of error share the steps between them.
func TestErrorAtEveryStep(t *testing.T) {
	failures := []syscall.Errno{syscall.EIO, syscall.ENOSPC}
	stride := len(fakes) * len(failures)
	if testutil.IsLong() {
		stride = 1
	}
	for i, f := range slices.Concat(fakes, parquets) {
		for j, failure := range failures {
			t.Run(fmt.Sprint(f.name, "/", failure), func(t *testing.T) {
				t.Parallel()
				root, sc := fastDir(t), newScript(t, uint64(i))
				step := 1 + (i*len(failures)+j)%stride
				for failAtStep(t, f, sc, root, step, failure) {
					step += stride * sampling(i)
				}
			})
		}
	}
}

// fastDir is a temporary directory, in memory if that can be had.
func fastDir(t testing.TB) string {
	dir, err := os.MkdirTemp("/dev/shm", "parquetfs-test-")
	if err != nil {
		return t.TempDir()
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}
