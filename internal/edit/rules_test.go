package edit_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/curatetest"
)

const (
	byLabel  = "--name={label}/{name}"
	captions = "--sidecar=txt=caption"
	asJSON   = "--sidecar=json"
	masks    = "--sidecar=mask.png=mask"
)

// rule is some commands that are run in the folder of the split train, and their outcome.
// In fruit, row N of train has the bytes #N+2, and tr0.png is an apple with the caption "fruit 0".
type rule struct {
	name, input string // by default fruit
	flags       []string
	// prepare is run beside the dataset, before it is mounted.
	prepare, script string
	rows            []string
	// problem is a part of what status says of the one problem, if there is one. mend gets rid of it.
	problem, mend string
	// said and card are parts of what unmount prints, and of the card.
	said, card []string
	shards     string
	// needsFolder is set if it cannot be done in one shard.
	needsFolder bool
}

func (r rule) run(t *testing.T, alone bool) {
	d := newDataset(t, cmp.Or(r.input, "fruit"))
	source, train := "repo", "mnt/data/train"
	if alone {
		source, train = "repo/data/train-00000-of-00001.parquet", "mnt"
	}
	if r.prepare != "" {
		d.Shell(r.prepare)
	}
	mount := d.MountAt("mnt", slices.Concat([]string{"--rw"}, r.flags, []string{source})...)
	shell := func(script string) { d.Shell("MNT=$TOP/mnt; fails() { ! \"$@\"; }; cd " + train + "\n" + script) }
	shell(r.script)
	problems := curatetest.StatusOf(t, d.CLI, "mnt").Problems
	if r.problem != "" {
		if len(problems) != 1 {
			t.Fatalf("the problems are %q", problems)
		}
		testutil.WantParts(t, problems[0].Message, r.problem)
		for _, command := range []string{"commit", "unmount"} {
			if refused := d.Run(command, "mnt"); refused.Status != 1 || !strings.Contains(refused.Stderr, problems[0].Message) {
				t.Errorf("%s exited %d: %s", command, refused.Status, refused.Stderr)
			}
		}
		d.wantRows()
		_, advice, _ := strings.Cut(problems[0].Message, "or run: ")
		shell(cmp.Or(r.mend, "cd $TOP; "+advice))
	}
	done := d.Must("unmount", "mnt")
	mount.Wait()
	d.wantRows(r.rows...)
	testutil.WantParts(t, done.Stdout+done.Stderr, r.said...)
	testutil.WantParts(t, d.card(), r.card...)
	testutil.WantParts(t, d.shards(), r.shards)
	if strings.Contains(d.shards(), "parquetfs") {
		t.Errorf("something is left in %s", d.shards())
	}
	d.Must("verify", "repo")
}

func runRules(t *testing.T, rules []rule) {
	testutil.Need(t, "setfattr")
	for _, r := range rules {
		for _, alone := range []bool{false, true} {
			if !alone || !r.needsFolder {
				t.Run(fmt.Sprintf("%s/alone=%t", r.name, alone), func(t *testing.T) {
					t.Parallel()
					r.run(t, alone)
				})
			}
		}
	}
}

