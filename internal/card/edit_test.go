package card_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/parquetfs/parquetfs/internal/card"
	"github.com/parquetfs/parquetfs/internal/testutil"
)

const (
	train = "data/train-00000-of-00001.parquet"
	test  = "data/test-00000-of-00001.parquet"
	extra = "data/extra-00000-of-00001.parquet"
	score = `{"dtype": "float64", "_type": "Value"}`
)

const fruit = `---
license: mit # é
dataset_info:
  features:
  - name: image
    dtype: image
  - name: label
    dtype:
      class_label:
        names:
          '0': apple
          '1': pear # ripe
  - name: caption
    dtype: string
  splits:
  - name: train
    num_bytes: 600
    num_examples: 9
  - name: test
    num_bytes: 200.0
    num_examples: 2
  download_size: '70'
  dataset_size: 800
  download_checksums:
    https://example.com/a:
      num_bytes: 1
configs:
- config_name: default
  data_files:
  - split: train
    path: data/train-*
  - split: test
    path: data/test-*
---
# Fruit
`

const legacyFruit = `{
 "maker--fruit": {
  "features": {
   "label": {
    "names": [
     "apple",
     "pear"
    ],
    "num_classes": 2,
    "_type": "ClassLabel"
   },
   "caption": {"dtype": "string", "_type": "Value"}
  },
  "splits": {
   "train": {"name": "train", "num_bytes": 600, "num_examples": 6},
   "test": {"name": "test", "num_bytes": 200, "num_examples": 2}
  },
  "size_in_bytes": 870
 }
}`

// everything moves the test split's rows to a new one, and changes classes and columns.
var everything = card.Edit{
	Kept: map[string]int64{train: 6},
	Shards: []card.ShardEdit{
		{Old: test, OldRows: 2, Bytes: -190, Stored: -20},
		{New: extra, Rows: 2, Bytes: 190, Stored: 21, Like: test, Split: "extra"},
	},
	Classes: []card.ClassEdit{{Shard: train, Path: []string{"no"}, Names: []string{"apple", "007", "yes", "a: b"}}},
	Columns: []card.ColumnEdit{{Shard: train, Old: "caption"}, {Shard: train, Old: "label", New: "no"}, {Shard: train, New: "score", Feature: score}},
}

func TestApplyLeavesEveryOtherByte(t *testing.T) {
	want := files{
		card.Name: strings.NewReplacer(
			"name: label", `name: "no"`,
			"pear # ripe", "\"007\" # ripe\n          '2': \"yes\"\n          '3': \"a: b\"",
			"caption\n    dtype: string", "score\n    dtype: float64",
			"num_examples: 9", "num_examples: 6",
			"name: test\n    num_bytes: 200.0", "name: extra\n    num_bytes: 190",
			"'70'", "71", "800", "790",
			"  download_checksums:\n    https://example.com/a:\n      num_bytes: 1\n", "",
			"test\n    path: data/test-*", "extra\n    path: data/extra-*",
		).Replace(fruit),
		card.LegacyName: strings.NewReplacer(
			`"label"`, `"no"`, `"pear"`, "\"007\",\n     \"yes\",\n     \"a: b\"", `"num_classes": 2`, `"num_classes": 4`,
			`"caption"`, `"score"`, `"string"`, `"float64"`, `"test"`, `"extra"`, "200", "190", "870", "861",
		).Replace(legacyFruit),
	}
	for _, newline := range []string{"\n", "\r\n"} {
		spell := func(text string) string { return strings.ReplaceAll(text, "\n", newline) }
		got := testutil.Must(files{card.Name: spell(fruit), card.LegacyName: spell(legacyFruit)}.apply(everything))
		for name := range want {
			if got[name] != spell(want[name]) {
				t.Errorf("got\n%s\nwant\n%s", got[name], want[name])
			}
		}
	}
}

func withNames(names string) files {
	return readme("dataset_info:\n  features:\n  - name: label\n    dtype:\n      class_label:\n        names:" + names)
}

func classEdit(names ...string) card.Edit {
	return card.Edit{Kept: map[string]int64{train: 6}, Classes: []card.ClassEdit{{Shard: train, Path: []string{"label"}, Names: names}}}
}

func TestClassesInEachStyle(t *testing.T) {
	for before, want := range map[string]string{
		" []":                            ` ["é", new]`,
		" [é, 'it''s', x] # c":           " [é, new] # c",
		` {0: "é"}`:                      ` {0: "é", "1": new}`,
		"\n        - é\n":                "\n        - é\n        - new\n",
		"\n         1: a\n         0: é": "\n         1: new\n         0: é",
	} {
		if got := testutil.Must(withNames(before).apply(classEdit("é", "new"))); got[card.Name] != withNames(want)[card.Name] {
			t.Errorf("%q: got %q", before, got)
		}
	}
}

