package edit

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
	"github.com/parquetfs/parquetfs/internal/view"
)

// refusal says why the table cannot hold an edit. It wraps the errno for the call that
// makes the edit, if that can be refused at once.
type refusal struct {
	reason string
	errno  syscall.Errno
}

func (r refusal) Error() string { return r.reason }
func (r refusal) Unwrap() error { return r.errno }

func refuse(errno syscall.Errno, format string, args ...any) error {
	return refusal{fmt.Sprintf(format, args...), errno}
}

// destination is where the rows go that come to a directory.
type destination struct {
	// dir is that of the table, which may be yet to be made.
	dir string
	// shard takes the rows or, in a new table, is the model for its shards.
	shard *shard
}

// placement is what a path says of the row that is to have it.
type placement struct {
	destination
	column *column // of the destination's shard
	rest   string  // the path below the table's or the column's directory
	name   string  // to store, and "" if the stored one stays
	// fields holds the new text of each column of the template that changes, and former
	// the old text.
	fields, former map[string]string
}

// destinationOf returns the table and the payload column that a file at a path belongs
// in. from is the table that its row is in, or nil.
func (v *Version) destinationOf(at string, from *table) (p placement, err error) {
	t := v.tableAround(path.Dir(at))
	switch {
	case v.isPartitioned():
		p.dir, t, err = v.partitionAround(at, from)
	case t != nil:
		p.dir = t.Path
	default:
		p.dir, t, err = v.newTableAround(at, from)
	}
	if err != nil {
		return p, err
	}
	p.rest = below(at, p.dir)
	title := ""
	if t.hasColumnFolders {
		title, p.rest, _ = strings.Cut(p.rest, "/")
	}
	for _, s := range slices.Backward(t.shards) {
		for _, c := range s.columns[:s.shows] {
			if p.rest != "" && (title == "" || title == c.Title) {
				p.shard, p.column = s, c
				return p, nil
			}
		}
	}
	return p, refuse(syscall.EPERM, "the table has a folder for each column of files, and a file must be inside one of those")
}

// newTableAround finds the directory above a path that lies beside a table's, and that
// table. A row's own table is the best model for another.
func (v *Version) newTableAround(at string, from *table) (string, *table, error) {
	for dir := path.Dir(at); dir != "."; dir = path.Dir(dir) {
		var model *table
		for _, t := range v.tables {
			switch {
			case isWithin(t.Path, dir):
				return "", nil, v.outsideTables()
			case path.Dir(t.Path) != path.Dir(dir):
			case model == nil, t == from, model != from && t.NextNumber > model.NextNumber:
				model = t
			}
		}
		if model == nil {
			continue
		}
		if key, _, isPartition := strings.Cut(path.Base(model.Path), "="); isPartition && !strings.HasPrefix(path.Base(dir), key+"=") {
			return "", nil, refuse(syscall.EPERM, "a new partition's folder must be named %s=VALUE, like those beside it", key)
		}
		_, err := v.firstShardName(dir, model)
		return dir, model, err
	}
	return "", nil, v.outsideTables()
}

func (v *Version) outsideTables() error {
	return refuse(syscall.EPERM, "a file must be in the folder of a table, such as %s, or in a new folder beside it", v.tables[0].Path)
}

// fieldsOf reads a path in a payload column back into the fields of --name.
func (t *table) fieldsOf(rest string) (map[string]string, error) {
	if t.matcher == nil {
		return map[string]string{"name": rest}, nil
	}
	fields, err := t.matcher.Match(rest)
	if err != nil {
		return nil, refuse(syscall.EPERM, "%v", err)
	}
	return fields, nil
}

// placeNew reads back the path of a file that is to get a row.
func (v *Version) placeNew(at string) (placement, error) {
	p, err := v.destinationOf(at, nil)
	if err != nil {
		return p, err
	}
	p.fields, err = p.shard.table.fieldsOf(p.rest)
	if err != nil {
		return p, err
	}
	p.name, err = p.spelledName("")
	if err != nil {
		return p, err
	}
	if p.name != "" && p.column.whyNoName != "" {
		return p, refuse(syscall.EPERM, "no file can be added, because %s", p.column.whyNoName)
	}
	if p.name != "" {
		err = p.column.checkName(p.column.nameColumns[0], p.name)
	}
	if err != nil {
		return p, err
	}
	return p, p.keepColumns(p.shard)
}

