// Package hubtest is a stand-in for the Hugging Face Hub, on loopback. It is three servers,
// each on its own address:
//
//   - The Hub has datasets with branches, pull requests, paged listings and quotas. It takes
//     a commit only on top of its parent, and only with files that were uploaded.
//   - The CDN serves files under signatures that expire and are bound to the range that was
//     resolved, and takes LFS uploads.
//   - The Xet service takes xorbs and recipes, and checks every hash in them.
//
// The tests in interop/ have the Hub's own client upload to it and download from it.
package hubtest

import (
	"encoding/json"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/parquetfs/parquetfs/internal/testutil"
)

const (
	// Repo is the dataset that is there from the start, and URI its top.
	Repo = "owner/name"
	URI  = "hf://datasets/" + Repo
	// Token is the owner's, and may read and write.
	Token = "hf_secret"
	// ReadToken is the owner's too, but may only read.
	ReadToken = "hf_secret_read"
	// StrangerToken is valid, but its account has been granted nothing. It may open a
	// pull request on a public dataset.
	StrangerToken = "hf_secret_stranger"
)

// Access is who may read a dataset.
type Access int

// Anyone may list a gated dataset, but without its files' hashes. A private one seems not to exist.
const (
	Public Access = iota
	Gated
	Private
)

// Settings can be changed at any time, with Set.
type Settings struct {
	Access   Access        // to Repo
	PageSize int           // of a listing: 1,000
	Delay    time.Duration // added to each request
	// LinkElsewhere makes the link to a listing's next page point at the CDN's origin, as
	// a mirror's points at the Hub.
	LinkElsewhere bool
	// Quota is how many resolves, and how many API calls, each Window allows. Both
	// are 0 for no limit.
	Quota  int
	Window time.Duration

	NoCommitsLeft bool // the hour's quota of commits is spent
	Full          bool // the account's storage is used up
	NoXet         bool // no token for Xet is handed out
	NoChunkIndex  bool // the Xet service knows no chunk that it is asked about
	PartSize      int  // LFS takes a larger file in parts of this size; 0 for no limit
}

// Traffic counts requests, and the bytes of files that were sent.
type Traffic struct {
	API, Resolves, Downloads, Limited int
	Bytes                             int64
	// Uploads counts the requests to Xet and to LFS's storage, and Uploaded their bodies' bytes.
	Uploads  int
	Uploaded int64
}

// Requests is the number of all requests.
func (t Traffic) Requests() int { return t.API + t.Resolves + t.Downloads + t.Limited + t.Uploads }

// Hub is a running stand-in. Its methods may be called at any time.
type Hub struct {
	URL string

	cdn, cas string
	servers  []*httptest.Server
	complain func(format string, args ...any)

	mu          sync.Mutex
	settings    Settings
	interceptor Interceptor
	traffic     Traffic
	served      map[string]int64 // bytes, by SHA-256
	repos       map[string]*repo
	blobs       map[string]*blob  // by SHA-256
	parts       map[string][]byte // of LFS uploads, by SHA-256 and number
	xet         xetState
	era         int            // signatures and Xet tokens of an earlier one have expired
	window      time.Time      // when this one began
	spent       map[string]int // in it, by quota
}

// New runs a Hub until Close. complain hears of a token that went astray.
func New(complain func(format string, args ...any)) *Hub {
	h := &Hub{complain: complain}
	h.Reset()
	h.URL = h.listen("127.0.0.1", h.hubRoutes())
	h.cdn = h.listen("127.0.0.2", h.cdnRoutes())
	h.cas = h.listen("127.0.0.3", h.xetRoutes())
	return h
}

// Close stops the servers.
func (h *Hub) Close() {
	for _, server := range h.servers {
		server.Close()
	}
}

// Start runs a Hub until the test ends, and points this process and its children at
// it, with no token.
func Start(t testing.TB) *Hub {
	h := New(t.Errorf)
	t.Cleanup(h.Close)
	for _, name := range []string{"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "HF_TOKEN_PATH", "HF_HUB_DISABLE_IMPLICIT_TOKEN", "PARQUETFS_TOKEN", "PARQUETFS_TOKEN_FILE"} {
		t.Setenv(name, "")
		testutil.Check(t, os.Unsetenv(name))
	}
	t.Setenv("HF_ENDPOINT", h.URL)
	t.Setenv("HF_HOME", t.TempDir())
	t.Setenv("HF_HUB_DISABLE_TELEMETRY", "1")
	t.Setenv("HF_XET_TELEMETRY_ENABLED", "false")
	return h
}

