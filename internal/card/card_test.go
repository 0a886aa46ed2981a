package card_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/parquetfs/parquetfs/internal/card"
	"github.com/parquetfs/parquetfs/internal/testutil"
)

func parse(text string) *card.Card { return testutil.Must(card.Parse([]byte(text))) }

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
		{"a: &a [*a]", "", "over the limit"},
		{"a: b\n c: d", "", "line 3"},
	} {
		var configs []card.Config
		parsed, err := card.Parse([]byte("---\n" + c.yaml + "\n---\n"))
		if err == nil {
			configs, err = parsed.Configs(strings.Fields(c.files))
		}
		if got := fmt.Sprint(configs, err); !strings.Contains(got, c.want) {
			t.Errorf("%q with %s: got %s, want %s", c.yaml, c.files, got, c.want)
		}
	}
}

func TestUpdatesLeaveEveryOtherByte(t *testing.T) {
	for _, newline := range []string{"\n", "\r\n"} {
		before := strings.NewReplacer("bird", "bird # é", "configs:", "  dataset_size: 2.0\n  download_size: '7'\nconfigs:").Replace(pets())
		want := strings.NewReplacer("# é", "# é\n          '3': \"yes\"", "1\n    num_examples: 30", "500\n    num_examples: 29", "2.0", "501", "'7'", "80").Replace(before)
		c := parse(strings.ReplaceAll(before, "\n", newline))
		testutil.Check(t, c.SetCount("default", "train", card.Count{Rows: 29, Bytes: 500}))
		testutil.Check(t, c.SetCount("default", "other", card.Count{Rows: 1}))
		testutil.Check(t, c.SetStored("default", 80))
		testutil.Check(t, c.AddClass("default", "label", "yes"))
		testutil.Check(t, c.AddClass("default", "label", "dog"))
		if got := string(c.Bytes()); got != strings.ReplaceAll(want, "\n", newline) {
			t.Errorf("got\n%s\nwant\n%s", got, want)
		}
	}
}

func withNames(names string) string {
	return "---\ndataset_info:\n  features:\n  - name: label\n    dtype:\n      class_label:\n        names:" + names + "\n---"
}

func TestAddClassInEachStyle(t *testing.T) {
	for before, want := range map[string]string{
		" []":                            " [new]",
		" [é, 'it''s'] # c":              " [é, 'it''s', new] # c",
		` {0: "a\""}`:                    ` {0: "a\"", '1': new}`,
		"\n        - a\n":                "\n        - a\n        - new\n",
		"\n         0: 'a\n          b'": "\n         0: 'a\n          b'\n         '1': new",
	} {
		c := parse(withNames(before))
		if err := c.AddClass("default", "label", "new"); err != nil || string(c.Bytes()) != withNames(want) {
			t.Errorf("%q: got %q, %v", before, c.Bytes(), err)
		}
	}
}

func TestASharedValueIsNotUpdated(t *testing.T) {
	const text = "---\ndataset_info:\n- config_name: a\n  splits: &s\n  - {name: train, num_examples: 1}\n- config_name: b\n  splits: *s\n---\n"
	c := parse(text)
	if err := c.SetCount("b", "train", card.Count{Rows: 2}); err == nil || string(c.Bytes()) != text {
		t.Errorf("got %q, %v", c.Bytes(), err)
	}
}

func TestRewrite(t *testing.T) {
	features := testutil.Must(card.FooterFeatures(`{"info":{"features":{
		"z":{"sampling_rate":8000,"id":null,"_type":"Audio"},
		"on":{"names":["1","a: \"b\"\n---\n","\ud83d\ude00"],"_type":"ClassLabel"},
		"l":{"feature":{"x":{"_type":"Image"}},"length":2,"_type":"List"}}}}`))
	got := testutil.Must(parse("---\nlicense: mit\nconfigs:\n- {config_name: a, default: true, data_dir: d}\n---\n# Title\n").Rewrite([]card.NewConfig{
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

func FuzzCard(f *testing.F) {
	for _, name := range []string{"null", "a\n---\nb", "\u0085\u2028\ufeff\x00", "'\": #"} {
		f.Add(pets(), name)
		f.Add(withNames(" [a]"), name)
		f.Add(`{"info":{"features":{"a":[{"_type":"Value"}]}}}`, name)
	}
	f.Fuzz(func(t *testing.T, text, name string) {
		if features, err := card.FooterFeatures(text); err == nil {
			testutil.Must(new(card.Card).Rewrite([]card.NewConfig{{Name: "a", Features: features}}))
		}
		c, err := card.Parse([]byte(text))
		if err != nil {
			return
		}
		_, _ = c.Configs([]string{"data/train-0", name})
		_, _ = c.Rewrite([]card.NewConfig{{Name: "default", Features: c.Features("default")}})
		before := c.Features("default").Classes("label")
		err = c.AddClass("default", "label", name)
		after := parse(string(c.Bytes())).Features("default").Classes("label")
		switch {
		case err != nil && (string(c.Bytes()) != text || text == pets() && utf8.ValidString(name)):
			t.Errorf("%v, leaving %q", err, c.Bytes())
		case err == nil && before != nil && !slices.Contains(before, name) && !slices.Equal(after, append(before, name)):
			t.Errorf("%q and %q gave %q", before, name, after)
		}
		if c.SetCount("default", "train", card.Count{Rows: 5}) == nil {
			if count, _ := parse(string(c.Bytes())).Count("default", "train"); count.Rows != 5 && count.Rows != 0 {
				t.Errorf("got %v", count)
			}
		}
	})
}
