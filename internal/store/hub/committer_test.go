package hub_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/parquetfs/parquetfs/internal/card"
	"github.com/parquetfs/parquetfs/internal/publish"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/store/hub"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/hubtest"
	"github.com/parquetfs/parquetfs/internal/testutil/storetest"
)

type files = map[string][]byte

func cardOf(rows int, text string) []byte {
	return fmt.Appendf(nil, "---\ndataset_info:\n  splits:\n  - name: train\n    num_examples: %d\n---\n%s", rows, text)
}

// startDataset starts a Hub that has three shards of ten rows, and logs in.
func startDataset(t *testing.T) (*hubtest.Hub, files) {
	server := hubtest.Start(t)
	t.Setenv("HF_TOKEN", hubtest.Token)
	dataset := files{card.Name: cardOf(30, ""), "a.parquet": []byte("a"), "b.parquet": []byte("b"), "c.parquet": []byte("c")}
	server.Push("main", dataset)
	return server, dataset
}

// writer is what a mount is to a committer.
type writer struct {
	publish.Committer
	t        *testing.T
	store    *store.Store
	location string
	base     publish.Identity
	said     testutil.Notices
}

func newWriter(t *testing.T, location string, pullRequest bool) *writer {
	w := &writer{t: t, location: location}
	w.start(t.TempDir(), pullRequest)
	w.base = testutil.Must(w.Identify(t.Context()))
	return w
}

func (w *writer) start(drafts string, pullRequest bool) {
	w.store = storetest.NewStore(w.t, store.Config{Notify: w.said.Add})
	if pullRequest {
		testutil.Check(w.t, w.store.UsePullRequest(w.location))
	}
	w.Committer = testutil.Must(publish.NewCommitter(publish.Config{Store: w.store, Location: w.location, Dir: drafts, Disk: storetest.Unsynced{}}))
}

// restart forgets all but the drafts and the base, as a crash does.
func (w *writer) restart() { w.start(w.DraftDir(false), false) }

func (w *writer) draft(written files) publish.Change {
	drafts := publish.NewDrafts(storetest.Unsynced{}, w.Committer, false)
	for _, name := range slices.Sorted(maps.Keys(written)) {
		out := testutil.Must(drafts.Create())
		testutil.Must(out.Write(written[name]))
		testutil.Check(w.t, out.Finish(name))
	}
	change := drafts.Change()
	change.Message = "Ours\n\nIn detail."
	return change
}

// addRow gives a shard new content and one row more, and the card a new count.
func (w *writer) addRow(shard, content string, rows int) publish.Change {
	change := w.draft(files{shard: []byte(content), card.Name: cardOf(rows, "")})
	change.Card = testutil.Must(json.Marshal(card.Edit{Shards: []card.ShardEdit{{Old: shard, New: shard, OldRows: 10, Rows: 11}}}))
	return change
}

func (w *writer) publish(ctx context.Context, change publish.Change) error {
	next, err := w.Publish(ctx, w.base, change)
	if err == nil {
		w.base = next
	}
	return err
}

func (w *writer) must(change publish.Change) {
	w.t.Helper()
	testutil.Check(w.t, w.publish(w.t.Context(), change))
}

// wantView checks what the writer's store shows, and that this is what the committer identifies.
func (w *writer) wantView(want files) {
	w.t.Helper()
	wantListed(w.t, w.store, without(want, card.Name))
	storetest.WantRange(w.t, testutil.Must(w.store.Open(hubtest.URI+"/"+card.Name)), want[card.Name], 0, len(want[card.Name]))
	if found := testutil.Must(w.Identify(w.t.Context())); !maps.Equal(found, w.base) {
		w.t.Errorf("%v is identified, and %v was published", found, w.base)
	}
}

func with(base, more files) files {
	all := maps.Clone(base)
	maps.Copy(all, more)
	return all
}

