package edit_test

import (
	"path"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/curatetest"
)

const trainShard = "repo/data/train-00000-of-00001.parquet"

// For format 2, these are the rows that the release which wrote each journal commits.
func TestReleasedJournalsAreCommitted(t *testing.T) {
	t.Parallel()
	for name, want := range map[string][]string{
		"format2/waiting": {
			"test|te0 => test|te0.png:#0|apple|food 0", "new => test|tr4.png:#6|pear|fruit 4", "train|tr4 => gone",
			"train|tr0 => train|tr0.png:#2|pear|fruit 0", "train|tr1 => train|tr1.png:#3|pear|written",
			"train|tr3 => train|tr3.png:#5|apple|set", "new => train|new.png:#5|apple|null",
		},
		"format2/sidecars": {"train|tr0 => train|tr0.png:#2|plum|fruit 0", "train|tr2 => train|tr2.png:#3|plum|later", "train|tr4 => gone"},
		"format2/committed": {
			"train|null:#5 => gone", "train|null:#6 => train|null:three|dog", "train|added => train|empty/added.png:#4|null",
		},
		"format2/shard": {"train|null:#5 => gone", "train|null:#6 => train|null:three|dog"},
		// That release named the classes as the shard does, and the card has them in another order.
		"format2/classes":   {"train|tr0 => train|tr0.png:#2|plum|fruit 0"},
		"format3/discarded": {"train|tr1 => train|tr1.png:saved|pear|fruit 1", "train|added => train|added.png:#3|pear|later"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d, source := copyDataset(t, ".", "journals", name), "repo"
			if path.Base(name) == "shard" {
				source = trainShard
			}
			if status := curatetest.StatusOf(t, d.CLI, source); len(status.Changes) == 0 {
				t.Error("status shows nothing")
			}
			d.Must("commit", source)
			d.wantRows(want...)
			d.Shell(`parquetfs verify repo; test -z "$(find . -name '*.parquetfs')"`)
		})
	}
}

// crash leaves a journal with some edits, and no mount.
func (d *dataset) crash(script string, args ...string) {
	mount := d.MountAt("mnt", append([]string{"--rw"}, args...)...)
	d.Shell("cd mnt; " + script)
	mount.Signal(unix.SIGKILL)
	d.Shell("fusermount3 -uz mnt")
}

func TestEveryWayOfRecoveringUsesTheJournalledFlags(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		"commit":        "parquetfs commit repo",
		"a plain mount": "parquetfs mount --rw repo mnt; test -f mnt/data/train/pear/tr0.png; parquetfs unmount mnt",
		"other flags":   "parquetfs mount --rw --name '{row}' --sidecar json repo mnt 2> said; parquetfs unmount mnt; grep 'other flags' said",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := newDataset(t, "fruit")
			d.crash("cd data/train; mv apple/tr0.* pear/; echo new > pear/tr1.txt; rm apple/tr3.*; echo x > pear/notes.md",
				byLabel, captions, "--where=label != 'plum'", "repo")
			d.Shell(`if parquetfs commit repo; then exit 1; fi; parquetfs discard repo data/train/pear/notes.md data/train/apple/tr3.png
				` + script)
			d.wantRows("train|tr0 => train|tr0.png:#2|pear|fruit 0", "train|tr1 => train|tr1.png:#3|pear|new")
		})
	}
}

func TestEditsThatAreGivenUpLeaveNothing(t *testing.T) {
	t.Parallel()
	d := newDataset(t, "fruit")
	d.crash("rm data/train/tr0.png", "repo")
	d.Shell(`parquetfs discard repo; parquetfs mount --rw repo mnt; rm mnt/data/train/tr0.png; echo x > mnt/data/train/notes.md
		parquetfs unmount --discard mnt; test -z "$(find . -name '*parquetfs*')"`)
	d.wantRows()
}

func TestAProblemOutlivesASignal(t *testing.T) {
	t.Parallel()
	d := newDataset(t, "fruit")
	mount := d.MountAt("mnt", "--rw", "repo")
	d.Shell("echo 'the only copy' > notes.md; mv notes.md mnt/data/train/; rm mnt/data/train/tr0.png")
	mount.Signal(unix.SIGTERM)
	d.wantRows()
	d.Shell("parquetfs mount --rw repo mnt; mv mnt/data/train/notes.md .; parquetfs unmount mnt; grep only notes.md")
	d.wantRows("train|tr0 => gone")
}

