package store_test

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/store/remote"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/storetest"
	"github.com/parquetfs/parquetfs/internal/testutil/webtest"
)

// fault may change a request or the headers of its answer. It reports whether
// it has answered.
type fault func(w http.ResponseWriter, r *http.Request) bool

func answer(w http.ResponseWriter, status int) bool {
	w.WriteHeader(status)
	return true
}

type servedFile struct {
	data    []byte
	version int64
}

// server serves files with net/http's own ranges and conditions.
type server struct {
	*webtest.Server
	files   sync.Map
	version atomic.Int64
}

func newServer(t testing.TB, f fault) *server {
	s := &server{}
	s.Server = webtest.Start(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		stored, found := s.files.Load(r.URL.Path)
		file, _ := stored.(servedFile)
		w.Header().Set("ETag", fmt.Sprintf(`"v%d"`, file.version))
		switch {
		case f != nil && f(w, r):
		case !found:
			http.NotFound(w, r)
		default:
			http.ServeContent(w, r, "", time.Unix(1e9+file.version, 0), bytes.NewReader(file.data))
		}
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *server) put(_ testing.TB, name string, data []byte) string {
	s.files.Store("/"+name, servedFile{data, s.version.Add(1)})
	return s.URL + (&url.URL{Path: "/" + name}).EscapedPath()
}

// startOnly sends the headers and the first n bytes of the range asked for.
func startOnly(w http.ResponseWriter, r *http.Request, data []byte, n int) {
	whole := httptest.NewRecorder()
	whole.Header().Set("ETag", w.Header().Get("ETag"))
	http.ServeContent(whole, r, "", time.Time{}, bytes.NewReader(data))
	w.Header().Set("Content-Range", whole.Header().Get("Content-Range"))
	w.Header().Set("Content-Length", strconv.Itoa(whole.Body.Len()))
	w.WriteHeader(whole.Code)
	_, _ = w.Write(whole.Body.Next(n))
	w.(http.Flusher).Flush()
}

func TestFaultsAreRetriedAndThenReported(t *testing.T) {
	data := storetest.RandomBytes(1, MiB)
	for name, c := range map[string]struct {
		fault func(http.ResponseWriter, *http.Request)
		want  string
	}{
		"429":          {func(w http.ResponseWriter, _ *http.Request) { answer(w, 429) }, "429 Too Many Requests (tried 6 times)"},
		"503":          {func(w http.ResponseWriter, _ *http.Request) { answer(w, 503) }, "503"},
		"hang-up":      {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, "closed the connection"},
		"cut body":     {func(w http.ResponseWriter, r *http.Request) { startOnly(w, r, data, 1000) }, "cut short"},
		"no answer":    {func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, "timed out"},
		"stalled body": {func(w http.ResponseWriter, r *http.Request) { startOnly(w, r, data, 1000); <-r.Context().Done() }, "timed out"},
		"echo": {func(w http.ResponseWriter, r *http.Request) {
			conn, _, _ := http.NewResponseController(w).Hijack()
			fmt.Fprintf(conn, "GET %s HTTP/1.1\r\n\r\n", r.URL)
			conn.Close()
		}, "malformed"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var faults atomic.Int64
			server := newServer(t, func(w http.ResponseWriter, r *http.Request) bool {
				if faults.Add(-1) < 0 {
					return false
				}
				c.fault(w, r)
				return true
			})
			config := store.Config{}
			if c.want == "timed out" {
				config.Timeout = 200 * time.Millisecond
			}
			s, location := storetest.NewStore(t, config), server.put(t, "t", data)+"?sig=secret"
			faults.Store(1)
			o := testutil.Must(s.Open(location))
			faults.Store(1)
			storetest.WantRange(t, o, data, 0, 100)
			faults.Store(1000)
			storetest.WantError(t, storetest.ReadError(o, 512*KiB), c.want)
			faults.Store(0)
			storetest.WantRange(t, o, data, 0, MiB) // the failure was not kept
		})
	}
}

func TestCutBodiesAreResumed(t *testing.T) {
	data := storetest.RandomBytes(1, 4*MiB)
	server := newServer(t, func(w http.ResponseWriter, r *http.Request) bool {
		startOnly(w, r, data, 256*KiB)
		return true
	})
	storetest.WantRange(t, storetest.Open(t, server.put(t, "t", data)), data, 0, len(data))
	if got := server.Traffic().Requests; got != 16 {
		t.Errorf("%d requests", got)
	}
}

