package hub_test

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/parquetfs/parquetfs/internal/publish"
	"github.com/parquetfs/parquetfs/internal/testutil/hubtest"
	"github.com/parquetfs/parquetfs/internal/testutil/storetest"
)

// A small edit costs the chunk that it is in, and perhaps a neighbour.
const editCost = 300 << 10

func (w *writer) wantUpload(server *hubtest.Hub, change publish.Change, name string, data []byte, most int64) {
	w.t.Helper()
	server.Traffic()
	w.must(change)
	if sent := server.Traffic().Uploaded; sent > most || !bytes.Equal(server.Files(hubtest.Repo, "main")[name], data) || w.said.Count("LFS") > 0 {
		w.t.Errorf("%s cost %d bytes, or differs; the notices are %q", name, sent, w.said.String())
	}
}

func TestAnEditReusesTheOldVersionsChunks(t *testing.T) {
	server, _ := startDataset(t)
	server.Set(hubtest.Settings{NoChunkIndex: true})
	name, data := "train-00000-of-00001.parquet", storetest.RandomBytes(1, 3<<20)
	server.Push("main", files{name: data})
	for _, at := range []int{0, 1 << 20, 3 << 20} { // so that the old version has more and more terms
		data = slices.Insert(slices.Clone(data), at, 1, 2, 3)
		w := newWriter(t, hubtest.URI, false)
		w.wantUpload(server, w.draft(files{name: data}), name, data, editCost)
	}
	w, renamed := newWriter(t, hubtest.URI, false), "train-00000-of-00002.parquet"
	change := w.draft(files{renamed: data[100:]})
	change.Obsolete = []string{name}
	w.wantUpload(server, change, renamed, data[100:], editCost)
}

func TestANewFileReusesWhatIsStoredOrRepeated(t *testing.T) {
	server, _ := startDataset(t)
	stored, fresh := storetest.RandomBytes(1, 2<<20), storetest.RandomBytes(2, 1<<20)
	server.Push("other", files{"x.parquet": stored})
	w, data := newWriter(t, hubtest.URI, false), slices.Insert(slices.Clone(stored), 1<<20, 1)
	w.wantUpload(server, w.draft(files{"asked.parquet": data}), "asked.parquet", data, editCost)

	server.Set(hubtest.Settings{NoChunkIndex: true})
	data = slices.Concat(fresh, make([]byte, 1<<20), fresh)
	w.wantUpload(server, w.draft(files{"1.parquet": fresh[5:], "2.parquet": data}), "2.parquet", data, 1<<20+3*editCost)
}

func TestXetTokensAreRenewed(t *testing.T) {
	server, _ := startDataset(t)
	w := newWriter(t, hubtest.URI, false)
	onFirst(server, func(r *http.Request) bool { return r.URL.Path == "/v1/shards" }, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		server.Expire()
		next.ServeHTTP(w, r)
	})
	w.wantUpload(server, w.draft(files{"a.parquet": {1}}), "a.parquet", []byte{1}, 2000)

	// A token that is about to end is not used twice.
	rewriteAnswers(server, `"exp":\d+`, `"exp":1`)
	server.Traffic()
	w.must(w.draft(files{"new.parquet": {2}}))
	short := server.Traffic()
	server.Intercept(nil)
	w.must(w.draft(files{"newer.parquet": {3}}))
	if long := server.Traffic(); short.API-long.API != short.Uploads-1 {
		t.Errorf("short tokens take %+v, and long ones %+v", short, long)
	}
}

func TestLFSTakesOverFromXet(t *testing.T) {
	server, _ := startDataset(t)
	for i, refused := range []string{"/xet-write-token/", "/v1/xorbs/", "/v1/shards"} {
		server.Set(hubtest.Settings{PartSize: 1000})
		server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			switch {
			case strings.Contains(r.URL.Path, refused):
				w.WriteHeader(http.StatusBadRequest)
			case r.Method == http.MethodPut && r.URL.Query().Get("era") == "0":
				server.Expire()
				fallthrough
			default:
				next.ServeHTTP(w, r)
			}
		})
		w := newWriter(t, hubtest.URI, false)
		written := files{"a.parquet": storetest.RandomBytes(byte(i), 1000), "b.parquet": storetest.RandomBytes(byte(i), 11_001)}
		w.must(w.draft(written))
		for name, data := range written {
			if !bytes.Equal(server.Files(hubtest.Repo, "main")[name], data) || w.said.Count("through LFS") != 1 {
				t.Errorf("without %s: %s differs, or the notices are %q", refused, name, w.said.String())
			}
		}
	}
}

// The stand-in itself fails a test whose Hub token reaches its CDN or its Xet service.
func TestATokenFollowsNoRedirectToAnotherServer(t *testing.T) {
	server, _ := startDataset(t)
	var visits atomic.Int32
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		visits.Add(1)
		if r.Header.Get("Authorization") != "" {
			t.Errorf("%s came with a token", r.URL.Path)
		}
		w.WriteHeader(http.StatusForbidden)
	}))
	defer other.Close()
	for _, call := range []string{"/preupload/", "/xet-write-token/", "/v1/xorbs/", "/objects/batch", "/objects/verify", "/commit/"} {
		server.Set(hubtest.Settings{NoXet: strings.HasPrefix(call, "/objects")})
		onFirst(server, func(r *http.Request) bool { return strings.Contains(r.URL.Path, call) }, func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
			http.Redirect(w, r, other.URL+r.URL.Path, http.StatusTemporaryRedirect)
		})
		w := newWriter(t, hubtest.URI, false)
		_ = w.publish(t.Context(), w.draft(files{"a.parquet": []byte(call)}))
		if visits.Swap(0) != 1 {
			t.Errorf("the redirect of %s was not followed", call)
		}
	}
	server.Set(hubtest.Settings{NoXet: true})
	rewriteAnswers(server, `http://[^"]*/verify`, other.URL)
	w := newWriter(t, hubtest.URI, false)
	_ = w.publish(t.Context(), w.draft(files{"a.parquet": {9}}))
	if visits.Load() != 1 {
		t.Error("the upload was not verified at the other server")
	}
}
