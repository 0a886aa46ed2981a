package main

import (
	"fmt"
	"slices"
	"strings"
)

const (
	mostReaders  = 4
	defaultCache = 128 // MiB
)

func (b *bench) tests() []test {
	return slices.Concat(b.readTests(), b.foreignTests(), b.datasetTests(), b.trainTests(), b.relabelTests(), b.serveTests(), b.remoteTests(), b.hubListTests(), b.hubCommitTests(), b.writeTests(), b.bulkTests(), b.scaleTests(), b.dedupTests(), b.versionTests())
}

func (b *bench) readTests() (tests []test) {
	add := func(kind, title string, w workload, read activity, minSpeed float64) {
		tests = append(tests, test{
			name: kind + "/" + w.name, title: title + ", " + w.label(), unit: "ms",
			ours: b.mounted(b.parquetfsMount(b.packed(w)), read),
			baselines: []baseline{
				{name: "squashfuse_ll", peer: true, minSpeed: minSpeed, measure: b.mounted(b.squashfuse(w), read)},
				{name: "the kernel's squashfs", peer: true, minSpeed: 1, measure: b.inKernelSquashfs(w, read)},
			},
		})
	}
	add("find", "`find -ls`", tree, b.find, 1.8)
	add("find", "`find -ls`", many, b.find, 2.5)
	add("tar", "`tar` of all", tree, b.tar, 1.9)
	add("tar", "`tar` of all", media, b.tar, 1.7)
	add("tar", "`tar` of all", big, b.tar, 1.2)
	random := func(w workload, readers int, minSpeed float64) {
		title := fmt.Sprintf("2,000 random files, %d at a time", readers)
		add(fmt.Sprint("random", readers), title, w, b.randomFiles(w, readers), minSpeed)
	}
	random(tree, 1, 1.3)
	random(media, 1, 1.3)
	random(tree, mostReaders, 1.5)
	random(media, mostReaders, 1.2)
	add("random4k", "2,000 random 4 KiB reads", big, randomBlocks, 2)

	encrypted := func(kind, title string, read activity) test {
		return test{
			name: "gcm/" + kind, title: title + ", MEDIA encrypted with GCM", unit: "ms",
			ours:      b.mounted(b.encryptedMount(media), read),
			baselines: []baseline{{name: "unencrypted", minSpeed: 0.7, measure: b.mounted(b.parquetfsMount(b.packed(media)), read)}},
		}
	}
	return append(tests, encrypted("tar", "`tar` of all", b.tar), encrypted("random", "2,000 random files", b.randomFiles(media, 1)))
}

func (b *bench) foreignTests() (tests []test) {
	for _, c := range []struct {
		name, title       string
		groupRows, values int
		minSpeed          float64
	}{
		{"groups100", "100-row groups", 100, 100, 20},
		{"onegroup", "one row group", mediaFiles, 3, 300},
	} {
		table, of := b.pyarrowTable(media, "snappy", c.groupRows), " MEDIA in pyarrow's snappy file, "+c.title
		tests = append(tests, test{
			name: "value/" + c.name, title: "One random value of" + of, unit: "ms",
			ours:      b.mounted(b.parquetfsMount(table), b.oneRandomFile(media)),
			baselines: []baseline{{name: "pyarrow", peer: true, minSpeed: c.minSpeed, measure: b.pyarrowValue(table, c.values)}},
		}, test{
			name: "extract/" + c.name, title: "`extract` of" + of, unit: "ms",
			ours:      b.extract(table),
			baselines: []baseline{{name: "pyarrow", peer: true, minSpeed: 1.5, measure: b.pyarrowExtract(table)}},
		})
	}
	for _, codec := range []string{"zstd", "gzip"} {
		// A page cannot be decoded without being read.
		listing := b.mounted(b.parquetfsMount(b.pyarrowTable(photos, codec, 100)), b.readToList)
		tests = append(tests, test{
			name: "remount/" + codec, title: "Read by a second mount to list 128 MiB in pyarrow's " + codec + " file", unit: "MiB",
			ours: secondOf(listing), limit: 4, exact: true,
			baselines: []baseline{{name: "the first mount", measure: listing}},
		})
	}
	return tests
}

