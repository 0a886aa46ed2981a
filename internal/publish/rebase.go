package publish

import (
	"encoding/json"
	"io/fs"
	"maps"
	"slices"

	"github.com/parquetfs/parquetfs/internal/card"
	"github.com/parquetfs/parquetfs/internal/store"
)

// Rebase moves a change from base onto another writer's version, whose cards read gives.
// If the cards have to be worked out again, it leaves their drafts out of the change, and
// returns their new texts. It gives store.ErrConflict if that writer touched one of the
// change's shards, or if the two could not both be right.
func (c Change) Rebase(base, theirs Identity, read func(name string) ([]byte, error)) (_ Change, cards map[string][]byte, err error) {
	changed := changedNames(base, theirs)
	if len(changed) == 0 {
		return c, nil, nil
	}
	ours := slices.Concat(newPlan(base, c).names(), c.Obsolete)
	for _, name := range changed {
		// A packed tree's shards share out its paths, so each depends on the others.
		if name == "" || IsPackedShard(name) || slices.Contains(ours, name) && (!IsCard(name) || len(c.Card) == 0) {
			return c, nil, store.ErrConflict
		}
	}
	if len(c.Card) == 0 {
		return c, nil, nil
	}
	var edit card.Edit
	if err := json.Unmarshal(c.Card, &edit); err != nil {
		return c, nil, err
	}
	if len(edit.Classes)+len(edit.Columns) > 0 { // their shards would not follow
		return c, nil, store.ErrConflict
	}
	// A new shard has the classes and columns that its model had.
	if slices.ContainsFunc(edit.Shards, func(s card.ShardEdit) bool { return s.Old == "" && slices.Contains(changed, s.Like) }) {
		return c, nil, store.ErrConflict
	}
	edit.Kept = map[string]int64{}
	for name := range theirs {
		if isTracked(name) && !IsCard(name) && !slices.ContainsFunc(edit.Shards, func(s card.ShardEdit) bool { return s.Old == name }) {
			edit.Kept[name] = card.UnknownRows
		}
	}
	dataset, err := card.Load(func(name string) ([]byte, error) {
		if _, exists := theirs[name]; !exists {
			return nil, fs.ErrNotExist
		}
		return read(name)
	})
	if err == nil {
		cards, err = dataset.Apply(edit)
	}
	c.Files = slices.DeleteFunc(slices.Clone(c.Files), func(f NewFile) bool { return IsCard(f.Name) })
	return c, cards, err
}

// Seen returns the version that a writer has read, once its change is published. Shards
// that another writer changed meanwhile keep their old fingerprints, so that a later
// change to one of them is a conflict, and does not undo that writer's.
func (c Change) Seen(base, published Identity) Identity {
	seen, own := maps.Clone(published), c.Apply(base)
	for _, name := range changedNames(own, published) {
		isWritten := slices.ContainsFunc(c.Files, func(f NewFile) bool { return f.Name == name }) ||
			slices.ContainsFunc(c.Renamed, func(r Rename) bool { return r.To == name })
		if isWritten || !isParquet(name) {
			continue
		}
		delete(seen, name)
		if fingerprint, wasSeen := own[name]; wasSeen {
			seen[name] = fingerprint
		}
	}
	return seen
}

// changedNames lists the files that differ between two versions.
func changedNames(a, b Identity) (names []string) {
	for name, fingerprint := range a {
		if b[name] != fingerprint {
			names = append(names, name)
		}
	}
	for name := range b {
		if _, known := a[name]; !known {
			names = append(names, name)
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return name != "" && !isTracked(name) })
}
