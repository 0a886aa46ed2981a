package source

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/source/catalog"
	"github.com/parquetfs/parquetfs/internal/source/catalog/lake"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/source/foreign"
	"github.com/parquetfs/parquetfs/internal/source/layout"
	"github.com/parquetfs/parquetfs/internal/source/where"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/option"
)

// OpenToMount is Open for a mount, whose later failures would be bare I/O errors.
// So it finds now what is cheap to find: local shards that are not Parquet, and
// options that the first table cannot satisfy.
func OpenToMount(sources []string, o option.Read) (*Source, error) {
	s, err := List(sources, o)
	if err != nil {
		return nil, err
	}
	return s.checked(func() error {
		unreadable, err := s.checkShards()
		if err != nil {
			return err
		}
		return s.checkFirstTable(unreadable)
	})
}

// CheckExists says why a location is plainly no source. It needs no keys.
func CheckExists(location string, o option.Read) error {
	o.Notify = nil
	s, err := list([]string{location}, o)
	if err != nil {
		return err
	}
	return errors.Join(s.catalog.CheckOneFile(s.env.Opener), s.Close())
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
		s.env.Notify(fmt.Sprintf("warning: %d more shards cannot be read; `parquetfs verify` names them", len(failures)-mostNamed))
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
	return shard.Check(s.env.Opener)
}

func (s *Source) checkFirstTable(unreadable map[*catalog.Shard]bool) error {
	first := slices.IndexFunc(s.catalog.Directories, func(d *catalog.Directory) bool {
		return len(d.Shards) > 0 && !slices.ContainsFunc(d.Shards, func(shard *catalog.Shard) bool { return unreadable[shard] })
	})
	if first < 0 {
		return nil
	}
	d := s.catalog.Directories[first]
	// Only the table itself finds every mistake in --where and --sidecar, but a
	// remote one may take minutes to open.
	if o := s.env.Options; (o.Where != "" || len(o.Sidecars) > 0) && !s.usesServer {
		_, err := s.table(d)
		return err
	}
	return s.checkTable(d)
}

// checkSomeTable is content with any table that the options fit, since the caller may
// want no other. It leaves damage to be reported when its table is visited.
func (s *Source) checkSomeTable() error {
	const mostTried = 16 // a lake may have thousands, all alike
	var misfits []error
	for _, d := range s.catalog.Directories {
		if len(d.Shards) == 0 {
			continue
		}
		err := s.checkTable(d)
		if err == nil {
			return nil
		}
		misfits = append(misfits, err)
		if len(misfits) == mostTried {
			break
		}
	}
	return cmp.Or(slices.DeleteFunc(misfits, func(err error) bool { return errors.Is(err, corrupt.Err) })...)
}

// checkTable fails if the options do not fit a table. It opens the table only if its
// first shard or its log leaves a doubt, since that loads all its names.
func (s *Source) checkTable(d *catalog.Directory) error {
	o, shard, named := s.env.Options, d.Shards[0], s.namedColumns()
	if o.Where == "" && (len(named) == 0 || shard.Lake != nil && satisfies(shard.Lake.Fields, named, o.Columns)) {
		return nil
	}
	file, err := shard.InTable(s.env.Opener)
	if err != nil || s.fits(file, named) {
		return err
	}
	_, err = s.table(d)
	return err
}

// namedColumns lists those that the options mention, apart from those in --where.
func (s *Source) namedColumns() []string {
	o := s.env.Options
	named := append(slices.Clone(o.Columns), o.NameColumn)
	if template := s.env.Selection.Name; template != nil {
		named = append(named, slices.DeleteFunc(template.Fields(), func(f string) bool { return f == "row" || f == "name" || f == "ext" })...)
	}
	for _, sidecar := range s.env.Selection.Sidecars {
		named = append(named, sidecar.Column)
	}
	return slices.DeleteFunc(named, func(path string) bool { return path == "" })
}

// fits reports whether a shard plainly has what the options ask for.
func (s *Source) fits(file *datafile.File, named []string) bool {
	if slices.ContainsFunc(named, func(path string) bool { return file.Schema().Find(path) == nil }) {
		return false
	}
	_, err := layout.Columns(file, s.env.Options)
	if condition := s.env.Selection.Where; condition != nil && err == nil {
		shard := where.Shard{File: file.File, Classes: file.Classes()}
		_, err = condition.Binder(func(yield func(where.Shard, error) bool) { yield(shard, nil) }).Bind(shard)
	}
	return err == nil
}

// NoteNoMatch tells the user, once, if --where leaves no file in the tables that have been
// opened. The source calls it when all have been, and a caller may when it has finished.
func (s *Source) NoteNoMatch() {
	if s.env.Selection.Where == nil {
		return
	}
	var opened []string
	for _, d := range s.catalog.Directories {
		if t := s.tables[d.Number].tree.Load(); t != nil {
			if table, ok := (*t).(*foreign.Table); !ok || table.HasFiles() {
				return
			}
			opened = append(opened, d.Path)
		}
	}
	var place string
	switch {
	case len(opened) == 0:
		return
	case !slices.ContainsFunc(s.catalog.Directories, s.isUnopened):
	case len(opened) == 1:
		place = " in the table at " + naming.ShellWord(opened[0])
	default:
		place = fmt.Sprintf(" in the %d tables that were read", len(opened))
	}
	s.env.NoteNoMatch("file" + place)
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
