package hubtest

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

var route = regexp.MustCompile(`^/(api/|api/resolve-cache/)?datasets/([^/]+/[^/]+)(?:/(revision|tree|resolve)|)(?:/([^/]+)(?:/(.*))?)?$`)

func refuse(w http.ResponseWriter, status int, code, message string) {
	if code != "" {
		w.Header().Set("X-Error-Code", code)
	}
	w.Header().Set("X-Error-Message", message)
	http.Error(w, message, status)
}

func (h *Hub) serveHub(w http.ResponseWriter, r *http.Request) {
	if data, ok := h.answer(w, r); ok {
		h.send(w, r, data)
	}
}

// answer answers a request for the Hub, or else returns the file to send.
func (h *Hub) answer(w http.ResponseWriter, r *http.Request) (data []byte, send bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	match := route.FindStringSubmatch(r.URL.EscapedPath())
	if match == nil {
		refuse(w, http.StatusUnauthorized, "RepoNotFound", "Repository not found")
		return nil, false
	}
	isAPI, isCached, repo, verb := match[1] == "api/", match[1] == "api/resolve-cache/", match[2], match[3]
	revision, _ := url.PathUnescape(cmp.Or(match[4], "main"))
	name, _ := url.PathUnescape(match[5])
	if isCached {
		h.traffic.Downloads++
	} else if !h.charge(w, isAPI) {
		return nil, false
	}
	if !h.admit(w, r, repo, isAPI) {
		return nil, false
	}
	commit := h.revisions[revision]
	f, found := h.commits[commit][name]
	if !isAPI && commit != "" {
		w.Header().Set("X-Repo-Commit", commit)
	}
	switch {
	case commit == "":
		refuse(w, http.StatusNotFound, "RevisionNotFound", "Invalid rev id: "+revision)
	case isAPI && verb == "tree":
		h.list(w, r, commit, name)
	case isAPI:
		h.describe(w, r, commit)
	case !found:
		refuse(w, http.StatusNotFound, "EntryNotFound", "Entry not found")
	case isCached:
		w.Header().Set("ETag", `"`+f.oid+`"`)
		return f.data, true
	case f.hash == "":
		w.Header().Set("X-Linked-Etag", `"`+f.oid+`"`)
		w.Header().Set("Location", "/api/resolve-cache/datasets/"+Repo+"/"+commit+"/"+match[5])
		w.WriteHeader(http.StatusTemporaryRedirect)
	default:
		w.Header().Set("X-Linked-Etag", `"`+f.hash+`"`)
		w.Header().Set("X-Linked-Size", strconv.Itoa(len(f.data)))
		query := url.Values{"era": {strconv.Itoa(h.era)}, "range": {r.Header.Get("Range")}}
		query.Set("signature", sign(f.hash, query))
		w.Header().Set("Location", h.cdn+"/"+f.hash+"?"+query.Encode())
		w.WriteHeader(http.StatusFound)
	}
	return nil, false
}

func sign(hash string, query url.Values) string {
	return fmt.Sprintf("secret%x", sha256.Sum256([]byte(hash+query.Get("era")+query.Get("range"))))
}

// charge counts a request against its quota, and refuses it if that is spent.
func (h *Hub) charge(w http.ResponseWriter, isAPI bool) bool {
	name, count := "resolvers", &h.traffic.Resolves
	if isAPI {
		name, count = "api", &h.traffic.API
	}
	quota, window := cmp.Or(h.settings.Quota, 1e9), cmp.Or(h.settings.Window, 5*time.Minute)
	if time.Since(h.window) >= window {
		h.window, h.spent = time.Now(), map[string]int{}
	}
	h.spent[name]++
	w.Header().Set("RateLimit", fmt.Sprintf("%q;r=%d;t=%d", name, max(quota-h.spent[name], 0), (window-time.Since(h.window))/time.Second))
	w.Header().Set("RateLimit-Policy", fmt.Sprintf(`"fixed window";%q;q=%d;w=%d`, name, quota, window/time.Second))
	if h.spent[name] > quota {
		h.traffic.Limited++
		refuse(w, http.StatusTooManyRequests, "", "We had to rate limit you")
		return false
	}
	*count++
	return true
}

