package hubtest

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
)

var errNoEntry = &refusal{http.StatusNotFound, "EntryNotFound", "Entry not found"}

func describe(c *call) *refusal {
	info := object{"id": c.repo.id, "sha": c.commit.id, "private": c.repo.access == Private}
	if !c.URL.Query().Has("expand") {
		siblings := []object{}
		for name := range c.commit.files {
			siblings = append(siblings, object{"rfilename": name})
		}
		info["siblings"] = siblings
	}
	reply(c.w, info)
	return nil
}

type entry struct {
	Type    string   `json:"type"`
	Path    string   `json:"path"`
	Size    int      `json:"size"`
	OID     string   `json:"oid"`
	LFS     *pointer `json:"lfs,omitempty"`
	XetHash string   `json:"xetHash,omitempty"`
}

type pointer struct {
	OID         string `json:"oid"`
	Size        int    `json:"size"`
	PointerSize int    `json:"pointerSize"`
}

func entryOf(c *call, name string) entry {
	f := c.commit.files[name]
	e := entry{Type: "file", Path: name, Size: len(f.data), OID: f.oid}
	if f.blob == nil {
		return e
	}
	e.LFS, e.XetHash = &pointer{f.blob.sha256, len(f.data), 130}, f.blob.xetHash
	if passGate(c) != nil {
		e.LFS.OID, e.XetHash = strings.Repeat("*", 64), strings.Repeat("*", len(e.XetHash))
	}
	return e
}

func (h *Hub) list(c *call) *refusal {
	folder, recursive := c.PathValue("path"), strings.EqualFold(c.URL.Query().Get("recursive"), "true")
	entries := map[string]entry{}
	for name := range c.commit.files {
		e := entryOf(c, name)
		for e.Path != "." && (folder == "" || strings.HasPrefix(e.Path, folder+"/")) {
			if recursive || path.Dir(e.Path) == cmp.Or(folder, ".") {
				entries[e.Path] = e
			}
			e = entry{Type: "directory", Path: path.Dir(e.Path), OID: c.commit.id}
		}
	}
	if len(entries) == 0 && folder != "" {
		return &refusal{http.StatusNotFound, "EntryNotFound", folder + " does not exist"}
	}
	// No order is promised.
	all := slices.SortedFunc(maps.Values(entries), func(a, b entry) int { return strings.Compare(b.Path, a.Path) })
	replyWithPage(h, c, all, 1000)
	return nil
}

func describePaths(c *call) *refusal {
	form, _ := url.ParseQuery(string(c.body))
	entries := []entry{}
	for _, name := range form["paths"] {
		if _, found := c.commit.files[name]; found {
			entries = append(entries, entryOf(c, name))
		}
	}
	reply(c.w, entries)
	return nil
}

func (h *Hub) listCommits(c *call) *refusal {
	var all []object
	for at := c.commit; at != nil; at = at.parent {
		all = append(all, object{"id": at.id, "title": at.title, "message": at.message,
			"authors": []object{{"user": "owner"}}, "date": at.date.UTC().Format("2006-01-02T15:04:05.000Z")})
	}
	replyWithPage(h, c, all, 50)
	return nil
}

func replyWithPage[T any](h *Hub, c *call, all []T, usualSize int) {
	query := c.URL.Query()
	start, _ := strconv.Atoi(query.Get("cursor"))
	end := min(start+cmp.Or(h.settings.PageSize, usualSize), len(all))
	if end < len(all) {
		origin := h.URL
		if h.settings.LinkElsewhere {
			origin = h.cdn
		}
		query.Set("cursor", strconv.Itoa(end))
		c.w.Header().Set("Link", fmt.Sprintf(`<%s%s?%s>; rel="next"`, origin, c.URL.EscapedPath(), query.Encode()))
	}
	reply(c.w, append([]T{}, all[start:end]...))
}

func listRefs(c *call) *refusal {
	refs := map[string][]object{"branches": {}, "converts": {}, "tags": {}}
	if c.URL.Query().Get("include_prs") == "1" {
		refs["pullRequests"] = []object{}
	}
	for name, at := range c.repo.revisions {
		kind, ref := "branches", "refs/heads/"+name
		if strings.HasPrefix(name, "refs/pr/") {
			kind, ref = "pullRequests", name
		} else if strings.HasPrefix(name, "refs/convert/") {
			kind, ref = "converts", name
		}
		if name != at.id && refs[kind] != nil {
			refs[kind] = append(refs[kind], object{"name": strings.SplitN(ref, "/", 3)[2], "ref": ref, "targetCommit": at.id})
		}
	}
	reply(c.w, refs)
	return nil
}

