package job_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/parquetfs/parquetfs/internal/job"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source"
	"github.com/parquetfs/parquetfs/internal/source/packed"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
	"github.com/parquetfs/parquetfs/internal/testutil/sourcetest"
	"github.com/parquetfs/parquetfs/option"
)

func TestMain(m *testing.M) { clitest.Main(m) }

func packNoise(seed, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8)}).Read(data)
	return data
}

// packDir makes a directory of files that were last changed long ago, so that
// any later change shows however coarse the clock is.
func packDir(t *testing.T, files map[string][]byte) string {
	dir := t.TempDir()
	for name, data := range files {
		path := filepath.Join(dir, name)
		testutil.Check(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, data, 0o644), os.Chtimes(path, time.Time{}, time.Unix(1e9, 5))))
	}
	return dir
}

// packedTree returns all of a table that passes Verify.
func packedTree(t *testing.T, location string, read option.Read) map[string]sourcetest.Shown {
	t.Helper()
	read.CacheDir = t.TempDir()
	opened, err := source.Open([]string{location}, read)
	testutil.Check(t, err)
	defer opened.Close()
	testutil.Must(job.Verify(t.Context(), opened, func(err error) { t.Errorf("verify: %v", err) }, nil))
	return testutil.Must(sourcetest.ShowAll(opened))
}

func requirePackedFiles(t *testing.T, tree map[string]sourcetest.Shown, want map[string][]byte) {
	t.Helper()
	got := map[string][]byte{}
	for name, s := range tree {
		testutil.Check(t, s.Err)
		if !s.IsDir() {
			got[name] = []byte(s.Content)
		}
	}
	if !maps.EqualFunc(got, want, bytes.Equal) {
		t.Fatalf("the table has %q, want %q with the same bytes", slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want)))
	}
}

// packRun is how a Pack that wrote its output went.
type packRun struct {
	out               string
	problems, notices []string
}

func runPack(t *testing.T, dir string, options job.Options) (run packRun) {
	t.Helper()
	run.out = filepath.Join(t.TempDir(), "out")
	options.Problem = func(err error) { run.problems = append(run.problems, err.Error()) }
	options.Read.Notify = func(message string) { run.notices = append(run.notices, message) }
	summary, err := job.Pack(t.Context(), dir, run.out, options)
	testutil.Check(t, err)
	if summary.Failed != int64(len(run.problems)) {
		t.Fatalf("%d entries failed, for the problems %q", summary.Failed, run.problems)
	}
	return run
}

func TestPackGivesTheSameBytesOnAnyNumberOfCores(t *testing.T) {
	files := map[string][]byte{"streamed": fmt.Appendf(nil, "%x", packNoise(1, 1300<<10)), "loaded": packNoise(2, 1200<<10)}
	for i := range 600 {
		files[fmt.Sprintf("%d/%d", i%7, i)] = fmt.Appendf(nil, "%x", packNoise(i, i*i%2000))
	}
	dir := packDir(t, files)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for _, w := range []option.Write{
		{}, {Format: "file", PageSize: 8 << 10}, {Format: "huggingface"}, {Chunking: "off"}, {Chunking: "arrow", PageVersion: 2},
		{ShardSize: 1 << 20, RowGroupSize: 200 << 10}, {Codec: "snappy"}, {Codec: "lz4_raw"}, {Codec: "gzip"}, {Codec: "brotli", Level: new(1)},
	} {
		var digests [2]string
		for i, cores := range []int{1, 8} {
			runtime.GOMAXPROCS(cores)
			out := runPack(t, dir, job.Options{Write: w}).out
			testutil.Check(t, filepath.WalkDir(out, func(path string, e fs.DirEntry, err error) error {
				if err == nil && !e.IsDir() {
					digests[i] += fmt.Sprintf("%s %x\n", e.Name(), sha256.Sum256(testutil.Must(os.ReadFile(path))))
				}
				return err
			}))
		}
		if digests[0] != digests[1] || digests[0] == "" {
			t.Errorf("%+v:\n%s\n%s", w, digests[0], digests[1])
		}
	}
}