// Reset forgets all settings, repositories and files. Commits then get the same ids again.
func (h *Hub) Reset() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.settings, h.repos, h.xet = Settings{}, map[string]*repo{Repo: newRepo(Repo)}, newXetState()
	h.served, h.blobs, h.parts = map[string]int64{}, map[string]*blob{}, map[string][]byte{}
}

func (h *Hub) listen(address string, routes http.Handler) string {
	serve := func(w http.ResponseWriter, r *http.Request) {
		if address != "127.0.0.1" && strings.Contains(r.Header.Get("Authorization"), Token) {
			h.complain("the Hub's token was sent to another origin, for %s", r.URL.Path)
		}
		h.mu.Lock()
		delay, interceptor := h.settings.Delay, h.interceptor
		h.mu.Unlock()
		time.Sleep(delay)
		if interceptor == nil {
			routes.ServeHTTP(w, r)
		} else {
			interceptor(w, r, routes)
		}
	}
	server := &httptest.Server{
		Listener: testutil.Must(net.Listen("tcp", address+":0")),
		Config:   &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(serve)},
	}
	server.Start()
	h.servers = append(h.servers, server)
	return server.URL
}

// Interceptor gets each request to any of the servers, which next would answer.
type Interceptor func(w http.ResponseWriter, r *http.Request, next http.Handler)

// Intercept puts an interceptor in place of the last one. It may be nil.
func (h *Hub) Intercept(i Interceptor) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.interceptor = i
}

// DropAnswer carries a request out, and then cuts the connection instead of answering.
func DropAnswer(r *http.Request, next http.Handler) {
	next.ServeHTTP(httptest.NewRecorder(), r)
	panic(http.ErrAbortHandler)
}

// Set replaces the settings, and starts a new window.
func (h *Hub) Set(s Settings) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.settings, h.window = s, time.Time{}
	h.repos[Repo].access = s.Access
}

// Traffic returns what has been asked since it was last called.
func (h *Hub) Traffic() (t Traffic) {
	h.mu.Lock()
	defer h.mu.Unlock()
	t, h.traffic = h.traffic, Traffic{}
	return t
}

// Served returns how many bytes the CDN has sent so far of the file with this content.
func (h *Hub) Served(content []byte) int64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.served[sha256Of(content)]
}

// Expire ends every signature and Xet token that has been handed out.
func (h *Hub) Expire() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.era++
}

// Push adds or replaces files on a branch of Repo, and returns the new commit. Git holds
// *.md, *.json, *.txt and .git* itself, and the rest goes to Xet and the CDN.
func (h *Hub) Push(branch string, files map[string][]byte, deleted ...string) string {
	h.mu.Lock()
	defer h.mu.Unlock()
	r := h.repos[Repo]
	c := r.draft(r.revisions[branch], "Push", "")
	for name, data := range files {
		c.files[name] = gitFile(data)
		if isLarge(name) {
			c.files[name] = largeFile(h.keepInXet(data))
		}
	}
	for _, name := range deleted {
		delete(c.files, name)
	}
	r.add(branch, c)
	return c.id
}

// PushFolder pushes all the files below a folder.
func (h *Hub) PushFolder(branch, dir string) string {
	files := map[string][]byte{}
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[strings.TrimPrefix(path, dir+"/")], err = os.ReadFile(path)
		}
		return err
	})
	return h.Push(branch, testutil.Must(files, err))
}

// Files returns the files of a revision, or nil if there is none.
func (h *Hub) Files(repo, revision string) map[string][]byte {
	h.mu.Lock()
	defer h.mu.Unlock()
	c := h.find(repo, revision)
	if c == nil {
		return nil
	}
	files := map[string][]byte{}
	for name, f := range c.files {
		files[name] = f.data
	}
	return files
}

// Log returns the titles of a revision's commits, newest first.
func (h *Hub) Log(repo, revision string) (titles []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for c := h.find(repo, revision); c != nil; c = c.parent {
		titles = append(titles, c.title)
	}
	return titles
}

func (h *Hub) find(repo, revision string) *commit {
	if r := h.repos[repo]; r != nil {
		return r.find(revision)
	}
	return nil
}

// object is an answer in JSON.
type object = map[string]any

func reply[T any](w http.ResponseWriter, value T) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value)
}

// refusal is an answer other than success. code is the X-Error-Code, if there is one.
type refusal struct {
	status        int
	code, message string
}

func badRequest(message string) *refusal { return &refusal{http.StatusBadRequest, "", message} }

func (e *refusal) send(w http.ResponseWriter) {
	if e.code != "" {
		w.Header().Set("X-Error-Code", e.code)
	}
	w.Header().Set("X-Error-Message", e.message)
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(e.status)
	reply(w, object{"error": e.message})
}
