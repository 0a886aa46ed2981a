package xet

import "maps"

const (
	// maxRemembered is how many chunks are carried from one file to the next. It is
	// about 16 GiB of files, in 30 MiB of memory.
	maxRemembered = 1 << 18
	// Each key costs a hash for every chunk that is looked up.
	maxKeys = 16
)

// index says where chunks are stored. The service lists chunks by their hashes under
// a key, so the index has a map for each key. The zero key stands for none.
type index map[Hash]map[Hash]place

func (x index) find(chunk Hash) (place, bool) {
	if p, ok := x[Hash{}][chunk]; ok {
		return p, true
	}
	for key, places := range x {
		if key == (Hash{}) {
			continue
		}
		if p, ok := places[Keyed(key, chunk[:])]; ok {
			return p, true
		}
	}
	return place{}, false
}

func (x index) add(key Hash, places map[Hash]place) {
	switch {
	case x[key] != nil:
		maps.Copy(x[key], places)
	case key == Hash{}, len(x) < maxKeys:
		x[key] = places
	}
}

func (x index) size() (chunks int) {
	for _, places := range x {
		chunks += len(places)
	}
	return chunks
}