func (b *bench) writeTests() (tests []test) {
	for _, w := range []workload{media, tree, big} {
		tests = append(tests, test{
			name: "pack/" + w.name, title: "`pack` and sync, " + w.label(), unit: "ms", ours: b.packTime(w),
			baselines: []baseline{
				{name: "mksquashfs", peer: true, minSpeed: 1, measure: b.mksquashfsTime(w)},
				{name: "pyarrow, chunking on", peer: true, minSpeed: 1.5, measure: b.pyarrowPackTime(w)},
			},
		}, test{
			name: "chunking/" + w.name, title: "`pack` and sync, " + w.label(), unit: "ms", ours: b.packTime(w),
			baselines: []baseline{{name: "`--chunking off`", maxRatio: 1.12, measure: b.packTime(w, "--chunking", "off")}},
		}, test{
			name: "size/" + w.name, title: "Size, " + w.label(), unit: "MiB", ours: sizeOf(b.packed(w)), exact: true,
			baselines: []baseline{{name: "mksquashfs", peer: true, maxRatio: 1.1, measure: sizeOf(b.squashed(w))}},
		})
	}
	return append(tests, test{
		name: "cp/tree", title: "`cp -r` of TREE into `--rw`, commit included", unit: "ms",
		ours:      b.mounted(b.writableMount(nil), b.copyIn(tree)),
		baselines: []baseline{{name: "go-fuse's loopback", peer: true, minSpeed: 0.8, measure: b.mounted(b.loopback, b.copyIn(tree))}},
	}, test{
		name: "commit/gib", title: "Commit of one small file in a 1 GiB table", unit: "ms",
		ours:      b.mounted(b.writableMount(b.packed(gib)), b.commitSmallFile),
		baselines: []baseline{{name: "`cp` and `sync`", maxRatio: 1.5, measure: b.copyAndSync(b.packed(gib))}},
	})
}

func (b *bench) scaleTests() (tests []test) {
	for _, c := range []struct {
		w            workload
		opening, rss float64
		long         bool
	}{{many, 3, 100, false}, {huge, 5, 400, true}} {
		tests = append(tests, test{
			name: "open/" + c.w.name, title: "From `mount` to the first `cat`, " + c.w.label(), unit: "ms", long: c.long,
			ours:      b.firstCat(c.w, "d0250/f0500.txt"),
			baselines: []baseline{{name: "ten files", maxRatio: c.opening, measure: b.firstCat(ten, "d0000/f0005.txt")}},
		}, test{
			name: "rss/walk/" + c.w.name, title: "The daemon's peak RSS over a full walk, " + c.w.label(), unit: "MiB", long: c.long,
			ours: b.mounted(b.parquetfsMount(b.packed(c.w)), b.walkRSS), limit: c.rss + defaultCache, exact: true,
		})
	}
	for _, w := range []workload{media, big} {
		tests = append(tests, test{name: "rss/pack/" + w.name, title: "Peak RSS of `pack`, " + w.label(), unit: "MiB", ours: b.packRSS(w), limit: 200})
	}
	tests = append(tests, test{
		name: "rss/dedupe/huge", title: "Peak RSS of `pack --dedupe`, HUGE", unit: "MiB", long: true, ours: b.packRSS(huge, "--dedupe"), limit: 300,
	}, test{
		name: "open/linked", title: "From `mount` to the first `cat`, LINKED", unit: "ms", long: true, ours: b.firstCat(linked, "d0250/f0500.txt"),
	})
	// Linear growth is a ratio of 10; the rest allows for noise. HUGE would not do here:
	// at a block for each file it outgrows the page cache, so its time is the disk's.
	return append(tests, test{
		name: "linear/linked", title: "`pack` and sync, LINKED (ten times MANY)", unit: "ms", long: true, ours: b.packTime(linked),
		baselines: []baseline{{name: "MANY", maxRatio: 12, measure: b.packTime(many)}},
	})
}

func (w workload) label() string { return strings.ToUpper(w.name) }
