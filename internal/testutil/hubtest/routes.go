package hubtest

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"
)

// call is a request whose body has arrived. It is answered under the Hub's lock.
type call struct {
	*http.Request
	w     http.ResponseWriter
	body  []byte
	token string

	repo     *repo
	revision string
	commit   *commit
	// then, if set, sends the answer once the lock is released.
	then func()
}

// step answers a call, or prepares it for the next step, or refuses it.
type step func(*call) *refusal

func (h *Hub) handle(steps ...step) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		c := &call{Request: r, w: w, body: body, token: strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")}
		if refused := h.run(c, steps); refused != nil {
			refused.send(w)
		} else if c.then != nil {
			c.then()
		}
	}
}

func (h *Hub) run(c *call, steps []step) *refusal {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, s := range steps {
		if refused := s(c); refused != nil {
			return refused
		}
	}
	return nil
}

func (h *Hub) hubRoutes() http.Handler {
	mux := http.NewServeMux()
	api := func(method, path string, steps ...step) {
		mux.Handle(method+" /api/datasets/{owner}/{name}"+path, h.handle(append([]step{h.chargeAPI, h.findRepo}, steps...)...))
	}
	api("GET", "", findCommit, describe)
	api("GET", "/revision/{revision}", findCommit, describe)
	api("GET", "/tree/{revision}", findCommit, h.list)
	api("GET", "/tree/{revision}/{path...}", findCommit, h.list)
	api("GET", "/commits/{revision}", findCommit, h.listCommits)
	api("GET", "/refs", listRefs)
	api("GET", "/auth-check", passGate)
	api("GET", "/auth-check/write", mayWrite)
	api("GET", "/xet-read-token/{revision}", passGate, findCommit, h.grantXet("read"))
	api("GET", "/xet-write-token/{revision}", findCommit, mayWrite, h.hasRoom, h.grantXet("write"))
	api("POST", "/paths-info/{revision}", findCommit, describePaths)
	api("POST", "/preupload/{revision}", findBranch, mayWrite, preupload)
	api("POST", "/commit/{revision}", findBranch, mayWrite, h.commit)
	api("POST", "/branch/{branch}", mayWrite, createBranch)
	mux.Handle("GET /api/whoami-v2", h.handle(h.chargeAPI, describeAccount))
	mux.Handle("POST /api/repos/create", h.handle(h.chargeAPI, h.createRepo))
	mux.Handle("POST /api/validate-yaml", h.handle(h.chargeAPI, validateCard))
	mux.Handle("POST /datasets/{owner}/{name}/info/lfs/objects/batch", h.handle(h.chargeAPI, h.findRepo, h.batch))
	mux.Handle("POST /datasets/{owner}/{name}/info/lfs/objects/verify", h.handle(h.chargeAPI, h.findRepo, h.verify))
	mux.Handle("POST /api/complete_multipart", h.handle(h.chargeAPI, h.completeParts))
	mux.Handle("GET /datasets/{owner}/{name}/resolve/{revision}/{path...}", h.handle(h.chargeResolve, h.findRepo, passGate, findCommit, h.resolve))
	mux.Handle("GET /api/resolve-cache/datasets/{owner}/{name}/{revision}/{path...}", h.handle(h.findRepo, passGate, findCommit, h.sendFromGit))
	mux.Handle("/", h.handle(func(*call) *refusal { return &refusal{http.StatusUnauthorized, "RepoNotFound", "Repository not found"} }))
	return mux
}

func (h *Hub) cdnRoutes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /{hash}", h.handle(h.checkSignature, h.sendBlob))
	mux.Handle("GET /xorbs/{hash}", h.handle(h.checkSignature, h.sendXorb))
	mux.Handle("PUT /{hash}", h.handle(h.countUpload, h.checkSignature, h.putBlob))
	mux.Handle("PUT /{hash}/{part}", h.handle(h.countUpload, h.checkSignature, h.putPart))
	return mux
}

func (h *Hub) chargeAPI(c *call) *refusal     { return h.charge(c.w, "api", &h.traffic.API) }
func (h *Hub) chargeResolve(c *call) *refusal { return h.charge(c.w, "resolvers", &h.traffic.Resolves) }