// packChanges each take an open file of some size, and a count of their calls.
var packChanges = map[string]func(f *os.File, size, n int64) error{
	"grows":   func(f *os.File, size, n int64) error { return f.Truncate(size + n) },
	"shrinks": func(f *os.File, size, n int64) error { return f.Truncate(size - 1 - n%(size/2)) },
	"is rewritten": func(f *os.File, _, n int64) error {
		_, err := f.WriteAt([]byte{byte(n)}, 0)
		return err
	},
}

func requireReportedAsChanged(t *testing.T, run packRun, read option.Read, name string, others map[string][]byte) {
	t.Helper()
	if len(run.problems) != 1 || !strings.Contains(run.problems[0], name+": it changed") {
		t.Fatalf("the problems are %q", run.problems)
	}
	requirePackedFiles(t, packedTree(t, run.out, read), others)
}

func TestALargeFileThatChangesIsReportedAndLeftOut(t *testing.T) {
	const size = packed.MaxLoaded + 1<<20
	read := option.Read{KeyFile: sourcetest.WriteKeyFile(t)}
	// Progress hears nothing of the empty file, so it first hears of the large one.
	others := map[string][]byte{"a": {}, "z": packNoise(1, packed.MaxLoaded+1), "zz": []byte("last")}
	for layout, w := range map[string]option.Write{
		"inline": {}, "arrow": {Chunking: "arrow"}, "huggingface": {Format: "huggingface"}, "self-reference": {Format: "file"},
		"encrypted": {FooterKey: "kf"}, "encrypted self-reference": {Format: "file", FooterKey: "kf"},
		"shards": {ShardSize: 1},
	} {
		// Progress hears of a hole only with the data after it, or once the file is stored.
		for kind, data := range map[string]int{"dense": size, "ending in a hole": 100 << 10} {
			for how, change := range packChanges {
				t.Run(layout+" "+kind+" "+how, func(t *testing.T) {
					dir := packDir(t, others)
					victim := testutil.Must(os.Create(filepath.Join(dir, "m")))
					defer victim.Close()
					testutil.Must(victim.Write(make([]byte, data)))
					testutil.Check(t, errors.Join(victim.Truncate(size), os.Chtimes(victim.Name(), time.Time{}, time.Unix(1e9, 0))))
					var once sync.Once
					var changeErr error
					progress := func(int64) { once.Do(func() { changeErr = change(victim, size, 1) }) }
					run := runPack(t, dir, job.Options{Read: read, Write: w, Progress: progress})
					testutil.Check(t, changeErr)
					requireReportedAsChanged(t, run, read, "m", others)
				})
			}
		}
	}
}

func TestAShardWhoseOnlyFileChangesLeavesAWholeTree(t *testing.T) {
	dir := packDir(t, map[string][]byte{"a": nil, "z": make([]byte, packed.MaxLoaded+1<<20)})
	progress := func(int64) { _ = os.Truncate(filepath.Join(dir, "z"), 1) } // the report shows that it did
	run := runPack(t, dir, job.Options{Write: option.Write{ShardSize: 1}, Progress: progress})
	requireReportedAsChanged(t, run, option.Read{}, "z", map[string][]byte{"a": nil})
}

