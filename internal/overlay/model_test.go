package overlay

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"testing"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/edittest"
	"github.com/parquetfs/parquetfs/internal/view"
)

// The same edits go to an overlay and to a real directory, with commits,
// checkpoints, restarts and kills between them, and edits during commits.
func TestBehavesLikeADirectory(t *testing.T) {
	for i, f := range slices.Concat(fakes, parquets) {
		steps := 250
		if i >= len(fakes) && !testutil.IsLong() { // each commit of real Parquet is slow
			steps = 80
		}
		t.Run(f.name, func(t *testing.T) {
			t.Parallel()
			// The seeds take turns: a parallel test, and the tables of its cleanups, stay in
			// memory until its parent ends.
			for seed := range testutil.Scale[uint64](1, 30) {
				t.Run(fmt.Sprint(seed), func(t *testing.T) {
					runModel(t, f, newRandom(seed+1000*uint64(i)), steps)
				})
			}
		})
	}
}

func newRandom(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0)) }

func runModel(t *testing.T, f flavor, r *rand.Rand, steps int) {
	source, model := sourceIn(fastDir(t)), newModel(t)
	s := start(t, f.config(t, source))
	outline := func() edittest.Tree { return testutil.Must(model.Outline()) }
	compare := func(after any) {
		t.Helper()
		if diff := s.tree().Diff(treeOf(t, model)); diff != "" {
			t.Fatalf("after %v:\n%s", after, diff)
		}
	}
	apply := func(op edittest.Op) {
		if got, wantErr := s.apply(op), model.Apply(op); (got == nil) != (wantErr == nil) {
			t.Fatalf("%v gave %v, want %v", op, got, wantErr)
		}
		// Looking loads and locates nodes, so mostly leave them as they are.
		if r.IntN(5) == 0 {
			compare(op)
		}
	}
	edit := func() { apply(edittest.Next(r, outline())) }
	restart := func(how string) {
		model.Release()
		s = start(t, f.config(t, source))
		compare(how)
	}
	for range steps {
		switch r.IntN(60) {
		case 0, 1:
			forget := s.know(outline())
			_, before := s.walk()
			s.commit()
			if _, after := s.walk(); !maps.Equal(before, after) {
				t.Fatalf("a commit changed the inode numbers from %v to %v", before, after)
			}
			compare("a commit")
			forget()
			for _, n := range s.nodes {
				if n.id != view.Root && n.lookups == 0 && len(n.children) == 0 {
					t.Fatalf("%q stays in memory after a commit", n.at.path())
				}
			}
		case 2, 3, 4:
			s.duringWrite = func() {
				for range r.IntN(12) {
					edit()
				}
			}
			s.commit()
			s.duringWrite = nil
		case 5, 6:
			testutil.Check(t, s.locked(s.checkpoint))
			s.moveOrphanedData(t.Context())
		case 11, 12, 13, 14:
			// Whatever lies below it goes along, mostly without being in memory.
			names := slices.Sorted(maps.Keys(outline()))
			from, to := names[r.IntN(len(names))], names[r.IntN(len(names))]
			for path.Dir(from) != "." && r.IntN(3) > 0 {
				from = path.Dir(from)
			}
			if from != "." {
				apply(edittest.Op{Kind: edittest.Rename, Path: from, Name: path.Join(path.Dir(to), fmt.Sprint("moved", r.IntN(4)))})
			}
		case 7:
			_ = s.punchGarbage(false)
		case 8, 9:
			s.kill()
			restart("a kill")
		case 10:
			s.close()
			wantOnlySource(t, source)
			restart("a restart")
		default:
			edit()
		}
	}
	compare("everything")
}

// know looks every entry up, as a kernel with warm caches has, until forget.
func (s *driver) know(tree edittest.Tree) (forget func()) {
	var known []view.ID
	for name := range tree {
		a, err := s.find(name)
		testutil.Check(s.t, err)
		known = append(known, a.ID)
	}
	return func() {
		for _, id := range known {
			s.Forget(id, 1)
		}
	}
}
