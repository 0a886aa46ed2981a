// Package keys finds the key that a Parquet file asks for.
//
// A file names each of its keys by key metadata, which is an id, nothing at
// all, or the JSON of Parquet's key tools. The JSON holds the key itself,
// wrapped by a master key, directly or through a key-encryption key:
//
//	single:  master key ──unwraps──▶ data key
//	double:  master key ──unwraps──▶ key-encryption key ──unwraps──▶ data key
//
// A Ring takes plain keys and master keys from a key file or a Go function, and
// leaves master keys that it lacks to an unwrap command. No error holds a key,
// even one that was typed in the wrong place.
package keys

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/parquetfs/parquetfs/internal/setting"
)

// ErrMissing matches the error for a key that the user did not supply.
var ErrMissing = errors.New("missing key")

// Ring holds the keys that the user supplied. It is safe for concurrent use.
// Callers must not change the keys that it returns.
type Ring struct {
	file    string
	keys    []entry
	lookup  func(id string) ([]byte, error) // nil if there is none
	command *unwrapCommand                  // nil if there is none
}

// Load reads a key file and finds an unwrap command. Either may be "". A lookup
// that is not nil is asked for each id that the file lacks, and returns no key and
// no error for one that it does not know.
func Load(keyFile, unwrapCommand string, lookup func(id string) ([]byte, error)) (*Ring, error) {
	ring := &Ring{file: keyFile, lookup: lookup}
	var err error
	if keyFile != "" {
		ring.keys, err = readKeyFile(keyFile)
		if err != nil {
			return nil, err
		}
	}
	if unwrapCommand != "" {
		ring.command, err = findUnwrapCommand(unwrapCommand)
		if err != nil {
			return nil, err
		}
	}
	return ring, nil
}

// ByID returns the key with an id that the user typed.
func (r *Ring) ByID(id string) ([]byte, error) {
	if key, err := r.find(id); key != nil || err != nil {
		return key, err
	}
	if looksLikeKey(id) && r.lookup == nil {
		return nil, fmt.Errorf("%w: the id looks like a key; put the key in a file as ID=HEX, pass that with %v, and give the ID", ErrMissing, setting.KeyFile)
	}
	return nil, r.missing(id)
}

// Candidates returns the keys to try for a file's key metadata. It calls
// material for the contents of _KEY_MATERIAL_FOR_<file name>.json when the
// metadata points there.
func (r *Ring) Candidates(metadata []byte, material func() ([]byte, error)) ([][]byte, error) {
	if len(metadata) == 0 {
		return r.all()
	}
	if id := string(metadata); !isKeyTools(metadata) || r.inFile(id) != nil {
		key, err := r.find(id)
		if key != nil {
			return [][]byte{key}, nil
		}
		return nil, cmp.Or(err, r.missing(id))
	}
	wrapped, err := resolveMaterial(metadata, material)
	if err != nil {
		return nil, err
	}
	key, err := r.dataKey(wrapped)
	if err != nil {
		return nil, err
	}
	return [][]byte{key}, nil
}

// Describe says which key some key metadata asks for, without key material.
func Describe(metadata []byte) string {
	if len(metadata) == 0 {
		return "no key id"
	}
	if !isKeyTools(metadata) {
		return "key " + quote(string(metadata))
	}
	m, err := parseMaterial(metadata)
	switch {
	case err != nil:
		return "unreadable key material"
	case m.external():
		return "external key material " + quote(m.KeyReference)
	case m.DoubleWrapping:
		return "master key " + quote(m.MasterKeyID) + ", double wrapped"
	}
	return "master key " + quote(m.MasterKeyID) + ", single wrapped"
}

// find returns the key with an id, or nil if the user supplied none.
func (r *Ring) find(id string) ([]byte, error) {
	if key := r.inFile(id); key != nil {
		return key, nil
	}
	if r.lookup != nil {
		switch key, err := r.lookup(id); {
		case err != nil:
			return nil, fmt.Errorf("the Keys function, for %s: %w", describeID(id), err)
		case validSize(key):
			return slices.Clone(key), nil
		case len(key) > 0:
			return nil, fmt.Errorf("the Keys function gave %d bytes for %s; a key is 16, 24 or 32 raw bytes", len(key), describeID(id))
		}
	}
	return nil, nil
}

func describeID(id string) string {
	if looksLikeKey(id) {
		return "an id that looks like a key"
	}
	return "the id " + quote(id)
}

func (r *Ring) inFile(id string) []byte {
	if i := slices.IndexFunc(r.keys, func(e entry) bool { return e.id == id }); i >= 0 {
		return r.keys[i].key
	}
	return nil
}

// all returns the keys to try for a file that does not name its own.
func (r *Ring) all() ([][]byte, error) {
	var all [][]byte
	for _, e := range r.keys {
		all = append(all, e.key)
	}
	switch key, err := r.find(""); {
	case key != nil:
		return append(all, key), nil
	case all != nil:
		return all, nil
	case r.lookup != nil:
		return nil, cmp.Or(err, fmt.Errorf(`%w: the file does not name its key; return it from the Keys function for the id ""`, ErrMissing))
	}
	return nil, fmt.Errorf("%w: the file does not name its key; pass %v with a line ID=HEX, under any ID", ErrMissing, setting.KeyFile.To("FILE"))
}

func (r *Ring) missing(id string) error {
	if r.lookup != nil {
		return fmt.Errorf("%w: the Keys function gave none for %s", ErrMissing, describeID(id))
	}
	if r.file == "" {
		return fmt.Errorf("%w %s: pass %v, where FILE has a line ID=HEX for it", ErrMissing, quote(id), setting.KeyFile.To("FILE"))
	}
	const most = 8
	var known []string
	for _, e := range r.keys {
		if len(known) == most {
			known = append(known, "...")
			break
		}
		if !looksLikeKey(e.id) {
			known = append(known, quote(e.id))
		}
	}
	has := ""
	if len(known) > 0 {
		has = ", which has " + strings.Join(known, ", ")
	}
	return fmt.Errorf("%w %s: add a line ID=HEX for it to %s%s", ErrMissing, quote(id), r.file, has)
}

// quote makes text from a file fit to print.
func quote(text string) string { return fmt.Sprintf("%.200q", text) }

var hexRun = regexp.MustCompile(`[0-9A-Fa-f]{24,}`)

func looksLikeKey(text string) bool { return hexRun.MatchString(text) }

func validSize(key []byte) bool { return len(key) == 16 || len(key) == 24 || len(key) == 32 }