func TestDataFilesFollowTheShards(t *testing.T) {
	renamed := []card.ShardEdit{{Old: "a-0-of-1.p", New: "a-0-of-2.p", Rows: 1}, {New: "a-1-of-2.p", Rows: 1, Like: "a-0-of-1.p"}}
	newSplit := []card.ShardEdit{{Old: "a-0-of-1.p", New: "a-0-of-1.p", Rows: 1}, {New: "no-0-of-1.p", Rows: 1, Like: "a-0-of-1.p", Split: "no"}}
	newInFolder := []card.ShardEdit{{Old: "d/a-0-of-1.p", New: "d/a-0-of-1.p", Rows: 1}, {New: "d/no-0-of-1.p", Rows: 1, Like: "d/a-0-of-1.p", Split: "no"}}
	removed := []card.ShardEdit{{Old: "a-0-of-1.p"}}
	for _, c := range []struct {
		before string
		shards []card.ShardEdit
		want   string
	}{
		{"configs: [{config_name: c, data_files: '*.p'}]", renamed, "configs: [{config_name: c, data_files: '*.p'}]"},
		{"configs: [{config_name: c, data_files: [{split: s, path: a-0-of-1.p}]}]", renamed, "{split: s, path: a-*}"},
		{"configs: [{config_name: c, data_files: [{split: s, path: [a-0-of-1.p, b.p]}]}]", removed, "path: [b.p]"},
		{"configs: [{config_name: c, data_files: 'a*'}, {config_name: d, data_files: b.p}]", removed, "configs: [{config_name: d, data_files: b.p}]"},
		{"configs: [{config_name: c, data_files: '*.p'}]", newSplit, `[{split: train, path: [a-0-of-1.p, b.p]}, {split: "no", path: no-*}]`},
		{"license: mit", newSplit, "license: mit\nconfigs:\n- config_name: default\n  data_files:\n  - split: train\n"},
		{"configs: [{config_name: c, data_dir: d}]", newInFolder, `[{config_name: c, data_files: [{split: train, path: d/a-*}, {split: "no", path: d/no-*}]}]`},
		{"license: mit", renamed, "---\nlicense: mit\n---"},
		{"configs: [{config_name: c, data_files: 'a*'}]", removed, "no rows left"},
		{"license: mit", []card.ShardEdit{{New: "x.p", Rows: 1, Like: "b.p", Split: "a b"}}, "cannot name a split"},
	} {
		got, err := readme(c.before).apply(card.Edit{Shards: c.shards, Kept: map[string]int64{"b.p": 1}})
		if !strings.Contains(fmt.Sprint(got, err), c.want) {
			t.Errorf("%s: got %s, %v, want %s", c.before, got, err, c.want)
		}
	}
}

func TestAnAliasKeepsItsOtherValue(t *testing.T) {
	before := readme("configs: [{config_name: a, data_files: a}, {config_name: b, data_files: b}]\n" +
		"dataset_info:\n- config_name: a\n  splits: &s\n  - {name: train, num_examples: 1}\n- config_name: b\n  splits: *s")
	after := testutil.Must(before.apply(card.Edit{Kept: map[string]int64{"a": 1}, Shards: []card.ShardEdit{{Old: "b", New: "b", OldRows: 1, Rows: 2}}}))
	if flaws := testutil.Must(testutil.Must(after.load()).Check(map[string]int64{"a": 1, "b": 2})); flaws != nil {
		t.Errorf("%v in %s", flaws, after)
	}
}

func TestACountFollowsWithoutEveryFooter(t *testing.T) {
	after := testutil.Must(files{card.Name: fruit}.apply(card.Edit{
		Kept:   map[string]int64{test: card.UnknownRows, "data/train-1": card.UnknownRows},
		Shards: []card.ShardEdit{{Old: train, New: train, OldRows: 6, Rows: 4}},
	}))
	if !strings.Contains(after[card.Name], "num_examples: 7") || !strings.Contains(after[card.Name], "num_examples: 2") {
		t.Error(after)
	}
}

func FuzzApply(f *testing.F) {
	for _, name := range []string{"null", "a\n---\nb", "\u0085\u2028\ufeff\x00", "'\": #"} {
		f.Add(uint8(0), pets(), name)
		f.Add(uint8(0), withNames(" [a]")[card.Name], name)
		f.Add(uint8(1), strings.Split(fruit, "---")[1], name)
		f.Add(uint8(2), legacyFruit, name)
	}
	f.Fuzz(func(t *testing.T, kind uint8, text, name string) {
		before := files{card.Names()[kind%3]: text}
		d, err := before.load()
		if d == nil || err != nil {
			return
		}
		_, _ = d.Rewrite([]card.NewConfig{{Name: "default", Features: d.Features(train)}})
		_, _ = d.Apply(everything)
		after, err := before.apply(classEdit("cat", name))
		if err != nil && text == pets() && utf8.ValidString(name) {
			t.Error(err)
		}
		got := testutil.Must(after.load()).Features(train).Classes("label")
		if err == nil && d.Features(train).Classes("label") != nil && !slices.Equal(got, []string{"cat", name}) {
			t.Errorf("%q gave %q", name, got)
		}
	})
}
