package catalog

import (
	"maps"
	"slices"

	"github.com/parquetfs/parquetfs/internal/card"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/store"
)

// CheckCards gives problem each count in a card that is not that of the shards. A split
// that has shards outside the source is not checked.
func (c *Catalog) CheckCards(opener *datafile.Opener, problem func(error)) {
	datasets, rows := map[string]*card.Dataset{}, map[string]map[string]int64{}
	failures := map[string]error{}
	for _, shard := range c.Shards() {
		file, err := shard.Load(opener)
		if err != nil { // reading the shard reports that
			continue
		}
		m, err := shard.Membership()
		if err != nil {
			failures[err.Error()] = err // shards share their card, whose fault is told once
		}
		if m.Dataset == nil {
			continue
		}
		if datasets[m.Root] == nil {
			datasets[m.Root], rows[m.Root] = m.Dataset, map[string]int64{}
		}
		rows[m.Root][m.Name] = file.Rows()
	}
	for _, text := range slices.Sorted(maps.Keys(failures)) {
		problem(failures[text])
	}
	for _, root := range slices.Sorted(maps.Keys(datasets)) {
		if err := checkCard(opener.Store, root, datasets[root], rows[root], problem); err != nil {
			problem(inFolder(root, err))
		}
	}
}

func checkCard(s *store.Store, root string, d *card.Dataset, rows map[string]int64, problem func(error)) error {
	listed, err := s.List(root)
	if err != nil {
		return err
	}
	for _, file := range listed {
		if _, isRead := rows[file.Path]; !isRead {
			rows[file.Path] = card.UnknownRows
		}
	}
	flaws, err := d.Check(rows)
	for _, flaw := range flaws {
		problem(inFolder(root, flaw))
	}
	return err
}
