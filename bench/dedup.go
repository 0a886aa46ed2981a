package main

import (
	"crypto/sha256"
	"iter"
	"os"
)

// newShare measures the percentage of one file that a store of content-defined
// chunks would have to take in, having another already.
func newShare(before, after input) measure {
	return func() (float64, error) {
		var contents [2][]byte
		for i, image := range []input{before, after} {
			path, err := image()
			if err != nil {
				return 0, err
			}
			if contents[i], err = os.ReadFile(path); err != nil {
				return 0, err
			}
		}
		return 100 * float64(newBytes(contents[0], contents[1])) / float64(len(contents[1])), nil
	}
}

func newBytes(before, after []byte) (count int) {
	store := map[[sha256.Size]byte]bool{}
	for chunk := range storeChunks(before) {
		store[sha256.Sum256(chunk)] = true
	}
	for chunk := range storeChunks(after) {
		if sum := sha256.Sum256(chunk); !store[sum] {
			store[sum] = true
			count += len(chunk)
		}
	}
	return count
}

// storeChunks cuts data as Xet does: by a gear hash, aiming at 64 KiB, between 8
// and 128 KiB. It shares nothing with the chunker whose work it judges.
func storeChunks(data []byte) iter.Seq[[]byte] {
	const shortest, longest, bits = 8 << 10, 128 << 10, 16
	var gear [256]uint64
	source := seeded(9)
	for i := range gear {
		gear[i] = source.Uint64()
	}
	return func(yield func([]byte) bool) {
		var hash uint64
		start := 0
		for i, b := range data {
			hash = hash<<1 + gear[b]
			if n := i + 1 - start; n >= shortest && hash>>(64-bits) == 0 || n == longest || i+1 == len(data) {
				if !yield(data[start : i+1]) {
					return
				}
				start = i + 1
			}
		}
	}
}
