package edit

import (
	"path"
	"slices"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/view"
)

// Programs seldom change a file in place. They write a new one, and rename or remove
// the old one. So the moves of all files are played again here, to find which file has
// ended up in each role: as a row's file, or as one of its sidecars.
//
// `sed -i.bak s/x/y/ a.txt` is three moves, after which the new file has the role:
//
//	create sed123              sed123 has a role of its own, which no row knows
//	rename a.txt a.txt.bak     the old file keeps its role, under a backup's name
//	rename sed123 a.txt        a new file is at the role's path, and takes it over

// file is a file or a symbolic link that the edits concern.
type file struct {
	old  *entry    // what it was at the last commit, or nil if it has been created since
	put  *view.Put // nil if it is removed or untouched
	path string    // "" once it is removed
	// xattrs are those that it had when it last moved.
	xattrs   []view.Xattr
	hasMoved bool // itself, and not only with its directory

	role *role
	// backupOf is the role that a new file has taken from it.
	backupOf *role

	// The rest says what it is after the commit. row is nil if no row holds it.
	row     *row
	slot    slot
	kind    kind
	sidecar int
	owner   *file // of a sidecar
}

// role is a place in the table that one file holds at a time.
type role struct {
	// entry had it at the last commit, and is nil for a role that only new files have had.
	entry  *entry
	own    *file // that entry
	holder *file // nil while it is vacant
	// paths are those that its holders have had, the latest last.
	paths []string
	// xattrs were set on earlier holders.
	xattrs []view.Xattr
	// removal is the move that left it vacant.
	removal *view.Step

	// wasBesideFile says of a sidecar that it lay beside its file when it last left a path.
	wasBesideFile bool
	// isFoundByBytes says of a row's file that it was found again under another path.
	isFoundByBytes bool
}

// rank says which of two roles a file keeps: the higher one.
type rank int

const (
	newFileRank rank = iota
	sidecarRank
	rowFileRank
)

// rank counts a file that this mount has added to the table as new, until it is given a
// column's value.
func (r *role) rank() rank {
	switch {
	case r.entry == nil || r.entry.IsNew:
		return newFileRank
	case r.entry.Kind == sidecarKind:
		return sidecarRank
	}
	return rowFileRank
}

func (r *role) is(k kind) bool { return r.entry != nil && r.entry.Kind == k }

func (r *role) lastPath() string { return r.paths[len(r.paths)-1] }

func (r *role) visit(at string) {
	if naming.IsJunk(at) {
		return
	}
	if r.entry == nil && !r.isBackupAt(at) { // a temporary name says nothing of the next file that has it
		r.paths = nil
	}
	r.paths = append(slices.DeleteFunc(r.paths, func(old string) bool { return old == at }), at)
}

// owners is the files that some edits concern, in their roles.
type owners struct {
	*Changes
	files  []*file
	roles  []*role
	fileOf map[view.ID]*file
	byKey  map[view.FileKey]*file
	// roleOf holds the roles of rows' files.
	roleOf map[address]*role

	at       map[string]*file
	lastLeft map[string]*role
	// removedStems holds the roles of rows' files by the folder and stem that they were removed from.
	removedStems map[string]*role
}

func findOwners(c *Changes, edits view.Edits) (*owners, error) {
	o := &owners{
		Changes: c, fileOf: map[view.ID]*file{}, byKey: map[view.FileKey]*file{}, roleOf: map[address]*role{},
		at: map[string]*file{}, lastLeft: map[string]*role{}, removedStems: map[string]*role{},
	}
	if err := o.addFiles(edits); err != nil {
		return nil, err
	}
	for i := range edits.History {
		move := &edits.History[i]
		isReplaced := move.To == "" && i+1 < len(edits.History) && edits.History[i+1].To == move.From
		if err := o.applyMove(o.byKey[move.File], move, isReplaced); err != nil {
			return nil, err
		}
	}
	for _, r := range slices.Backward(o.roles) {
		o.findHolder(r)
	}
	for _, f := range o.files {
		// With no new file in its place, a backup has only been renamed.
		if f.path != "" && f.backupOf != nil && f.backupOf.holder == nil {
			o.take(f, f.backupOf)
		}
	}
	return o, nil
}

