package hub

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"

	"github.com/parquetfs/parquetfs/internal/publish"
	"github.com/parquetfs/parquetfs/internal/store"
)

// proposal is a change on top of the version that it was made for.
type proposal struct {
	*committer
	base   publish.Identity
	change publish.Change
	drafts map[string]*content // by the names that they are to have
}

func (c *committer) newProposal(ctx context.Context, base publish.Identity, change publish.Change) (*proposal, error) {
	p := &proposal{c, base, change, map[string]*content{}}
	for _, f := range change.Files {
		draft, err := newContent(ctx, func(use func(*io.SectionReader) error) error {
			file, size, err := c.OpenDraft(f)
			if err != nil {
				return err
			}
			defer file.Close()
			return use(io.NewSectionReader(file, 0, size))
		})
		if err != nil {
			return nil, err
		}
		p.drafts[f.Name] = draft
	}
	return p, nil
}

// id is made from what a journal keeps, where the drafts have random names.
func (p *proposal) id() string {
	described, _ := json.Marshal([]string{p.path, p.base[positionKey], fmt.Sprint(p.change.Files, p.change.Renamed, p.change.Obsolete)})
	sum := sha256.Sum256(described)
	return fmt.Sprintf("%x", sum[:16])
}

// plan moves the change onto a parent, which may be another writer's.
func (p *proposal) plan(ctx context.Context, t *transaction, parent string) (ops operations, err error) {
	theirs, err := p.filesIn(ctx, view{Commit: parent})
	if err != nil {
		return ops, err
	}
	change, cards, err := p.change.Rebase(p.base, theirs.hashes(), func(name string) ([]byte, error) { return p.download(theirs[name]) })
	if errors.Is(err, store.ErrConflict) && !t.searched && p.isIn(theirs) {
		err = inPlaceError{parent}
	}
	if err != nil {
		return ops, err
	}
	if err := change.CheckOnTopOf(theirs.hashes(), parent); err != nil {
		return ops, err
	}
	for _, f := range theirs {
		t.stored[f.Hash] = f.isLarge()
	}
	freed := slices.Clone(change.Obsolete)
	for _, r := range change.Renamed {
		freed = append(freed, r.From)
		if err := p.addCopy(ctx, &ops, theirs[r.From], p.fullPath(r.To)); err != nil {
			return ops, err
		}
	}
	replaced := p.replacedIn(theirs)
	for _, f := range change.Files {
		ops.writes = append(ops.writes, write{p.fullPath(f.Name), p.drafts[f.Name], replaced[withoutCount(f.Name)]})
	}
	for _, name := range slices.Sorted(maps.Keys(cards)) {
		if err := ops.addBytes(ctx, p.fullPath(name), cards[name]); err != nil {
			return ops, err
		}
	}
	next := change.Apply(p.base)
	for _, name := range freed {
		_, taken := next[name]
		if _, exists := theirs[name]; exists && !taken {
			ops.deletes = append(ops.deletes, p.fullPath(name))
		}
	}
	return ops, nil
}

var shardCount = regexp.MustCompile(`-of-\d+.*`)

// withoutCount is the part of a shard's name that stays when its split gains a shard.
func withoutCount(name string) string { return shardCount.ReplaceAllString(name, "") }

// replacedIn returns the files that the change replaces, by withoutCount. An edit has
// read them, so they are at hand. A job has not, and finds what is stored by asking.
func (p *proposal) replacedIn(theirs version) map[string]hubFile {
	replaced := map[string]hubFile{}
	if !p.Output {
		for _, name := range slices.Concat(p.change.Obsolete, slices.Collect(maps.Keys(p.drafts))) {
			if f, exists := theirs[name]; exists {
				replaced[withoutCount(name)] = f
			}
		}
	}
	return replaced
}

// inPlaceError says that a commit has the change already, although the history does not tell how.
type inPlaceError struct{ commit string }

func (e inPlaceError) Error() string { return "the change is in commit " + e.commit }

// isIn reports whether a version has the shards that the change leads to.
func (p *proposal) isIn(v version) bool {
	next, found := p.change.Apply(p.base), v.hashes()
	touched := slices.Clone(p.change.Obsolete)
	for _, r := range p.change.Renamed {
		touched = append(touched, r.From, r.To)
	}
	for name, draft := range p.drafts {
		if !publish.IsCard(name) {
			next[name] = draft.oid()
			touched = append(touched, name)
		}
	}
	return len(touched) > 0 && !slices.ContainsFunc(touched, func(name string) bool { return next[name] != found[name] })
}

// outcome is the version that follows from, now that the change has landed in a commit.
func (p *proposal) outcome(ctx context.Context, from view, commit string) (version, view, error) {
	landed, err := p.filesIn(ctx, view{Commit: commit})
	if err != nil {
		return nil, view{}, err
	}
	ours := view{from.Commit, map[string]*hubFile{}}
	maps.Copy(ours.Changed, from.Changed)
	for _, name := range p.change.Obsolete {
		ours.Changed[p.fullPath(name)] = nil
	}
	for _, r := range p.change.Renamed {
		ours.Changed[p.fullPath(r.From)] = nil
	}
	for _, r := range p.change.Renamed {
		ours.Changed[p.fullPath(r.To)] = new(landed[r.To])
	}
	for name, draft := range p.drafts {
		file := landed[name]
		if publish.IsCard(name) { // the one that landed may count another writer's rows too
			text, err := draft.bytes()
			if err != nil {
				return nil, view{}, err
			}
			file = hubFile{Path: p.fullPath(name), Size: draft.size, Hash: gitHash(text), Text: text}
		}
		ours.Changed[p.fullPath(name)] = &file
	}
	files, err := p.filesIn(ctx, ours)
	if err == nil && sameFiles(files, landed) {
		return landed, view{Commit: commit}, nil
	}
	return files, ours, err
}