func TestWhichRowAFileBelongsTo(t *testing.T) {
	t.Parallel()
	runRules(t, []rule{
		{
			name: "saving by renaming",
			script: `sed -i.bak s/zzzz/y/ tr0.png; rm tr0.png.bak
				sed -i.bak s/IEND/IEMD/ tr1.png; sed -i.bak s/zzzz/y/ tr1.png; rm tr1.png.bak
				mv tr2.png tr2.png~; echo two > tr2.png; rm tr2.png~
				rm tr3.png; echo three > tr3.png; mv tr3.png moved.png
				mv tr4.png four.png; echo new > tr4.png; echo four > tmp; mv tmp four.png`,
			rows: []string{
				"train|tr1 => train|tr1.png:new|pear|fruit 1", "train|tr2 => train|tr2.png:two|plum|fruit 2",
				"train|tr3 => train|moved.png:three|apple|fruit 3", "train|tr4 => train|four.png:four|pear|fruit 4", "new => train|tr4.png:new|null|null",
			},
			said: []string{"1 added, 2 renamed, 4 modified, 1 new row with nulls\n"},
		},
		{
			name: "a backup that is left", script: "sed -i.bak s/IEND/IEMD/ tr0.png",
			problem: "tr0.png.bak is a backup of tr0.png", rows: []string{"train|tr0 => train|tr0.png:new|apple|fruit 0"},
		},
		{
			name: "a backup that is put back", script: "sed -i.bak s/IEND/IEMD/ tr0.png; mv tr0.png.bak tr0.png; mv tr1.png tr1.png.old",
			rows: []string{"train|tr1 => train|tr1.png.old:#3|pear|fruit 1"},
		},
		{
			name: "own files", flags: []string{captions},
			script: "rm tr0.png; mv tr3.png tr0.png; mv tr1.png t; mv tr2.png tr1.png; mv t tr2.png",
			rows: []string{
				"train|tr0 => gone", "train|tr3 => train|tr0.png:#5|apple|fruit 3",
				"train|tr2 => train|tr1.png:#4|plum|fruit 2", "train|tr1.png:#3 => train|tr2.png:#3|pear|fruit 1",
			},
		},
		{
			name: "the same bytes", flags: []string{byLabel},
			script: `cp apple/tr0.png apple/copy.jpg; rm apple/tr0.png
				mv pear/tr1.png $TOP; mv $TOP/tr1.png plum/
				echo edited > pear/tr4.png; cp pear/tr4.png pear/z.png; rm pear/tr4.png`,
			rows: []string{
				"train|tr0 => train|copy.jpg:#2|apple|fruit 0", "train|tr1 => train|tr1.png:#3|plum|fruit 1", "train|tr4 => train|z.png:edited|pear|fruit 4",
			},
		},
		{
			name:   "of several with the same bytes, the one with its name",
			script: "cp tr0.png tr1.png; parquetfs commit $MNT; mkdir d; cp tr1.png d/; rm tr0.png tr1.png",
			rows:   []string{"train|tr0 => gone", "train|tr1 => train|d/tr1.png:#2|pear|fruit 1"},
		},
		{
			name: "the same stem, and then another name", script: "echo jpeg > tr0.jpg; rm tr0.png; mv tr0.jpg zero.jpg",
			rows: []string{"train|tr0 => train|zero.jpg:jpeg|apple|fruit 0"},
		},
		{
			name: "a stem that two rows have had", script: "rm tr0.png; mv tr1.png tr0.png; echo jpeg > tr0.jpg; rm tr0.png",
			rows: []string{"train|tr0 => gone", "train|tr1 => train|tr0.jpg:jpeg|pear|fruit 1"},
		},
		{name: "an empty image", script: ": > tr0.png", problem: "tr0.png is empty"},
		{
			name: "a mask for a row that has none", input: "boxes", prepare: "parquetfs mount --rw repo mnt; rm mnt/data/train/mask/1_seg.png; parquetfs unmount mnt",
			script: "echo painted > mask/1.png", said: []string{"does not start like an image"},
			rows: []string{`train|1.png => train|1.png:#2|1.png:painted|[1.0,1.0,2.0,3.0]|{"bbox":[[0.0,0.0,1.0,1.0]]}`},
		},
		{
			name: "the same stem", flags: []string{captions},
			script: "for i in 0 1; do echo jpeg$i > tr$i.jpg && rm tr$i.png; done",
			rows:   []string{"train|tr0 => train|tr0.jpg:jpeg0|apple|fruit 0", "train|tr1 => train|tr1.jpg:jpeg1|pear|fruit 1"},
		},
		{
			name: "new across a commit",
			script: `echo zero > tr0.jpg; echo one > draft.png; echo two > mine.png; setfattr -n $COLUMN.caption -v own mine.png
				mv tr3.png tr3.png.bak; parquetfs commit $MNT
				rm tr0.png; mv draft.png tr1.png; mv mine.png tr2.png; echo three > tr3.png; rm tr3.png.bak`,
			rows: []string{
				"train|tr0 => train|tr0.jpg:zero|apple|fruit 0", "train|tr1 => train|tr1.png:one|pear|fruit 1",
				"train|tr2 => gone", "train|tr3 => train|tr3.png:three|apple|fruit 3", "new => train|tr2.png:two|null|own",
			},
		},
		{
			name: "one row for two columns", input: "boxes",
			script: `echo image > image/9.jpg; echo mask > mask/9.png; setfattr -n $COLUMN.embedding -v '[1,2,3,4]' image/9.jpg
				echo early > image/8.jpg; setfattr -n $COLUMN.embedding -v '[0,0,0,0]' image/8.jpg`,
			rows: []string{"new => train|9.jpg:image|9.png:mask|[1.0,2.0,3.0,4.0]|null", "new => train|8.jpg:early|null|[0.0,0.0,0.0,0.0]|null"},
		},
		{
			name: "attributes outlive saving",
			script: `setfattr -n $COLUMN.caption -v kept tr0.png; sed -i.bak s/zzzz/y/ tr0.png; rm tr0.png.bak
				echo a > n.wav.png; setfattr -n $COLUMN.label -v 2 n.wav.png; sed -i s/a/b/ n.wav.png
				setfattr -n $COLUMN.label tr1.png
				test "$(getfattr --only-values -n $COLUMN.label n.wav.png)" = plum
				test "$(getfattr --only-values -n $COLUMN.label tr0.png)" = apple`,
			rows: []string{"train|tr0 => train|tr0.png:#2|apple|kept", "train|tr1 => train|tr1.png:#3|null|fruit 1", "new => train|n.wav.png:b|plum|null"},
		},
		{
			name: "litter", script: "echo x | tee .DS_Store ._tr0.png Thumbs.db .tr0.png.swp x~; parquetfs commit $MNT; grep x .DS_Store; fails mkdir .Trash-0",
			said: []string{"were not stored (5)"},
		},
		{name: "a row's only file as litter", script: "mv tr0.png tr0.png~", problem: "tr0.png~ is its row's only file"},
		{name: "no image", script: "echo x > tr0.png.xmp", problem: "tr0.png.xmp is not an image; move it out"},
		{name: "moved out again", script: "echo x > notes.txt", problem: "is not an image", mend: "mv notes.txt $TOP; grep x $TOP/notes.txt"},
		{name: "no embedding", input: "boxes", script: "cp image/0.png image/9.png", problem: "9.png needs a value for embedding"},
	})
}

