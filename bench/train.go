package main

import (
	_ "embed"
	"fmt"
	"path/filepath"
	"slices"
)

//go:embed train.py
var trainScript string

// trainingSet has images of the mean size of ImageNet's.
var trainingSet = dataset{"train", 4000, 110_000, 4}

var byClassFlags = []string{"--name", "{label}/{name}"}

func (b *bench) trainTests() []test {
	t := &trainer{bench: b}
	byClass := func() ([]string, error) {
		program, err := b.parquetfs()
		if err != nil {
			return nil, err
		}
		dir, err := b.warmDataset(trainingSet)
		return slices.Concat([]string{program, "mount", "-f", dir, b.mountPoint()}, byClassFlags), err
	}
	return []test{{
		name: "train", title: "Three shuffled epochs by four processes, over 4,000 images of 110 KB", unit: "ms",
		ours: b.mounted(byClass, func(m *mount) (float64, error) { return t.fromFiles(m.dir) }),
		baselines: []baseline{
			{name: "`datasets`, with its conversion to Arrow", peer: true, measure: t.fromDatasets("unconverted")},
			{name: "`datasets`, converted beforehand", peer: true, measure: t.fromDatasets("converted")},
			{name: "the extracted files", peer: true, measure: t.fromExtracted},
		},
	}}
}

// trainer runs the training loops, and checks that all of them read the same images and labels.
type trainer struct {
	*bench
	total string // that of the first loop
}

func (t *trainer) train(job ...string) (float64, error) {
	if _, err := timed(); err != nil { // the script has its own clock, but needs the same start
		return 0, err
	}
	out, err := t.output(python(), append([]string{"-c", trainScript}, job...)...)
	if err != nil {
		return 0, err
	}
	var elapsed float64
	var total string
	if _, err := fmt.Sscan(out, &elapsed, &total); err != nil {
		return 0, err
	}
	if t.total != "" && total != t.total {
		return 0, fmt.Errorf("the total is %s, but an earlier loop's was %s", total, t.total)
	}
	t.total = total
	return elapsed, nil
}

func (t *trainer) fromFiles(dir string) (float64, error) {
	return t.train("files", filepath.Join(dir, imageFolder))
}

func (t *trainer) fromDatasets(job string) measure {
	return func() (float64, error) {
		dir, err := t.warmDataset(trainingSet)
		if err != nil {
			return 0, err
		}
		return t.train(job, dir, t.scratch("datasets"))
	}
}

func (t *trainer) fromExtracted() (float64, error) {
	program, err := t.parquetfs()
	if err != nil {
		return 0, err
	}
	dir, err := t.kept("workloads/train", func(out string) error {
		shards, err := t.warmDataset(trainingSet)
		if err != nil {
			return err
		}
		return t.run(program, append([]string{"extract", shards, out}, byClassFlags...)...)
	})
	if err != nil {
		return 0, err
	}
	// This reads them into the page cache.
	if err := t.run("tar", "-cf", "/dev/zero", "-C", dir, "."); err != nil {
		return 0, err
	}
	return t.fromFiles(dir)
}
