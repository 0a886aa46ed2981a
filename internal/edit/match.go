package edit

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"io"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/view"
)

// A file that has come under a path of its own may still be a row's file: a copy of one
// that was then removed, or a conversion of it.

// contentOf returns all of a file that is still there, whether or not it has changed.
func (o *owners) contentOf(f *file) (*content, error) {
	switch {
	case f.put != nil && f.put.Content != nil:
		return &content{f.put.Content, f.put.Attr.Size, f.path}, nil
	case f.old == nil:
		return &content{bytes.NewReader(nil), 0, f.path}, nil
	}
	return o.committedContent(f.old, f.path)
}

func (c *Changes) committedContent(e *entry, name string) (*content, error) {
	attr, err := c.Stat(c.ctx, e.id)
	if err != nil {
		return nil, err
	}
	return &content{view.Content(c.ctx, c.Version, e.id, attr.Size), attr.Size, name}, nil
}

func (c *content) reader() io.Reader { return io.NewSectionReader(c.ReaderAt, 0, c.size) }

// isSameAs is false if either cannot be read.
func (c *content) isSameAs(other *content) bool {
	if c.size != other.size {
		return false
	}
	const step = 256 << 10
	ours, theirs := make([]byte, min(c.size, step)), make([]byte, min(c.size, step))
	for off := int64(0); off < c.size; off += step {
		length := min(step, c.size-off)
		n, _ := c.ReadAt(ours[:length], off)
		m, _ := other.ReadAt(theirs[:length], off)
		if int64(min(n, m)) < length || !bytes.Equal(ours[:length], theirs[:length]) {
			return false
		}
	}
	return true
}

// fingerprint stands for some bytes in a column. sum is zero until it is needed.
type fingerprint struct {
	title string
	size  int64
	sum   [sha256.Size]byte
}

func (p fingerprint) withSum(c *content) (fingerprint, error) {
	hash := sha256.New()
	_, err := io.Copy(hash, c.reader())
	hash.Sum(p.sum[:0])
	return p, err
}

// vacantRoles returns those that have something to pass on, rows' files first.
func (o *owners) vacantRoles() (vacant []*role) {
	for _, r := range o.roles {
		isFile := r.is(fileKind) && r.entry.fileType() == syscall.S_IFREG
		if r.holder == nil && (isFile || r.entry == nil && len(r.xattrs) > 0) {
			vacant = append(vacant, r)
		}
	}
	slices.SortStableFunc(vacant, func(a, b *role) int { return cmp.Compare(b.rank(), a.rank()) })
	return vacant
}

// titleAt returns that of the payload column that a path lies in, or "".
func (v *Version) titleAt(at string) string {
	p, err := v.destinationOf(at, nil)
	if err != nil {
		return ""
	}
	return p.column.Title
}

// lastContents returns the bytes that a vacant role had at the last commit, and those
// that it had last. It leaves out what can no longer be read.
func (o *owners) lastContents(r *role) (all []*content) {
	if r.removal != nil && r.removal.Content != nil {
		all = append(all, &content{ReaderAt: r.removal.Content, size: r.removal.Size})
	}
	if r.entry != nil {
		if committed, err := o.committedContent(r.entry, ""); err == nil {
			all = append(all, committed)
		}
	}
	return all
}

// matchBytes gives each vacant role to a new file that has its bytes: first to those
// that have its name too.
func (o *owners) matchBytes(free []*file) error {
	vacant := o.vacantRoles()
	if len(vacant) == 0 || len(free) == 0 {
		return nil
	}
	bySize := map[fingerprint][]*file{}
	for _, f := range free {
		bytes, err := o.contentOf(f)
		if err != nil {
			return err
		}
		key := fingerprint{title: o.titleAt(f.path), size: bytes.size}
		bySize[key] = append(bySize[key], f)
	}
	bySum := map[fingerprint][]*file{}
	sumsOf := map[*role][]fingerprint{}
	for _, r := range vacant {
		for _, bytes := range o.lastContents(r) {
			key := fingerprint{title: o.titleAt(r.lastPath()), size: bytes.size}
			files, isWanted := bySize[key]
			if !isWanted {
				continue
			}
			if err := o.addSums(bySum, key, files); err != nil {
				return err
			}
			bySize[key] = nil
			if sum, err := key.withSum(bytes); err == nil {
				sumsOf[r] = append(sumsOf[r], sum)
			}
		}
	}
	for _, needsName := range []bool{true, false} {
		for _, r := range vacant {
			o.matchSums(r, sumsOf[r], bySum, needsName)
		}
	}
	return o.ctx.Err()
}

func (o *owners) addSums(bySum map[fingerprint][]*file, key fingerprint, files []*file) error {
	for _, f := range files {
		bytes, err := o.contentOf(f)
		if err != nil {
			return err
		}
		sum, err := key.withSum(bytes)
		if err != nil {
			return err
		}
		bySum[sum] = append(bySum[sum], f)
	}
	return nil
}

func (o *owners) matchSums(r *role, sums []fingerprint, bySum map[fingerprint][]*file, needsName bool) {
	for _, sum := range sums {
		for _, f := range bySum[sum] {
			if r.holder != nil {
				return
			}
			hasName := path.Base(f.path) == path.Base(r.lastPath())
			// Two empty files have nothing to do with each other.
			if f.mayTake(r) && (hasName || !needsName && sum.size > 0) {
				o.take(f, r)
				r.isFoundByBytes = true
			}
		}
	}
}

// matchStems gives each vacant role to a new file that has its folder and its stem.
func (o *owners) matchStems(free []*file) {
	byStem := map[string][]*file{}
	for _, f := range free {
		byStem[naming.Stem(f.path)] = append(byStem[naming.Stem(f.path)], f)
	}
	// Of two rows that had one stem in turn, it is the later whose file was converted.
	latest := slices.DeleteFunc(o.vacantRoles(), func(r *role) bool { return o.removedStems[naming.Stem(r.lastPath())] != r })
	for _, r := range slices.Concat(latest, o.vacantRoles()) {
		for _, at := range slices.Backward(r.paths) {
			if r.holder != nil {
				break
			}
			files := slices.DeleteFunc(slices.Clone(byStem[naming.Stem(at)]), func(f *file) bool { return !f.mayTake(r) })
			if len(files) == 0 {
				continue
			}
			// Of a.flac and a.log, it is a.flac that a.wav has become.
			isAlike := func(f *file) bool { return mediumOf(f.path) == mediumOf(at) }
			o.take(files[max(slices.IndexFunc(files, isAlike), 0)], r)
		}
	}
}

// mediumOf returns the first half of a name's media type, such as "audio".
func mediumOf(name string) string {
	medium, _, _ := strings.Cut(naming.TypeByName(name), "/")
	return medium
}