func TestRetryAfter(t *testing.T) {
	notBefore := time.Now().Add(time.Second)
	server := newServer(t, func(w http.ResponseWriter, r *http.Request) bool {
		w.Header().Set("Retry-After", r.URL.Query().Get("after"))
		return (r.URL.Path == "/never" || time.Now().Before(notBefore)) && answer(w, 429)
	})
	storetest.Open(t, server.put(t, "t", []byte("x"))+"?after=1") // backoff alone would give up within that second
	for _, after := range []string{"3600", time.Now().Add(2 * time.Hour).UTC().Format(http.TimeFormat)} {
		_, err := storetest.NewStore(t, store.Config{}).Open(server.URL + "/never?after=" + url.QueryEscape(after))
		storetest.WantError(t, err, "asks for a pause")
	}
}

func TestWrongAnswersGiveNoBytes(t *testing.T) {
	data := storetest.RandomBytes(1, MiB)
	part := func(contentRange string) fault {
		return func(w http.ResponseWriter, _ *http.Request) bool {
			w.Header().Set("Content-Range", contentRange)
			w.Header().Set("Content-Length", "1000")
			w.WriteHeader(http.StatusPartialContent)
			_, _ = w.Write(make([]byte, 1000))
			return true
		}
	}
	for want, f := range map[string]fault{
		"from offset 5":        part("bytes 5-1004/1048576"),
		"has changed":          part("bytes 0-999/1048577"),
		"unusable":             part("bytes 0-999/*"),
		"Content-Range":        part("bytes 0-65535/1048576"),
		"without saying which": part(""),
		"Content-Encoding": func(w http.ResponseWriter, _ *http.Request) bool {
			w.Header().Set("Content-Encoding", "gzip")
			return answer(w, 200)
		},
		"since it was opened": func(w http.ResponseWriter, _ *http.Request) bool { return answer(w, 404) },
		"more than 10 times":  redirectTo(func(*http.Request) string { return "/t?sig=secret" }),
		"not an http":         redirectTo(func(*http.Request) string { return "/%zz?sig=secret" }),
	} {
		var opened atomic.Bool
		server := newServer(t, func(w http.ResponseWriter, r *http.Request) bool {
			if got := r.Header.Get("Accept-Encoding"); got != "identity" {
				t.Errorf("Accept-Encoding: %s", got)
			}
			return opened.Swap(true) && f(w, r)
		})
		storetest.WantError(t, storetest.ReadError(storetest.Open(t, server.put(t, "t", data)), 0), want)
	}
}

func TestServerWithoutRangesOrLengths(t *testing.T) {
	data := storetest.RandomBytes(1, MiB+5)
	server := newServer(t, func(w http.ResponseWriter, r *http.Request) bool {
		w.Header().Del("ETag")
		_, _ = w.Write(data)
		if r.URL.Path == "/cut" {
			panic(http.ErrAbortHandler)
		}
		return true
	})
	o := storetest.Open(t, server.URL+"/t")
	storetest.WantRange(t, o, data, 0, len(data))
	if o.Info().Size != int64(len(data)) || server.Traffic().Requests != 1 {
		t.Errorf("%+v after %d requests", o.Info(), server.Traffic().Requests)
	}
	_, err := storetest.NewStore(t, store.Config{}).Open(server.URL + "/cut")
	storetest.WantError(t, err, "cut short")
	_, err = storetest.NewStore(t, store.Config{DiskCacheSize: 512 * KiB}).Open(server.URL + "/t")
	storetest.WantError(t, err, "ignores Range")
}

func redirectTo(location func(*http.Request) string) fault {
	return func(w http.ResponseWriter, r *http.Request) bool {
		w.Header().Set("Location", location(r))
		return answer(w, http.StatusFound)
	}
}