func without(base files, names ...string) files {
	rest := maps.Clone(base)
	maps.DeleteFunc(rest, func(name string, _ []byte) bool { return slices.Contains(names, name) })
	return rest
}

func wantFiles(t *testing.T, server *hubtest.Hub, revision string, want files, titles ...string) {
	t.Helper()
	if got := server.Files(hubtest.Repo, revision); !maps.EqualFunc(got, want, bytes.Equal) {
		t.Errorf("%s has %.200q, want %.200q", revision, got, want)
	}
	if got := server.Log(hubtest.Repo, revision); !slices.Equal(got, titles) {
		t.Errorf("%s has the commits %q, want %q", revision, got, titles)
	}
}

func TestOneCommitWritesRenamesAndRemoves(t *testing.T) {
	server, dataset := startDataset(t)
	large := storetest.RandomBytes(1, 1<<20)
	server.Push("main", files{"large.parquet": large})
	w := newWriter(t, hubtest.URI, false)
	change := w.draft(files{"a.parquet": []byte("new a"), "deep/é +.parquet": []byte("new"), card.Name: cardOf(7, "")})
	change.Renamed = []publish.Rename{{From: "large.parquet", To: "b.parquet"}, {From: "a.parquet", To: "d.parquet"}}
	change.Obsolete = []string{"b.parquet", "c.parquet"}
	server.Traffic()
	w.must(change)
	if traffic := server.Traffic(); traffic.Uploaded > 2000 || traffic.Bytes > 2000 {
		t.Errorf("renaming cost %+v", traffic)
	}
	want := files{"a.parquet": []byte("new a"), "b.parquet": large, "d.parquet": dataset["a.parquet"], "deep/é +.parquet": []byte("new"), card.Name: cardOf(7, "")}
	wantFiles(t, server, "main", want, "Ours", "Push", "Push")
	w.wantView(want)
	for commit, err := range hub.Log(t.Context(), w.store, hubtest.URI) {
		if err != nil || commit.Message != map[string]string{"Ours": "In detail."}[commit.Title] || commit.Date.IsZero() {
			t.Errorf("the log has %+v, %v", commit, err)
		}
	}
}

func TestAFileOrAFolderOnABranch(t *testing.T) {
	server, dataset := startDataset(t)
	server.Push("my/branch", files{"data/x.parquet": []byte("x"), "data/x.parquet.parquet": []byte("y"), "table": []byte("t")})
	for location, name := range map[string]string{"/data/x.parquet": "", "/table": "", "/data": "z.parquet", "/new/new.parquet": ""} {
		w := newWriter(t, hubtest.URI+"@my%2Fbranch"+location, false)
		testutil.Check(t, w.CheckWritable(t.Context(), w.base))
		if _, exists := w.base[name]; exists != (location == "/table" || location == "/data/x.parquet") {
			t.Errorf("%s is %v", location, w.base)
		}
		w.must(w.draft(files{name: []byte(location)}))
	}
	wantFiles(t, server, "my/branch", files{"data/x.parquet": []byte("/data/x.parquet"), "data/x.parquet.parquet": []byte("y"),
		"table": []byte("/table"), "data/z.parquet": []byte("/data"), "new/new.parquet": []byte("/new/new.parquet")}, "Ours", "Ours", "Ours", "Ours", "Push")
	wantFiles(t, server, "main", dataset, "Push")
}

