package publish_test

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/parquetfs/parquetfs/internal/card"
	"github.com/parquetfs/parquetfs/internal/publish"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/sys"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/s3test"
	"github.com/parquetfs/parquetfs/internal/testutil/storetest"
	_ "github.com/parquetfs/parquetfs/s3"
)

const repo = "s3://tables/repo"

func cardOf(train, test int) string {
	return fmt.Sprintf(`---
dataset_info:
  splits:
  - name: train
    num_examples: %d
  - name: test
    num_examples: %d
---
`, train, test)
}

const (
	train0of2, train1of2            = "data/train-00000-of-00002.parquet", "data/train-00001-of-00002.parquet"
	train0of3, train1of3, train2of3 = "data/train-00000-of-00003.parquet", "data/train-00001-of-00003.parquet", "data/train-00002-of-00003.parquet"
	test0                           = "data/test-00000-of-00001.parquet"
)

type files = map[string]string

func firstVersion() files {
	return files{card.Name: cardOf(2, 1), train0of2: "a", train1of2: "b", test0: "t"}
}

// edit is a commit, and the files that it makes of the first version.
type edit struct {
	write  files
	change publish.Change
	result files
}

func withCard(c publish.Change, shards ...card.ShardEdit) publish.Change {
	c.Card = testutil.Must(json.Marshal(card.Edit{Shards: shards}))
	return c
}

var (
	// grow rewrites one shard, renames another, and adds a third.
	grow = edit{
		files{card.Name: cardOf(3, 1), train1of3: "B", train2of3: "c"},
		withCard(publish.Change{Renamed: []publish.Rename{{From: train0of2, To: train0of3}}, Obsolete: []string{train1of2}},
			card.ShardEdit{Old: train0of2, New: train0of3, OldRows: 1, Rows: 1}, card.ShardEdit{Old: train1of2, New: train1of3, OldRows: 1, Rows: 1},
			card.ShardEdit{New: train2of3, Rows: 1, Like: train1of2}),
		files{card.Name: cardOf(3, 1), train0of3: "a", train1of3: "B", train2of3: "c", test0: "t"},
	}
	swap = edit{
		change: publish.Change{Renamed: []publish.Rename{{From: train0of2, To: train1of2}, {From: train1of2, To: train0of2}}},
		result: files{card.Name: cardOf(2, 1), train0of2: "b", train1of2: "a", test0: "t"},
	}
	addToTest = edit{
		write:  files{card.Name: cardOf(2, 2), test0: "tu"},
		change: withCard(publish.Change{}, card.ShardEdit{Old: test0, New: test0, OldRows: 1, Rows: 2}),
	}
)

// bucket is a stand-in, which is filled anew for each step.
type bucket struct {
	*s3test.Fake
	t *testing.T
}

func startBucket(t *testing.T, quirk s3test.Quirk) bucket {
	t.Setenv("AWS_MAX_ATTEMPTS", "1")
	return bucket{s3test.StartFake(t, quirk), t}
}

func (b bucket) reset() {
	b.Clear()
	for name, content := range firstVersion() {
		b.Put("repo/"+name, []byte(content), nil)
	}
}

// files leaves out hidden objects, unless all.
func (b bucket) files(all bool) files {
	objects, _, _ := b.State()
	found := files{}
	for key, object := range objects {
		if name := strings.TrimPrefix(key, "repo/"); !strings.Contains(name, ".parquetfs-probe") && (all || !strings.HasPrefix(name, ".")) {
			found[name] = string(object.Data)
		}
	}
	return found
}

func (b bucket) want(when string, want files) {
	b.t.Helper()
	if got := b.files(true); !maps.Equal(got, want) {
		b.t.Fatalf("%s the prefix has %q, want %q", when, got, want)
	}
}

// writer is a process, with a journal that outlives it.
type writer struct {
	t        *testing.T
	dir      string
	location string
	base     publish.Identity
	change   publish.Change

	committer publish.Committer
	requests  atomic.Int32
	// hook, unless nil, is told the number of each request, which it passes on with send.
	hook func(n int, send func() (*http.Response, error)) (*http.Response, error)
}