func TestReapplyKeepsBothWritersEdits(t *testing.T) {
	t.Parallel()
	const theirs = `cp -r repo theirs; parquetfs mount --rw theirs other; rm other/data/train/$REMOVED; parquetfs unmount other
		cp -r theirs/. repo/; if parquetfs commit $TARGET 2> said; then exit 1; fi; grep -- --reapply said
		`
	const ours = "cd data/train; mv apple/tr3.* pear/; echo ours > plum/tr5.txt"
	want := []string{"train|tr0 => gone", "train|tr3 => train|tr3.png:#5|pear|fruit 3", "train|tr5 => train|tr5.png:#7|plum|ours"}
	t.Run("a journal", func(t *testing.T) {
		d := newDataset(t, "fruit")
		d.crash(ours, byLabel, captions, "repo")
		d.Shell("REMOVED=tr0.png TARGET=repo; " + theirs + "parquetfs commit --reapply repo; parquetfs verify repo")
		d.wantRows(want...)
	})
	t.Run("a mount", func(t *testing.T) {
		d := newDataset(t, "fruit")
		d.MountAt("mnt", "--rw", byLabel, captions, "repo")
		d.Shell("(cd mnt; " + ours + "); REMOVED=tr0.png TARGET=mnt; " + theirs + "parquetfs commit --reapply mnt; parquetfs verify repo")
		d.wantRows(want...)
	})
	const mended = "if parquetfs commit --reapply repo; then exit 1; fi; parquetfs discard repo data/train/$UNSURE; parquetfs commit repo"
	t.Run("a name that now means another row", func(t *testing.T) {
		d := newDataset(t, "unnamed")
		d.crash("cd data/train; rm 000001.png; echo added > new.png", "repo")
		d.Shell("REMOVED=000000.png TARGET=repo UNSURE=000001.png; " + theirs + mended)
		d.wantRows("train|null:#4 => gone", "new => train|new.png:added|null")
	})
	for unsure, script := range map[string]string{"tr1.json": "sed -i s/fruit/food/ tr1.json", "tr1.png": "setfattr -n $COLUMN.label -v 0 tr1.png"} {
		t.Run(script, func(t *testing.T) {
			d := newDataset(t, "fruit")
			d.crash("cd data/train; rm tr2.png; "+script, asJSON, "repo")
			d.Shell("REMOVED=tr0.png TARGET=repo UNSURE=" + unsure + "; " + theirs + mended)
			d.wantRows("train|tr0 => gone", "train|tr2 => gone")
		})
	}
	t.Run("a name that a hidden row has taken", func(t *testing.T) {
		d := newDataset(t, "fruit")
		d.crash("cd data/train; echo ours > q.png; rm tr1.png", "--where=label = 'pear'", "repo")
		d.Shell(`cp -r repo theirs; parquetfs mount --rw theirs other; mv other/data/train/tr0.png other/data/train/q.png; parquetfs unmount other
			cp -r theirs/. repo/; UNSURE=q.png; ` + mended)
		d.wantRows("train|tr0 => train|q.png:#2|apple|fruit 0", "train|tr1 => gone")
	})
	t.Run("a file that is gone", func(t *testing.T) {
		d := newDataset(t, "fruit")
		d.crash("cd data/train; echo ours > new.png; mv new.png tr0.png; rm tr2.png", "repo")
		said := d.Shell("REMOVED=tr0.png TARGET=repo; " + theirs + `if parquetfs commit --reapply repo; then exit 1; fi
			parquetfs discard repo data/train/tr0.png; parquetfs commit --reapply repo`).Stderr
		testutil.WantParts(t, said, "data/train/tr0.png is gone", "parquetfs discard repo data/train/tr0.png")
		d.wantRows("train|tr0 => gone", "train|tr2 => gone")
	})
}

func TestATableHasOneWriter(t *testing.T) {
	t.Parallel()
	d := newDataset(t, "fruit")
	d.Shell("cp -r repo theirs")
	names := []string{"repo", "repo/data", trainShard}
	for _, first := range names {
		mount := d.MountAt("mnt", "--rw", first)
		seconds := [][]string{{"convert", "--force", "theirs", trainShard}, {"pack", "--force", "theirs", trainShard}}
		for _, name := range names {
			seconds = append(seconds, []string{"mount", "--rw", name, "other"})
		}
		for _, second := range seconds {
			if result := d.Run(second...); result.Status != 1 {
				d.Run("unmount", "other")
				t.Fatalf("beside a mount of %s, %q exited %d: %s", first, second, result.Status, result.Stderr)
			}
		}
		mount.Unmount()
	}
	d.wantRows()
}