func TestSidecars(t *testing.T) {
	t.Parallel()
	runRules(t, []rule{
		{
			name: "removed, and its name used again", flags: []string{captions},
			script: "rm tr0.txt; mv tr0.png zero.png; mv tr1.png tr0.png; rm tr1.txt; echo a > tr0.txt; sed -i s/a/b/ tr0.txt",
			rows:   []string{"train|tr0 => train|zero.png:#2|apple|null", "train|tr1 => train|tr0.png:#3|pear|b"},
		},
		{
			name: "written, moved and removed", flags: []string{captions},
			script: `sed -i.bak s/fruit/food/ tr0.txt; rm tr0.txt.bak; mv tr1.txt tr2.txt; rm tr3.txt
				mv tr4.png four.png; rm tr4.txt; echo later > tr5.txt; mv tr5.png five.png
				test "$(getfattr --only-values -n $COLUMN.caption tr2.png)" = "fruit 1"; fails getfattr -n $COLUMN.caption tr1.png`,
			rows: []string{
				"train|tr0 => train|tr0.png:#2|apple|food 0", "train|tr1 => train|tr1.png:#3|pear|null", "train|tr2 => train|tr2.png:#4|plum|fruit 1",
				"train|tr3 => train|tr3.png:#5|apple|null", "train|tr4 => train|four.png:#6|pear|fruit 4", "train|tr5 => train|five.png:#7|plum|later",
			},
		},
		{
			name: "as people save them", flags: []string{captions, "--sidecar=cls=label", asJSON},
			script: `cp $SAVED/bom.txt tr0.txt; cp $SAVED/bom.cls tr0.cls; cp $SAVED/utf16.txt tr1.txt
				cp $SAVED/space.cls tr2.cls; cp $SAVED/utf16.json tr3.json; printf 'two\n\n' > tr4.txt; rm tr5.json`,
			rows: []string{
				"train|tr0 => train|tr0.png:#2|pear|a ripe apple", "train|tr1 => train|tr1.png:#3|pear|a ripe pear",
				"train|tr2 => train|tr2.png:#4|pear|fruit 2", "train|tr3 => train|tr3.png:#5|apple|a plum", "train|tr4 => train|tr4.png:#6|pear|two\n",
			},
		},
		{
			name: "saved unchanged", flags: []string{captions}, script: `printf 'two\n\n' > tr4.txt; parquetfs commit $MNT; printf 'two\n' > tr4.txt`,
			rows: []string{"train|tr4 => train|tr4.png:#6|pear|two\n"},
		},
		{name: "not UTF-8", flags: []string{asJSON}, script: "cp $SAVED/cp1252.json tr0.json", problem: "tr0.json is not UTF-8"},
		{name: "text that is not UTF-8", flags: []string{captions}, script: `printf '\xff' > tr0.txt`, problem: "caption takes UTF-8"},
		{name: "no such class", input: "card-only-classes", flags: []string{"--sidecar=cls=label"}, script: "echo 7 > tr0.cls", problem: "its 3 classes"},
		{name: "no such column", flags: []string{asJSON}, script: "sed -i s/caption/captoin/ tr0.json", problem: `no top-level column "captoin"`},
		{name: "its name", flags: []string{asJSON}, script: "sed -i s/tr0.png/other.png/ tr0.json", problem: "file_name is worked out from the files"},
		{name: "no file", flags: []string{captions}, script: "echo x > nothing.txt", problem: "nothing.txt is the sidecar of no file"},
		{
			name: "a short box", input: "boxes", flags: []string{masks, asJSON},
			script: `echo '{"objects": {"bbox": [[1, 2, 3]]}}' > 0.json`, problem: "objects.bbox[0] has 3 numbers, and needs 4",
		},
		{
			name: "masks", input: "boxes", flags: []string{masks, asJSON},
			script: `echo painted > 0.mask.png; rm 1.mask.png 2.*; echo i > 9.png; echo m > 9.mask.png; cp 0.json 9.json`,
			rows: []string{
				`train|0.png => train|0.png:#0|0_seg.png:painted|[0.0,1.0,2.0,3.0]|{"bbox":[[0.0,0.0,1.0,1.0]]}`, `train|1.png => train|1.png:#2|null|[1.0,1.0,2.0,3.0]|{"bbox":[[0.0,0.0,1.0,1.0]]}`,
				"train|2.png => gone", `new => train|9.png:i|null:m|[0.0,1.0,2.0,3.0]|{"bbox":[[0.0,0.0,1.0,1.0]]}`,
			},
		},
	})
}

