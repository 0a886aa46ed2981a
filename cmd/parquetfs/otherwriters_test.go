package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
)

func pagesReadDir(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	for _, e := range testutil.Must(os.ReadDir(dir)) {
		data, err := os.ReadFile(filepath.Join(dir, e.Name()))
		testutil.Check(t, err)
		files[e.Name()] = string(data)
	}
	return files
}

func TestOtherWritersMistakesAreReadAndMentioned(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]map[string]string{
		"index-without-headers": {"f0.txt": strings.Repeat("0", 100), "f1.txt": strings.Repeat("1", 100), "f2.txt": strings.Repeat("2", 100)},
		"index-rows-all-zero":   {"f0": "v0", "f1": "v1", "f2": "v2", "f3": "v3", "f4": "v4", "f5": "v5"},
		"null-count-zero":       {"000000.txt": "a", "000002.txt": "c"},
	} {
		t.Run(name, func(t *testing.T) {
			c, table := clitest.New(t), testutil.Testdata("troubles", name+".parquet")
			if got := pagesReadDir(t, c.Mount(table).Path()); !maps.Equal(got, want) {
				t.Errorf("the mount shows %q", got)
			}
			var verdict struct {
				OK          bool
				Notes       []string
				Pages       int64 `json:"page_bytes"`
				Checksummed int64 `json:"checksummed_page_bytes"`
			}
			testutil.Check(t, json.Unmarshal([]byte(c.Must("verify", "--json", table).Stdout), &verdict))
			if !verdict.OK || len(verdict.Notes) == 0 || verdict.Pages == 0 || verdict.Checksummed != 0 {
				t.Errorf("verify gives %+v", verdict)
			}
			if said := c.Must("verify", table).Stderr; !strings.Contains(said, "is wrong") || !strings.Contains(said, "0% of the pages") {
				t.Errorf("verify says %q", said)
			}
		})
	}
}

func TestSalvageWithoutAFooterSavesAndFails(t *testing.T) {
	t.Parallel()
	for _, format := range []string{"portable", "file", "huggingface"} {
		t.Run(format, func(t *testing.T) {
			c, want := clitest.New(t), map[string]string{}
			testutil.Check(t, os.Mkdir(c.Path("in"), 0o755))
			for i := range 30 {
				name := fmt.Sprintf("f%02d.png", i)
				want[name] = strings.Repeat(name+"\n", 100*i)
				testutil.Check(t, os.WriteFile(c.Path("in", name), []byte(want[name]), 0o644))
			}
			c.Must("pack", "--format", format, "--row-group-size", "100K", "--page-size", "8K", c.Path("in"), c.Path("t.parquet"))
			data := testutil.Must(os.ReadFile(c.Path("t.parquet")))
			testutil.Check(t, os.WriteFile(c.Path("short.parquet"), data[:len(data)-1], 0o644))
			testutil.Check(t, os.WriteFile(c.Path("cut.parquet"), data[:len(data)-300], 0o644))

			if r := c.Run("extract", c.Path("cut.parquet"), c.Path("none")); r.Status != 1 || !strings.Contains(r.Stderr, "--salvage") {
				t.Errorf("extract: %+v", r)
			}
			c.Must("extract", "--salvage", c.Path("short.parquet"), c.Path("whole"))
			for command, out := range map[string]string{"extract": "saved", "convert": "new.parquet"} {
				if r := c.Run(command, "--salvage", c.Path("cut.parquet"), c.Path(out)); r.Status != 1 || !strings.Contains(r.Stderr, "may be incomplete") {
					t.Errorf("%s --salvage: %+v", command, r)
				}
			}
			c.Must("verify", c.Path("new.parquet"))
			c.Must("extract", c.Path("new.parquet"), c.Path("converted"))
			for _, dir := range []string{"whole", "saved", "converted"} {
				if got := pagesReadDir(t, c.Path(dir)); !maps.Equal(got, want) {
					t.Errorf("%s has %d files, or wrong ones", dir, len(got))
				}
			}
		})
	}
}
