package serve

import (
	"context"
	"crypto/subtle"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/parquetfs/parquetfs/internal/browse"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/task"
)

// exchange is a request and its answer.
type exchange struct {
	*Server
	*version // nil until the request has been admitted
	http.ResponseWriter
	request *http.Request
	ctx     context.Context
	path    string // in the tree
	state   state
	begun   bool // the status has been sent
}

// refusal is an error that is the client's to put right.
type refusal struct {
	status int
	reason string
}

func (r refusal) Error() string { return r.reason }

const (
	methods  = "OPTIONS, GET, HEAD, PROPFIND"
	htmlType = "text/html; charset=utf-8"
	// filePolicy is what a file of the table may load, in its sandbox.
	filePolicy = "default-src 'none'; img-src 'self' data:; media-src 'self'; style-src 'unsafe-inline'"
)

func (s *Server) answer(w http.ResponseWriter, r *http.Request) {
	x := &exchange{Server: s, ResponseWriter: w, request: r, ctx: r.Context(), state: parseState(r.URL.Query())}
	x.resetHeaders()
	if refused := x.admit(); refused != nil {
		http.Error(x, refused.reason, refused.status)
		return
	}
	if r.Method == http.MethodOptions {
		x.Header().Set("Allow", methods)
		x.Header().Set("DAV", "1")
		return
	}
	err := x.answerFromLatest()
	if errors.Is(err, store.ErrChanged) && !x.begun && r.Method != http.MethodPost {
		err = x.answerFromLatest()
	}
	if err != nil {
		x.fail(err)
	}
}

func (x *exchange) admit() *refusal {
	r := x.request
	var token string
	token, x.path, _ = strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	switch {
	case !x.isOurHost(r.Host):
		return &refusal{http.StatusMisdirectedRequest, "this server answers only to an IP address, localhost, its machine's name, or the host that it listens on; put one of those in the URL"}
	case r.Method == http.MethodOptions: // Windows asks about / before it tries the URL
		return nil
	case subtle.ConstantTimeCompare([]byte(token), []byte(x.token)) != 1:
		return &refusal{http.StatusNotFound, "use the whole URL that parquetfs serve printed"}
	case r.ContentLength > maxBody:
		return &refusal{http.StatusRequestEntityTooLarge, "the request is over the limit of 64 KiB; to set a long value, stop this server and use `parquetfs edit`"}
	}
	return nil
}

func (x *exchange) answerFromLatest() (err error) {
	// A browser says this when a person reloads the page.
	isReload := x.request.Method == http.MethodGet && x.wantsPage() && x.request.Header.Get("Cache-Control") != ""
	x.version, err = x.versions.acquire(isReload)
	if err != nil {
		return err
	}
	defer x.users.Done()
	x.resetHeaders()
	err = task.Catch(x.dispatch)
	if errors.Is(err, store.ErrChanged) {
		x.isGone.Store(true)
	}
	return err
}

func (x *exchange) wantsPage() bool {
	return strings.Contains(x.request.Header.Get("Accept"), "text/html")
}

func (x *exchange) dispatch() error {
	r := x.request
	isEdit := r.Method == http.MethodPost && x.editor != nil && strings.HasSuffix(r.URL.Path, "/")
	if !isEdit && r.Method != http.MethodGet && r.Method != http.MethodHead && r.Method != "PROPFIND" {
		return refusal{http.StatusMethodNotAllowed, "files cannot be written over HTTP or WebDAV; to edit them, mount the table"}
	}
	e, err := x.find(x.path)
	query := r.URL.Query()
	switch format := query.Get("format"); {
	case err != nil:
		return err
	case isEdit:
		return x.post(e)
	case r.Method == "PROPFIND":
		return x.sendProperties(e)
	case !e.isDir() && query.Has("thumbnail"):
		return x.sendThumbnail(e)
	case !e.isDir():
		return x.sendFile(e)
	case !strings.HasSuffix(r.URL.Path, "/"):
		http.Redirect(x, r, x.href(e.path, true)+encodeQuery(query), http.StatusMovedPermanently)
		return nil
	case format == "zip":
		return x.sendZip(e)
	case format == "json":
		return x.sendOverview(e)
	case format != "":
		return refusal{http.StatusBadRequest, "format must be zip or json"}
	case query.Has("changes") && x.editor != nil:
		return x.sendChanges()
	case query.Has("row"):
		return x.sendRow(e, query.Get("row"))
	}
	x.Header().Set("Vary", "Accept")
	if x.wantsPage() {
		return x.sendFolder(e)
	}
	return x.sendIndex(e)
}

// explain says what a client is to hear of an error. It gives no status if the client has gone.
func (x *exchange) explain(err error) refusal {
	refused, isRefusal := errors.AsType[refusal](err)
	_, isBadQuery := errors.AsType[browse.QueryError](err)
	switch {
	case isRefusal:
		return refused
	case isBadQuery:
		return refusal{http.StatusBadRequest, err.Error()}
	case isMissing(err):
		return refusal{http.StatusNotFound, err.Error()}
	case x.ctx.Err() != nil:
		return refusal{}
	}
	x.problem(err)
	return refusal{http.StatusInternalServerError, err.Error()}
}

func (x *exchange) fail(err error) {
	refused := x.explain(err)
	if x.begun || refused.status == 0 {
		// A broken connection, so that what was sent cannot pass for the whole.
		panic(http.ErrAbortHandler)
	}
	x.resetHeaders()
	if refused.status == http.StatusMethodNotAllowed {
		x.Header().Set("Allow", methods)
	}
	if x.wantsPage() {
		_ = x.sendFailure(refused) // nothing more can be said
		return
	}
	http.Error(x, refused.reason, refused.status)
}

// resetHeaders leaves only those that every answer has.
func (x *exchange) resetHeaders() {
	h := x.Header()
	clear(h)
	h.Set("Content-Security-Policy", "sandbox; "+filePolicy)
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Referrer-Policy", "no-referrer")
	h.Set("Cache-Control", "private, no-cache")
}

// WriteHeader comes after the reading, which is what tells that a table in a folder is encrypted.
func (x *exchange) WriteHeader(status int) {
	if x.version != nil && x.tree.Encrypted() {
		x.Header().Set("Cache-Control", "no-store")
	}
	x.begun = true
	x.ResponseWriter.WriteHeader(status)
}

// Write gives up on a client that has stopped reading.
func (x *exchange) Write(p []byte) (int, error) {
	if !x.begun {
		x.WriteHeader(http.StatusOK)
	}
	_ = http.NewResponseController(x.ResponseWriter).SetWriteDeadline(time.Now().Add(stallTimeout))
	n, err := x.ResponseWriter.Write(p)
	if err != nil {
		err = refusal{reason: err.Error()}
	}
	return n, err
}