// A small file is read ahead, where no callback reaches, so this changes it all
// the time and packs until a change has fallen between its stat and its last byte.
func TestASmallFileThatChangesIsReportedOrStoredWhole(t *testing.T) {
	const size = packed.MaxLoaded / 2
	for how, change := range packChanges {
		t.Run(how, func(t *testing.T) {
			others := map[string][]byte{"a": []byte("first"), "z": []byte("last")}
			dir := packDir(t, others)
			victim := testutil.Must(os.Create(filepath.Join(dir, "m")))
			defer victim.Close()
			testutil.Check(t, victim.Truncate(size))
			ctx, stop := context.WithCancel(t.Context())
			var changer sync.WaitGroup
			defer changer.Wait()
			defer stop()
			changer.Go(func() {
				for n := int64(0); ctx.Err() == nil && change(victim, size, n%size) == nil; n++ {
					runtime.Gosched()
				}
			})
			for range 2000 {
				run := runPack(t, dir, job.Options{})
				if run.problems != nil {
					requireReportedAsChanged(t, run, option.Read{}, "m", others)
					return
				}
				if m := packedTree(t, run.out, option.Read{})["m"]; m.Err != nil || len(m.Content) < size/2 || strings.Trim(m.Content[1:], "\x00") != "" {
					t.Fatalf("stored as %d bytes that it never had: %v", len(m.Content), m.Err)
				}
			}
			t.Fatal("no change was ever reported")
		})
	}
}

func TestPackNamesWhatItSkipsAndKeepsHardLinks(t *testing.T) {
	files := map[string][]byte{"file": []byte("shared")}
	dir := packDir(t, files)
	testutil.Check(t, os.Link(filepath.Join(dir, "file"), filepath.Join(dir, "twin")))
	files["twin"] = files["file"]
	var want []string
	// 0, 0 is the one device number that needs no privilege, where the kernel allows any.
	for name, mode := range map[string]uint32{"FIFO": unix.S_IFIFO, "socket": unix.S_IFSOCK, "device": unix.S_IFCHR} {
		path := filepath.Join(dir, name)
		if err := unix.Mknod(path, mode|0o600, 0); name != "device" || !errors.Is(err, unix.EPERM) {
			testutil.Check(t, err)
			want = append(want, path+": skipped, since it is a "+name)
		}
	}
	run := runPack(t, dir, job.Options{})
	slices.Sort(want)
	if !slices.Equal(run.notices, want) || run.problems != nil {
		t.Errorf("notices %q and problems %q, want only the notices %q", run.notices, run.problems, want)
	}
	tree := packedTree(t, run.out, option.Read{})
	requirePackedFiles(t, tree, files)
	if file, twin := tree["file"].Attr, tree["twin"].Attr; file != twin || file.Links != 2 {
		t.Errorf("%+v and %+v are not one file", file, twin)
	}
}

func TestPackLeavesOutOnlyItsOwnOutput(t *testing.T) {
	for _, w := range []option.Write{{}, {ShardSize: 1}} {
		files := map[string][]byte{"a": []byte("a"), "sub/b": []byte("b"), "out": []byte("a namesake")}
		dir := packDir(t, files)
		out := filepath.Join(dir, "sub", "out")
		for _, again := range []bool{false, true} {
			if again && w.ShardSize == 0 {
				testutil.Check(t, os.Link(out, filepath.Join(dir, "backup")))
				files["backup"] = testutil.Must(os.ReadFile(out))
			}
			summary, err := job.Pack(t.Context(), dir, out, job.Options{Write: w, Force: again})
			testutil.Check(t, err)
			tree := packedTree(t, out, option.Read{})
			requirePackedFiles(t, tree, files)
			if summary.Failed != 0 || len(tree) != len(files)+2 {
				t.Errorf("%+v: %+v, with the entries %q", w, summary, slices.Sorted(maps.Keys(tree)))
			}
		}
	}
}

func TestPackRefusesToEncryptAFileOverTwoGiB(t *testing.T) {
	dir := packDir(t, map[string][]byte{"a": []byte("small"), "huge": nil})
	testutil.Check(t, os.Truncate(filepath.Join(dir, "huge"), 2<<30))
	for _, w := range []option.Write{{}, {Cipher: "ctr", Format: "file"}, {SelfRefThreshold: new(option.Never)}, {Format: "huggingface"}, {ShardSize: 1}} {
		w.FooterKey = "kf"
		var done int64
		outDir := t.TempDir()
		options := job.Options{Read: option.Read{KeyFile: sourcetest.WriteKeyFile(t)}, Write: w, Progress: func(n int64) { done += n }}
		_, err := job.Pack(t.Context(), dir, filepath.Join(outDir, "out"), options)
		if !errors.Is(err, parquet.ErrTooLarge) || !strings.Contains(err.Error(), "huge") || !strings.Contains(err.Error(), "external reference") {
			t.Errorf("%+v: got %v", w, err)
		}
		if left := testutil.Must(os.ReadDir(outDir)); len(left) > 0 || done > int64(len("small")) {
			t.Errorf("%+v: read %d bytes, and left %v", w, done, left)
		}
	}
}

