// Package hubtest is a stand-in for the Hugging Face Hub, on loopback: one dataset
// with revisions, paged listings and quotas, and a CDN on another address whose
// signatures expire and are bound to the range that was resolved.
package hubtest

import (
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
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
	// Repo is the one dataset, and URI its top.
	Repo = "owner/name"
	URI  = "hf://datasets/" + Repo
	// Token is valid, and may read the dataset whatever its Access.
	Token = "hf_secret"
	// StrangerToken is valid, but its account has been granted nothing.
	StrangerToken = "hf_secret_stranger"
)

// Access is who may read the dataset.
type Access int

// Anyone may list a gated dataset, and a private one seems not to exist.
const (
	Public Access = iota
	Gated
	Private
)

// Settings can be changed at any time, with Set.
type Settings struct {
	Access   Access
	PageSize int           // of a listing: 1,000
	Delay    time.Duration // added to each request
	// LinkElsewhere makes the link to a listing's next page point at the CDN's origin.
	LinkElsewhere bool
	// Quota is how many resolves, and how many API calls, each Window allows. Both
	// are 0 for no limit.
	Quota  int
	Window time.Duration
}

// Traffic counts requests, and the bytes of files that were sent.
type Traffic struct {
	API, Resolves, Downloads, Limited int
	Bytes                             int64
}

// Requests is the number of all requests.
func (t Traffic) Requests() int { return t.API + t.Resolves + t.Downloads + t.Limited }

type file struct {
	data      []byte
	oid, hash string // hash is "" for a file that git holds itself
}

// Hub is a running stand-in. It fails the test if its CDN is sent a token.
type Hub struct {
	URL string

	t   testing.TB
	cdn string

	mu        sync.Mutex
	settings  Settings
	traffic   Traffic
	revisions map[string]string          // commits, by branch
	commits   map[string]map[string]file // files by path, by commit
	blobs     map[string][]byte          // by hash
	era       int                        // signatures of an earlier one have expired
	window    time.Time                  // when this one began
	spent     map[string]int             // in it, by quota
}

// Start runs a Hub until the test ends, and points this process and its children at
// it, with no token.
func Start(t testing.TB) *Hub {
	h := &Hub{t: t, revisions: map[string]string{}, commits: map[string]map[string]file{}, blobs: map[string][]byte{}}
	h.URL, h.cdn = h.listen("127.0.0.1", h.serveHub), h.listen("127.0.0.2", h.serveCDN)
	for _, name := range []string{"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "HF_TOKEN_PATH", "HF_HUB_DISABLE_IMPLICIT_TOKEN", "PARQUETFS_TOKEN", "PARQUETFS_TOKEN_FILE"} {
		t.Setenv(name, "")
		testutil.Check(t, os.Unsetenv(name))
	}
	t.Setenv("HF_ENDPOINT", h.URL)
	t.Setenv("HF_HOME", t.TempDir())
	t.Setenv("HF_HUB_DISABLE_TELEMETRY", "1")
	return h
}

func (h *Hub) listen(address string, serve http.HandlerFunc) string {
	server := &httptest.Server{Listener: testutil.Must(net.Listen("tcp", address+":0")), Config: &http.Server{
		ReadHeaderTimeout: time.Minute,
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			h.mu.Lock()
			delay := h.settings.Delay
			h.mu.Unlock()
			time.Sleep(delay)
			serve(w, r)
		}),
	}}
	server.Start()
	h.t.Cleanup(server.Close)
	return server.URL
}

// Set replaces the settings, and starts a new window.
func (h *Hub) Set(s Settings) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.settings, h.window = s, time.Time{}
}

// Traffic returns what has been asked since it was last called.
func (h *Hub) Traffic() (t Traffic) {
	h.mu.Lock()
	defer h.mu.Unlock()
	t, h.traffic = h.traffic, Traffic{}
	return t
}

// Expire ends every signature that has been handed out.
func (h *Hub) Expire() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.era++
}

// Push adds or replaces files on a branch, and returns the new commit. Git holds
// *.md, *.json and *.txt itself, and the rest goes to the CDN.
func (h *Hub) Push(branch string, files map[string][]byte) string {
	h.mu.Lock()
	defer h.mu.Unlock()
	tree := map[string]file{}
	maps.Copy(tree, h.commits[h.revisions[branch]])
	for name, data := range files {
		f := file{data: data, oid: fmt.Sprintf("%x", sha1.Sum(append(fmt.Appendf(nil, "blob %d\x00", len(data)), data...)))}
		if ext := filepath.Ext(name); ext != ".md" && ext != ".json" && ext != ".txt" {
			f.hash = fmt.Sprintf("%x", sha256.Sum256(data))
			f.oid, h.blobs[f.hash] = fmt.Sprintf("%x", sha1.Sum([]byte(f.hash))), data
		}
		tree[name] = f
	}
	commit := fmt.Sprintf("%x", sha1.Sum(fmt.Append(nil, "commit ", len(h.commits))))
	h.revisions[branch], h.revisions[commit], h.commits[commit] = commit, commit, tree
	return commit
}

// PushFolder pushes all the files below a folder.
func (h *Hub) PushFolder(branch, dir string) string {
	files := map[string][]byte{}
	testutil.Check(h.t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[strings.TrimPrefix(path, dir+"/")], err = os.ReadFile(path)
		}
		return err
	}))
	return h.Push(branch, files)
}
