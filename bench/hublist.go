package main

import (
	"errors"
	"log"
	"path/filepath"

	"github.com/parquetfs/parquetfs/internal/testutil/hubtest"
)

func (b *bench) hubListTests() []test {
	return []test{{
		name: "list/hub", title: "Fetched from the Hub by `ls -lR` of PHOTOS, as `--format hub` wrote it", unit: "%",
		ours: b.fetchedToList, limit: 5, exact: true,
	}}
}

// fetchedToList gives the percentage of a dataset that the stand-in Hub sends for a mount and a long listing.
func (b *bench) fetchedToList() (float64, error) {
	program, err := b.parquetfs()
	if err != nil {
		return 0, err
	}
	dir, err := b.kept(filepath.Join(b.images, "photos-hub"), func(out string) error {
		return b.runLine(b.packLine(photos, out, "--format", "hub"))
	})
	if err != nil {
		return 0, err
	}
	server := hubtest.New(log.Fatalf)
	defer server.Close()
	server.PushFolder("main", dir)
	var size int
	for _, content := range server.Files(hubtest.Repo, "main") {
		size += len(content)
	}
	m, err := b.mount([]string{"env", "HF_ENDPOINT=" + server.URL, "PARQUETFS_TOKEN=" + hubtest.Token,
		program, "mount", "-f", hubtest.URI, b.mountPoint()})
	if err != nil {
		return 0, err
	}
	err = errors.Join(b.run("ls", "-lR", m.dir), m.unmount())
	return 100 * float64(server.Traffic().Bytes) / float64(size), err
}
