package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

var labelledWithCaptions = []string{"--name", "{label}/{name}", "--sidecar", "txt=caption"}

func (b *bench) relabelTests() []test {
	d := flaggedHub
	inFolder := func(act activity) measure { return b.mounted(b.datasetMount(d, false), act) }
	peakRSS := func(m *mount) (float64, error) {
		if _, err := b.relabel(d, "data/train")(m); err != nil {
			return 0, err
		}
		kib, err := m.figure("status", "VmHWM")
		return kib / 1024, err
	}
	return []test{
		{name: "relabel", title: "Relabelling one of 1,000,000 rows in 20 shards, with its commit", unit: "ms", ours: inFolder(b.relabel(d, "data/train")),
			baselines: []baseline{{name: "that shard alone", maxRatio: 3, measure: b.mounted(b.datasetMount(d, true), b.relabel(d, "."))}}},
		{name: "rss/relabel", title: "The daemon's peak RSS over that", unit: "MiB", ours: inFolder(peakRSS), limit: 250, exact: true},
	}
}

func (d dataset) firstShard(dir string) string {
	return fmt.Sprintf("%s/data/train-00000-of-%05d.parquet", dir, d.shards)
}

// datasetMount mounts a copy of a dataset for editing, or a copy of its first shard.
func (b *bench) datasetMount(d dataset, isAlone bool) mounter {
	return func() ([]string, error) {
		program, err := b.parquetfs()
		if err != nil {
			return nil, err
		}
		original, err := b.warmDataset(d)
		if isAlone {
			original = d.firstShard(original)
		}
		source := b.scratch(filepath.Base(original))
		if err == nil {
			err = b.run("cp", "-rl", original, source) // a commit changes no file in place
		}
		return append([]string{program, "mount", "-f", "--rw", source, b.mountPoint()}, labelledWithCaptions...), err
	}
}

// relabel moves a file of the first shard to another class, in the mount's folder for its split.
func (b *bench) relabel(d dataset, split string) activity {
	return func(m *mount) (float64, error) {
		original, err := b.warmDataset(d)
		if err != nil {
			return 0, err
		}
		listing, err := b.output(b.program, append([]string{"ls", d.firstShard(original), "class7"}, labelledWithCaptions...)...)
		if err != nil {
			return 0, err
		}
		name, _, _ := strings.Cut(listing, "\n")
		from, to := filepath.Join(m.dir, split, "class7", filepath.Base(name)), filepath.Join(m.dir, split, "class3")
		if _, err := os.Stat(from); err != nil {
			return 0, err
		}
		return timed(b.step("mv", from, to), b.step(b.program, "commit", m.dir))
	}
}
