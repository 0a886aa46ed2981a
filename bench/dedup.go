package main

import (
	"crypto/sha256"
	"iter"
	"os"
	"slices"
)

func (b *bench) dedupTests() (tests []test) {
	for _, c := range []struct {
		w     workload
		edit  func(workload, byte) workload
		title string
		limit float64
	}{
		{photos, withFilesEdited, "1,200 media files", 2},
		{tree, withFilesEdited, "TREE", 6.5},
		{prose, withTextEdited, "one 100 MiB text file", 7},
	} {
		pyarrow := func(chunking string) baseline {
			packed := func(w workload) input { return b.pyarrowPacked(w, chunking) }
			return baseline{name: "pyarrow, chunking " + chunking, peer: true, measure: medianShare(c.w, c.edit, packed)}
		}
		largePages := func(w workload) input { return b.packedAs(w.name+"-large-pages", w, "--page-size", "1M") }
		tests = append(tests, test{
			name: "dedup/" + c.w.name, title: "New bytes in a store of 64 KiB chunks after ten edits, " + c.title, unit: "%",
			ours: medianShare(c.w, c.edit, b.packed), limit: c.limit, exact: true,
			baselines: []baseline{
				{name: "`--page-size 1M`", measure: medianShare(c.w, c.edit, largePages)},
				{name: "the floor", measure: floorShare(b.packed(c.w))},
				pyarrow("off"), pyarrow("on"),
			},
		})
	}
	return tests
}

// overSeeds takes the median over several sets of edits, since much depends on where
// they fall. It measures the percentage of an edited table that a store of
// content-defined chunks would have to take in, having the original already.
func overSeeds(original input, edited func(original []byte, seed byte) ([]byte, error)) measure {
	const seeds = 7
	return func() (float64, error) {
		before, err := contentOf(original)
		if err != nil {
			return 0, err
		}
		var shares []float64
		for seed := range byte(seeds) {
			after, err := edited(before, seed)
			if err != nil {
				return 0, err
			}
			shares = append(shares, 100*float64(newBytes(before, after))/float64(len(after)))
		}
		return median(shares), nil
	}
}

// medianShare edits the files, and packs them again.
func medianShare(w workload, edit func(workload, byte) workload, packed func(workload) input) measure {
	return overSeeds(packed(w), func(_ []byte, seed byte) ([]byte, error) { return contentOf(packed(edit(w, seed))) })
}

// floorShare inserts lines straight into a table's bytes. No format can do much better.
func floorShare(table input) measure {
	return overSeeds(table, func(original []byte, seed byte) ([]byte, error) {
		edited := slices.Clone(original)
		for _, at := range scattered(len(original), seed) {
			edited = slices.Insert(edited, at, []byte(addedLine)...)
		}
		return edited, nil
	})
}

func contentOf(in input) ([]byte, error) {
	path, err := in()
	if err != nil {
		return nil, err
	}
	return os.ReadFile(path)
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
