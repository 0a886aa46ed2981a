package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
)

var (
	twoGiBHub = dataset{"hub2g", 20_000, 107_400, 10}
	tenthHub  = dataset{"hub100k", 100_000, 300, 2}
)

func (b *bench) bulkTests() []test {
	elapsed := func(line []string) (float64, error) { return timed(b.step(line[0], line[1:]...)) }
	memory := func(line []string) (float64, error) { return b.peakRSS(line...) }
	copied := func() (float64, error) {
		dir, err := b.warmDataset(twoGiBHub)
		if err != nil {
			return 0, err
		}
		return timed(b.step("cp", "-r", "--reflink=never", dir, b.scratch("copy")), b.step("sync"))
	}
	inDatasets := func() (float64, error) {
		dir, err := b.warmDataset(twoGiBHub)
		if err != nil {
			return 0, err
		}
		return b.pyarrow("add_column", dir, b.scratch("datasets"))
	}
	return []test{
		{name: "edit/column", title: "`edit --from` adds a column to 2 GiB of images", unit: "ms", ours: b.addColumn(twoGiBHub, elapsed),
			baselines: []baseline{
				{name: "`cp` and `sync`", maxRatio: 2, measure: copied},
				{name: "`datasets`' `add_column` and `to_parquet`", peer: true, measure: inDatasets},
			}},
		{name: "rss/edit/column", title: "Its peak RSS", unit: "MiB", ours: b.addColumn(twoGiBHub, memory), limit: 300, exact: true},
		{name: "dedup/edit/column", title: "Its new bytes, in a store of 64 KiB chunks", unit: "%", ours: b.addColumn(twoGiBHub, b.newShare), limit: 2, exact: true},
		{name: "edit/lines", title: "`edit --from` with 1,000,000 lines", unit: "ms", ours: b.addColumn(flaggedHub, elapsed),
			baselines: []baseline{{name: "100,000 lines", maxRatio: 15, measure: b.addColumn(tenthHub, elapsed)}}},
		{name: "rss/edit/lines", title: "Its peak RSS", unit: "MiB", ours: b.addColumn(flaggedHub, memory), exact: true,
			baselines: []baseline{{name: "100,000 lines", measure: b.addColumn(tenthHub, memory)}}},
	}
}

// addColumn has run run a command that gives every row of a dataset a score. The lines of
// its file are in another order than the rows.
func (b *bench) addColumn(d dataset, run func(line []string) (float64, error)) measure {
	return func() (float64, error) {
		program, err := b.parquetfs()
		if err != nil {
			return 0, err
		}
		dir, err := b.warmDataset(d)
		if err != nil {
			return 0, err
		}
		scores := bytes.NewBufferString("file_name,score\n")
		for i := range d.rows {
			fmt.Fprintf(scores, "%08d.jpg,0.%d\n", i, i)
		}
		if err := writeFile(b.scratch("scores.csv"), scores.Bytes()); err != nil {
			return 0, err
		}
		// An edit replaces the shards, so links to them are as good as copies.
		if err := b.run("cp", "-rl", dir, b.scratch("repo")); err != nil {
			return 0, err
		}
		return run([]string{program, "edit", "--from", b.scratch("scores.csv"), b.scratch("repo")})
	}
}

// newShare gives the percentage of the edited shards' bytes that the old ones lack.
func (b *bench) newShare(line []string) (float64, error) {
	dir, err := b.warmDataset(twoGiBHub)
	if err != nil {
		return 0, err
	}
	if err := b.run(line[0], line[1:]...); err != nil {
		return 0, err
	}
	var fresh, all int
	for i := range twoGiBHub.shards {
		name := fmt.Sprintf("data/train-%05d-of-%05d.parquet", i, twoGiBHub.shards)
		before, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			return 0, err
		}
		after, err := os.ReadFile(filepath.Join(b.scratch("repo"), name))
		if err != nil {
			return 0, err
		}
		fresh, all = fresh+newBytes(before, after), all+len(after)
	}
	return 100 * float64(fresh) / float64(all), nil
}