func (w *writer) RoundTrip(r *http.Request) (*http.Response, error) {
	body := testutil.Must(io.ReadAll(cmp.Or[io.Reader](r.Body, http.NoBody)))
	send := func() (*http.Response, error) {
		again := r.Clone(r.Context())
		if len(body) > 0 {
			again.Body = io.NopCloser(bytes.NewReader(body))
		} else {
			again.Body = nil
		}
		return http.DefaultTransport.RoundTrip(again)
	}
	// Only a write can leave anything behind, or come between another's.
	if w.hook == nil || r.Method == http.MethodGet || r.Method == http.MethodHead || strings.Contains(r.URL.Path, "-probe-") {
		return send()
	}
	return w.hook(int(w.requests.Add(1)), send)
}

func (w *writer) start() {
	s := storetest.NewStore(w.t, store.Config{HTTPClient: &http.Client{Transport: w}})
	w.committer = testutil.Must(publish.NewCommitter(publish.Config{Store: s, Location: w.location, Dir: w.dir, Disk: storetest.Unsynced{}}))
}

func prepare(t *testing.T, e edit) *writer {
	return (&writer{t: t, dir: t.TempDir(), location: repo}).prepare(e)
}

func (w *writer) prepare(e edit) *writer {
	t := w.t
	w.change = e.change
	w.start()
	w.base = testutil.Must(w.committer.Identify(t.Context()))
	for name, content := range e.write {
		draft := publish.DraftPrefix + rand.Text()
		storetest.WriteFile(t, filepath.Join(w.dir, draft), []byte(content))
		w.change.Files = append(w.change.Files, publish.NewFile{Draft: draft, Name: name})
	}
	return w
}

func (w *writer) publish() error {
	_, err := w.committer.Publish(w.t.Context(), w.base, w.change)
	return err
}

func (w *writer) recover() error {
	w.hook = nil
	w.start()
	return w.publish()
}

// atEachWrite calls run with a new writer for each of the writes that its commit makes.
func (b bucket) atEachWrite(e edit, run func(w *writer, step int)) {
	for step, steps := 1, 1; step <= steps; step++ {
		b.reset()
		w := prepare(b.t, e)
		run(w, step)
		steps = max(steps, int(w.requests.Load()))
	}
}

var errCut = errors.New("the connection is cut")

func TestPrefixCommitIsKilledAtEachStep(t *testing.T) {
	b := startBucket(t, nil)
	for _, e := range []edit{grow, swap} {
		b.atEachWrite(e, func(w *writer, step int) {
			when := fmt.Sprint("after a kill at write ", step)
			w.killAfter(step)
			_ = w.publish()
			testutil.Must(publish.Survey(storetest.NewStore(t, store.Config{}), repo+"/data"))
			want := maps.Clone(e.result)
			if seen := b.files(false); maps.Equal(seen, e.result) {
				// Someone replaces what it wrote before its writer has heard that it landed.
				name := slices.Max(slices.Collect(maps.Keys(want)))
				want[name] = "later"
				testutil.Check(t, prepare(t, edit{write: files{name: "later"}}).publish())
			} else if !maps.Equal(seen, firstVersion()) {
				t.Fatalf("%s a reader sees %q", when, seen)
			}
			for range 2 {
				if err := w.recover(); err != nil {
					t.Fatalf("%s: %v", when, err)
				}
				b.want(when, want)
			}
		})
	}
}

func TestPrefixCommitLosesEachAnswer(t *testing.T) {
	b := startBucket(t, nil)
	for _, isSentAgain := range []bool{false, true} {
		b.atEachWrite(grow, func(w *writer, step int) {
			w.hook = func(n int, send func() (*http.Response, error)) (*http.Response, error) {
				response, err := send()
				if n != step || err != nil {
					return response, err
				}
				_ = response.Body.Close()
				if !isSentAgain {
					return nil, errCut
				}
				testutil.Must(publish.Survey(storetest.NewStore(t, store.Config{}), repo))
				return send()
			}
			if w.publish() != nil {
				testutil.Check(t, w.publish())
			}
			b.want(fmt.Sprint("after losing answer ", step), grow.result)
		})
	}
}

