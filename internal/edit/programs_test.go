package edit_test

import (
	"strings"
	"testing"

	"github.com/parquetfs/parquetfs/internal/testutil"
)

func TestRealPrograms(t *testing.T) {
	t.Parallel()
	for _, program := range []string{"vim", "rsync", "exiftool", "mogrify", "gio"} {
		testutil.Need(t, program)
	}
	const rewritten = "train|tr0 => train|tr0.png:new|apple|fruit 0"
	runRules(t, []rule{
		{
			name: "sed", flags: []string{captions},
			script: "sed -i s/fruit/food/ tr0.txt; sed -i.bak s/fruit/fare/ tr1.txt; sed -i s/IEND/IEMD/ tr2.png; rm *.bak",
			rows: []string{
				"train|tr0 => train|tr0.png:#2|apple|food 0", "train|tr1 => train|tr1.png:#3|pear|fare 1", "train|tr2 => train|tr2.png:new|plum|fruit 2",
			},
		},
		{
			name: "vim", flags: []string{captions, asJSON},
			script: `edit() { vim -u NONE -i NONE -N --not-a-term -c "set $1" -c "%s/$2" -c wq $3 < /dev/null > /dev/null; }
				edit backupcopy=no fruit/food tr0.txt; edit 'backupcopy=yes backup' fruit/fare tr1.txt; edit 'backupcopy=no backup' plum/pear tr2.json`,
			rows: []string{
				"train|tr0 => train|tr0.png:#2|apple|food 0", "train|tr1 => train|tr1.png:#3|pear|fare 1", "train|tr2 => train|tr2.png:#4|pear|fruit 2",
			},
		},
		{
			name: "rsync", flags: []string{byLabel, captions},
			script: `rsync -a ./ $TOP/copy/; here=$PWD; cd $TOP/copy
				echo x >> apple/tr0.png; mv pear/tr1.* plum/; echo changed > plum/tr2.txt; rm apple/tr3.*; echo added > pear/9.png
				rsync -a --checksum --delete ./ $here/`,
			rows: []string{
				rewritten, "train|tr1 => train|tr1.png:#3|plum|fruit 1", "train|tr2 => train|tr2.png:#4|plum|changed", "train|tr3 => gone",
				"new => train|9.png:added|pear|null",
			},
		},
		{
			name: "exiftool", script: "exiftool -Comment=a tr0.png; exiftool -overwrite_original -Comment=b tr1.png",
			problem: "tr0.png_original is a backup of tr0.png", mend: "exiftool -delete_original! .",
			rows: []string{rewritten, "train|tr1 => train|tr1.png:new|pear|fruit 1"},
		},
		{
			name: "mogrify", flags: []string{captions}, script: "mogrify -resize 200% tr0.png; mogrify -format jpg tr1.png tr2.png; rm tr1.png tr2.png",
			rows: []string{rewritten, "train|tr1 => train|tr1.jpg:new|pear|fruit 1", "train|tr2 => train|tr2.jpg:new|plum|fruit 2"},
		},
		{
			name: "gio", flags: []string{byLabel, captions},
			script: `export GIO_USE_VFS=local; fails gio trash apple/tr3.png; test -f apple/tr3.png; gio remove apple/tr3.png
				echo saved | gio save apple/tr0.png; echo changed | gio save --backup plum/tr2.txt; gio move pear/tr1.* plum/; gio rename pear/tr4.png four.png`,
			rows: []string{
				"train|tr0 => train|tr0.png:saved|apple|fruit 0", "train|tr1 => train|tr1.png:#3|plum|fruit 1",
				"train|tr2 => train|tr2.png:#4|plum|changed", "train|tr3 => gone", "train|tr4 => train|four.png:#6|pear|fruit 4",
			},
		},
	})
}

func TestSoxKeepsTranscripts(t *testing.T) {
	t.Parallel()
	testutil.Need(t, "sox")
	d := newDataset(t, "fruit")
	d.Shell(`rm -r repo; mkdir clips; echo file_name,transcript > clips/metadata.csv
		for i in 1 2 3; do sox -n -r 8000 -b 16 clips/$i.wav synth 0.1 sine ${i}00; echo "$i.wav,word $i" >> clips/metadata.csv; done
		parquetfs pack --format hub clips repo`)
	mount := d.MountAt("mnt", "--rw", "repo")
	d.Shell(`for clip in mnt/data/train/*.wav; do sox $clip ${clip%.wav}.flac && rm $clip; done`)
	mount.Unmount()
	if got, want := strings.Join(d.rows(), "\n"), "train|1.flac:new|word 1\ntrain|2.flac:new|word 2\ntrain|3.flac:new|word 3"; got != want {
		t.Errorf("the rows are\n%s", got)
	}
}
