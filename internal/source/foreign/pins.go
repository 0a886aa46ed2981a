package foreign

import (
	"bytes"
	"encoding/gob"
	"errors"
	"time"
)

const pinsVersion = 2 // after overridesVersion, which has the same place in a journal

// pins is what one version of a dataset shows but does not store.
//
// A journal holds it as a gob, so the names of the fields here and below are part
// of the format: see docs/format.md.
type pins struct {
	// Times has the first time of each shard by its name, and of each directory of
	// the catalog by its path and a slash, since commits change them.
	Times map[string]instant
	// Raw has the shards whose self-references are.
	Raw            map[string]bool
	Files          []pin
	Folders, Loose []pin

	byCell map[shardCell]*pin
}

type shardCell struct {
	shard string
	cell
}

// pin fixes how one entry shows.
type pin struct {
	Path       string
	Attributes *attributes // nil if they are the table's
	// Content stands in for the row's bytes if HasContent.
	HasContent bool
	Content    []byte

	// The rest of a file's pin: its row, its home if that is not Path, whether
	// --where left it out, whether this mount added it, and all its sidecars.
	Shard         string
	Cell          cell
	Home          string
	Hidden, Added bool
	Sidecars      []pin

	// The rest of a sidecar's pin: which one it is, whether it is away from its
	// file, and the last JSON that was valid, if Content is not.
	Number int
	Stray  bool
	Valid  []byte
}

func (p *pins) keepTime(key string, t time.Time) {
	if _, known := p.Times[key]; !known {
		p.Times[key] = instantOf(t)
	}
}

func (p *pins) find(shard string, at cell) *pin { return p.byCell[shardCell{shard, at}] }

func (p *pins) encode() ([]byte, error) {
	data := bytes.NewBuffer([]byte{pinsVersion})
	err := gob.NewEncoder(data).Encode(p)
	return data.Bytes(), err
}

// decodePins gives none for no data. The journal has checked the data's integrity.
func decodePins(data []byte) (*pins, error) {
	p := &pins{Times: map[string]instant{}, byCell: map[shardCell]*pin{}}
	if len(data) > 0 && (data[0] != pinsVersion || gob.NewDecoder(bytes.NewReader(data[1:])).Decode(p) != nil) {
		return nil, errors.New("its waiting edits were journalled by another version of parquetfs; commit them with that version")
	}
	for i := range p.Files {
		p.byCell[shardCell{p.Files[i].Shard, p.Files[i].Cell}] = &p.Files[i]
	}
	return p, nil
}
