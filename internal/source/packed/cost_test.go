package packed_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/parquetfs/parquetfs/internal/job"
	"github.com/parquetfs/parquetfs/internal/source"
	"github.com/parquetfs/parquetfs/internal/source/schema"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/sourcetest"
	"github.com/parquetfs/parquetfs/internal/view"
	"github.com/parquetfs/parquetfs/option"
)

func logOf(size int) []byte {
	var log []byte
	for random := rand.New(rand.NewPCG(3, 3)); len(log) < size; {
		log = fmt.Appendf(log, "request %d took %d ms\n", len(log), random.IntN(900))
	}
	return log[:size]
}

func noise(size int, seed byte) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

func packFiles(t *testing.T, layout option.Write, files map[string][]byte) (string, option.Read) {
	dir, location := t.TempDir(), filepath.Join(t.TempDir(), "t.parquet")
	for name, data := range files {
		testutil.Check(t, os.WriteFile(filepath.Join(dir, name), data, 0o644))
	}
	read := option.Read{KeyFile: sourcetest.WriteKeyFile(t), CacheDir: t.TempDir()}
	testutil.Must(job.Pack(t.Context(), dir, location, job.Options{Read: read, Write: layout}))
	return location, read
}

func TestAnEditCompressesOnlyTheFramesThatItTouches(t *testing.T) {
	size := testutil.Scale(3<<20, 64<<20)
	original := logOf(size)
	for name, layout := range map[string]option.Write{
		"inline": {}, "v2 at fixed sizes": {PageVersion: 2, Chunking: "off"}, "self-reference": {Format: "file"},
		"encrypted": {FooterKey: "kf"}, "encrypted self-reference": {Format: "file", FooterKey: "kf"},
	} {
		t.Run(name, func(t *testing.T) {
			log := slices.Clone(original)
			location, read := packFiles(t, layout, map[string][]byte{"a": {1}, "log": log, "z": {2}})
			rewrite := func(unchanged ...view.Range) int64 {
				written := edit(t, location, read, option.Write{}, func(version view.Table) view.Edits {
					put := newFile("log", string(log))
					put.From, put.Unchanged = testutil.Must(view.Resolve(t.Context(), version, "log")), unchanged
					return view.Edits{Put: []view.Put{put}}
				})
				if got := sourcetest.ShowFile(location, read)["log"]; got.Content != string(log) || len(problemsOf(t, location, read)) > 0 {
					t.Fatalf("the log has %d bytes and is not as it was written: %v", len(got.Content), got.Err)
				}
				return written.Compressed
			}
			old, middle := int64(size), int64(size/2)
			log = append(log, "!\n"...)
			appended := rewrite(view.Range{Size: old})
			copy(log[middle:], noise(9000, 1))
			changed := rewrite(view.Range{Size: middle}, view.Range{Off: middle + 9000, Size: old + 2 - middle - 9000})
			log = log[:size-300_000]
			cut := rewrite(view.Range{Size: int64(len(log))})
			if max(appended, changed, cut) > 512<<10 {
				t.Errorf("an append, a change and a cut compressed %d, %d and %d bytes", appended, changed, cut)
			}
			log[middle]++
			rewrite(view.Range{Size: int64(len(log))}) // which is not true, and must not be believed
		})
	}
}

func TestNeighboursOfADamagedFileOutliveItsPage(t *testing.T) {
	for _, codec := range []string{"zstd", "none"} {
		files := map[string][]byte{"a": noise(20_000, 1), "b": noise(20_000, 2), "c": noise(20_000, 3), "d": noise(20_000, 4)}
		location, read := packFiles(t, option.Write{Codec: codec, PageSize: 1 << 30}, files)
		if pages := pagesOf(t, location, read, schema.InlineColumn); len(pages) != 1 {
			t.Fatalf("the files are in %d pages", len(pages))
		}
		flip(t, location, int64(bytes.Index(testutil.Must(os.ReadFile(location)), files["b"][9000:9050])), 0)
		for _, name := range []string{"c", "b"} {
			edit(t, location, read, option.Write{}, func(version view.Table) view.Edits {
				return view.Edits{Removed: []view.ID{testutil.Must(view.Resolve(t.Context(), version, name))}}
			})
			got, problems := sourcetest.ShowFile(location, read), problemsOf(t, location, read)
			if damaged := name != "b"; got["a"].Content != string(files["a"]) || got["d"].Content != string(files["d"]) ||
				(got["b"].Err != nil) != damaged || (len(problems) > 0) != damaged {
				t.Errorf("%s, without %s: %v, %v, %v and %v", codec, name, got["a"].Err, got["b"].Err, got["d"].Err, problems)
			}
		}
	}
}

func TestADamagedSelfReferenceStaysDamagedUnderNewChecksums(t *testing.T) {
	for name, layout := range map[string]option.Write{"another codec": {Codec: "none"}, "encrypted": {FooterKey: "kf"}} {
		layout.SelfRefThreshold = new(int64(10))
		location, read := packFiles(t, layout, map[string][]byte{"a": noise(5000, 1), "b": noise(5000, 2)})
		flip(t, location, 2000, 0)
		edit(t, location, read, option.Write{Codec: "zstd"}, func(view.Table) view.Edits { return view.Edits{Put: []view.Put{newFile("c", "c")}} })
		if got := sourcetest.ShowFile(location, read); got["a"].Err == nil || got["b"].Content != string(noise(5000, 2)) {
			t.Errorf("%s: a gives %v, and b %v", name, got["a"].Err, got["b"].Err)
		}
	}
}

// tripwire passes bytes, as a file of zeros or as an output, and trips after 2 MiB.
type tripwire struct {
	passed atomic.Int64
	trip   func() error
}

func (w *tripwire) Write(p []byte) (int, error) {
	if w.passed.Add(int64(len(p))) > 2<<20 {
		return len(p), w.trip()
	}
	return len(p), nil
}

func (w *tripwire) ReadAt(p []byte, _ int64) (int, error) {
	clear(p)
	if _, err := w.Write(p); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (*tripwire) Finish(string) error { return errors.New("the output was finished") }

func TestACommitStopsInTheMiddleOfAFileOrACopy(t *testing.T) {
	location, read := packFiles(t, option.Write{Codec: "none"}, map[string][]byte{"big": make([]byte, 70<<20)})
	opened := testutil.Must(source.OpenWritable(location, read, option.Write{}))
	defer opened.Close()
	version := testutil.Must(opened.Open(nil))
	defer version.Close()
	errRemoved := errors.New("it has been removed")
	for _, c := range []struct {
		size int64 // of a new file; 0 has the output trip instead
		want error
	}{{1 << 30, context.Canceled}, {1 << 40, context.Canceled}, {1 << 30, errRemoved}, {1 << 40, errRemoved}, {0, context.Canceled}} {
		ctx, cancel := context.WithCancel(t.Context())
		wire, put := &tripwire{trip: func() error { cancel(); return nil }}, newFile("a", "")
		if errors.Is(c.want, errRemoved) {
			wire.trip = func() error { return errRemoved }
		}
		out := wire
		if c.size > 0 {
			put.Attr.Size, put.Content, out = c.size, wire, &tripwire{trip: func() error { return nil }}
		}
		_, err := version.Write(ctx, view.Edits{Put: []view.Put{put}}, func() (view.Output, error) { return out, nil })
		cancel()
		if !errors.Is(err, c.want) || wire.passed.Load() > 36<<20 {
			t.Errorf("%d bytes: got %v after %d of them, want %v", c.size, err, wire.passed.Load(), c.want)
		}
	}
}
