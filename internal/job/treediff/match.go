package treediff

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/naming"
)

// A row's number is in a name that was made up, as in 000003.jpg, and in the mark that
// tells equal names apart, as in setup~50.py.
var (
	rowNumber = regexp.MustCompile(`\d{6,}`)
	rowMark   = regexp.MustCompile(`~\d+`)
)

func unmarked(name string) string { return rowMark.ReplaceAllString(name, "") }

// shape is what stays of a path when its row gets another number.
func (e *entry) shape() string { return rowNumber.ReplaceAllString(unmarked(e.path), "#") }

// series is what the numbered files of one column and directory have in common.
func (e *entry) series() string { return naming.Stem(e.shape()) }

// sameName reports whether two paths differ at most in a row's number.
func sameName(was, is *entry) bool {
	switch {
	case was.path == is.path:
		return true
	case !was.Numbered && !is.Numbered:
		return false
	case rowMark.MatchString(was.path) || rowMark.MatchString(is.path):
		return unmarked(was.path) == unmarked(is.path)
	}
	return was.shape() == is.shape()
}

// match finds partners for the entries that differ. The surest rules come first.
func (c *comparison) match(ctx context.Context) {
	numbered := map[string]bool{}
	for _, e := range slices.Concat(c.before.differing, c.after.differing) {
		if e.Numbered {
			numbered[e.shape()] = true
		}
	}
	for _, s := range []*side{c.before, c.after} {
		for _, e := range s.differing {
			if s.rows == nil && rowNumber.MatchString(e.path) && numbered[e.shape()] { // it was extracted from such a table
				e.Numbered = true
			}
		}
	}

	// Rows that have only got another number.
	c.digest(ctx, func(e *entry) bool { return numbered[e.shape()] })
	c.pair(func(e *entry) (string, bool) { return fmt.Sprint(e.digest, e.shape(), e.Cells), e.digest != "" })
	c.pair(func(e *entry) (string, bool) { return e.digest + e.shape(), e.digest != "" })

	// Files that were modified.
	c.pair(func(e *entry) (string, bool) { return e.path, !e.Numbered })

	// Files that were renamed. All empty ones are alike, so only its name tells one.
	c.digest(ctx, func(*entry) bool { return true })
	c.pair(func(e *entry) (string, bool) { return fmt.Sprint(e.digest, path.Base(e.path), e.Cells), e.digest != "" })
	c.pair(func(e *entry) (string, bool) { return e.digest + path.Base(e.path), e.digest != "" })
	c.pair(func(e *entry) (string, bool) { return fmt.Sprint(e.digest, e.Cells), e.digest != "" && e.attr.Size > 0 })
	c.pair(func(e *entry) (string, bool) { return e.digest, e.digest != "" && e.attr.Size > 0 })

	// Numbered rows that were modified, which lie between the same two others.
	gaps := map[*entry]string{}
	c.before.findGaps(gaps)
	c.after.findGaps(gaps)
	c.pair(func(e *entry) (string, bool) { return fmt.Sprint(gaps[e], e.Cells), e.Numbered })
	c.pair(func(e *entry) (string, bool) { return gaps[e], e.Numbered })
	c.pair(func(e *entry) (string, bool) { return e.path, true })

	// Rows whose file was converted, as from a.wav to a.flac.
	c.pair(func(e *entry) (string, bool) {
		return fmt.Sprint(naming.Stem(e.path), e.Cells), !e.Numbered && len(e.Cells) > 0
	})

	c.pairDirectories()
	c.before.dropNumberedDirectories()
	c.after.dropNumberedDirectories()
}