// placeMoved reads back the new path of a row's file. Only what differs from its old
// path counts, so a column that was set in another way stays as it is.
func (v *Version) placeMoved(old *entry, in *shard, file *value, at string) (placement, error) {
	from := old.settledPath()
	keepsStem := naming.Stem(path.Base(at)) == naming.Stem(path.Base(from))
	if old.IsDisplaced {
		from = withoutMark(from)
	}
	if old.IsDisplaced && keepsStem {
		at = withoutMark(at)
	}
	was, err := v.destinationOf(from, in.table)
	if err != nil {
		return was, err
	}
	p, err := v.destinationOf(at, in.table)
	if err != nil {
		return p, err
	}
	if p.column.Title != file.column.Title {
		return p, refuse(syscall.EXDEV, "a file cannot move to the folder of another column; copy it there instead")
	}
	if p.dir == in.table.Path || p.dir == was.dir { // a row whose partition was set stays in its old folder
		p.destination = destination{in.table.Path, in}
	} else if err := v.checkTransfer(in, file, p.destination); err != nil {
		return p, err
	}
	p.former, err = in.table.fieldsOf(was.rest)
	if err != nil {
		return p, err
	}
	p.fields, err = in.table.fieldsOf(p.rest)
	if err != nil {
		return p, err
	}
	if err := p.findName(file, old.IsMadeUp && keepsStem, path.Dir(was.rest)); err != nil {
		return p, err
	}
	return p, p.keepColumns(in)
}

// rowMark is what tells apart the files that want one name, as in a~12.png.
var rowMark = regexp.MustCompile(`~\d+(~\d+)?$`)

func withoutMark(at string) string {
	stem := naming.Stem(at)
	return rowMark.ReplaceAllString(stem, "") + at[len(stem):]
}

// findName works out the name to store for a file that has moved. A name that was made
// up is never stored.
func (p *placement) findName(file *value, keepsMadeUpStem bool, formerDir string) error {
	_, stored, err := file.name(file.column.Names)
	if err != nil {
		return err
	}
	p.name, err = p.spelledName(stored)
	if err != nil || p.name == "" {
		return err
	}
	if keepsMadeUpStem && stored == "" {
		formerName := p.former["name"] + p.former["stem"]
		if path.Dir(p.name) != path.Dir(formerName) || formerName == "" && path.Dir(p.rest) != formerDir {
			return refuse(syscall.EPERM, "its name was made up from its row's number, and cannot be stored; give it a name of its own")
		}
		p.name = ""
		return nil
	}
	return file.checkRename(p.name)
}

// spelledName gives the name that the built-in fields spell, or "" if they are as they were.
func (p *placement) spelledName(stored string) (string, error) {
	isBuiltIn := p.shard.layout.IsBuiltIn
	changes := func(field string) bool { return isBuiltIn(field) && p.fields[field] != p.former[field] }
	name, stem, extension := p.fields["name"], p.fields["stem"], p.fields["ext"]
	if !isBuiltIn("stem") {
		stem = ""
	}
	switch {
	case changes("row"):
		return "", refuse(syscall.EPERM, "{row} in %v is the row's number, which cannot be chosen; mount with {name} in its place", setting.Name)
	case !changes("name") && !changes("stem") && !changes("ext"):
		return "", nil
	case name != "":
	case stem != "" && extension != "":
		name = stem + "." + extension
	case stem != "":
		name = stem + path.Ext(p.rest)
	case stored != "":
		name = naming.Stem(stored) + "." + extension
	default: // the next mount finds the extension in the bytes
		return "", nil
	}
	if stem != "" && stem != naming.Stem(name) || extension != "" && "."+extension != path.Ext(name) {
		return "", refuse(syscall.EPERM, "the path gives {name}, {stem} and {ext} that disagree")
	}
	return name, nil
}

// keepColumns leaves in the fields only the columns that change, and checks their values.
func (p *placement) keepColumns(s *shard) error {
	maps.DeleteFunc(p.fields, func(field, text string) bool { return s.layout.IsBuiltIn(field) || p.former[field] == text })
	for _, field := range slices.Sorted(maps.Keys(p.fields)) {
		if _, _, err := s.parseComponent(s.rules, field, p.fields[field]); err != nil {
			return err
		}
	}
	return nil
}

func (c *column) checkName(nameLeaf *parquet.Node, name string) error {
	if !c.canSpell(nameLeaf, name) {
		return refuse(syscall.EILSEQ, "the column %s holds only names that are UTF-8", nameLeaf.Path())
	}
	if strings.Count(name, "/") >= view.MaxDepth {
		return refuse(syscall.ENAMETOOLONG, "the path is deeper than the limit of %d folders", view.MaxDepth)
	}
	return nil
}