func TestOnTopOfAnotherWriter(t *testing.T) {
	server, dataset := startDataset(t)
	w := newWriter(t, hubtest.URI, false)
	theirs := files{"b.parquet": []byte("their b"), "d.parquet": []byte("their d"), card.Name: cardOf(45, "Their words.\n")}
	server.Push("main", theirs)

	w.must(w.addRow("a.parquet", "our a", 31))
	ours := with(dataset, files{"a.parquet": []byte("our a"), card.Name: cardOf(31, "")})
	w.wantView(ours)

	// The next process shows the same tree, and goes on from it.
	w.restart()
	testutil.Check(t, w.Committer.(publish.Resumer).Resume(t.Context(), w.base, false))
	w.wantView(ours)
	w.must(w.addRow("c.parquet", "our c", 32))
	both := with(theirs, files{"a.parquet": []byte("our a"), "c.parquet": []byte("our c"), card.Name: cardOf(47, "Their words.\n")})
	wantFiles(t, server, "main", both, "Ours", "Ours", "Push", "Push")

	for _, change := range []publish.Change{w.addRow("b.parquet", "our b", 33), w.draft(files{"d.parquet": {1}}), {Obsolete: []string{"b.parquet"}}} {
		storetest.WantIs(t, w.publish(t.Context(), change), store.ErrConflict)
	}
	wantFiles(t, server, "main", both, "Ours", "Ours", "Push", "Push")
}

func TestRacingWriters(t *testing.T) {
	server, _ := startDataset(t)
	var racing sync.WaitGroup
	var won atomic.Int32
	var starts []func()
	for i, shard := range []string{"a.parquet", "b.parquet", "c.parquet", "c.parquet", "c.parquet"} {
		w := newWriter(t, hubtest.URI, false)
		change := w.addRow(shard, fmt.Sprint("by ", i), 31)
		starts = append(starts, func() {
			if err := w.publish(t.Context(), change); err != nil {
				storetest.WantIs(t, err, store.ErrConflict)
			} else if won.Add(1); string(server.Files(hubtest.Repo, "main")[shard]) != fmt.Sprint("by ", i) {
				t.Errorf("the commit of writer %d is lost", i)
			}
		})
	}
	for _, start := range starts {
		racing.Go(start)
	}
	racing.Wait()
	dataset := with(server.Files(hubtest.Repo, "main"), files{card.Name: cardOf(33, "")})
	wantFiles(t, server, "main", dataset, "Ours", "Ours", "Ours", "Push")
	if won.Load() != 3 {
		t.Errorf("%d writers won", won.Load())
	}
}

// Each request of a commit in turn is lost, or its answer is, or the process ends there.
func TestACommitLandsOnceWhateverIsLost(t *testing.T) {
	server, dataset := startDataset(t)
	faults := map[string]func(w http.ResponseWriter, r *http.Request, next http.Handler, crash func()){
		"request": func(http.ResponseWriter, *http.Request, http.Handler, func()) { panic(http.ErrAbortHandler) },
		"answer":  func(_ http.ResponseWriter, r *http.Request, next http.Handler, _ func()) { hubtest.DropAnswer(r, next) },
		"gateway": func(w http.ResponseWriter, r *http.Request, next http.Handler, _ func()) {
			next.ServeHTTP(httptest.NewRecorder(), r)
			w.WriteHeader(http.StatusGatewayTimeout)
		},
		"process": func(_ http.ResponseWriter, r *http.Request, next http.Handler, crash func()) {
			defer crash()
			hubtest.DropAnswer(r, next)
		},
	}
	for mode, settings := range map[string]hubtest.Settings{"xet": {}, "lfs": {NoXet: true, PartSize: 12}, "pr": {}} {
		for kind, fault := range faults {
			for step, reached := int32(1), true; reached; step++ {
				server.Reset()
				server.Set(settings)
				server.Push("main", dataset)
				w := newWriter(t, hubtest.URI, mode == "pr")
				change := w.addRow("a.parquet", "a new shard in two parts", 31)
				ctx, crash := context.WithCancel(t.Context())
				var count atomic.Int32
				server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
					if count.Add(1) == step {
						fault(w, r, next, crash)
					} else {
						next.ServeHTTP(w, r)
					}
				})
				_, err := w.Publish(ctx, w.base, change)
				reached = count.Load() >= step
				if kind == "process" {
					w.restart()
					_, err = w.Publish(t.Context(), w.base, change)
				}
				server.Intercept(nil)
				crash()

				branch := "main"
				if mode == "pr" {
					branch = "refs/pr/1"
					wantFiles(t, server, "main", dataset, "Push")
					wantFiles(t, server, "refs/pr/2", nil)
				}
				wantFiles(t, server, branch, with(dataset, files{"a.parquet": []byte("a new shard in two parts"), card.Name: cardOf(31, "")}), "Ours", "Push")
				if err != nil || t.Failed() {
					t.Fatalf("%s, with the %s lost at step %d: %v", mode, kind, step, err)
				}
			}
		}
	}
}

