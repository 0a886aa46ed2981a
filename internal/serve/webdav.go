package serve

import (
	"bufio"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"html"
	"io"
	"net/http"
	"slices"
	"strconv"

	"github.com/parquetfs/parquetfs/internal/naming"
)

// propfind is the body of a request. Without Prop, it asks for all properties.
type propfind struct {
	XMLName xml.Name `xml:"DAV: propfind"`
	Prop    struct {
		Names []struct{ XMLName xml.Name } `xml:",any"`
	} `xml:"DAV: prop"`
}

type property struct{ name, content string }

// sendProperties answers PROPFIND as it lists. x/net's webdav would hold the whole
// directory in memory, and pass over an entry that cannot be read.
func (x *exchange) sendProperties(e entry) error {
	depth := x.request.Header.Get("Depth")
	if depth != "0" && depth != "1" {
		x.Header().Set("Content-Type", "application/xml; charset=utf-8")
		x.WriteHeader(http.StatusForbidden)
		_, err := io.WriteString(x, xml.Header+`<D:error xmlns:D="DAV:"><D:propfind-finite-depth/></D:error>`)
		return err
	}
	var asked propfind
	if err := xml.NewDecoder(http.MaxBytesReader(x, x.request.Body, maxBody)).Decode(&asked); err != nil && !errors.Is(err, io.EOF) {
		return refusal{http.StatusBadRequest, "the body of the PROPFIND request is not valid: " + err.Error()}
	}
	const maxProperties = 100
	if len(asked.Prop.Names) > maxProperties {
		return refusal{http.StatusRequestEntityTooLarge, "ask for at most " + strconv.Itoa(maxProperties) + " properties"}
	}
	x.Header().Set("Content-Type", "application/xml; charset=utf-8")
	out := bufio.NewWriterSize(&lateHeader{x, http.StatusMultiStatus}, 32<<10)
	_, _ = out.WriteString(xml.Header + `<D:multistatus xmlns:D="DAV:">`)
	describe := func(e entry) error { return x.describe(out, e, &asked) }
	err := describe(e)
	if err == nil && e.isDir() && depth == "1" {
		err = x.each(e, describe)
	}
	if err != nil {
		return err
	}
	_, _ = out.WriteString("</D:multistatus>\n")
	return out.Flush()
}

// properties has only the type of an entry that cannot be read. A client then lists
// it, and meets the error when it fetches it.
func (x *exchange) properties(e entry) []property {
	known := []property{{"resourcetype", ""}}
	if e.isDir() {
		known[0].content = "<D:collection/>"
	}
	attr, err := x.tree.Stat(x.ctx, e.id)
	if err != nil {
		return known
	}
	known = append(known, property{"getlastmodified", attr.Mtime.UTC().Format(http.TimeFormat)})
	if e.isDir() {
		return known
	}
	return append(known, property{"getcontentlength", strconv.FormatInt(attr.Size, 10)}, property{"getetag", x.etag(attr)},
		property{"getcontenttype", cmp.Or(naming.TypeByName(e.path), unknownType)})
}

func (x *exchange) describe(out *bufio.Writer, e entry, asked *propfind) error {
	known, missing := x.properties(e), ""
	for _, wanted := range asked.Prop.Names {
		if name := wanted.XMLName; name.Space != "DAV:" || !slices.ContainsFunc(known, func(p property) bool { return p.name == name.Local }) {
			missing += "<" + name.Local + ` xmlns="` + html.EscapeString(name.Space) + `"/>`
		}
	}
	_, _ = fmt.Fprintf(out, "<D:response><D:href>%s</D:href><D:propstat><D:prop>", x.href(e.path, e.isDir()))
	for _, p := range known {
		_, _ = fmt.Fprintf(out, "<D:%s>%s</D:%[1]s>", p.name, p.content)
	}
	_, _ = out.WriteString("</D:prop><D:status>HTTP/1.1 200 OK</D:status></D:propstat>")
	if missing != "" {
		_, _ = fmt.Fprintf(out, "<D:propstat><D:prop>%s</D:prop><D:status>HTTP/1.1 404 Not Found</D:status></D:propstat>", missing)
	}
	_, err := out.WriteString("</D:response>\n")
	return err
}
