package source

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/parquetfs/parquetfs/internal/source/catalog"
	"github.com/parquetfs/parquetfs/internal/source/catalog/lake"
	"github.com/parquetfs/parquetfs/internal/source/layout"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/option"
)

// OpenToMount is Open for a mount, whose later failures would be bare I/O errors.
// So it finds now what is cheap to find: local shards that are not Parquet, and
// options that the first table cannot satisfy.
func OpenToMount(sources []string, o option.Read) (*Source, error) {
	s, err := Open(sources, o)
	if err != nil || s.ownTop {
		return s, err
	}
	unreadable, err := s.checkShards()
	if err == nil {
		err = s.checkFirstTable(unreadable)
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// checkShards leaves out those of a lake, which may be very many, and which were
// not downloaded one by one.
func (s *Source) checkShards() (unreadable map[*catalog.Shard]bool, _ error) {
	const mostNamed = 3
	shards := s.catalog.Shards()
	var failures []error
	unreadable = map[*catalog.Shard]bool{}
	for _, shard := range shards {
		if shard.Lake != nil {
			unreadable[shard] = shard.Lake.Err != nil
		} else if !store.IsRemote(shard.Location) {
			if err := s.hold(shard); err != nil {
				failures, unreadable[shard] = append(failures, err), true
			}
		}
	}
	if len(failures) > 0 && !slices.ContainsFunc(shards, func(shard *catalog.Shard) bool { return !unreadable[shard] }) {
		if len(failures) > 1 {
			return nil, fmt.Errorf("none of the %d shards can be read; the first is %w", len(failures), failures[0])
		}
		return nil, failures[0]
	}
	for _, err := range failures[:min(len(failures), mostNamed)] {
		s.env.Notify("warning: " + err.Error())
	}
	if len(failures) > mostNamed {
		s.env.Notify(fmt.Sprintf("warning: %d more shards cannot be read; 'parquetfs verify' names them", len(failures)-mostNamed))
	}
	return unreadable, nil
}

// hold opens a local shard for good and reads its card, so that the mount shows this
// version even if they are replaced before its first visit.
func (s *Source) hold(shard *catalog.Shard) error {
	if _, err := shard.Object(); err != nil {
		return err
	}
	shard.Adaptation()
	return shard.Check(s.env)
}

// checkFirstTable opens a table only if its first shard or its log leaves a doubt,
// since that loads all its names.
func (s *Source) checkFirstTable(unreadable map[*catalog.Shard]bool) error {
	o := s.env.Options
	named := slices.Clone(o.Columns)
	if o.NameColumn != "" {
		named = append(named, o.NameColumn)
	}
	if template := s.env.Selection.Name; template != nil {
		named = append(named, slices.DeleteFunc(template.Fields(), func(f string) bool { return f == "row" || f == "name" || f == "ext" })...)
	}
	first := slices.IndexFunc(s.catalog.Directories, func(d *catalog.Directory) bool {
		return len(d.Shards) > 0 && !slices.ContainsFunc(d.Shards, func(shard *catalog.Shard) bool { return unreadable[shard] })
	})
	// What --where and --sidecar name is known only to the table itself, and a
	// remote one may take minutes to open.
	needsTable := (o.Where != "" || len(o.Sidecars) > 0) && !s.usesServer
	if first < 0 || len(named) == 0 && !needsTable {
		return nil
	}
	d := s.catalog.Directories[first]
	shard := d.Shards[0]
	if shard.Lake != nil && !needsTable && satisfies(shard.Lake.Fields, named, o.Columns) {
		return nil
	}
	file, err := shard.InTable(s.env)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(named, func(path string) bool { return file.Schema().Find(path) == nil }) && !needsTable {
		if _, err := layout.Columns(file, o); err == nil {
			return nil
		}
	}
	_, err = s.table(d)
	return err
}

// satisfies reports whether a lake plainly has the columns that are named, and
// bytes or text in the payloads among them.
func satisfies(fields []lake.Field, named, payloads []string) bool {
	for _, path := range named {
		field := lake.Field{Fields: fields}
		for name := range strings.SplitSeq(path, ".") {
			i := slices.IndexFunc(field.Fields, func(f lake.Field) bool { return f.Name == name })
			if i < 0 {
				return false
			}
			field = field.Fields[i]
		}
		if slices.Contains(payloads, path) && field.Type != "string" && !field.HoldsBytes() {
			return false
		}
	}
	return true
}
