package card

import (
	"slices"

	"github.com/parquetfs/parquetfs/internal/codec/arrow"
)

// Card is a README alone, as package foreign edits it.
type Card struct{ d *Dataset }

// Parse reads a README, which need not have front matter.
func Parse(text []byte) (*Card, error) {
	readme, err := parse(Name, string(text))
	if err != nil {
		return nil, err
	}
	return &Card{&Dataset{readme: readme}}, nil
}

// Bytes returns the README, with any updates.
func (c *Card) Bytes() []byte { return []byte(c.d.readme.text) }

// Configs sorts a repository's files.
func (c *Card) Configs(files []string) ([]Config, error) { return c.d.Configs(files) }

// Features returns what a config's columns mean.
func (c *Card) Features(config string) Features { return c.d.ConfigFeatures(config) }

// Count returns what dataset_info records of a split, if it has the split.
func (c *Card) Count(config, split string) (Count, bool) {
	record := splitRecords(c.d.infos()[config])[split]
	return Count{numberOf(child(record, "num_examples")), numberOf(child(record, "num_bytes"))}, record != nil
}

func (c *Card) update(change func(*document) error) error {
	draft := c.d.readme.draft()
	if err := change(draft); err != nil {
		return err
	}
	text, err := c.d.readme.patched(draft.top)
	if err == nil {
		c.d.readme, err = parse(Name, text)
	}
	return err
}

// SetCount updates a split's counts.
func (c *Card) SetCount(config, split string, count Count) error {
	return c.update(func(d *document) error {
		info := d.infos()[config]
		records := splitRecords(info)
		setNumber(child(records[split], "num_examples"), count.Rows)
		setNumber(child(records[split], "num_bytes"), count.Bytes)
		var total int64
		for _, record := range records {
			total += numberOf(child(record, "num_bytes"))
		}
		setNumber(child(info, "dataset_size"), total)
		return nil
	})
}

// SetStored updates a config's download_size.
func (c *Card) SetStored(config string, size int64) error {
	return c.update(func(d *document) error {
		setNumber(child(d.infos()[config], "download_size"), size)
		return nil
	})
}

// AddClass gives a top-level ClassLabel one more name, unless it has that name.
func (c *Card) AddClass(config, column, name string) error {
	names := c.Features(config).Classes(column)
	if slices.Contains(names, name) {
		return nil
	}
	return c.update(func(d *document) error {
		return ClassEdit{Path: []string{column}, Names: append(names, name)}.apply(child(d.infos()[config], "features"))
	})
}

// WithClasses gives a top-level ClassLabel other names in a value of FooterKey.
func WithClasses(footer, column string, names []string) (string, error) {
	return editFeatures(footer, []ClassEdit{{Path: []string{column}, Names: names}}, nil)
}

// WithFooter replaces the copy of FooterKey in a value of ArrowKey, if it has one.
func WithFooter(encoded, footer string) (string, error) {
	schema, err := arrow.Decode(encoded)
	if err != nil {
		return "", err
	}
	schema.SetValue(FooterKey, footer)
	return schema.Encode(), nil
}