// The servers behave as the Hub and its CDN do.
func TestRedirectIsRememberedRenewedAndGetsNoToken(t *testing.T) {
	t.Setenv("PARQUETFS_TOKEN", "")
	t.Setenv("PARQUETFS_TOKEN_FILE", storetest.WriteFile(t, filepath.Join(t.TempDir(), "token"), []byte("\ufeffsecret\r\n")))
	var epoch atomic.Int64
	signature := func() string { return fmt.Sprint("sig=secret", epoch.Load()) }
	cdn := newServer(t, func(w http.ResponseWriter, r *http.Request) bool {
		if r.Header.Get("Authorization") != "" || r.Header.Get("Referer") != "" {
			t.Errorf("another port was sent %v", r.Header)
		}
		return (r.URL.RawQuery != signature() || epoch.Load() < 0) && answer(w, 403)
	})
	hub := newServer(t, func(w http.ResponseWriter, r *http.Request) bool {
		switch {
		case r.Header.Get("Authorization") != "Bearer secret":
			return answer(w, 401)
		case r.Header.Get("If-Match") != "":
			return answer(w, 412)
		}
		return redirectTo(func(*http.Request) string { return cdn.URL + "/blob?" + signature() })(w, r)
	})
	data := storetest.RandomBytes(1, 8*MiB)
	cdn.put(t, "blob", data)
	o := storetest.Open(t, hub.URL+"/t")
	for i := range 4 {
		epoch.Store(int64(i / 2))
		storetest.WantRange(t, o, data, i*MiB, 100)
	}
	if got := hub.Traffic().Requests; got != 2 {
		t.Errorf("the first host got %d requests", got)
	}
	epoch.Store(-1)
	storetest.WantError(t, storetest.ReadError(o, 5*MiB), "403")
	epoch.Store(2)
	cdn.put(t, "blob", storetest.RandomBytes(2, 8*MiB))
	storetest.WantIs(t, storetest.ReadError(o, 6*MiB), store.ErrChanged)

	t.Setenv("PARQUETFS_TOKEN_FILE", "")
	t.Setenv("HF_TOKEN", "secret")
	_, err := storetest.NewStore(t, store.Config{}).Open(hub.URL + "/t")
	storetest.WantIs(t, err, fs.ErrPermission)
	storetest.WantError(t, err, "$PARQUETFS_TOKEN")
}

func TestErrorsHoldNoSecrets(t *testing.T) {
	untrusted := httptest.NewUnstartedServer(http.NotFoundHandler())
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()
	plain := newServer(t, func(w http.ResponseWriter, r *http.Request) bool {
		_, password, _ := r.BasicAuth()
		return password != "secret" && answer(w, 401)
	})
	host := strings.TrimPrefix(plain.URL, "http://")
	for location, want := range map[string]string{
		untrusted.URL + "/t?secret":              "certificate",
		"https://" + host + "/t?secret":          "TLS",
		"http://me:secret@" + host + "/t#frag":   "404",
		"http://me:a/secret@" + host + "/t":      "not a valid",
		plain.URL + "/%zz?secret":                "not a valid",
		"gopher://me:secret@" + host + "?secret": "not supported",
	} {
		_, err := storetest.NewStore(t, store.Config{}).Open(location)
		storetest.WantError(t, err, want)
	}
}

func TestOneETagUnderTwoDates(t *testing.T) {
	data := storetest.RandomBytes(1, 8*MiB)
	server := newServer(t, func(w http.ResponseWriter, _ *http.Request) bool {
		w.Header().Set("ETag", `"same"`)
		return false
	})
	o := storetest.Open(t, server.put(t, "t", data))
	server.put(t, "t", data) // as from another mirror
	storetest.WantRange(t, o, data, 0, 100)
	server.put(t, "t", storetest.RandomBytes(2, len(data)))
	storetest.WantIs(t, storetest.ReadError(o, 4*MiB), store.ErrChanged)
}

func TestLengthsThatAServerMakesUp(t *testing.T) {
	for _, size := range []int64{remote.MaxSize, remote.MaxSize + 1, 1<<63 - 1, -1} {
		server := newServer(t, func(w http.ResponseWriter, r *http.Request) bool {
			if !strings.HasPrefix(r.Header.Get("Range"), "bytes=-") {
				return answer(w, http.StatusRequestedRangeNotSatisfiable)
			}
			w.Header().Set("Content-Range", fmt.Sprintf("bytes %d-%d/%d", size-remote.TailSize, size-1, size))
			w.WriteHeader(http.StatusPartialContent)
			_, _ = w.Write(make([]byte, remote.TailSize))
			return true
		})
		o, err := storetest.NewStore(t, store.Config{}).Open(server.URL)
		if size != remote.MaxSize {
			storetest.WantError(t, err, "unusable Content-Range")
			continue
		}
		testutil.Check(t, storetest.ReadError(o, size-100))
		storetest.WantIs(t, o.CopyTo(io.Discard, 0, size), store.ErrChanged)
	}
}