// pair makes partners, in order, of unpaired entries of one type that have the same key.
func (c *comparison) pair(key func(*entry) (key string, applies bool)) {
	type class struct {
		kind uint32
		key  string
	}
	waiting := map[class][]*entry{}
	for _, was := range c.before.unpaired() {
		if key, applies := key(was); applies {
			waiting[class{was.kind, key}] = append(waiting[class{was.kind, key}], was)
		}
	}
	for _, is := range c.after.unpaired() {
		key, applies := key(is)
		if queue := waiting[class{is.kind, key}]; applies && len(queue) > 0 {
			is.partner, queue[0].partner = queue[0], is
			waiting[class{is.kind, key}] = queue[1:]
		}
	}
}

func (s *side) unpaired() []*entry {
	return slices.DeleteFunc(slices.Clone(s.differing), func(e *entry) bool { return e.partner != nil })
}

// digest reads the chosen unpaired files and links, but for those whose size the other tree lacks.
func (c *comparison) digest(ctx context.Context, chosen func(*entry) bool) {
	for _, sides := range [][2]*side{{c.before, c.after}, {c.after, c.before}} {
		sizes := map[int64]bool{}
		for _, other := range sides[1].unpaired() {
			sizes[other.attr.Size] = true
		}
		for _, e := range sides[0].unpaired() {
			if e.digest != "" || e.kind == syscall.S_IFDIR || !sizes[e.attr.Size] || !chosen(e) || ctx.Err() != nil {
				continue
			}
			digest, err := e.fingerprint(ctx)
			if err != nil {
				c.note(ctx, e.path, err)
				digest = fmt.Sprintf("unread %p", e) // like no other, and not read again
			}
			e.digest = digest
		}
	}
}

// findGaps tells each unpaired numbered file by its series, and by how many files of that
// series before it are in both trees.
func (s *side) findGaps(gaps map[*entry]string) {
	unshared := map[string]int{}
	for _, e := range s.differing {
		if !e.Numbered {
			continue
		}
		series := e.series()
		if e.partner == nil {
			gaps[e] = fmt.Sprint(series, "/", e.rank-unshared[series])
		}
		if e.partner == nil || e.partner.series() != series {
			unshared[series]++
		}
	}
}

// pairDirectories takes a directory that is gone for renamed, if a file has moved from it
// to a new one. A directory that only the paths of rows imply has no identity.
func (c *comparison) pairDirectories() {
	gone, made := c.before.storedDirectories(), c.after.storedDirectories()
	for _, file := range c.after.differing {
		if file.partner == nil || file.kind == syscall.S_IFDIR {
			continue
		}
		for from, to := file.partner.path, file.path; path.Base(from) == path.Base(to); {
			from, to = path.Dir(from), path.Dir(to)
			was, is := gone[from], made[to]
			if was == nil || is == nil || was.partner != nil || is.partner != nil {
				break
			}
			was.partner, is.partner = is, was
		}
	}
	// Empty directories have moved with their parents, which come first.
	for _, is := range c.after.unpaired() {
		parent := made[path.Dir(is.path)]
		if made[is.path] == nil || parent == nil || parent.partner == nil {
			continue
		}
		if was := gone[path.Join(parent.partner.path, path.Base(is.path))]; was != nil && was.partner == nil {
			was.partner, is.partner = is, was
		}
	}
}

func (s *side) storedDirectories() map[string]*entry {
	directories := map[string]*entry{}
	for _, e := range s.differing {
		if e.kind == syscall.S_IFDIR && s.StoresMode(e.id) {
			directories[e.path] = e
		}
	}
	return directories
}

// dropNumberedDirectories forgets the directories that stand for the lists of rows, since
// the last one comes and goes with any row.
func (s *side) dropNumberedDirectories() {
	numbered := map[string]bool{}
	for _, e := range s.differing {
		for dir := path.Dir(e.path); e.Numbered && rowNumber.MatchString(dir); dir = path.Dir(dir) {
			numbered[dir] = true
		}
	}
	s.differing = slices.DeleteFunc(s.differing, func(e *entry) bool { return e.kind == syscall.S_IFDIR && numbered[e.path] })
}