// checkRename says why a stored file cannot get another name.
func (v *value) checkRename(name string) error {
	if v.column.whyNoName != "" {
		return refuse(syscall.EPERM, "no file can be renamed, because %s", v.column.whyNoName)
	}
	nameLeaf, err := v.nameColumn()
	if err != nil {
		return err
	}
	for _, other := range v.file.columns[:v.file.shows] {
		if other == v.column || !slices.Contains(other.Names, nameLeaf) {
			continue
		}
		count, err := v.countFiles([]*column{other}, v.row)
		if err != nil {
			return err
		}
		if count > 0 {
			return refuse(syscall.EPERM, "the name in row %d is also that of a value of %s, which would be renamed too; "+
				"mount one column with %v", v.row, other.Node.Path(), setting.Columns)
		}
	}
	old, err := v.entry(nameLeaf)
	if err != nil {
		return err
	}
	if old.Def < nameLeaf.Parent().MaxDef() {
		return refuse(syscall.EPERM, "the group that holds %s is null in row %d", nameLeaf.Path(), v.row)
	}
	if v.isReferencedBy(nameLeaf) { // the bytes must come into the table
		content, err := v.open(v.row, v.slot)
		switch {
		case err != nil:
			return err
		case v.column.whyNoBytes != "":
			return refuse(syscall.EPERM, "the row finds the file's bytes by its name, and %s", v.column.whyNoBytes)
		case content.Size() > v.file.maxSize:
			return refuse(syscall.EFBIG, "the row finds the file's bytes by its name, and they are too large to store in the table")
		}
	}
	return v.column.checkName(nameLeaf, name)
}

// checkTransfer never gives EXDEV, after which mv would copy the file without its columns.
func (v *Version) checkTransfer(from *shard, file *value, to destination) error {
	count, err := file.countFiles(from.columns[:from.shows], file.row)
	if err != nil {
		return err
	}
	if count > 1 {
		return refuse(syscall.EPERM, "row %d has several files, so it cannot move to another table; show the others with %v", file.row, setting.Sidecars)
	}
	return v.checkMove(from, file.rowReader, file.row, to)
}

// checkMove says why a row cannot go to another table.
func (v *Version) checkMove(from *shard, r *rowReader, row int64, to destination) error {
	if v.delta() == nil && !from.hasColumnsOf(to.shard.shardFile) {
		return refuse(syscall.EPERM, "a row cannot move to %s, whose columns or classes differ; copy the file to make a new row", to.dir)
	}
	name := to.shard.name
	if v.delta() != nil {
		name = v.newDataFile(to.dir, 0)
	} else if to.dir != to.shard.table.Path {
		name, _ = v.firstShardName(to.dir, to.shard.table) // it has been checked
	}
	if path.Dir(name) == path.Dir(from.name) {
		return nil
	}
	for _, c := range from.columns {
		values, err := r.fileCursor(c).Row(row)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(values, isExternal) {
			return refuse(syscall.EPERM, "a reference cannot move to a shard in another folder; copy the file to make a new row")
		}
	}
	return nil
}

// parseComponent reads a column from its part of a path. The cell is nil if that names
// a class which has yet to be added.
func (f *shardFile) parseComponent(rules celltext.Rules, column, text string) (*parquet.Node, celltext.Cell, error) {
	field, err := f.settable(column)
	if err != nil {
		return nil, nil, refuse(syscall.EPERM, "{%s} in %v cannot be stored, because %v", column, setting.Name, err)
	}
	value, names := naming.ComponentValue(text), rules.Labels[field]
	var cell celltext.Cell
	switch class := classOfComponent(names, text); {
	case class >= 0:
		cell = celltext.Cell{field: {{Def: field.MaxDef(), Value: celltext.IntValue(field, int64(class))}}}
	case value == "":
		cell, err = rules.Null(field)
	case names != nil && text != "-1" && utf8.ValidString(value) && naming.SafeComponent(value) == text:
		// a new class
	default:
		cell, err = rules.Parse(field, []byte(value))
		if err == nil && naming.SafeComponent(string(rules.Labels.AppendText(nil, field, cell[field][0].Value))) != text {
			err = fmt.Errorf("the column %s would show that value in another spelling; spell it as the other folders are", column)
		}
	}
	if err != nil {
		return nil, nil, refuse(syscall.EINVAL, "%v", err)
	}
	return field, cell, nil
}

// classOfComponent returns the number of the class that a folder stands for, or -1.
func classOfComponent(names []string, text string) int {
	return slices.IndexFunc(names, func(name string) bool { return naming.SafeComponent(name) == text })
}
