package packed

import (
	"cmp"
	"context"
	"slices"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source/schema"
)

// holderPlanner decides which rows of a commit hold bytes, and which are duplicates. It sees to
// it that every duplicate still has a holder afterwards, edited or not.
type holderPlanner struct {
	*reader
	*changes
	ctx  context.Context
	plan *Plan
	// newHolders has, for the old row of a holder that leaves it, the path that has its bytes now.
	newHolders map[int64]string
}

func (t *Table) share(ctx context.Context, c *changes, plan *Plan) error {
	if !plan.Shares() {
		return nil
	}
	s := holderPlanner{t.reader(), c, ctx, plan, map[int64]string{}}
	orphans := s.orphans()
	s.followHolders()
	for i := range c.inserts {
		if in := &c.inserts[i]; in.keepsBytes() {
			s.reassign(in)
		}
	}
	for i := range orphans {
		s.reassign(&orphans[i])
	}
	orphans = slices.DeleteFunc(orphans, func(in insert) bool { return in.sameAs == nil && in.takesBytesOf == nil })
	var err error
	if plan.Dedupes() {
		err = s.matchNewContent()
	}
	for _, in := range orphans {
		c.dropped, c.inserts = append(c.dropped, in.was), append(c.inserts, in)
	}
	slices.Sort(c.dropped)
	slices.SortStableFunc(c.inserts, func(a, b insert) int { return cmp.Or(cmp.Compare(a.before, b.before), cmp.Compare(a.host, b.host)) })
	return cmp.Or(s.release(), err)
}

// keepsBytes reports whether an edited entry is a file with the bytes of its old row.
func (in *insert) keepsBytes() bool {
	return in.put.From != 0 && in.put.Content == nil && in.put.Attr.Mode&syscall.S_IFMT == syscall.S_IFREG
}

// holds is false for a duplicate, and if damage hides that.
func (s *holderPlanner) holds(row int64) (holds bool) {
	return s.try(func() { holds = s.kind(row) == syscall.S_IFREG && !s.isDuplicate(row) }) == nil && holds
}

// orphans returns the duplicates that are not edited, but that name a row which is.
func (s *holderPlanner) orphans() (orphans []insert) {
	if !s.table.hasSharing {
		return nil
	}
	left := map[string]bool{}
	for _, row := range s.dropped {
		if key, _ := s.name(row); s.shownKind(row) == syscall.S_IFREG {
			left[key.path] = true
		}
	}
	if len(left) == 0 {
		return nil
	}
	s.eachNonNull(schema.SamePathColumn, func(row int64, e parquet.Entry) {
		if left[string(e.Value)] && !s.drops(row) {
			key, _ := s.name(row)
			orphans = append(orphans, insert{key: key, before: row, host: row, was: row})
		}
	})
	return orphans
}

// followHolders notes where each holder goes. Under Dedupe, its further names become
// its duplicates.
func (s *holderPlanner) followHolders() {
	for _, stays := range []bool{true, false} {
		for i := range s.inserts {
			in := &s.inserts[i]
			if !in.keepsBytes() || !s.holds(in.was) || (s.key(in.was) == in.key) != stays {
				continue
			}
			if newHolder := s.newHolders[in.was]; newHolder == "" {
				s.newHolders[in.was] = in.key.path
			} else if s.plan.Dedupes() && s.plan.mayBeShared(in.put.Attr.Mode, in.put.Attr.Size) {
				in.sameAs = s.describe(in.was, newHolder)
			}
		}
	}
}

// describe returns nil if damage hides what a duplicate would have to say.
func (s *holderPlanner) describe(row int64, holder string) *sameAs {
	d := &sameAs{path: holder}
	if s.try(func() { d.checksum = string(s.checksum(row)) }) != nil {
		return nil
	}
	_ = s.try(func() { d.contentType = string(s.contentType(row)) })
	return d
}

// reassign points a duplicate whose holder has left its row at the new holder, or makes it
// that holder. One whose path is lost gets the bytes, but only for itself.
func (s *holderPlanner) reassign(in *insert) {
	var holder int64
	var named string
	if s.try(func() {
		holder = s.holder(in.was)
		if holder != in.was {
			named = string(s.cell(schema.SamePathColumn, in.was).Value)
		}
	}) != nil || holder == in.was || !s.drops(holder) {
		return
	}
	switch newHolder := s.newHolders[holder]; newHolder {
	case "":
		s.newHolders[holder], in.takesBytesOf = in.key.path, &holder
	case named:
	default:
		in.sameAs = s.describe(in.was, newHolder)
	}
}

// matchNewContent makes a duplicate of each written file that equals a file in the table,
// or another that was written. Only those with a length in common are hashed for it.
func (s *holderPlanner) matchNewContent() error {
	written := map[int64][]*insert{}
	for i := range s.inserts {
		if put := s.inserts[i].put; put.Content != nil && s.plan.mayBeShared(put.Attr.Mode, put.Attr.Size) {
			written[put.Attr.Size] = append(written[put.Attr.Size], &s.inserts[i])
		}
	}
	if len(written) == 0 {
		return nil
	}
	var candidates []int64
	inTable := map[int64]bool{}
	s.eachNonNull(schema.LengthColumn, func(row int64, e parquet.Entry) {
		if length := e.Int(); written[length] != nil && (!s.drops(row) || s.newHolders[row] != "") {
			candidates, inTable[length] = append(candidates, row), true
		}
	})
	equal, err := s.hash(written, inTable)
	if err != nil {
		return err
	}
	for _, row := range candidates {
		var sum string
		_ = s.try(func() { sum = string(s.cell(schema.ChecksumColumn, row).Value) })
		if equal[sum] == nil {
			continue
		}
		// A sound copy must not be given up for a damaged one.
		if key, lost := s.name(row); lost == nil && s.try(func() { s.verified(row) }) == nil {
			pointAt(equal[sum], cmp.Or(s.newHolders[row], key.path))
			delete(equal, sum)
		}
	}
	for sum, inserts := range equal {
		inserts[0].sameAs = nil
		if len(inserts) > 1 {
			inserts[0].wantChecksum = sum
		}
		pointAt(inserts[1:], inserts[0].key.path)
	}
	return nil
}

func pointAt(duplicates []*insert, holder string) {
	for _, in := range duplicates {
		in.sameAs.path = holder
	}
}

// hash sorts written files by checksum, and gives each a sameAs that lacks its path.
func (s *holderPlanner) hash(written map[int64][]*insert, inTable map[int64]bool) (map[string][]*insert, error) {
	equal, sums := map[string][]*insert{}, linkedSums{}
	var buffer []byte
	for length, inserts := range written {
		if len(inserts) == 1 && !inTable[length] {
			continue
		}
		for _, in := range inserts {
			var sum string
			payload, err := Load(in.put.Path, in.put.Content, length, &buffer)
			if err == nil {
				sum, err = sums.of(payload, in.put.Attr.Link)
			}
			err = cmp.Or(err, s.ctx.Err())
			if err != nil {
				return nil, s.table.explainDamage(in.put, err)
			}
			in.sameAs, equal[sum] = &sameAs{checksum: sum, contentType: payload.ContentType}, append(equal[sum], in)
		}
	}
	return equal, nil
}
