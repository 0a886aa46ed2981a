package card_test

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"strings"
	"testing"

	"github.com/parquetfs/parquetfs/internal/card"
	"github.com/parquetfs/parquetfs/internal/testutil"
)

// files is a description, by the names of its files.
type files map[string]string

func (f files) load() (*card.Dataset, error) {
	return card.Load(func(name string) ([]byte, error) {
		if text, found := f[name]; found {
			return []byte(text), nil
		}
		return nil, fs.ErrNotExist
	})
}

// apply returns the description after an edit.
func (f files) apply(e card.Edit) (files, error) {
	changed, err := testutil.Must(f.load()).Apply(e)
	after := maps.Clone(f)
	for name, text := range changed {
		after[name] = string(text)
	}
	return after, err
}

func readme(yaml string) files { return files{card.Name: "---\n" + yaml + "\n---\n"} }

func pets() string {
	return string(testutil.Must(os.ReadFile(testutil.Testdata("troubles", "hub-repo", card.Name))))
}

func TestConfigs(t *testing.T) {
	for _, c := range []struct{ yaml, files, want string }{
		{"", "b a .c __d/e", "[{default [{train [a b]}]}]"},
		{"", "data/x-00000-of-00001.p data/test-00000-of-00001-ab.p train/a", "[{default [{test [data/test-00000-of-00001-ab.p]} {x [data/x-00000-of-00001.p]}]}]"},
		{"", "my_val/a training/a train/z contest/a test.p", "[{default [{train [train/z training/a]} {validation [my_val/a]}]}]"},
		{"", "a/test1.p x-dev.p latest.p", "[{default [{validation [x-dev.p]} {test [a/test1.p]}]}]"},
		{"configs:\n- config_name: a\n  data_files: '*.p'", "x.p d/y.p .z.p", "[{a [{train [x.p]}]}]"},
		{"configs:\n- config_name: a\n  data_files: ['./z', '**/*.p', '.h/*', '{a}']", "z x.p d/e/y.p .h/i.p {a} a", "[{a [{train [z d/e/y.p x.p .h/i.p {a}]}]}]"},
		{"configs:\n- config_name: 1\n  data_dir: d/", "d/test/a train/b", "[{1 [{test [d/test/a]}]}]"},
		{"configs:\n- &a {config_name: a, data_files: [{split: s, path: [b, a]}]}\n- {<<: *a, config_name: b, data_dir: d}", "a b d/a", "[{a [{s [b a]}]} {b [{s [d/a]}]}]"},
		{"configs:\n- data_dir: d", "", "line 3: a config has no config_name"},
		{"configs:\n- {config_name: a, data_files: [{split: ../x, path: a}]}", "", "line 3: each entry"},
		{"configs:\n- {config_name: a, data_files: '['}", "", "not a pattern"},
		{"configs: &a [*a]", "", "over the limit"},
		{"configs: b\n c: d", "", "line 3"},
	} {
		var configs []card.Config
		parsed, err := readme(c.yaml).load()
		if err == nil {
			configs, err = parsed.Configs(strings.Fields(c.files))
		}
		if got := fmt.Sprint(configs, err); !strings.Contains(got, c.want) {
			t.Errorf("%q with %s: got %s, want %s", c.yaml, c.files, got, c.want)
		}
	}
}

func TestRewrite(t *testing.T) {
	features := testutil.Must(card.FooterFeatures(`{"info":{"features":{
		"z":{"sampling_rate":8000,"id":null,"_type":"Audio"},
		"on":{"names":["1","a: \"b\"\n---\n","\ud83d\ude00"],"_type":"ClassLabel"},
		"l":{"feature":{"x":{"_type":"Image"}},"length":2,"_type":"List"}}}}`))
	got := testutil.Must(testutil.Must(files{card.Name: "---\nlicense: mit\nconfigs:\n- {config_name: a, default: true, data_dir: d}\n---\n# Title\n"}.load()).Rewrite([]card.NewConfig{
		{Name: "a", Features: features, Stored: 9, Splits: []card.NewSplit{{Name: "no", Glob: "data/no-*", Count: card.Count{Rows: 2, Bytes: 3}}}},
	}))
	const want = `---
license: mit
configs:
- config_name: a
  data_files:
  - split: "no"
    path: data/no-*
  default: true
dataset_info:
  config_name: a
  features:
  - name: z
    dtype:
      audio:
        sampling_rate: 8000
  - name: "on"
    dtype:
      class_label:
        names:
          "0": "1"
          "1": "a: \"b\"\n---\n"
          "2": "\U0001F600"
  - name: l
    list:
    - name: x
      dtype: image
    length: 2
  splits:
  - name: "no"
    num_bytes: 3
    num_examples: 2
  download_size: 9
  dataset_size: 3
---
# Title
`
	if string(got) != want {
		t.Errorf("got\n%s", got)
	}
}

func TestWhichFileNamesTheClasses(t *testing.T) {
	const legacy = `{"me--x": {"features": {"label": {"names": ["legacy"], "_type": "ClassLabel"}}}}`
	yaml := func(name string) string {
		return "features: [{name: label, dtype: {class_label: {names: [" + name + "]}}}]"
	}
	front := readme("dataset_info: {" + yaml("card") + "}")[card.Name]
	for want, description := range map[string]files{
		"[legacy]":   {card.LegacyName: legacy, card.Name: "# Title"},
		"[card]":     {card.LegacyName: legacy, card.Name: front},
		"[override]": {card.OverrideName: "dataset_info: {" + yaml("override") + "}", card.Name: front},
		"[config]":   {card.OverrideName: "configs: [{config_name: default, " + yaml("config") + "}]", card.Name: front},
		"[]":         {card.OverrideName: "configs: [{config_name: default, data_files: other}]", card.Name: front},
	} {
		if got := fmt.Sprint(testutil.Must(description.load()).Features("a.parquet").Classes("label")); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestFeaturesAtAnyDepth(t *testing.T) {
	const label = `{"names": ["a"], "_type": "ClassLabel"}`
	f := testutil.Must(card.FooterFeatures(`{"info": {"features": {
		"old": {"feature": {"c": ` + label + `, "box": {"feature": {"dtype": "int8", "_type": "Value"}, "length": 4, "_type": "Sequence"}}, "length": -1, "_type": "Sequence"},
		"new": {"feature": {"c": [` + label + `], "i": {"_type": "Image"}}, "length": 2, "_type": "List"},
		"sounds": {"feature": {"sampling_rate": 8, "_type": "Audio"}, "_type": "LargeList"},
		"grid": {"shape": [null, 3], "dtype": "int8", "_type": "Array2D"},
		"counted": {"num_classes": 2, "_type": "ClassLabel"}}}}`))
	if again := testutil.Must(card.FooterFeatures(f.Footer())); again.Footer() != f.Footer() {
		t.Errorf("%s became %s", f.Footer(), again.Footer())
	}
	f = testutil.Must(card.FooterFeatures(f.Footer()))
	got := fmt.Sprintln(f.Classes("old", "c"), f.Classes("new", "c"), f.Classes("counted"), f.Classes("new"), f.Kind("new", "i"), f.Kind("sounds"),
		f.Lengths("old"), f.Lengths("old", "box"), f.Lengths("new"), f.Lengths("grid"), f.Dimensions("grid"))
	if want := "[a] [a] [0 1] [] an image a sound file [] [0 4] [2] [0 3] 2\n"; got != want {
		t.Errorf("got %swant %s", got, want)
	}
}
