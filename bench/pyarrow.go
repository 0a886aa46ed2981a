package main

import (
	"cmp"
	_ "embed"
	"fmt"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

//go:embed peer.py
var peerScript []byte

func python() string { return cmp.Or(os.Getenv("PARQUETFS_PYTHON"), "python3") }

// pyarrow runs a job of the script, and returns the milliseconds that it took
// without starting Python.
func (b *bench) pyarrow(job ...string) (float64, error) {
	script := b.scratch("peer.py")
	if err := writeFile(script, peerScript); err != nil {
		return 0, err
	}
	unix.Sync()
	out, err := b.output(python(), append([]string{script}, job...)...)
	if err != nil {
		return 0, err
	}
	return strconv.ParseFloat(out, 64)
}

// pyarrowWrite writes w as a table. With 0 groupRows, pyarrow chooses.
func (b *bench) pyarrowWrite(w workload, out, codec string, groupRows int, chunking string) (float64, error) {
	dir, err := b.dir(w)
	if err != nil {
		return 0, err
	}
	return b.pyarrow("write", dir, out, codec, strconv.Itoa(groupRows), chunking)
}

func (b *bench) pyarrowKept(w workload, codec string, groupRows int, chunking string) input {
	return func() (string, error) {
		return b.kept(fmt.Sprintf("peers/%s-%s-%d-%s.parquet", w.name, codec, groupRows, chunking), func(out string) error {
			_, err := b.pyarrowWrite(w, out, codec, groupRows, chunking)
			return err
		})
	}
}

func (b *bench) pyarrowTable(w workload, codec string, groupRows int) input {
	return b.pyarrowKept(w, codec, groupRows, "off")
}

func (b *bench) pyarrowPacked(w workload, chunking string) input {
	return b.pyarrowKept(w, "zstd", 0, chunking)
}

func (b *bench) pyarrowPackTime(w workload) measure {
	return func() (float64, error) { return b.pyarrowWrite(w, b.scratch("out.parquet"), "zstd", 0, "on") }
}

func (b *bench) pyarrowValue(table input, values int) measure {
	return func() (float64, error) {
		path, err := warm(table)
		if err != nil {
			return 0, err
		}
		total, err := b.pyarrow("values", path, strconv.Itoa(values))
		return total / float64(values), err
	}
}

func (b *bench) pyarrowExtract(table input) measure {
	return func() (float64, error) {
		path, err := warm(table)
		if err != nil {
			return 0, err
		}
		return b.pyarrow("extract", path, b.scratch("out"))
	}
}