func TestMadeUpNames(t *testing.T) {
	t.Parallel()
	runRules(t, []rule{
		{
			name: "numbers", input: "unnamed", needsFolder: true,
			script: `mv 000001.png ../test/ 2>&1 | grep 'File exists' || test $? = 1; test -f 000001.png
				sed -i s/zzzz/y/ 000002.png; fails mv 000002.png ../test/
				rm ../test/000003.png; mv 000003.png ../test/; echo jpeg > 000000.jpg; rm 000000.png
				mkdir d; fails mv 000001.png d/; mv 000001.png d/named.png`,
			rows: []string{
				"test|null:#3 => gone", "train|null:#7 => gone", "new => test|null:#7|dog",
				"train|null:#4 => train|null:jpeg|cat", "train|null:#5 => train|d/named.png:#5|dog",
			},
		},
		{
			name: "marks", script: "mkdir d; mv tr0~1.png d/",
			prepare: "parquetfs mount --rw " + byLabel + " repo mnt; mv mnt/data/train/pear/tr{1,0}.png; parquetfs unmount mnt",
			rows:    []string{"train|tr1 => train|d/tr0.png:#3|pear|fruit 1"},
		},
	})
}

func TestClassesAndSplits(t *testing.T) {
	t.Parallel()
	runRules(t, []rule{
		{
			name: "a rename spares a file that an attribute has relabelled", flags: []string{byLabel}, needsFolder: true,
			script: "setfattr -n $COLUMN.label -v plum apple/tr0.png; parquetfs commit $MNT; mv apple green; mv ../test/apple ../test/green",
			rows: []string{
				"test|te0 => test|te0.png:#0|green|fruit 0", "train|tr0 => train|tr0.png:#2|plum|fruit 0", "train|tr3 => train|tr3.png:#5|green|fruit 3",
			},
		},
		{
			name: "a class is renamed", flags: []string{byLabel, "--where=label != 'pear' or label = 'apple'"}, needsFolder: true,
			script: "mv apple green; mv ../test/apple ../test/green; parquetfs status $MNT | grep 'label: apple -> green'",
			rows: []string{
				"test|te0 => test|te0.png:#0|green|fruit 0", "train|tr0 => train|tr0.png:#2|green|fruit 0", "train|tr3 => train|tr3.png:#5|green|fruit 3",
			},
			card: []string{"'0': green\n          '1': pear\n          '2': plum\n  - name"},
		},
		{
			name: "a class that another split keeps", flags: []string{byLabel}, script: "mv apple green",
			rows: []string{"train|tr0 => train|tr0.png:#2|green|fruit 0", "train|tr3 => train|tr3.png:#5|green|fruit 3"},
			card: []string{"'0': apple\n", "'3': green\n"},
		},
		{
			name: "a class that only this split has", flags: []string{byLabel}, script: "mv plum prune",
			rows: []string{"train|tr2 => train|tr2.png:#4|prune|fruit 2", "train|tr5 => train|tr5.png:#7|prune|fruit 5"},
			card: []string{"'2': prune\n  - name"},
		},
		{
			name: "a class that --where keeps", flags: []string{byLabel, "--where=caption != 'fruit 5'"}, script: "mv plum prune",
			rows: []string{"train|tr2 => train|tr2.png:#4|prune|fruit 2"}, card: []string{"'2': plum\n", "'3': prune\n"},
		},
		{
			name: "a class is emptied", flags: []string{byLabel}, script: "mv plum/* pear/; rmdir plum",
			rows: []string{"train|tr2 => train|tr2.png:#4|pear|fruit 2", "train|tr5 => train|tr5.png:#7|pear|fruit 5"},
			said: []string{"edit --drop-class label:plum "}, card: []string{"'2': plum\n"},
		},
		{
			name: "the card's classes", input: "card-only-classes", flags: []string{byLabel}, script: "mkdir fig; mv apple/tr0.png fig/; mv pear/tr1.png plum/",
			rows: []string{"train|tr0 => train|tr0.png:#2|fig|fruit 0", "train|tr1 => train|tr1.png:#3|plum|fruit 1"}, card: []string{"'3': fig\n"},
		},
		{name: "older counts", input: "legacy-infos", script: "rm tr0.png", rows: []string{"train|tr0 => gone"}},
		{name: "stale counts", input: "stale-card", script: "rm tr0.png", rows: []string{"train|tr0 => gone"}, card: []string{"num_examples: 5\n"}},
		{
			name: "a new split", needsFolder: true, script: "mkdir ../val; mv tr0.png ../val; echo new > ../val/n.png; mkdir ../no-dash; fails mv tr1.png ../no-dash",
			rows:   []string{"train|tr0 => gone", "new => val|tr0.png:#2|apple|fruit 0", "new => val|n.png:new|null|null"},
			shards: "val-00000-of-00001.parquet", card: []string{"path: data/val-*"},
		},
		{
			name: "a split is emptied, and made again", needsFolder: true,
			script: "mv ../test/te0.png .; rm -r ../test; parquetfs commit $MNT; fails grep test $TOP/repo/README.md; mkdir ../test; mv tr0.png ../test",
			rows:   []string{"test|te0 => gone", "test|te1 => gone", "train|tr0 => gone", "new => train|te0.png:#0|apple|fruit 0", "new => test|tr0.png:#2|apple|fruit 0"},
		},
		{
			name: "a split is renamed", needsFolder: true, script: "mv ../test ../val",
			rows:   []string{"test|te0 => gone", "test|te1 => gone", "new => val|te0.png:#0|apple|fruit 0", "new => val|te1.png:#1|pear|fruit 1"},
			shards: "train-00000-of-00001.parquet val-00000-of-00001.parquet",
		},
		{name: "no rows at all", script: "rm *; rm -f ../test/*; parquetfs status $MNT | grep 'would have no rows' || test $? = 1; parquetfs discard $MNT"},
		{
			name: "past the shard size", flags: []string{"--shard-size=4K"}, needsFolder: true,
			script: "for i in a b; do head -c 3000 /dev/urandom > $i.png; parquetfs commit $MNT; done; cmp tr0.png tr0.png; rm a.png",
			rows:   []string{"new => train|b.png:new|null|null"},
			shards: "train-00000-of-00002.parquet train-00001-of-00002.parquet",
		},
	})
}