// charge counts a request against its quota, and refuses it if that is spent.
func (h *Hub) charge(w http.ResponseWriter, name string, count *int) *refusal {
	quota, window := cmp.Or(h.settings.Quota, 1e9), cmp.Or(h.settings.Window, 5*time.Minute)
	if time.Since(h.window) >= window {
		h.window, h.spent = time.Now(), map[string]int{}
	}
	h.spent[name]++
	w.Header().Set("RateLimit", fmt.Sprintf("%q;r=%d;t=%d", name, max(quota-h.spent[name], 0), (window-time.Since(h.window))/time.Second))
	w.Header().Set("RateLimit-Policy", fmt.Sprintf(`"fixed window";%q;q=%d;w=%d`, name, quota, window/time.Second))
	if h.spent[name] > quota {
		h.traffic.Limited++
		return &refusal{http.StatusTooManyRequests, "", "We had to rate limit you"}
	}
	*count++
	return nil
}

func (h *Hub) countUpload(c *call) *refusal {
	h.traffic.Uploads++
	h.traffic.Uploaded += int64(len(c.body))
	return nil
}

var (
	errBadToken = &refusal{http.StatusUnauthorized, "", "Invalid credentials in Authorization header"}
	errNoToken  = &refusal{http.StatusUnauthorized, "", "Invalid username or password."}
)

func (c *call) hasValidToken() bool {
	return slices.Contains([]string{"", Token, ReadToken, StrangerToken}, c.token)
}

func (c *call) isOwner() bool { return c.token == Token || c.token == ReadToken }

func describeAccount(c *call) *refusal {
	if c.token == "" || !c.hasValidToken() {
		return errBadToken
	}
	role := "write"
	if c.token == ReadToken {
		role = "read"
	}
	reply(c.w, object{"type": "user", "auth": object{"type": "access_token", "accessToken": object{"role": role}}})
	return nil
}

func (h *Hub) findRepo(c *call) *refusal {
	c.repo = h.repos[c.PathValue("owner")+"/"+strings.TrimSuffix(c.PathValue("name"), ".git")]
	hidden := c.repo == nil || c.repo.access == Private && !c.isOwner()
	switch {
	case !c.hasValidToken():
		return errBadToken
	case hidden && c.token == "":
		return errNoToken
	case hidden:
		return &refusal{http.StatusNotFound, "RepoNotFound", "Repository not found"}
	}
	return nil
}

func passGate(c *call) *refusal {
	switch {
	case c.repo.access != Gated || c.isOwner():
		return nil
	case c.token == "":
		return &refusal{http.StatusUnauthorized, "GatedRepo", "Access to this dataset is restricted"}
	}
	return &refusal{http.StatusForbidden, "GatedRepo", "You are not in the authorized list"}
}

func findCommit(c *call) *refusal {
	c.revision = cmp.Or(c.PathValue("revision"), "main")
	c.commit = c.repo.find(c.revision)
	if c.commit == nil {
		return &refusal{http.StatusNotFound, "RevisionNotFound", "Invalid rev id: " + c.revision}
	}
	return nil
}

func findBranch(c *call) *refusal {
	refused := findCommit(c)
	if refused == nil && strings.HasPrefix(c.commit.id, c.revision) {
		return &refusal{http.StatusNotFound, "RevisionNotFound", "Invalid rev id: " + c.revision}
	}
	return refused
}

func (c *call) createsPullRequest() bool { return c.URL.Query().Get("create_pr") == "1" }

func mayWrite(c *call) *refusal {
	switch c.token {
	case Token:
		return nil
	case "":
		return errNoToken
	case ReadToken:
		return &refusal{http.StatusForbidden, "", "Forbidden: you must use a write token to upload to a repository."}
	}
	for i, author := range c.repo.authors {
		if author == c.token && c.revision == pullRequestRef(i+1) {
			return nil
		}
	}
	if c.createsPullRequest() {
		return passGate(c)
	}
	return &refusal{http.StatusForbidden, "", "Forbidden: pass `create_pr=1` as a query parameter to create a Pull Request."}
}

func (h *Hub) hasRoom(*call) *refusal {
	if h.settings.Full {
		return &refusal{http.StatusForbidden, "", "Private repository storage limit reached, please upgrade your plan to increase your private storage limit"}
	}
	return nil
}