func TestTwoWritersOfAPrefix(t *testing.T) {
	b := startBucket(t, nil)
	both := maps.Clone(grow.result)
	both[card.Name], both[test0] = cardOf(3, 2), "tu"
	for _, theirs := range []edit{addToTest, swap} {
		b.atEachWrite(grow, func(w *writer, step int) {
			rival := prepare(t, theirs)
			var rivalErr error
			race := sync.OnceFunc(func() { rivalErr = rival.publish() })
			w.hook = func(n int, send func() (*http.Response, error)) (*http.Response, error) {
				if n == step {
					race()
				}
				return send()
			}
			err := w.publish()
			race()
			when := fmt.Sprintf("with a rival at write %d (%v, %v)", step, err, rivalErr)
			switch {
			case err == nil && rivalErr == nil && theirs.result == nil:
				b.want(when, both)
			case err == nil && errors.Is(rivalErr, store.ErrConflict) && theirs.result != nil:
				b.want(when, grow.result)
			case errors.Is(err, store.ErrConflict) && rivalErr == nil:
				b.want(when, theirs.result)
			default:
				t.Fatal(when)
			}
		})
	}
}

func TestReaderThatMayNotWriteRefusesAClaim(t *testing.T) {
	var readOnly atomic.Bool
	b := startBucket(t, func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method == http.MethodDelete && strings.HasSuffix(r.URL.Path, ".parquet") && !r.URL.Query().Has("uploadId") {
			readOnly.Store(true)
		}
		return readOnly.Load() && r.Method != http.MethodGet && r.Method != http.MethodHead && s3test.Refuse(w, http.StatusForbidden, "AccessDenied")
	})
	b.reset()
	w, s := prepare(t, grow), storetest.NewStore(t, store.Config{Timeout: time.Second})
	w.committer = testutil.Must(publish.NewCommitter(publish.Config{Store: s, Location: repo, Dir: w.dir, Disk: sys.OS{}}))
	storetest.WantError(t, w.publish(), "half way through a commit")
	_, err := publish.Open(s, repo+"/"+train0of3)
	storetest.WantError(t, err, "half way through a commit")
	storetest.WantIs(t, w.committer.CheckWritable(t.Context(), w.base), fs.ErrPermission)
}

func TestARefusalComesBeforeTheClaim(t *testing.T) {
	b := startBucket(t, nil)
	b.reset()
	b.Put("repo/"+train1of2, []byte("b"), http.Header{"Content-Encoding": {"gzip"}})
	storetest.WantIs(t, prepare(t, edit{write: files{train0of2: "A", train1of2: "B"}}).publish(), publish.ErrUntouched)
	b.want("after a refusal", firstVersion())
}

func TestANewShardConflictsWithAChangeToItsModel(t *testing.T) {
	b := startBucket(t, nil)
	b.reset()
	const extra = "data/extra-00000-of-00001.parquet"
	w := prepare(t, edit{write: files{extra: "x"}, change: withCard(publish.Change{}, card.ShardEdit{New: extra, Rows: 1, Like: test0, Split: "extra"})})
	testutil.Check(t, prepare(t, addToTest).publish())
	storetest.WantIs(t, w.publish(), store.ErrConflict)
}

