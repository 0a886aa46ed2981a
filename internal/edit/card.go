package edit

import (
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/parquetfs/parquetfs/internal/card"
)

// changesFooter reports whether a shard's footer names classes that change.
func (c *Changes) changesFooter(s *shard) bool {
	values, err := card.EditFooter(s.Value, c.classEdits(s), nil)
	for key, value := range values {
		if value != s.Value(key) {
			return true
		}
	}
	return err != nil // writing it gives the reason
}

func (p *plan) inRoot(out *output) string {
	if out.old != nil && out.name == out.old.name {
		return out.old.inRoot
	}
	return path.Join(p.source.InRoot, out.name)
}

// cardUpdate is what one card must follow.
type cardUpdate struct {
	dataset *card.Dataset
	edit    card.Edit
}

// cardUpdates returns, by its folder in the root, the edit of each card that has one.
func (p *plan) cardUpdates() map[string]*cardUpdate {
	updates := map[string]*cardUpdate{}
	editOf := func(s *shard) *card.Edit {
		if updates[s.cardDir] == nil {
			updates[s.cardDir] = &cardUpdate{s.card, card.Edit{Kept: map[string]int64{}}}
		}
		return &updates[s.cardDir].edit
	}
	for _, s := range p.dropped {
		if e := editOf(s); s.card != nil {
			e.Shards = append(e.Shards, card.ShardEdit{Old: s.inCard(), OldRows: s.Rows(), Bytes: -s.plainSize(), Stored: -s.Object.Info().Size})
		}
	}
	for _, out := range p.outputs {
		if e := editOf(out.like); out.like.card != nil {
			p.addShardEdit(e, out)
		}
	}
	maps.DeleteFunc(updates, func(_ string, u *cardUpdate) bool { return len(u.edit.Shards)+len(u.edit.Classes) == 0 })
	for _, u := range updates {
		addMissingShards(&u.edit)
	}
	return updates
}

// addMissingShards gives an edit one shard of unknown rows for each incomplete set, as in
// a partial download. Otherwise the card would count only the shards that are here.
func addMissingShards(e *card.Edit) {
	names := slices.Collect(maps.Keys(e.Kept))
	for _, s := range e.Shards {
		names = append(names, s.Old)
	}
	for _, name := range missingShards(names) {
		e.Kept[name] = card.UnknownRows
	}
}

// missingShards names the first shard that each incomplete set lacks.
func missingShards(names []string) (missing []string) {
	type set struct{ prefix, size string }
	members := map[set]map[int]bool{}
	for _, name := range names {
		if parts := setName.FindStringSubmatch(name); parts != nil {
			key := set{parts[1], parts[3]}
			if members[key] == nil {
				members[key] = map[int]bool{}
			}
			members[key][number(parts[2])] = true
		}
	}
	for key, present := range members {
		if len(present) >= number(key.size) {
			continue
		}
		first := 0
		for present[first] {
			first++
		}
		missing = append(missing, fmt.Sprintf("%s%0*d-of-%s.parquet", key.prefix, len(key.size), first, key.size))
	}
	slices.Sort(missing)
	return missing
}

// checkWhole fails if the shards of some configs are only a part of what their cards describe.
// The rest would keep their old columns and class numbers, under a card that gives the new ones.
func checkWhole(shards []*shard) error {
	names, cards := map[string][]string{}, map[string]*card.Dataset{}
	for _, s := range shards {
		if s.card != nil {
			names[s.cardDir] = append(names[s.cardDir], s.inCard())
			cards[s.cardDir] = s.card
		}
	}
	const wayOut = "and this edit must change every shard; fetch the rest of the dataset first"
	for _, dir := range slices.Sorted(maps.Keys(cards)) {
		if missing := missingShards(names[dir]); missing != nil {
			return fmt.Errorf("%s is missing, %s", path.Join(dir, missing[0]), wayOut)
		}
		split, err := cards[dir].MissingSplit(names[dir])
		if err != nil {
			return err
		}
		if split != "" {
			return fmt.Errorf("the shards of the split %s are missing, %s, or take that split out of %s", split, wayOut, path.Join(dir, card.Name))
		}
	}
	return nil
}

func (p *plan) addShardEdit(e *card.Edit, out *output) {
	name := below(p.inRoot(out), out.like.cardDir)
	if out.old == nil {
		added := card.ShardEdit{New: name, Rows: out.rows, Bytes: out.size, Stored: out.size, Like: out.like.inCard()}
		if p.tableAt[out.dir] == nil {
			added.Split = path.Base(out.dir)
		}
		e.Shards = append(e.Shards, added)
		return
	}
	columns, classes := out.old.reshaped.edits()
	e.Columns = append(e.Columns, columns...)
	e.Classes = slices.Concat(e.Classes, classes, p.classEdits(out.old))
	if out.isWritten || name != out.old.inCard() {
		growth := out.size - out.old.Object.Info().Size
		e.Shards = append(e.Shards, card.ShardEdit{Old: out.old.inCard(), New: name, OldRows: out.old.Rows(), Rows: out.rows, Bytes: growth, Stored: growth})
		return
	}
	e.Kept[name] = out.rows
}

// editCards returns the new text of each file of a card, by its name in the root. A card
// that cannot follow the changes is a problem.
func (p *plan) editCards() map[string][]byte {
	texts, updates := map[string][]byte{}, p.cardUpdates()
	for _, dir := range slices.Sorted(maps.Keys(updates)) {
		changed, err := updates[dir].dataset.Apply(updates[dir].edit)
		if err != nil && !p.isEmptied {
			p.problem(".", "has edits that %s cannot record: %v; undo them", describeCard(dir), err)
		}
		for name, text := range changed {
			texts[path.Join(dir, name)] = text
		}
	}
	for _, g := range p.groups {
		if g.isChanged() {
			p.checkCardClasses(g)
		}
	}
	return texts
}

func describeCard(dir string) string {
	if path.Clean(dir) == "." {
		return "its card"
	}
	return "the card in " + dir
}

// checkCardClasses is for edits that were made under the classes in the shards' footers. A
// change to those cannot be repeated in a card that lists others.
func (p *plan) checkCardClasses(g *classGroup) {
	for _, s := range g.shards {
		if s.card == nil || s.table == nil || !s.table.IgnoresCard {
			continue
		}
		if inCard := s.card.Features(s.inCard()).Classes(g.column); !slices.Equal(inCard, g.old) {
			p.problem(path.Join(s.cardDir, card.Name), "lists the classes of %s as [%s], but the shards list [%s], so none can be added or renamed; "+
				"move the files out of the new class", g.column, few(inCard), few(g.old))
			return
		}
	}
}