func (h *Hub) admit(w http.ResponseWriter, r *http.Request, repo string, isAPI bool) bool {
	token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	hidden, gated := repo != Repo || h.settings.Access == Private && token != Token, h.settings.Access == Gated && token != Token && !isAPI
	switch {
	case !slices.Contains([]string{"", Token, StrangerToken}, token):
		refuse(w, http.StatusUnauthorized, "", "Invalid credentials in Authorization header")
	case hidden && token == "":
		refuse(w, http.StatusUnauthorized, "", "Invalid username or password.")
	case hidden:
		refuse(w, http.StatusNotFound, "RepoNotFound", "Repository not found")
	case gated && token == "":
		refuse(w, http.StatusUnauthorized, "GatedRepo", "Access to this dataset is restricted")
	case gated:
		refuse(w, http.StatusForbidden, "GatedRepo", "You are not in the authorized list")
	default:
		return true
	}
	return false
}

func (h *Hub) describe(w http.ResponseWriter, r *http.Request, commit string) {
	type sibling struct {
		Name string `json:"rfilename"`
	}
	info := struct {
		ID       string    `json:"id"`
		SHA      string    `json:"sha"`
		Siblings []sibling `json:"siblings,omitempty"`
	}{ID: Repo, SHA: commit}
	for name := range h.commits[commit] {
		if !r.URL.Query().Has("expand") {
			info.Siblings = append(info.Siblings, sibling{name})
		}
	}
	_ = json.NewEncoder(w).Encode(info)
}

type entry struct {
	Type string   `json:"type"`
	Path string   `json:"path"`
	Size int      `json:"size"`
	OID  string   `json:"oid"`
	LFS  *pointer `json:"lfs,omitempty"`
}

type pointer struct {
	OID         string `json:"oid"`
	Size        int    `json:"size"`
	PointerSize int    `json:"pointerSize"`
}

func (h *Hub) list(w http.ResponseWriter, r *http.Request, commit, folder string) {
	query, entries := r.URL.Query(), map[string]entry{}
	for name, f := range h.commits[commit] {
		e := entry{Type: "file", Path: name, Size: len(f.data), OID: f.oid}
		if f.hash != "" {
			e.LFS = &pointer{f.hash, len(f.data), 130}
		}
		for ; e.Path != "." && (folder == "" || strings.HasPrefix(e.Path, folder+"/")); e = (entry{Type: "directory", Path: path.Dir(e.Path), OID: commit}) {
			if strings.EqualFold(query.Get("recursive"), "true") || path.Dir(e.Path) == cmp.Or(folder, ".") {
				entries[e.Path] = e
			}
		}
	}
	if len(entries) == 0 && folder != "" {
		refuse(w, http.StatusNotFound, "EntryNotFound", folder+" does not exist")
		return
	}
	// No order is promised.
	all := slices.SortedFunc(maps.Values(entries), func(a, b entry) int { return strings.Compare(b.Path, a.Path) })
	start, _ := strconv.Atoi(query.Get("cursor"))
	end := min(start+cmp.Or(h.settings.PageSize, 1000), len(all))
	if end < len(all) {
		origin := h.URL
		if h.settings.LinkElsewhere {
			origin = h.cdn
		}
		query.Set("cursor", strconv.Itoa(end))
		w.Header().Set("Link", fmt.Sprintf(`<%s%s?%s>; rel="next"`, origin, r.URL.EscapedPath(), query.Encode()))
	}
	_ = json.NewEncoder(w).Encode(append([]entry{}, all[start:end]...))
}

func (h *Hub) serveCDN(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Authorization") != "" {
		h.t.Errorf("a token was sent to another origin, for %s", r.URL.Path)
	}
	if strings.HasPrefix(r.URL.Path, "/api/") {
		h.serveHub(w, r)
		return
	}
	hash, query := r.URL.Path[1:], r.URL.Query()
	h.mu.Lock()
	h.traffic.Downloads++
	data, era := h.blobs[hash], strconv.Itoa(h.era)
	h.mu.Unlock()
	switch bound := query.Get("range"); {
	case query.Get("signature") != sign(hash, query), query.Get("era") != era:
		http.Error(w, "Request has expired", http.StatusForbidden)
	case bound != "" && bound != r.Header.Get("Range"):
		http.Error(w, "Auth failed: invalid range", http.StatusForbidden)
	default:
		w.Header().Set("ETag", `"cdn-`+hash[:16]+`"`)
		h.send(w, r, data)
	}
}

type countingWriter struct {
	http.ResponseWriter
	hub *Hub
}

func (w countingWriter) Write(p []byte) (int, error) {
	w.hub.mu.Lock()
	w.hub.traffic.Bytes += int64(len(p))
	w.hub.mu.Unlock()
	return w.ResponseWriter.Write(p)
}

// send serves a file, with no Last-Modified.
func (h *Hub) send(w http.ResponseWriter, r *http.Request, data []byte) {
	w.Header().Set("Content-Type", "application/octet-stream")
	http.ServeContent(countingWriter{w, h}, r, "", time.Time{}, bytes.NewReader(data))
}