func isCommit(r *http.Request) bool { return strings.Contains(r.URL.Path, "/commit/") }

// onFirst intercepts the first request that matches.
func onFirst(server *hubtest.Hub, matches func(*http.Request) bool, interceptor hubtest.Interceptor) {
	var seen atomic.Bool
	server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if matches(r) && !seen.Swap(true) {
			interceptor(w, r, next)
		} else {
			next.ServeHTTP(w, r)
		}
	})
}

func TestALostAnswerIsFoundUnderLaterCommits(t *testing.T) {
	server, dataset := startDataset(t)
	server.Set(hubtest.Settings{PageSize: 2})
	w := newWriter(t, hubtest.URI, false)
	onFirst(server, isCommit, func(_ http.ResponseWriter, r *http.Request, next http.Handler) {
		defer func() {
			for range 3 {
				server.Push("main", dataset) // which undoes ours
			}
		}()
		hubtest.DropAnswer(r, next)
	})
	w.must(w.addRow("a.parquet", "our a", 31))
	wantFiles(t, server, "main", dataset, "Push", "Push", "Push", "Ours", "Push")
}

func TestARequestThatArrivesAfterItsRepetition(t *testing.T) {
	server, dataset := startDataset(t)
	w := newWriter(t, hubtest.URI, false)
	var held atomic.Pointer[http.Request]
	server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if isCommit(r) && held.Load() == nil {
			late := r.Clone(t.Context())
			late.Body = io.NopCloser(bytes.NewReader(testutil.Must(io.ReadAll(r.Body))))
			held.Store(late)
			panic(http.ErrAbortHandler)
		} else if isCommit(r) {
			next.ServeHTTP(httptest.NewRecorder(), held.Load())
		}
		next.ServeHTTP(w, r)
	})
	w.must(w.addRow("a.parquet", "our a", 31))
	wantFiles(t, server, "main", with(dataset, files{"a.parquet": []byte("our a"), card.Name: cardOf(31, "")}), "Ours", "Push")
}

func TestALostAnswerWithoutAHistory(t *testing.T) {
	server, dataset := startDataset(t)
	w := newWriter(t, hubtest.URI, false)
	server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		switch {
		case isCommit(r):
			hubtest.DropAnswer(r, next)
		case strings.Contains(r.URL.Path, "/commits/"):
			http.NotFound(w, r)
		default:
			next.ServeHTTP(w, r)
		}
	})
	w.must(w.addRow("a.parquet", "our a", 31))
	wantFiles(t, server, "main", with(dataset, files{"a.parquet": []byte("our a"), card.Name: cardOf(31, "")}), "Ours", "Push")
}

// After a conflict the edits could be applied a second time.
func TestALostAnswerThatNoHistoryExplainsIsInDoubt(t *testing.T) {
	server, _ := startDataset(t)
	w := newWriter(t, hubtest.URI, false)
	server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		switch {
		case isCommit(r):
			defer server.Push("main", files{"a.parquet": []byte("theirs, on top of ours")})
			hubtest.DropAnswer(r, next)
		case strings.Contains(r.URL.Path, "/commits/"):
			http.NotFound(w, r)
		default:
			next.ServeHTTP(w, r)
		}
	})
	change := w.addRow("a.parquet", "our a", 31)
	storetest.WantError(t, w.publish(t.Context(), change), "not known whether")
	w.restart()
	doubt, ok := errors.AsType[*publish.InDoubtError](w.publish(t.Context(), change))
	if !ok {
		t.Fatal("the next process has no doubt")
	}
	testutil.Check(t, os.Remove(doubt.Note))
	storetest.WantIs(t, w.publish(t.Context(), change), store.ErrConflict)
}

