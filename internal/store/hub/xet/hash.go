package xet

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/zeebo/blake3"
)

// Hash is a keyed BLAKE3 hash, which names a chunk, a xorb or a file.
type Hash [32]byte

// Each kind of hash has its own key. That of a file is all zeros.
var (
	chunkKey        = fromHex("6697f5775b9550de3135cbaca597181c9de421109beb2b58b4d0b04b93adf229")
	nodeKey         = fromHex("017ec5c7a5472996fd946666b48a02e65ddd536f37c76dd2f86352e64a53713f")
	verificationKey = fromHex("7f1857d6ce56ed66127ff913e7a5c3f3a4cd26d5b5db49e64124987f28fb94c3")
)

func fromHex(constant string) Hash {
	raw, _ := hex.DecodeString(constant)
	return Hash(raw)
}

// ParseHash is the reverse of String.
func ParseHash(text string) (Hash, error) {
	raw, err := hex.DecodeString(text)
	if err != nil || len(raw) != len(Hash{}) {
		return Hash{}, fmt.Errorf("%.80q is not a Xet hash", text)
	}
	return Hash(raw).swapped(), nil
}

// String writes the hash as four little-endian words, as URLs and JSON have it.
func (h Hash) String() string {
	words := h.swapped()
	return hex.EncodeToString(words[:])
}

func (h Hash) swapped() Hash {
	for word := range slices.Chunk(h[:], 8) {
		slices.Reverse(word)
	}
	return h
}

func (h Hash) divisibleBy(n uint64) bool { return binary.LittleEndian.Uint64(h[24:])%n == 0 }

// Keyed hashes data under a key.
func Keyed(key Hash, data []byte) (sum Hash) {
	hasher, _ := blake3.NewKeyed(key[:]) // only a key of another length fails
	_, _ = hasher.Write(data)
	hasher.Sum(sum[:0])
	return sum
}

// XorbHash is the root of a tree whose leaves are the chunks.
func XorbHash(chunks []Chunk) Hash {
	if len(chunks) == 0 {
		return Hash{}
	}
	level := chunks
	for len(level) > 1 {
		var parents []Chunk
		for len(level) > 0 {
			n := groupLength(level)
			parents = append(parents, parentOf(level[:n]))
			level = level[n:]
		}
		level = parents
	}
	return level[0].Hash
}

// groupLength is how many of the nodes, from the first, share a parent.
func groupLength(nodes []Chunk) int {
	const least, most = 3, 9
	for n := least; n < min(len(nodes), most); n++ {
		if nodes[n-1].Hash.divisibleBy(4) {
			return n
		}
	}
	return min(len(nodes), most)
}

func parentOf(children []Chunk) Chunk {
	var text []byte
	for _, child := range children {
		text = fmt.Appendf(text, "%s : %d\n", child.Hash, child.Size)
	}
	return Chunk{Keyed(nodeKey, text), sizeOf(children)}
}

// FileHash names the file that has these chunks.
func FileHash(chunks []Chunk) Hash {
	if len(chunks) == 0 {
		return Hash{}
	}
	root := XorbHash(chunks)
	return Keyed(Hash{}, root[:])
}

// VerificationHash proves that whoever names a run of stored chunks has had their bytes.
func VerificationHash(chunks []Chunk) Hash {
	joined := make([]byte, 0, len(chunks)*len(Hash{}))
	for _, c := range chunks {
		joined = append(joined, c.Hash[:]...)
	}
	return Keyed(verificationKey, joined)
}