// addFiles puts each file where it was before the first move.
func (o *owners) addFiles(edits view.Edits) (err error) {
	for _, move := range edits.History {
		if o.byKey[move.File] == nil {
			o.byKey[move.File], err = o.addFile(move.Entry, move.From)
			if err != nil {
				return err
			}
		}
	}
	for i := range edits.Put {
		put := &edits.Put[i]
		if put.Attr.Mode&syscall.S_IFMT == syscall.S_IFDIR {
			continue
		}
		f := o.byKey[put.File]
		if f == nil {
			f, err = o.addFile(put.From, put.Path)
			if err != nil {
				return err
			}
		}
		f.put = put
	}
	if len(edits.History) == 0 {
		return nil
	}
	for i, p := range o.pins.all {
		if p.IsNew {
			o.include(&entry{pin: p, id: pinID(i)})
		}
	}
	return nil
}

func (o *owners) addFile(id view.ID, at string) (*file, error) {
	if id == 0 {
		return o.start(nil, at), nil
	}
	old, err := o.entry(id)
	if err != nil {
		return nil, err
	}
	return o.start(old, at), nil
}

// include returns the file that an entry is, which the edits need not have touched.
func (o *owners) include(e *entry) *file {
	if f := o.fileOf[e.id]; f != nil {
		return f
	}
	return o.start(e, e.Path)
}

func (o *owners) start(old *entry, at string) *file {
	f := &file{old: old, path: at, kind: unstoredKind}
	o.files = append(o.files, f)
	if at != "" {
		o.at[at] = f
	}
	o.giveOwnRole(f)
	if old == nil {
		return f
	}
	o.fileOf[old.id] = f
	if old.Kind == unstoredKind {
		return f
	}
	r := f.role
	r.entry, r.own, r.paths = old, f, nil
	if old.Former != "" {
		r.paths, o.lastLeft[old.Former] = []string{old.Former}, r
	}
	r.paths = append(r.paths, old.Path)
	r.visit(at)
	if old.Kind == fileKind {
		o.roleOf[old.Address] = r
	}
	return f
}

// giveOwnRole gives a file a role that nothing in the table has.
func (o *owners) giveOwnRole(f *file) {
	f.role = &role{holder: f, paths: []string{f.path}}
	o.roles = append(o.roles, f.role)
}

// applyMove makes one move. isReplaced says that the next one brings another file to its path.
func (o *owners) applyMove(f *file, move *view.Step, isReplaced bool) error {
	if move.From != "" {
		o.takeByStem(f)
	}
	r := f.role
	if move.From != "" {
		if o.at[move.From] == f {
			delete(o.at, move.From)
		}
		o.lastLeft[move.From] = r
		if err := o.noteBeside(r, move.From); err != nil {
			return err
		}
	}
	f.path, f.xattrs, f.hasMoved = move.To, move.Xattrs, true
	if move.To == "" {
		r.removal = move
		r.release()
		if r.is(fileKind) {
			o.removedStems[naming.Stem(move.From)] = r
		}
		if !isReplaced {
			o.findHolder(r)
		}
		return nil
	}
	o.at[move.To] = f
	if was := f.backupOf; was != nil && !was.isBackupAt(move.To) {
		f.backupOf = nil
		if was.own == f { // a row's own file has that row wherever it goes
			o.take(f, was)
		}
	}
	f.role.visit(move.To)
	o.findHolder(f.role)
	if left := o.lastLeft[move.To]; left != nil {
		o.findHolder(left)
	}
	return nil
}

// takeByStem is for a file that is about to leave its path. If it is the conversion of a
// row's file, as a.flac is of a.wav, this is the last that can be seen of that.
func (o *owners) takeByStem(f *file) {
	r := o.removedStems[naming.Stem(f.path)]
	if r == nil || r.holder != nil || !f.mayTake(r) {
		return
	}
	if _, _, isSidecar := o.sidecarShape(f.path); !isSidecar && mediumOf(f.path) == mediumOf(r.lastPath()) {
		o.take(f, r)
	}
}

