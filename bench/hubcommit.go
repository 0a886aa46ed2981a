package main

import (
	_ "embed"
	"errors"
	"fmt"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/parquetfs/parquetfs/internal/testutil/hubtest"
)

//go:embed hubcommit.py
var hubCommitScript string

// hubDataset is what that script writes. A shard of 300 rows is 33 MB.
type hubDataset struct {
	shards, rows int
	layout       string
}

// hubCommit is what a mount of the stand-in Hub cost, from its start to the end of one commit.
type hubCommit struct {
	sizes, downloaded []float64 // bytes, for each shard in order
	uploaded          float64
	peakMiB           float64
}

// hubEdit changes a mount's folder of classes.
type hubEdit func(train string) error

func (b *bench) hubCommitTests() []test {
	uploaded := func(c hubCommit) float64 { return 100 * c.uploaded / c.sizes[0] }
	ofOthers := func(c hubCommit) float64 { return 100 * slices.Max(c.downloaded[1:]) / c.sizes[1] }
	peak := func(c hubCommit) float64 { return c.peakMiB }
	threeShards := hubDataset{3, 300, "chunked"}
	return []test{
		{name: "commit/hub/upload", title: "Uploaded to relabel one row and delete another, of a 33 MB shard on the Hub", unit: "%", exact: true,
			ours: b.commitToHub(threeShards, relabelAndDelete, uploaded), limit: 5},
		{name: "commit/hub/snappy", title: "The same, if each 100 images are one compressed page", unit: "%", exact: true,
			ours: b.commitToHub(hubDataset{3, 300, "snappy"}, relabelAndDelete, uploaded), limit: 5},
		{name: "commit/hub/pyarrow", title: "The same, if all 300 are one compressed dictionary page", unit: "%", exact: true,
			ours: b.commitToHub(hubDataset{1, 300, "pyarrow"}, relabelAndDelete, uploaded), limit: 5},
		{name: "commit/hub/others", title: "The most that the first downloads of another shard", unit: "%", exact: true,
			ours: b.commitToHub(threeShards, relabelAndDelete, ofOthers), limit: 2},
		{name: "commit/hub/add", title: "Read whole to add ten images to 100 shards on the Hub", unit: "shards", exact: true,
			ours: b.commitToHub(hubDataset{100, 30, "chunked"}, addTenImages, hubCommit.shardsReadWhole), limit: 1},
		{name: "rss/commit/hub", title: "The daemon's peak RSS for that relabelling, in a shard of 660 MB", unit: "MiB", exact: true,
			ours:      b.commitToHub(hubDataset{1, 6000, "chunked"}, relabelAndDelete, peak),
			baselines: []baseline{{name: "220 MB", maxRatio: 1.25, measure: b.commitToHub(hubDataset{1, 2000, "chunked"}, relabelAndDelete, peak)}}},
		{name: "rss/commit/hub/pyarrow", title: "The same, if its compressed pages are 113 MB each", unit: "MiB", exact: true,
			ours:      b.commitToHub(hubDataset{1, 6000, "pyarrow"}, relabelAndDelete, peak),
			baselines: []baseline{{name: "220 MB", maxRatio: 1.25, measure: b.commitToHub(hubDataset{1, 2000, "pyarrow"}, relabelAndDelete, peak)}}},
	}
}

// shardsReadWhole counts those of which more than half came.
func (c hubCommit) shardsReadWhole() (count float64) {
	for i, size := range c.sizes {
		if c.downloaded[i] > size/2 {
			count++
		}
	}
	return count
}

func relabelAndDelete(train string) error {
	return errors.Join(
		os.Rename(filepath.Join(train, "class1/101.jpg"), filepath.Join(train, "class2/101.jpg")),
		os.Remove(filepath.Join(train, "class0/210.jpg")))
}

func addTenImages(train string) (err error) {
	for i := range 10 {
		image := append([]byte("\xff\xd8\xff"), noise(seeded(byte(i)), 110_000)...)
		err = errors.Join(err, os.WriteFile(filepath.Join(train, "class0", fmt.Sprintf("new%d.jpg", i)), image, 0o644))
	}
	return err
}

func (b *bench) commitToHub(d hubDataset, edit hubEdit, figure func(hubCommit) float64) measure {
	return func() (float64, error) {
		program, err := b.parquetfs()
		if err != nil {
			return 0, err
		}
		dir, err := b.kept(fmt.Sprintf("peers/commit-%d-%d-%s", d.shards, d.rows, d.layout), func(out string) error {
			return b.run(python(), "-c", hubCommitScript, out, fmt.Sprint(d.shards), fmt.Sprint(d.rows), d.layout)
		})
		if err != nil {
			return 0, err
		}
		server := hubtest.New(log.Fatalf)
		defer server.Close()
		server.PushFolder("main", dir)
		shards := server.Files(hubtest.Repo, "main")
		m, err := b.mount([]string{"env", "HF_ENDPOINT=" + server.URL, "PARQUETFS_TOKEN=" + hubtest.Token,
			program, "mount", "-f", "--rw", "--name", "{label}/{name}", hubtest.URI, b.mountPoint()})
		if err != nil {
			return 0, err
		}
		var c hubCommit
		err = edit(filepath.Join(m.dir, "data", "train"))
		if err == nil {
			err = b.run(program, "commit", m.dir)
		}
		if err == nil {
			_, err = fmt.Sscan(procField(fmt.Sprint(m.pid, "/status"), "VmHWM"), &c.peakMiB)
		}
		if err := errors.Join(err, m.unmount()); err != nil {
			return 0, err
		}
		c.peakMiB /= 1024
		c.uploaded = float64(server.Traffic().Uploaded)
		for _, name := range slices.Sorted(maps.Keys(shards)) {
			c.sizes = append(c.sizes, float64(len(shards[name])))
			c.downloaded = append(c.downloaded, float64(server.Served(shards[name])))
		}
		return figure(c), nil
	}
}
