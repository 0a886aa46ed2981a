package foreign

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/publish"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/source/schema"
	"github.com/parquetfs/parquetfs/internal/view"
)

// A dataset is some tables that are edited as one tree, in which a path, a
// sidecar or an attribute can stand for a column.
//
// What it stores and what it shows part ways: a file that is relabelled by its
// attribute stays in its folder, and a caption keeps the newline that its column
// loses. So its tree is its own. Each entry is where its row puts it, unless a pin
// says otherwise, and a commit pins whatever it has touched.
type dataset struct {
	env    *datafile.Env
	name   string // for messages
	folder string // "" without a card
	parts  []*part
	state  []byte
	pins   *pins

	sidecars []Sidecar
	matcher  *naming.Matcher // nil without --name
	maxSize  int64

	nodes  []node
	byPath map[string]uint32
	// byStem holds the first file that has each path less its extension. It is nil
	// without sidecars.
	byStem map[string]uint32
}

// Dataset says what to edit.
type Dataset struct {
	// Name is for messages. Folder is where the card is, or "" without one.
	Name, Folder string
	// Directories starts with the top, and has each one after its parent.
	Directories []Directory
	// Options gives those for writing a shard again.
	Options func(*datafile.File) (schema.Options, error)
	// Externals takes the files that are over the ExternalThreshold.
	Externals *publish.Externals
	// State is nil, or the one that was written with these very files.
	State []byte
}

// Directory is one of a catalog. It has a table if it has files.
type Directory struct {
	datafile.Place
	ModTime time.Time
	Files   []*datafile.File
	// Names has the path of each file in the source, which is "" if it is the source.
	Names []string
}

// part is one table of a dataset.
type part struct {
	*sidecarTree
	place   string
	editors map[*shard]*shardEditor
}

// shardEditor writes one shard again. Its payloads are those of the table, and
// then the sidecars that hold files.
type shardEditor struct {
	*editable
	part  *part
	shard *shard
}

type role uint8

const (
	folderRole  role = iota
	fileRole         // a value of a row
	sidecarRole      // another column of a file's row
	looseRole        // a file that no row holds
)

// node is an entry of a dataset's tree. Its ID is its index plus 1.
type node struct {
	path string
	role role
	// hidden is set if --where leaves it out, and it only holds its name.
	hidden bool
	// fixed marks a folder that stands for a table or a column.
	fixed bool
	// unsteady is set if the row alone might not give it this path again.
	unsteady bool

	part  *part
	entry uint32 // of the file, in its part
	// children holds what a folder shows, or a file's sidecars.
	children []uint32
	number   int    // of a sidecar
	owner    uint32 // of a sidecar
	pin      *pin
}

// OpenDataset opens tables for editing, or says why they cannot be edited.
func OpenDataset(env *datafile.Env, source Dataset) (datafile.Tree, view.Editor, error) {
	if env.Options.Metadata {
		return nil, nil, fmt.Errorf("%s: %s cannot follow edits; leave out --metadata or --rw, or use --sidecar json", source.Name, metadataName)
	}
	d := &dataset{
		env: env, name: source.Name, folder: source.Folder, state: source.State, maxSize: math.MaxInt64,
		nodes: []node{{path: "."}}, byPath: map[string]uint32{".": root},
	}
	var err error
	if d.pins, err = decodePins(source.State); err != nil {
		return nil, nil, fmt.Errorf("%s: %w", d.name, err)
	}
	if d.sidecars, err = ParseSidecars(env.Options.Sidecars); err != nil {
		return nil, nil, err
	}
	if d.sidecars != nil {
		d.byStem = map[string]uint32{}
	}
	for _, dir := range source.Directories {
		d.nodes[d.folderAt(dir.Path, false)].fixed = true
		d.pins.keepTime(dir.Path+"/", dir.ModTime)
	}
	for _, dir := range source.Directories {
		if len(dir.Files) == 0 {
			continue
		}
		p, err := d.openPart(dir, source)
		if err == nil {
			d.parts = append(d.parts, p)
			err = d.addRows(p)
		}
		if err != nil {
			return nil, nil, err
		}
	}
	for i := range d.pins.Folders {
		d.nodes[d.folderAt(d.pins.Folders[i].Path, false)].pin = &d.pins.Folders[i]
	}
	for i := range d.pins.Loose {
		d.add(node{path: d.pins.Loose[i].Path, role: looseRole, pin: &d.pins.Loose[i]})
	}
	if _, _, err := d.readCard(); err != nil {
		return nil, nil, err
	}
	return d, d, nil
}

func (d *dataset) openPart(dir Directory, source Dataset) (*part, error) {
	// A rejected row keeps its name, and may need a pin, so every row is loaded.
	unfiltered := d.env.Options
	unfiltered.Where = ""
	env, err := d.env.With(unfiltered)
	if err != nil {
		return nil, err
	}
	for i, file := range dir.Files {
		if schema.HasTreeColumns(file.Schema()) {
			return nil, fmt.Errorf("%s: a packed tree is edited alone, whole and under its own names; mount just that, "+
				"and leave out --where, --sidecar and --name", file.Name())
		}
		if d.pins.Raw[dir.Names[i]] {
			keepRaw(env, file)
		}
		d.pins.keepTime(dir.Names[i], file.Object.Info().ModTime)
	}
	t, err := open(env, dir.Files, dir.Place, nil)
	if err == nil {
		err = (&editable{table: t}).checkRows()
	}
	if err != nil {
		return nil, err
	}
	t.fileMode = 0o644
	p := &part{sidecarTree: withSidecars(t), place: dir.Path, editors: map[*shard]*shardEditor{}}
	if t.template != nil {
		d.matcher = t.template.Matcher(t.shards[0].isBuiltIn)
	}
	for i, s := range t.shards {
		options, err := source.Options(s.File)
		if err == nil {
			p.editors[s], err = newShardEditor(p, s, dir.Names[i], options, source.Externals)
		}
		if err != nil {
			return nil, err
		}
		d.maxSize = min(d.maxSize, p.editors[s].maxSize)
	}
	return p, nil
}

func newShardEditor(p *part, s *shard, stored string, options schema.Options, externals *publish.Externals) (*shardEditor, error) {
	own := &table{env: p.env, name: s.Name()}
	own.payloads = slices.DeleteFunc(slices.Clone(p.payloads), func(other *payload) bool { return other.file != s })
	whole := *s
	whole.columns = slices.Clone(s.columns)
	for _, c := range s.sidecars {
		if c.payload != nil && !whole.holdsPayload(c.payload.Node) {
			whole.columns = append(whole.columns, c.payload)
			own.addPayload(&whole, len(whole.columns)-1)
		}
	}
	e := &editable{table: own, file: &whole, options: options, externals: externals, stored: stored, maxSize: math.MaxInt64}
	return &shardEditor{e, p, s}, e.prepare()
}
