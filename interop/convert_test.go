package interop

import (
	"bytes"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
)

// payload is a file of another writer's table.
type payload struct {
	Column string
	Row    int
	SHA256 string
}

type foreignTable struct {
	Source string
	Values []payload
}

// expectSameRows checks that each payload is in a row of after with the other
// columns of its row in before.
func expectSameRows(t *testing.T, label string, before, after contents, payloads []payload) {
	t.Helper()
	if before.Error != "" || after.Error != "" {
		t.Errorf("%s: the source gave %q, and its conversion %q", label, before.Error, after.Error)
		return
	}
	for _, p := range payloads {
		difference := "no row has its bytes"
		for row, e := range after.Entries {
			if e.Inline != p.SHA256 || difference == "" {
				continue
			}
			difference = ""
			for name, values := range before.Columns {
				if slices.ContainsFunc(payloads, func(p payload) bool { return strings.HasPrefix(p.Column+".", name+".") }) {
					continue
				}
				kept, found := after.Columns[name]
				if !found {
					kept = after.Columns["source_"+name]
				}
				if kept == nil {
					difference = name + " is lost"
				} else if kept[row] != values[p.Row] {
					difference = fmt.Sprintf("%s is %s, not %s", name, kept[row], values[p.Row])
				}
			}
		}
		if difference != "" {
			t.Errorf("%s: row %d of %s: %s", label, p.Row, p.Column, difference)
			return
		}
	}
}

func TestConvertKeepsTheOtherColumns(t *testing.T) {
	cli := clitest.New(t)
	var sources []source // each table, then its conversion
	var payloads [][]payload
	convert := func(path string, values []payload, flags ...string) {
		out := cli.Path(fmt.Sprint(len(sources), ".parquet"))
		cli.Must(append([]string{"convert", path, out}, flags...)...)
		sources, payloads = append(sources, source{Path: path}, source{Path: out}), append(payloads, values)
	}
	manifest := parse[struct{ Cases []foreignTable }](t, testutil.Must(os.ReadFile(testutil.Testdata("tables", "manifest.json"))))
	for _, c := range manifest.Cases {
		if c.Source == "pyarrow_awkward_names.parquet" {
			// Most readers refuse it, for a name that is not UTF-8. They must take its conversion.
			cli.Must("convert", testutil.Testdata("tables", c.Source), "awkward.parquet")
			converted := source{Path: cli.Path("awkward.parquet")}
			sources, payloads = append(sources, converted, converted), append(payloads, c.Values)
		} else if len(c.Values) > 0 && filepath.Ext(c.Source) == ".parquet" {
			convert(testutil.Testdata("tables", c.Source), c.Values)
		}
	}
	if len(payloads) < 10 {
		t.Fatalf("the manifest has only %d tables", len(payloads))
	}
	typed := make([]payload, 250)
	for row := range typed {
		typed[row] = payload{"data", row, digest(fmt.Append(nil, "file ", row))}
	}
	runScript(t, cli, testutil.Python(t), nil, "typed.py", "typed.parquet", fmt.Sprint(len(typed)), "required")
	convert(cli.Path("typed.parquet"), typed)
	convert(cli.Path("typed.parquet"), typed, "--page-version=2", "--page-row-limit=7", "--row-group-size=40K", "--codec=snappy")

	// A commit splices the pages of the other columns too.
	convert(cli.Path("typed.parquet"), typed[:249], "--page-row-limit=16", "--row-group-size=60K")
	editTyped(cli, sources[len(sources)-1].Path)

	forEachReader(t, func(t *testing.T, _ string, read reader) {
		found := read(t, sources...)
		for i, values := range payloads {
			expectSameRows(t, filepath.Base(sources[2*i].Path), found[2*i], found[2*i+1], values)
		}
	})
}

// editTyped removes the last row of typed.py's table, moves row 120, and adds one.
func editTyped(cli *clitest.CLI, path string) {
	mount := cli.Mount("--rw", path)
	cli.Shell("cd " + mount.Dir + "; rm d4/249.txt; mv d1/120.txt d6/moved.txt; echo new > d3/new.txt")
	mount.Unmount()
}

func TestEveryReaderGetsACommitToPyarrowsTable(t *testing.T) {
	cli := clitest.New(t)
	runScript(t, cli, testutil.Python(t), nil, "typed.py", "before.parquet", "250", "optional")
	cli.Shell("cp before.parquet after.parquet")
	editTyped(cli, "after.parquet")
	forEachReader(t, func(t *testing.T, _ string, read reader) {
		found := read(t, source{Path: cli.Path("before.parquet")}, source{Path: cli.Path("after.parquet")})
		if len(found[0].Columns["name"]) != 250 || len(found[1].Columns["name"]) != 250 {
			t.Fatalf("%d rows became %d; %s%s", len(found[0].Columns["name"]), len(found[1].Columns["name"]), found[0].Error, found[1].Error)
		}
		for name, before := range found[0].Columns {
			for row, value := range before[:249] {
				if got, moved := found[1].Columns[name][row], name == "name" && row == 120; (got != value) != moved {
					t.Fatalf("row %d of %s was %s, and is %s", row, name, value, got)
				}
			}
		}
	})
}

// picture is an image as `datasets` decodes it.
type picture struct {
	Width, Height int
	Corner        [3]uint8
	Label         string
}

func TestDatasetsLoadsImages(t *testing.T) {
	cli := clitest.New(t)
	var drawn []picture
	for i := range 12 {
		p := picture{Width: 3 + i, Height: 20 - i, Corner: [3]uint8{uint8(i), 100, 200}}
		canvas := image.NewRGBA(image.Rect(0, 0, p.Width, p.Height))
		canvas.Set(0, 0, color.RGBA{p.Corner[0], p.Corner[1], p.Corner[2], 255})
		var encoded bytes.Buffer
		testutil.Check(t, png.Encode(&encoded, canvas))
		write(t, cli.Path("tree", fmt.Sprintf("%d/%02d.png", i/5, i)), encoded.Bytes())
		drawn = append(drawn, p)
	}
	labelled := testutil.Testdata("tables", "hf_imagefolder_duplicate_names.parquet")
	cli.Must("convert", "--format=huggingface", labelled, "direct.parquet")
	cli.Must("convert", labelled, "portable.parquet")
	cli.Must("convert", "--format=huggingface", "portable.parquet", "back.parquet")

	loaded := parse[[][]picture](t, runScript(t, cli, testutil.Python(t), nil, "images.py",
		pack(cli, "--format=huggingface").Path, labelled, "direct.parquet", "back.parquet"))
	if !slices.Equal(loaded[0], drawn) {
		t.Errorf("packed images:\n got %v\nwant %v", loaded[0], drawn)
	}
	for _, pictures := range loaded[1:] {
		slices.SortFunc(pictures, func(a, b picture) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
		if len(pictures) == 0 || pictures[0].Label == "" || !slices.Equal(pictures, loaded[1]) {
			t.Errorf("converted images:\n got %v\nwant %v", pictures, loaded[1])
		}
	}
}