// bytesReadSoFar counts what this process has asked of the kernel.
func bytesReadSoFar() (count int64) {
	testutil.Must(fmt.Sscanf(string(testutil.Must(os.ReadFile("/proc/self/io"))), "rchar: %d", &count))
	return count
}

// requireFewFrames reads 4 KiB at some places of the file "big". That does not
// compress, so no more of it can be decoded than is read.
func requireFewFrames(t *testing.T, location string, original io.ReaderAt, size int64) {
	const maxFrame, headers = 256 << 10, 8 << 10
	opened := testutil.Must(source.Open([]string{location}, option.Read{CacheDir: t.TempDir()}))
	defer opened.Close()
	id, got, want := testutil.Must(opened.Resolve(t.Context(), "big")), make([]byte, 4096), make([]byte, 4096)
	for i, offset := range []int64{size / 2, size/2 + 1<<20, size / 3, size - 5000} {
		before := bytesReadSoFar()
		testutil.Must(opened.ReadAt(t.Context(), id, got, offset))
		cost, limit := bytesReadSoFar()-before, int64(2*maxFrame+headers)
		if i == 0 { // the seek table, and in a page the frame that has its levels
			limit += size/1000 + maxFrame
		}
		t.Logf("4 KiB at %d took %d bytes", offset, cost)
		testutil.Must(original.ReadAt(want, offset))
		if !bytes.Equal(got, want) || cost > limit {
			t.Errorf("4 KiB at %d: right %v, after reading %d bytes; the limit is %d", offset, bytes.Equal(got, want), cost, limit)
		}
	}
}

func TestASmallReadOfALargeFileDecodesAtMostTwoFrames(t *testing.T) {
	data := packNoise(1, 12<<20)
	dir := packDir(t, map[string][]byte{"big": data})
	for _, format := range []string{"portable", "file"} {
		requireFewFrames(t, runPack(t, dir, job.Options{Write: option.Write{Format: format}}).out, bytes.NewReader(data), int64(len(data)))
	}
}

func TestFiveGiBFileTakesLittleMemory(t *testing.T) {
	testutil.Long(t)
	const size, limit = 5 << 30, 200 << 20
	cli := clitest.New(t)
	testutil.Check(t, os.Mkdir(cli.Path("tree"), 0o755))
	original, want, got := testutil.Must(os.Create(cli.Path("tree", "big"))), sha256.New(), sha256.New()
	defer original.Close()
	testutil.Must(io.CopyN(io.MultiWriter(original, want), rand.NewChaCha8([32]byte{}), size))
	// A child's peak starts at this process's, which earlier tests have raised.
	debug.FreeOSMemory()
	testutil.Check(t, os.WriteFile("/proc/self/clear_refs", []byte("5"), 0))

	packing := cli.Must("pack", "tree", "t.parquet")
	cat := cli.Command("cat", "t.parquet", "big")
	cat.Stdout = got
	reading := cli.Finish(cat)
	if reading.Status != 0 || !bytes.Equal(got.Sum(nil), want.Sum(nil)) {
		t.Errorf("cat gave other bytes: %s", reading.Stderr)
	}
	t.Logf("peak RSS: %d MiB to pack, %d MiB to read", packing.PeakRSS>>20, reading.PeakRSS>>20)
	if max(packing.PeakRSS, reading.PeakRSS) > limit && !clitest.Race() {
		t.Errorf("that is over %d MiB", limit>>20)
	}
	requireFewFrames(t, cli.Path("t.parquet"), original, size)
}