func TestOutputToAPrefix(t *testing.T) {
	b, s := startBucket(t, nil), storetest.NewStore(t, store.Config{})
	dataset := func(force bool, name string) error {
		out, err := publish.NewDatasetOutput(s, repo, force)
		if err != nil {
			return err
		}
		testutil.Check(t, testutil.Must(out.Create()).Close())
		return out.Publish(t.Context(), []string{name}, []byte("card"))
	}
	testutil.Check(t, dataset(false, test0))
	storetest.WantIs(t, dataset(false, test0), fs.ErrExist)
	testutil.Check(t, dataset(true, train0of2))
	b.want("after two outputs", files{card.Name: b.files(true)[card.Name], train0of2: ""})
	_, err := publish.NewOutput(s, repo, true, true)
	storetest.WantError(t, err, "not a shard")
	b.Put("repo/notes.txt", nil, nil)
	storetest.WantError(t, dataset(true, test0), "even option Force")

	b.Clear()
	for _, name := range []string{"part-1.parquet", "part-2.parquet"} {
		testutil.Check(t, storetest.Fill(t, testutil.Must(publish.NewOutput(s, repo+"/", true, true)), name, []byte(name)).Publish(t.Context()))
		b.want("after packing", files{name: name})
	}
}

func TestAnObjectAndAPrefixNeverGetOneName(t *testing.T) {
	b, s := startBucket(t, nil), storetest.NewStore(t, store.Config{})
	b.Put("object", []byte("x"), nil)
	b.Put("repo/part-1.parquet", []byte("x"), nil)
	for _, force := range []bool{false, true} {
		for _, location := range []string{"s3://tables/object", "s3://tables/object/"} {
			_, err := publish.NewOutput(s, location, true, force)
			storetest.WantError(t, err, "shards need a folder")
			_, err = publish.NewDatasetOutput(s, location, force)
			storetest.WantError(t, err, "shards need a folder")
		}
		_, err := publish.NewOutput(s, repo, false, force)
		storetest.WantIs(t, err, store.ErrIsDir)
	}
}

// killAfter cuts off every write that follows a step.
func (w *writer) killAfter(step int) {
	w.hook = func(n int, send func() (*http.Response, error)) (*http.Response, error) {
		if n > step {
			return nil, errCut
		}
		return send()
	}
}

func TestAnotherProgramReplacesAShardOfAKilledCommit(t *testing.T) {
	b := startBucket(t, nil)
	b.atEachWrite(edit{write: files{test0: "ours"}}, func(w *writer, step int) {
		w.killAfter(step)
		_ = w.publish()
		hadLanded := b.files(false)[test0] == "ours"
		b.Put("repo/"+test0, []byte("theirs"), nil)
		// After a conflict the edits may be applied again.
		err := w.recover()
		if hadLanded && errors.Is(err, store.ErrConflict) || !hadLanded && err == nil || b.files(false)[test0] != "theirs" {
			t.Errorf("after a kill at write %d: %v, and the prefix has %q", step, err, b.files(false))
		}
	})
}

func TestAnObjectIsReplacedBeforeItsUploadIsAnswered(t *testing.T) {
	b := startBucket(t, nil)
	writerOf := func(content string) *writer {
		w := &writer{t: t, dir: t.TempDir(), location: repo + "/" + test0}
		return w.prepare(edit{write: files{"": content}})
	}
	// The second writer's version may have the very bytes, and so the ETag, that the first replaced.
	for _, theirs := range []string{"theirs", firstVersion()[test0]} {
		for _, isSentAgain := range []bool{false, true} {
			b.reset()
			w := writerOf("ours")
			w.hook = func(_ int, send func() (*http.Response, error)) (*http.Response, error) {
				_ = testutil.Must(send()).Body.Close()
				testutil.Check(t, writerOf(theirs).publish())
				if isSentAgain && theirs == "theirs" {
					return send()
				}
				return nil, errCut
			}
			_ = w.publish()
			testutil.Check(t, w.recover())
			if got := b.files(false)[test0]; got != theirs {
				t.Errorf("the object has %q, want %q", got, theirs)
			}
		}
	}

	b.reset()
	w := writerOf("ours")
	testutil.Check(t, w.publish())
	b.Put("repo/"+test0, []byte("another program's"), nil)
	testutil.Check(t, w.recover())
}
