package foreign

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/parquetfs/parquetfs/internal/card"
	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/view"
	"github.com/parquetfs/parquetfs/parquet"
)

// addClass adds a class to every shard whose column of that name has the same
// classes as e's, so that a number means one thing in all of them.
func (r *revision) addClass(e *shardEditor, column, component string) {
	classes := e.shard.classes()[e.file.Schema().Root().Child(column)]
	for _, other := range r.editors() {
		field := other.file.Schema().Root().Child(column)
		if own := other.shard.classes()[field]; own != nil && slices.Equal(own, classes) {
			r.classes[other] = maps.Clone(r.classesOf(other))
			r.classes[other][field] = append(slices.Clip(r.classes[other][field]), naming.ComponentValue(component))
		}
	}
}

// addedClasses returns the columns of a shard that gain classes.
func (r *revision) addedClasses(e *shardEditor) []*parquet.Node {
	return slices.DeleteFunc(slices.Clone(e.file.Schema().Root().Children), func(n *parquet.Node) bool {
		return len(r.classesOf(e)[n]) == len(e.shard.classes()[n])
	})
}

func (r *revision) writeClasses(e *shardEditor, w *parquet.Writer) (err error) {
	if r.classes[e] == nil {
		return nil
	}
	footer := e.file.Value(card.FooterKey)
	for _, field := range r.addedClasses(e) {
		if footer, err = card.WithClasses(footer, field.Name, r.classes[e][field]); err != nil {
			return err
		}
	}
	w.SetValue(card.FooterKey, footer)
	if arrow := e.file.Value(card.ArrowKey); arrow != "" {
		arrow, err = card.WithFooter(arrow, footer)
		w.SetValue(card.ArrowKey, arrow)
	}
	return err
}

// readCard returns nil for a dataset that has none.
func (d *dataset) readCard() (c *card.Card, configs []card.Config, err error) {
	if d.folder == "" {
		return nil, nil, nil
	}
	if c, err = loadCard(d.folder); c != nil {
		var names []string
		for _, e := range d.editors() {
			names = append(names, e.stored)
		}
		configs, err = c.Configs(names)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("%s must follow the edits, but %w", filepath.Join(d.folder, card.Name), err)
	}
	return c, configs, nil
}

func loadCard(folder string) (*card.Card, error) {
	file, err := os.Open(filepath.Join(folder, card.Name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, card.MaxSize+1))
	if err != nil {
		return nil, err
	}
	return card.Parse(text)
}

// CardAbove returns the folder of a card that counts the rows of a local file, and
// lies above top, or "".
func CardAbove(top, file string) string {
	const levels = 3 // as in REPOSITORY/data/CONFIG/SHARD
	top, topErr := filepath.Abs(top)
	file, fileErr := filepath.Abs(file)
	for range levels {
		top = filepath.Dir(top)
		name, err := filepath.Rel(top, file)
		if info, statErr := os.Stat(filepath.Join(top, card.Name)); errors.Join(topErr, fileErr, err, statErr) != nil || !info.Mode().IsRegular() {
			continue
		}
		c, _ := loadCard(top) // one that cannot be read counts nothing
		if c == nil {
			continue
		}
		configs, _ := c.Configs([]string{filepath.ToSlash(name)})
		for _, config := range configs {
			for _, split := range config.Splits {
				if _, counts := c.Count(config.Name, split.Name); counts && len(split.Files) > 0 {
					return top
				}
			}
		}
	}
	return ""
}

// writeCard writes the card again if it records something that the new shards, of
// these lengths, change.
func (r *revision) writeCard(sizes map[*shardEditor]int64, create view.Create) error {
	c, configs, err := r.readCard()
	if c == nil || len(sizes) == 0 {
		return err
	}
	byName := map[string]*shardEditor{}
	for _, e := range r.editors() {
		byName[e.stored] = e
	}
	old := c.Bytes()
	for _, config := range configs {
		if err := r.updateConfig(c, config, byName, sizes); err != nil {
			r.remarks = append(r.remarks, fmt.Sprintf("%s is now out of date, and datasets may refuse it: %v", card.Name, err))
		}
	}
	if slices.Equal(old, c.Bytes()) {
		return nil
	}
	out, err := create()
	if err == nil {
		_, err = out.Write(c.Bytes())
	}
	if err != nil {
		return err
	}
	return out.Finish(card.Name)
}

func (r *revision) updateConfig(c *card.Card, config card.Config, byName map[string]*shardEditor, sizes map[*shardEditor]int64) (err error) {
	var stored int64
	var changed []*shardEditor
	for _, split := range config.Splits {
		var count card.Count
		before := len(changed)
		for _, name := range split.Files {
			e := byName[name]
			growth := int64(0)
			if size, changes := sizes[e]; changes {
				growth, changed = size-e.file.Object.Info().Size, append(changed, e)
			}
			stored += e.file.Object.Info().Size + growth
			count.Rows += r.rowsAfter(e)
			count.Bytes += max(0, e.shard.plainSize()+growth)
		}
		if len(changed) == before {
			continue
		}
		if err = errors.Join(err, c.SetCount(config.Name, split.Name, count)); count.Rows == 0 {
			r.remarks = append(r.remarks, fmt.Sprintf("the split %s has no rows left, and datasets refuses an empty one; add some, or take it out of %s", split.Name, card.Name))
		}
	}
	if changed == nil {
		return nil
	}
	for _, e := range changed {
		for _, field := range r.addedClasses(e) {
			err = errors.Join(err, addClasses(c, config.Name, field.Name, r.classes[e][field], len(e.shard.classes()[field])))
		}
	}
	return errors.Join(err, c.SetStored(config.Name, stored))
}

// addClasses gives a card the classes after the first few, unless it has them.
func addClasses(c *card.Card, config, column string, classes []string, old int) error {
	for number := old; number < len(classes) && c.Features(config).Classes(column) != nil; number++ {
		if len(c.Features(config).Classes(column)) == number {
			if err := c.AddClass(config, column, classes[number]); err != nil {
				return err
			}
		}
		if slices.Index(c.Features(config).Classes(column), classes[number]) != number {
			return fmt.Errorf("its classes of %s are not those of the shards; give it the class %q as number %d", column, classes[number], number)
		}
	}
	return nil
}

// plainSize is that of a shard's columns without compression.
func (s *shard) plainSize() (size int64) {
	for i := range s.RowGroups() {
		for _, leaf := range s.Schema().Columns() {
			if chunk, err := s.Chunk(i, leaf); err == nil {
				size += chunk.Info().PlainSize
			}
		}
	}
	return size
}
