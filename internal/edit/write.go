package edit

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/parquetfs/parquetfs/internal/card"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/view"
)

// write writes the shards that change, and the card.
func (p *plan) write(create view.Create) (written view.Written, err error) {
	if p.delta() != nil {
		return p.writeDelta(create)
	}
	for _, s := range p.dropped {
		written.Obsolete = append(written.Obsolete, s.inRoot)
		if err := store.KeepReadable(s.Object); err != nil {
			return written, err
		}
	}
	for _, out := range p.outputs {
		if err := p.writeOutput(out, create, &written); err != nil {
			return written, err
		}
	}
	texts := p.editCards()
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		if err := writeFile(create, name, texts[name]); err != nil {
			return written, err
		}
	}
	if top := p.cardUpdates()["."]; top != nil {
		written.Card, err = json.Marshal(top.edit)
	}
	// A name that a new shard takes is replaced, and not removed.
	written.Obsolete = slices.DeleteFunc(written.Obsolete, func(name string) bool {
		return slices.ContainsFunc(p.outputs, func(out *output) bool { return out.isWritten && p.inRoot(out) == name })
	})
	return written, err
}

func writeFile(create view.Create, name string, text []byte) error {
	out, err := create()
	if err != nil {
		return err
	}
	if _, err := out.Write(text); err != nil {
		return err
	}
	return out.Finish(name)
}

func (p *plan) writeOutput(out *output, create view.Create, written *view.Written) error {
	name := p.inRoot(out)
	isRenamed := out.old != nil && name != out.old.inRoot
	if out.old != nil && (isRenamed || out.isWritten) {
		// This version must stay readable once the file has lost its name.
		if err := store.KeepReadable(out.old.Object); err != nil {
			return err
		}
	}
	switch {
	case isRenamed && !out.isWritten:
		written.Renamed = append(written.Renamed, view.Rename{From: out.old.inRoot, To: name})
	case isRenamed:
		written.Obsolete = append(written.Obsolete, out.old.inRoot)
	}
	if !out.isWritten {
		return nil
	}
	file, err := create()
	if err != nil {
		return err
	}
	cost, err := p.writeShard(out, file)
	if err != nil {
		return err
	}
	written.Add(cost)
	return file.Finish(name)
}

func (p *plan) writeShard(out *output, file io.Writer) (view.Cost, error) {
	like := out.like
	if !like.isPrepared { // it lies outside the source
		if err := p.prepare(like.shardFile); err != nil {
			return view.Cost{}, err
		}
	}
	w, err := newShardWriter(like.shardFile, file)
	if err != nil {
		return view.Cost{}, err
	}
	defer w.Abort()
	w.Changes, w.name = p.Changes, out.name
	for leaf := range like.rules.Categoricals {
		categories, err := parquet.FirstDictionary(like.File.File, leaf)
		if err != nil {
			return view.Cost{}, err
		}
		parquet.SeedDictionaries(w.Column(leaf), categories)
	}
	if like.HasDigests() {
		like.options.StoreIn(w.Writer)
	}
	footer, err := card.EditFooter(like.Value, p.classEdits(like), nil)
	if err != nil {
		return view.Cost{}, fmt.Errorf("%s: its classes cannot be changed: %w", like.Name(), err)
	}
	if len(p.classEdits(like)) > 0 || like.reshaped != nil {
		for _, key := range slices.Sorted(maps.Keys(footer)) {
			w.SetValue(key, footer[key])
		}
	}
	if out.old != nil {
		if err := w.writeOldRows(out.old, out.edited); err != nil {
			return view.Cost{}, err
		}
	}
	if err := w.writeArrivals(out.arrivals); err != nil {
		return view.Cost{}, err
	}
	if err := w.Close(); err != nil {
		return view.Cost{}, err
	}
	if w.selfReferences > 0 {
		p.notices = append(p.notices, fmt.Sprintf("%s: self-references written: %d; other readers will see only their offset and size", like.Name(), w.selfReferences))
	}
	out.size = w.Stats().Size
	return view.Cost{Compressed: w.Stats().Compressed, Copied: w.Stats().Copied}, nil
}