func TestDiscard(t *testing.T) {
	t.Parallel()
	const look = `look() { (cd $MNT; find . -printf '%p %y\n' -type f -printf '%p %s %T@ %m ' -exec cksum {} \; | sort); }; before=$(look)
		`
	const edits = `echo x >> apple/tr0.png; sed -i.bak s/fruit/food/ apple/tr3.txt; mv pear/tr1.png apple/; chmod 600 pear/tr4.png
		mv plum prune; rm prune/tr2.*; mkdir -p fig/deep; echo new > fig/n.png; setfattr -n $COLUMN.caption -v set prune/tr5.png; look >/dev/null
		`
	runRules(t, []rule{
		{name: "all", flags: []string{byLabel, captions}, script: look + edits + `rm -r pear; parquetfs discard $MNT; diff <(look) <(echo "$before")`},
		{
			name: "path by path", flags: []string{byLabel, captions},
			script: look + edits + `fails parquetfs discard $MNT prune/tr5.png; fails parquetfs discard $MNT nothing
				rm -r pear; parquetfs discard $MNT apple/tr0.png apple/tr3.png fig; parquetfs discard $MNT prune pear; diff <(look) <(echo "$before")`,
		},
		{
			name: "only some", flags: []string{captions},
			script: `echo a > tr0.jpg; rm tr0.png; mv tr1.png tr2.png; echo changed > tr3.txt; echo kept > tr4.txt; mv tr5.png five.png; echo n > tr5.png
				fails parquetfs discard $MNT five.png; parquetfs discard $MNT tr0.jpg tr1.png tr3.png; echo later > tr0.png`,
			rows: []string{
				"train|tr0 => train|tr0.png:later|apple|fruit 0", "train|tr4 => train|tr4.png:#6|pear|kept",
				"train|tr5 => train|five.png:#7|plum|fruit 5", "new => train|tr5.png:n|null|null",
			},
		},
		{
			name: "a file in a renamed folder", flags: []string{byLabel},
			script: "mv apple green; parquetfs discard $MNT green/tr0.png 2>&1 | grep 'with its folder' || test ${PIPESTATUS[1]} = 0; parquetfs discard $MNT green",
		},
		{
			name: "what is committed stays", script: "rm tr0.png; parquetfs commit $MNT; rm tr1.png; parquetfs discard $MNT; test -f tr1.png; fails test -f tr0.png; rm tr2.png",
			rows: []string{"train|tr0 => gone", "train|tr2 => gone"},
		},
	})
}
