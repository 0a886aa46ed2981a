package where_test

import (
	"bytes"
	"encoding/binary"
	"strconv"
	"strings"
	"testing"

	"github.com/parquetfs/parquetfs/internal/card"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
	"github.com/parquetfs/parquetfs/internal/source/where"
	"github.com/parquetfs/parquetfs/internal/testutil"
)

// table has four rows. Its label is 0, 1, -1 and null, and its text is the given one
// in the first three.
func table(t testing.TB, classes, textColumn string) *parquet.File {
	schema := testutil.Must(parquet.NewSchema(
		&parquet.Node{Name: "label", Type: parquet.Int64, Repetition: parquet.Optional},
		&parquet.Node{Name: textColumn, Type: parquet.ByteArray, Repetition: parquet.Optional, Annotation: parquet.AsString},
		&parquet.Node{Name: "tags", Type: parquet.ByteArray, Repetition: parquet.Repeated},
	))
	var out bytes.Buffer
	w := testutil.Must(parquet.NewWriter(&out, schema, parquet.WriterOptions{}))
	w.SetValue("huggingface", `{"info":{"features":{"label":{"_type":"ClassLabel","names":[`+classes+`]}}}}`)
	texts := []string{"it's", "x' or 'a' = 'a", "100%"}
	for row, label := range []int64{0, 1, -1, 0} {
		entries := make([]parquet.Entry, 3)
		if row < len(texts) {
			entries[0] = parquet.Entry{Def: 1, Value: binary.LittleEndian.AppendUint64(nil, uint64(label))}
			entries[1] = parquet.Entry{Def: 1, Value: []byte(texts[row])}
		}
		for i, e := range entries {
			testutil.Check(t, w.Append(schema.Columns()[i], e))
		}
	}
	testutil.Check(t, w.Close())
	return testutil.Must(parquet.Open(bytes.NewReader(out.Bytes()), int64(out.Len()), parquet.ReaderOptions{Name: "t.parquet"}))
}

// kept returns the numbers of the rows that a condition keeps, through the files.
func kept(text string, files ...*parquet.File) (rows string, err error) {
	condition, err := where.Parse(text)
	if err != nil {
		return "", err
	}
	var shards []where.Shard
	for _, file := range files {
		features, _ := card.FooterFeatures(file.Value(card.FooterKey))
		shards = append(shards, where.Shard{File: file, Classes: celltext.LabelsOf(file.Schema(), features)})
	}
	filters, err := condition.BindShards(shards...)
	for i, filter := range filters {
		cursor := filter.Cursor()
		for row := range 4 {
			if testutil.Must(cursor.Keeps(int64(row))) {
				rows += strconv.Itoa(4*i + row)
			}
		}
	}
	return rows, err
}

var selections = map[string]string{
	"label = 'cat'": "05", "label = 0": "04", "'dog' == LABEL": "1", "label != 'cat'": "1246", "label in ('bird', -1)": "246",
	"label not in ('cat', null)": "", "label like '_o%'": "1", "label is null": "37", "not (label >= 0)": "26",
	"caption = 'it''s'": "0", "caption = 'x'' or ''a'' = ''a'": "1", "caption is null": "34567", `"my text" like '%!%' escape '!'`: "6",
	"label = 1 or label = 0 and caption is null": "145", "label between -1 and 0.5": "0246",
}

func TestSelection(t *testing.T) {
	first, second := table(t, `"cat","dog"`, "caption"), table(t, `"bird","cat"`, "my text")
	for text, want := range selections {
		if got, err := kept(text, first, second); got != want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestErrorsSayWhere(t *testing.T) {
	file := table(t, `"cat","dog"`, "caption")
	for text, want := range map[string]string{
		"lable = 1":                    `t.parquet: option Where, at character 1: there is no column "lable"; text goes in single quotes, and the columns are label, caption`,
		"label = cat":                  `character 9: there is no column "cat"`,
		"label = 'cta'":                "no class 'cta'; its classes are cat, dog",
		"caption = 'é' also label = 1": `character 15: expected AND, OR or the end, but found "also"`,
		"caption = 'open":              "character 11: this ' is never closed",
		"label = 1 && label = 2":       "write AND",
		"label = 1; drop table t":      "character 10",
		"label = 1 -- 1":               "character 11",
		"(label = 1":                   "character 11: expected )",
		"label in ()":                  "character 11: expected a column or a value",
		"caption ilike 'a'":            "character 9: expected a comparison",
		"caption > 5":                  "the column caption, which holds text, with 5",
		"label":                        "neither true nor false",
		"tags = 'a'":                   "in a list",
		"date '2024-02-30' is null or date '2024-02-30' = null": "write a date as",
		" ":                               "found the end",
		strings.Repeat("(", 60000):        "deeper than the limit of 100",
		strings.Repeat("not ", 10000):     "deeper than the limit of 100",
		strings.Repeat("true or ", 10000): "over the limit of 65536",
	} {
		if _, err := kept(text, file); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v, want %q", text, err, want)
		}
	}
}

// No row can satisfy both a condition and its negation.
func FuzzCondition(f *testing.F) {
	file := table(f, `"cat","dog"`, "caption")
	for text := range selections {
		f.Add(text)
	}
	f.Add("timestamp '2024-01-01 10:00' > date '2024-01-01' and 1e3 <> '.5'")
	f.Fuzz(func(t *testing.T, text string) {
		rows, err := kept(text, file)
		if err != nil {
			return
		}
		if others, _ := kept("not ("+text+")", file); strings.ContainsAny(rows, others) {
			t.Errorf("it keeps the rows %s, and its negation %s", rows, others)
		}
	})
}
