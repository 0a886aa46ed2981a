package xet

import (
	"encoding/binary"
	"errors"
)

// A recipe, which Xet calls a shard, is a series of records. Each is a hash and four numbers.
const (
	recordSize    = 48
	recipeVersion = 2
	// fullEntry flags a file that has verification hashes and a SHA-256.
	fullEntry   = 0xC0000000
	footerSize  = 200
	footerKeyAt = 72
)

var (
	recipeTag    = fromHex("48465265706f4d6574614461746100556967456a7b815783a5bdd95ccdd14aa9")
	endOfSection = fromHex("ffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff")

	errBadRecipe = errors.New("the list of stored chunks is malformed")
)

// term is a run of a file's chunks that follow each other in a xorb too.
type term struct {
	first  place
	chunks []Chunk
}

func (t term) end() place { return place{t.first.xorb, t.first.index + uint32(len(t.chunks))} }

// recipe says how to put a file together, and lists the xorbs that were made for it.
type recipe struct {
	hash   Hash
	sha256 [32]byte
	terms  []term
	xorbs  []*xorb
}

type record struct {
	hash    Hash
	numbers [4]uint32
}

func appendRecord(out []byte, hash Hash, numbers ...uint32) []byte {
	var padded [4]uint32
	copy(padded[:], numbers)
	out = append(out, hash[:]...)
	for _, n := range padded {
		out = binary.LittleEndian.AppendUint32(out, n)
	}
	return out
}

func (r *recipe) encode() []byte {
	out := appendRecord(nil, recipeTag, recipeVersion)
	out = appendRecord(out, r.hash, fullEntry, uint32(len(r.terms)))
	for _, t := range r.terms {
		out = appendRecord(out, t.first.xorb.hash, 0, uint32(sizeOf(t.chunks)), t.first.index, t.end().index)
	}
	for _, t := range r.terms {
		out = appendRecord(out, VerificationHash(t.chunks))
	}
	out = appendRecord(out, Hash(r.sha256).swapped())
	out = appendRecord(out, endOfSection)
	for _, x := range r.xorbs {
		out = appendRecord(out, x.hash, 0, uint32(len(x.chunks)), uint32(sizeOf(x.chunks)))
		var offset uint32
		for _, c := range x.chunks {
			out = appendRecord(out, c.Hash, offset, uint32(c.Size))
			offset += uint32(c.Size)
		}
	}
	return appendRecord(out, endOfSection)
}

func recordAt(data []byte, index int) record {
	data = data[index*recordSize:]
	r := record{hash: Hash(data)}
	for i := range r.numbers {
		r.numbers[i] = binary.LittleEndian.Uint32(data[len(r.hash)+4*i:])
	}
	return r
}

// decodeStored reads the answer to a question about a chunk: a recipe of no file, whose
// xorbs may hold chunks of ours. Their hashes are hashed again under key, unless it is zero.
func decodeStored(data []byte) (key Hash, places map[Hash]place, err error) {
	records := (len(data) - footerSize) / recordSize
	if records < 3 {
		return key, nil, errBadRecipe
	}
	header := recordAt(data, 0)
	if header.hash != recipeTag || header.numbers != [4]uint32{recipeVersion, 0, footerSize} || recordAt(data, 1).hash != endOfSection {
		return key, nil, errBadRecipe
	}
	key = Hash(data[len(data)-footerSize+footerKeyAt:])
	places = map[Hash]place{}
	for at := 2; at < records; {
		heading := recordAt(data, at)
		if heading.hash == endOfSection {
			return key, places, nil
		}
		at++
		count := heading.numbers[1]
		if int64(count) > int64(records-at) {
			break
		}
		x := &xorb{hash: heading.hash}
		for index := range count {
			places[recordAt(data, at).hash] = place{x, index}
			at++
		}
	}
	return key, nil, errBadRecipe
}