func TestAnotherCommitIsUnderWay(t *testing.T) {
	server, dataset := startDataset(t)
	w := newWriter(t, hubtest.URI, false)
	onFirst(server, isCommit, func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { w.WriteHeader(http.StatusConflict) })
	w.must(publish.Change{Obsolete: []string{"a.parquet"}})
	wantFiles(t, server, "main", without(dataset, "a.parquet"), "Edit with parquetfs", "Push")
}

func TestLaterCommitsGoToThePullRequest(t *testing.T) {
	server, dataset := startDataset(t)
	t.Setenv("HF_TOKEN", hubtest.StrangerToken)
	for i, settings := range []hubtest.Settings{{}, {NoXet: true}} {
		server.Set(settings)
		w, ref := newWriter(t, hubtest.URI, true), fmt.Sprint("refs/pr/", i+1)
		testutil.Check(t, w.CheckWritable(t.Context(), w.base))
		w.restart() // without being told of a pull request
		w.must(w.draft(files{"a.parquet": []byte(ref + "a")}))
		w.must(w.draft(files{"b.parquet": []byte(ref + "b")}))
		w.restart()
		testutil.Check(t, w.Committer.(publish.Resumer).Resume(t.Context(), w.base, true))
		w.base = testutil.Must(w.Identify(t.Context()))
		testutil.Check(t, w.CheckWritable(t.Context(), w.base))
		w.must(publish.Change{Obsolete: []string{"a.parquet"}, Message: "Third"})

		named := newWriter(t, hubtest.URI+"@"+ref, true)
		named.must(named.draft(files{"c.parquet": []byte(ref + "c")}))
		want := with(without(dataset, "a.parquet"), files{"b.parquet": []byte(ref + "b"), "c.parquet": []byte(ref + "c")})
		wantFiles(t, server, ref, want, "Ours", "Third", "Ours", "Ours", "Push")
		if w.said.Count(fmt.Sprint(server.URL, "/datasets/owner/name/discussions/", i+1)) != 3 {
			t.Errorf("the notices are %q", w.said.String())
		}
	}
	wantFiles(t, server, "main", dataset, "Push")
}

func TestWhoMayWrite(t *testing.T) {
	server, _ := startDataset(t)
	for _, c := range []struct {
		token       string
		pullRequest bool
		want        string
	}{
		{"", false, "writing needs a login: run `hf auth login`"},
		{"", true, "writing needs a login"},
		{hubtest.ReadToken, false, "log in with a token that may write"},
		{hubtest.ReadToken, true, "log in with a token that may write"},
		{hubtest.StrangerToken, false, "send a pull request"},
	} {
		t.Setenv("HF_TOKEN", c.token)
		w := newWriter(t, hubtest.URI, c.pullRequest)
		storetest.WantError(t, w.CheckWritable(t.Context(), w.base), c.want)
	}
	t.Setenv("HF_TOKEN", hubtest.Token)
	short := newWriter(t, hubtest.URI+"@"+server.Push("main", nil)[:7], false)
	storetest.WantError(t, short.CheckWritable(t.Context(), short.base), "only a branch or a pull request")
	for location, want := range map[string]string{
		hubtest.URI + "@" + server.Push("main", nil):               "only a branch or a pull request",
		hubtest.URI + "@refs/convert/parquet":                      "only a branch or a pull request",
		"hf://owner/name":                                          "hf://datasets/owner/name",
		server.URL + "/datasets/owner/name/resolve/main/a.parquet": "use hf://datasets/owner/name@main/a.parquet",
	} {
		_, err := publish.NewCommitter(publish.Config{Store: storetest.NewStore(t, store.Config{}), Location: location})
		storetest.WantError(t, err, want)
	}
}

