package main

import (
	"fmt"
	"path/filepath"
	"strconv"
)

// dataset is a Hugging Face repository of labelled images.
type dataset struct {
	name                    string
	rows, imageSize, shards int
}

var (
	hub        = dataset{"hub", 2_000_000, 300, 50}
	tenHub     = dataset{"hub10", 20_000_000, 10, 50}
	flaggedHub = dataset{"hub1m", 1_000_000, 300, 20}
	fewHub     = dataset{"hub200", 200, 300, 1}
)

const wantedImage = "01234567.jpg"

// flaggedImage is in every dataset of a million rows, and has the label class7.
const flaggedImage = "00234567.jpg"

func (b *bench) datasetTests() []test {
	duckDB := func() (float64, error) {
		dir, err := b.warmDataset(hub)
		if err != nil {
			return 0, err
		}
		return b.pyarrow("query", dir, wantedImage)
	}
	first, later := b.catByName(hub, false), secondOf(b.catByName(hub, false))
	filtered := b.cat(flaggedHub, false, flaggedImage, "--where", "label = 'class7'", "--sidecar", "txt=caption")
	byClass := b.cat(flaggedHub, true, "class7/"+flaggedImage, "--name", "{label}/{name}", "--sidecar", "txt=caption")
	return []test{
		{name: "hub/first", title: "`cat` of one file of HUB by name, the first time", unit: "ms", ours: first,
			baselines: []baseline{{name: "DuckDB", peer: true, minSpeed: 1, measure: duckDB}}},
		{name: "hub/later", title: "The same later, in a new process", unit: "ms", ours: later,
			baselines: []baseline{{name: "DuckDB", peer: true, minSpeed: 15, measure: duckDB}}},
		{name: "rss/hub/first", title: "Peak RSS of the first", unit: "MiB", ours: b.catByName(hub, true), limit: 200, exact: true},
		{name: "rss/hub/later", title: "Peak RSS of a later one", unit: "MiB", ours: secondOf(b.catByName(hub, true)), limit: 64, exact: true},
		{name: "hub/flags", title: "A later `cat` among 1,000,000 rows, under `--where` and `--sidecar`", unit: "ms", ours: secondOf(filtered),
			baselines: []baseline{{name: "no flags", maxRatio: 3, measure: secondOf(b.cat(flaggedHub, false, flaggedImage))}}},
		{name: "hub/flags/first", title: "The first `cat` among them, under those flags", unit: "ms", ours: filtered,
			baselines: []baseline{{name: "no flags", measure: b.cat(flaggedHub, false, flaggedImage)}}},
		{name: "rss/hub/flags", title: "Peak RSS of the first, under `--name` and `--sidecar`", unit: "MiB", ours: byClass, limit: 120, exact: true},
		{name: "hub10/first", title: "The first `cat`, at ten times HUB", unit: "ms", long: true, exact: true, ours: b.catByName(tenHub, false),
			baselines: []baseline{{name: "HUB", maxRatio: 12, measure: first}}},
		{name: "hub10/later", title: "A later one", unit: "ms", long: true, ours: secondOf(b.catByName(tenHub, false)),
			baselines: []baseline{{name: "HUB", maxRatio: 2, measure: later}}},
		{name: "rss/hub10", title: "Peak RSS of the first", unit: "MiB", long: true, exact: true, ours: b.catByName(tenHub, true), limit: 300},
		{name: "page/hub", title: "The first page of HUB from a fresh `serve`, once indexed", unit: "ms", ours: secondOf(b.firstPage(hub, false)),
			baselines: []baseline{{name: "200 files", maxRatio: 2, measure: secondOf(b.firstPage(fewHub, false))}}},
		{name: "page/hub/start", title: "The same, with the start of `serve`", unit: "ms", ours: secondOf(b.firstPage(hub, true)),
			baselines: []baseline{{name: "200 files", maxRatio: 2, measure: secondOf(b.firstPage(fewHub, true))}}},
	}
}

func (b *bench) warmDataset(d dataset) (string, error) {
	dir, err := b.kept(filepath.Join("peers", d.name), func(out string) error {
		_, err := b.pyarrow("dataset", out, strconv.Itoa(d.rows), strconv.Itoa(d.imageSize), strconv.Itoa(d.shards))
		return err
	})
	for i := 0; i < d.shards && err == nil; i++ {
		_, err = warm(func() (string, error) {
			return fmt.Sprintf("%s/data/train-%05d-of-%05d.parquet", dir, i, d.shards), nil
		})
	}
	return dir, err
}

func (b *bench) catByName(d dataset, memory bool) measure { return b.cat(d, memory, wantedImage) }

// cat gives the time of the whole process, or its peak memory.
func (b *bench) cat(d dataset, memory bool, name string, flags ...string) measure {
	return func() (float64, error) {
		program, err := b.parquetfs()
		if err != nil {
			return 0, err
		}
		dir, err := b.warmDataset(d)
		if err != nil {
			return 0, err
		}
		line := append([]string{program, "cat", dir, "data/train/" + name}, flags...)
		if memory {
			return b.peakRSS(line...)
		}
		return timed(b.step(line[0], line[1:]...))
	}
}
