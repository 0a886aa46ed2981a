package serve

import (
	"cmp"
	"fmt"
	"io"
	"mime"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"

	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/task"
	"github.com/parquetfs/parquetfs/internal/view"
)

// etag changes whenever a file's bytes may have.
func (v *version) etag(a view.Attr) string {
	return fmt.Sprintf(`"%x"`, xxhash.Sum64String(fmt.Sprint(v.number, a.Ino, a.Size, a.Mtime.UnixNano())))
}

// mediaType reads the start of a file only if neither its row nor its name tells.
func (x *exchange) mediaType(e entry) string {
	origin, _ := x.tree.Origin(x.ctx, e.id) // reading the file says what is wrong
	mediaType := cmp.Or(cleanType(origin.ContentType), cleanType(naming.TypeByName(e.path)))
	if mediaType == "" {
		sniffed, _ := x.tree.Xattr(x.ctx, e.id, "user.mime_type")
		mediaType = cleanType(string(sniffed))
	}
	return cmp.Or(mediaType, unknownType)
}

const unknownType = "application/octet-stream"

// cleanType makes what a table says fit for a header, or gives "".
func cleanType(stored string) string {
	mediaType, parameters, err := mime.ParseMediaType(stored)
	if err != nil || mediaType == unknownType {
		return ""
	}
	// Markup names its own encoding.
	if strings.HasPrefix(mediaType, "text/") && mediaType != "text/html" && mediaType != "text/xml" {
		parameters["charset"] = cmp.Or(parameters["charset"], "utf-8")
	}
	return mime.FormatMediaType(mediaType, parameters)
}

func (x *exchange) sendFile(e entry) error {
	attr, err := x.tree.Stat(x.ctx, e.id)
	if err != nil {
		return err
	}
	mediaType := x.mediaType(e)
	if strings.HasPrefix(mediaType, "audio/") || strings.HasPrefix(mediaType, "video/") {
		// The browser's own player fetches the file again, which it may only from the file's origin.
		x.Header().Set("Content-Security-Policy", "sandbox allow-same-origin; "+filePolicy)
	}
	x.Header().Set("Content-Type", mediaType)
	x.Header().Set("ETag", x.etag(attr))
	content := &watched{content: view.Content(x.ctx, x.tree, e.id, attr.Size)}
	response := &lateHeader{exchange: x}
	http.ServeContent(response, x.request, "", attr.Mtime, io.NewSectionReader(content, 0, attr.Size))
	if failure := content.failure.Load(); failure != nil {
		return fmt.Errorf("%w", *failure) // wrapped, so that an errno is not taken for a missing file
	}
	response.begin()
	return nil
}

// watched keeps the error that ServeContent drops.
type watched struct {
	content io.ReaderAt
	failure atomic.Pointer[error]
}

func (w *watched) ReadAt(p []byte, off int64) (n int, err error) {
	// For several ranges, ServeContent reads on a goroutine of its own.
	err = task.Catch(func() (err error) {
		n, err = w.content.ReadAt(p, off)
		return err
	})
	if err != nil {
		w.failure.Store(&err)
	}
	return n, err
}

// lateHeader holds the status back until there are bytes to send, so that a file
// that cannot be read at all is an error with its reason.
type lateHeader struct {
	*exchange
	status int
}

func (l *lateHeader) WriteHeader(status int) { l.status = status }

func (l *lateHeader) begin() {
	if l.status != 0 {
		l.exchange.WriteHeader(l.status)
		l.status = 0
	}
}

func (l *lateHeader) Write(p []byte) (int, error) {
	l.begin()
	return l.exchange.Write(p)
}