func TestEachRefusalHasItsMessageAndLosesNothing(t *testing.T) {
	server, dataset := startDataset(t)
	for want, c := range map[string]struct {
		token    string
		settings hubtest.Settings
		theirs   files
	}{
		"log in with a token that may write":        {token: hubtest.ReadToken},
		"wrong or has expired: run `hf auth login`": {token: "hf_secret_old"},
		"commits have an hourly quota":              {settings: hubtest.Settings{NoCommitsLeft: true}},
		"asks for a pause of":                       {settings: hubtest.Settings{Quota: 2, Window: time.Hour}},
		"storage is full, free some":                {settings: hubtest.Settings{Full: true}},
		`README.md: "license" must be one of`:       {theirs: files{card.Name: bytes.Replace(cardOf(30, ""), []byte("---\n"), []byte("---\nlicense: mine\n"), 1)}},
		".gitignore would leave a.parquet out":      {theirs: files{".gitignore": []byte("a.*\n")}},
	} {
		server.Reset()
		server.Push("main", dataset)
		w := newWriter(t, hubtest.URI, false)
		change := w.addRow("a.parquet", "our a", 31)
		server.Push("main", c.theirs)
		server.Set(c.settings)
		t.Setenv("HF_TOKEN", cmp.Or(c.token, hubtest.Token))
		storetest.WantError(t, w.publish(t.Context(), change), want)
		wantFiles(t, server, "main", with(dataset, c.theirs), "Push", "Push")
		if w.said.Count("LFS") > 0 {
			t.Errorf("%s: Xet is blamed, in %q", want, w.said.String())
		}

		server.Set(hubtest.Settings{})
		t.Setenv("HF_TOKEN", hubtest.Token)
		server.Push("main", dataset, ".gitignore")
		w.must(change)
		wantFiles(t, server, "main", with(dataset, files{"a.parquet": []byte("our a"), card.Name: cardOf(31, "")}), "Ours", "Push", "Push", "Push")
	}
}

func TestAnInterruptSaysWhetherTheCommitMayHaveLanded(t *testing.T) {
	server, _ := startDataset(t)
	for call, untouched := range map[string]bool{"/xorbs/": true, "/commit/": false} {
		w := newWriter(t, hubtest.URI, false)
		ctx, interrupt := context.WithCancel(t.Context())
		onFirst(server, func(r *http.Request) bool { return strings.Contains(r.URL.Path, call) }, func(http.ResponseWriter, *http.Request, http.Handler) {
			interrupt()
			panic(http.ErrAbortHandler)
		})
		err := w.publish(ctx, w.addRow("a.parquet", call, 31))
		if !errors.Is(err, context.Canceled) || errors.Is(err, publish.ErrUntouched) != untouched || strings.Contains(err.Error(), "may have landed") == untouched {
			t.Errorf("during %s: %v", call, err)
		}
	}
}

func TestRevertUploadsNothing(t *testing.T) {
	server, dataset := startDataset(t)
	old := server.Push("main", nil)
	server.Push("main", files{"a.parquet": {1}, "new.png": {2}, card.Name: cardOf(1, "")}, "b.parquet")
	overtaken := newWriter(t, hubtest.URI, false)
	server.Push("main", files{"c.parquet": {3}})
	_, err := hub.Revert(t.Context(), overtaken.store, hubtest.URI, old, "")
	storetest.WantIs(t, err, store.ErrConflict)
	for _, differs := range []bool{true, false} {
		commit := testutil.Must(hub.Revert(t.Context(), storetest.NewStore(t, store.Config{}), hubtest.URI, old, "Back"))
		wantFiles(t, server, "main", dataset, "Back", "Push", "Push", "Push", "Push")
		if traffic := server.Traffic(); traffic.Uploads > 0 || (commit != "") != differs {
			t.Errorf("commit %q took %+v", commit, traffic)
		}
	}
}