// release leaves a role vacant. It keeps the columns that were set on its holder.
func (r *role) release() {
	r.xattrs = append(r.xattrs, r.holder.xattrs...)
	r.holder = nil
}

func (r *role) isBackupAt(at string) bool {
	return naming.IsJunk(at) || slices.ContainsFunc(r.paths, func(of string) bool { return isBackupName(at, of) })
}

// findHolder gives a role to the new file that has one of its paths, if its own holder
// is gone or has become a backup.
func (o *owners) findHolder(r *role) {
	old := r.holder
	for _, at := range slices.Backward(r.paths) {
		f := o.at[at]
		if f == nil || f == old || !f.mayTake(r) {
			continue
		}
		if old != nil && !isBackupName(old.path, at) && !naming.IsJunk(old.path) {
			continue
		}
		if old == nil && o.hasEnded(r, at) {
			continue
		}
		o.take(f, r)
		if old != nil {
			old.backupOf = r
		}
		return
	}
}

// hasEnded reports whether a vacant role is that of a sidecar which was removed from
// beside its file, and that file has since left a path. What comes there is another's.
func (o *owners) hasEnded(r *role, at string) bool {
	if !r.wasBesideFile {
		return false
	}
	owner := o.roleOf[r.entry.Address]
	return owner.holder != nil && !o.isBeside(r.entry, at, owner, owner.lastPath())
}

// mayTake reports whether a file is new enough to take over a role.
func (f *file) mayTake(r *role) bool {
	isLink := f.put != nil && f.put.Attr.Mode&syscall.S_IFMT == syscall.S_IFLNK
	if isLink || r.entry != nil && r.entry.fileType() == syscall.S_IFLNK {
		return false
	}
	return f.role.rank() < r.rank() || f.role.entry == nil
}

// take moves a file into a role.
func (o *owners) take(f *file, r *role) {
	if old := r.holder; old != nil {
		r.release()
		o.giveOwnRole(old)
	}
	if f.role.rank() == newFileRank { // what was set on its forerunners goes along
		r.xattrs = append(r.xattrs, f.role.xattrs...)
	}
	f.role.holder = nil
	if f.role.entry == nil {
		f.role.paths, f.role.xattrs = nil, nil
	}
	f.role, f.backupOf, r.holder = r, nil, f
	r.visit(f.path)
}

// noteBeside notes whether a sidecar that leaves a path lay beside its file there.
func (o *owners) noteBeside(r *role, at string) error {
	if !r.is(sidecarKind) || naming.IsJunk(at) || isBackupName(at, r.entry.Path) {
		return nil
	}
	owner, err := o.ownerOf(r.entry)
	if err == nil {
		r.wasBesideFile = o.isBeside(r.entry, at, owner, owner.lastPath())
	}
	return err
}

// ownerOf returns the role of the file that a sidecar belonged to at the last commit.
func (o *owners) ownerOf(sidecar *entry) (*role, error) {
	if r := o.roleOf[sidecar.Address]; r != nil {
		return r, nil
	}
	entries, err := o.entriesOf(o.tableAt[sidecar.Address.Table], sidecar.Address.Row)
	if err != nil {
		return nil, err
	}
	for _, e := range entries {
		if e.Kind == fileKind && e.Address == sidecar.Address {
			return o.include(e).role, nil
		}
	}
	return nil, o.errNoSuchRow()
}

// isBeside reports whether a sidecar at one path goes with its file at another: it has
// the same stem, or the name that it was given because another file had that stem first.
func (o *owners) isBeside(sidecar *entry, at string, owner *role, fileAt string) bool {
	if at == o.sidecarPath(fileAt, sidecar.Sidecar) {
		return true
	}
	keepNames := path.Base(at) == path.Base(sidecar.Path) && path.Base(fileAt) == path.Base(owner.entry.Path)
	return sidecar.IsDisplaced && keepNames && path.Dir(at) == path.Dir(fileAt)
}