func (h *Hub) resolve(c *call) *refusal {
	header := c.w.Header()
	header.Set("X-Repo-Commit", c.commit.id)
	f, found := c.commit.files[c.PathValue("path")]
	if !found {
		return errNoEntry
	}
	if f.blob == nil {
		cached := url.URL{Path: path.Join("/api/resolve-cache/datasets", c.repo.id, c.commit.id, c.PathValue("path"))}
		header.Set("X-Linked-Etag", `"`+f.oid+`"`)
		header.Set("Location", cached.String())
		c.w.WriteHeader(http.StatusTemporaryRedirect)
		return nil
	}
	if f.blob.xetHash != "" {
		header.Set("X-Xet-Hash", f.blob.xetHash)
		header.Set("Link", fmt.Sprintf(`<%s/api/datasets/%s/xet-read-token/%s>; rel="xet-auth"`, h.URL, c.repo.id, c.commit.id))
	}
	header.Set("X-Linked-Etag", `"`+f.blob.sha256+`"`)
	header.Set("X-Linked-Size", strconv.Itoa(len(f.data)))
	header.Set("Location", h.signedURL("GET", "/"+f.blob.sha256, c.Header.Get("Range")))
	c.w.WriteHeader(http.StatusFound)
	return nil
}

func (h *Hub) sendFromGit(c *call) *refusal {
	h.traffic.Downloads++
	f, found := c.commit.files[c.PathValue("path")]
	if !found {
		return errNoEntry
	}
	c.w.Header().Set("X-Repo-Commit", c.commit.id)
	c.w.Header().Set("ETag", `"`+f.oid+`"`)
	h.send(c, f.data)
	return nil
}

// signedURL is on the CDN. It serves only byteRange, unless that is "".
func (h *Hub) signedURL(method, path, byteRange string) string {
	query := url.Values{"era": {strconv.Itoa(h.era)}, "range": {byteRange}}
	query.Set("signature", sign(method, path, query))
	return h.cdn + path + "?" + query.Encode()
}

func sign(method, path string, query url.Values) string {
	return fmt.Sprintf("secret%x", sha256.Sum256([]byte(method+path+query.Get("era")+query.Get("range"))))
}

func (h *Hub) checkSignature(c *call) *refusal {
	if c.token != "" {
		h.complain("a token was sent to the CDN, for %s", c.URL.Path)
	}
	if c.Method != http.MethodPut {
		h.traffic.Downloads++
	}
	query, method := c.URL.Query(), strings.Replace(c.Method, "HEAD", "GET", 1)
	switch bound := query.Get("range"); {
	case query.Get("signature") != sign(method, c.URL.Path, query), query.Get("era") != strconv.Itoa(h.era):
		return &refusal{http.StatusForbidden, "", "Request has expired"}
	case bound != "" && bound != c.Header.Get("Range"):
		return &refusal{http.StatusForbidden, "", "Auth failed: invalid range"}
	}
	return nil
}

func (h *Hub) sendBlob(c *call) *refusal {
	hash := c.PathValue("hash")
	c.w.Header().Set("ETag", `"cdn-`+hash[:16]+`"`)
	h.send(c, h.blobs[hash].data)
	return nil
}

// send serves a file, with no Last-Modified.
func (h *Hub) send(c *call, data []byte) {
	c.then = func() {
		c.w.Header().Set("Content-Type", "application/octet-stream")
		http.ServeContent(countingWriter{c.w, h, c.PathValue("hash")}, c.Request, "", time.Time{}, bytes.NewReader(data))
	}
}

type countingWriter struct {
	http.ResponseWriter
	hub  *Hub
	hash string
}

func (w countingWriter) Write(p []byte) (int, error) {
	w.hub.mu.Lock()
	w.hub.traffic.Bytes += int64(len(p))
	w.hub.served[w.hash] += int64(len(p))
	w.hub.mu.Unlock()
	return w.ResponseWriter.Write(p)
}
