package main

import (
	"crypto/sha256"
	"iter"
	"os"
)

func (b *bench) dedupTests() (tests []test) {
	for _, c := range []struct {
		w     workload
		edit  func(workload, byte) workload
		title string
		limit float64
	}{
		{photos, withFilesEdited, "1,200 media files", 2.5},
		{tree, withFilesEdited, "TREE", 7},
		{prose, withTextEdited, "one 100 MiB text file", 7},
	} {
		pyarrow := func(chunking string) rival {
			packed := func(w workload) input { return b.pyarrowPacked(w, chunking) }
			return rival{name: "pyarrow, chunking " + chunking, peer: true, measure: medianShare(c.w, c.edit, packed)}
		}
		tests = append(tests, test{
			name: "dedup/" + c.w.name, title: "New bytes in a store of 64 KiB chunks after ten edits, " + c.title, unit: "%",
			ours: medianShare(c.w, c.edit, b.packed), limit: c.limit, exact: true,
			rivals: []rival{pyarrow("off"), pyarrow("on")},
		})
	}
	return tests
}

// medianShare is newShare over several sets of edits, since much depends on where
// they fall.
func medianShare(w workload, edit func(workload, byte) workload, packed func(workload) input) measure {
	const seeds = 7
	return func() (_ float64, err error) {
		shares := make([]float64, seeds)
		for seed := range byte(seeds) {
			if shares[seed], err = newShare(packed(w), packed(edit(w, seed)))(); err != nil {
				return 0, err
			}
		}
		return median(shares), nil
	}
}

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
