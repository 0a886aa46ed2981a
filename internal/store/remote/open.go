package remote

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/store"
)

// TailSize is how much of its end comes with opening a remote object. The
// footer is there, and usually the page index.
const TailSize = 256 << 10

// MaxSize is the greatest length that a server is believed to have a file of.
const MaxSize = 1 << 50

// Response is a successful answer to a GET.
type Response struct {
	Body         io.ReadCloser
	ContentRange string // "" if the server sent the whole object
	Length       int64  // of Body, or -1
	ETag         string
	ModTime      time.Time

	Header http.Header // nil from S3
	Hash   string      // of the content, if the server is known to give one
}

// Getter makes one attempt at a GET. byteRange is a Range header, and ifETag an
// If-Match header or "".
type Getter func(ctx context.Context, byteRange, ifETag string) (*Response, error)

// RangeHeader asks for the bytes from start up to end.
func RangeHeader(start, end int64) string { return fmt.Sprintf("bytes=%d-%d", start, end-1) }

// Extent says which bytes the body holds, and how many the object has. Without
// a range or a length, end and size are -1.
func (r *Response) Extent() (start, end, size int64, err error) {
	if r.ContentRange == "" {
		return 0, r.Length, r.Length, nil
	}
	if strings.HasSuffix(r.ContentRange, "/0") {
		return 0, 0, 0, nil // no range of an empty object is valid, so servers improvise
	}
	_, err = fmt.Sscanf(r.ContentRange, "bytes %d-%d/%d", &start, &end, &size)
	if err != nil || start < 0 || end < start || end >= size || size > MaxSize || r.Length >= 0 && r.Length != end+1-start {
		return 0, 0, 0, fmt.Errorf("the server sent an unusable Content-Range, %.80q", r.ContentRange)
	}
	return start, end + 1, size, nil
}

func isStrong(etag string) bool { return etag != "" && !strings.HasPrefix(etag, "W/") }

func (c *Client) newObject(location string, get Getter) *object {
	o := &object{client: c, get: get, location: location, info: store.Info{Location: store.Display(location)}}
	o.runs.budget = &c.ahead
	o.ctx, o.cancel = context.WithCancel(context.Background())
	return o
}

// Known is a version of a remote file that a listing has described.
type Known struct {
	store.Info
	// Scope is where Version names these bytes and no others: the file's own
	// location, or the repository that has it.
	Scope string
	// Unchanging says that the location names this version for ever, so that a
	// refusal is no sign of a change.
	Unchanging bool
}

// OpenKnown makes no request.
func (c *Client) OpenKnown(location string, get Getter, k Known) store.Object {
	o := c.newObject(location, get)
	k.Location = o.info.Location
	o.info, o.unchanging = k.Info, k.Unchanging
	o.setVersion(k.Scope, k.Version)
	return o
}

// OpenListed is Open for a version that a listing describes in full. If a file of that
// description has been opened before, it makes no request.
func (c *Client) OpenListed(location string, get Getter, description string, listed store.Info) (store.Object, error) {
	name := fmt.Sprintf("%q %q %d", location, description, listed.Size)
	if version, ok := strings.CutPrefix(string(c.Note(name)), fmt.Sprint(listed.Size, ":")); ok {
		listed.Version = version
		return c.OpenKnown(location, get, Known{Info: listed, Scope: location}), nil
	}
	o, err := c.Open(location, get, listed.ETag)
	if err == nil && o.Info().ETag == listed.ETag && o.Info().ModTime.Equal(listed.ModTime) {
		c.KeepNote(name, []byte(o.Info().Version))
	}
	return o, err
}

// Open learns an object's size and version, in one request if the server
// takes suffix ranges. ifETag is the version that was listed, or "".
func (c *Client) Open(location string, get Getter, ifETag string) (store.Object, error) {
	o := c.newObject(location, get)
	err := c.Retry(c.ctx, func() (bool, error) {
		response, err := requestTail(c.ctx, get, ifETag)
		if err != nil {
			return false, err
		}
		defer response.Body.Close()
		isFromS3 := response.Header == nil // behind a redirect, the ETag is another server's
		if ifETag != "" && response.ETag != "" && isFromS3 && store.BareETag(response.ETag) != store.BareETag(ifETag) {
			return false, store.ErrChanged
		}
		o.info, o.lastModified = store.Info{Location: store.Display(location), ETag: response.ETag}, response.ModTime
		if response.ContentRange == "" && (response.Length < 0 || response.Length > TailSize) {
			return false, o.keepWhole(response)
		}
		return false, o.keepTail(response)
	})
	if err != nil {
		o.cancel()
		return nil, store.Failure(location, err)
	}
	return o, nil
}

func requestTail(ctx context.Context, get Getter, ifETag string) (*Response, error) {
	response, err := get(ctx, fmt.Sprintf("bytes=-%d", TailSize), ifETag)
	if HasStatus(err, http.StatusBadRequest, http.StatusRequestedRangeNotSatisfiable, http.StatusNotImplemented) {
		response, err = get(ctx, RangeHeader(0, 1), ifETag)
		if HasStatus(err, http.StatusRequestedRangeNotSatisfiable) {
			// Only an empty object has no first byte.
			return get(ctx, "", ifETag)
		}
	}
	if err != nil {
		return nil, err
	}
	start, end, size, err := response.Extent()
	tail := max(size-TailSize, 0)
	if err == nil && (size < 0 || start == tail && end == size) {
		return response, nil
	}
	// Some servers, Azure's among them, honour only a range with both ends.
	_ = response.Body.Close()
	if err != nil {
		return nil, err
	}
	return get(ctx, RangeHeader(tail, size), ifETag)
}

// keepTail takes the version from the answer to requestTail, and caches its blocks.
func (o *object) keepTail(response *Response) error {
	start, end, size, err := response.Extent()
	if err != nil {
		return err
	}
	tail := make([]byte, min(end-start, TailSize))
	if _, err := io.ReadFull(response.Body, tail); err != nil {
		return CutShort(err)
	}
	o.info.Size = size
	// Many servers date and tag a file by the second, and some give all files one tag or
	// hash. The footer tells two versions apart even so.
	o.tail, o.tailSum = span{start, start + int64(len(tail))}, xxhash.Sum64(tail)
	content := cmp.Or(response.Hash, fmt.Sprintf("%s %x %x", o.info.ETag, size, o.tailSum))
	switch isWhole := int64(len(tail)) == size; {
	case response.Hash != "":
		o.setVersion(o.location, fmt.Sprintf("%s %x %x", content, o.tailSum, o.lastModified.Unix()))
	case !isWhole && (end < size || store.BareETag(o.info.ETag) == "" && o.lastModified.IsZero()):
		o.setVersion(o.location, rand.Text())
		content += o.client.salt // any other byte may have changed
	default:
		o.setVersion(o.location, fmt.Sprintf("%s %x", content, o.lastModified.Unix()))
	}
	o.info.ModTime = o.client.ModTime(o.location, o.lastModified, content)
	disk := o.client.disk.open(o.id)
	defer disk.close()
	for index := (start + blockSize - 1) / blockSize; index*blockSize < size; index++ {
		from := index*blockSize - start
		to := from + o.blockLength(index)
		if to > int64(len(tail)) {
			break
		}
		o.keep(disk, index, bytes.Clone(tail[from:to])) // so that no block keeps the others in memory
	}
	return nil
}

// keepWhole downloads an object into the caches, from a server that ignores Range.
func (o *object) keepWhole(response *Response) error {
	limit := o.client.config.DiskCacheSize
	o.setVersion(o.location, rand.Text())
	disk, content := o.client.disk.open(o.id), xxhash.New()
	defer disk.close()
	for index := int64(0); max(o.info.Size, response.Length) <= limit; index++ {
		data := make([]byte, blockSize)
		n := 0
		var err error
		// Unlike io.ReadFull, this tells the body's end from a cut.
		for n < blockSize && err == nil {
			var more int
			more, err = response.Body.Read(data[n:])
			n += more
		}
		if err != nil && !errors.Is(err, io.EOF) {
			return CutShort(err)
		}
		if n > 0 {
			o.keep(disk, index, data[:n])
			_, _ = content.Write(data[:n])
		}
		o.info.Size += int64(n)
		if err != nil {
			o.info.ModTime = o.client.ModTime(o.location, o.lastModified, fmt.Sprintf("%x", content.Sum64()))
			return nil
		}
	}
	return fmt.Errorf("the server ignores Range requests, and the file is larger than the %d MiB cache; raise %v, or download it and use the copy", limit>>20, setting.DiskCacheSize)
}

// setVersion gives the object its key in every cache. With the length in the key, a cached
// block is always as long as its place in the object.
func (o *object) setVersion(scope, version string) {
	o.info.Version = fmt.Sprintf("%d:%s", o.info.Size, version)
	o.id = idOf(scope, o.info.Version)
}

func (o *object) keep(disk *cachedObject, index int64, data []byte) {
	o.client.blocks.put(blockKey{o.id, index}, data)
	if disk.get(index, int64(len(data))) == nil {
		disk.put(index, data)
	}
}

// request starts a GET for bytes of the opened version, and skips to start.
// If-Match only saves a transfer: servers may ignore it, so the answer is
// checked regardless.
func (o *object) request(ctx context.Context, start, end int64) (io.ReadCloser, error) {
	ifETag := ""
	if isStrong(o.info.ETag) {
		ifETag = o.info.ETag
	}
	response, err := o.get(ctx, RangeHeader(start, end), ifETag)
	if !o.unchanging && HasStatus(err, http.StatusNotFound, http.StatusGone, http.StatusRequestedRangeNotSatisfiable) {
		err = store.ErrChanged
	}
	if err != nil {
		return nil, err
	}
	from, _, size, err := response.Extent()
	if err == nil && ifETag != "" && size == o.info.Size {
		err = o.checkDate(ctx, response.ModTime)
	}
	switch {
	case err != nil:
	case size >= 0 && size != o.info.Size, store.BareETag(response.ETag) != store.BareETag(o.info.ETag), ifETag == "" && !response.ModTime.Equal(o.lastModified):
		err = store.ErrChanged
	case from > start:
		err = fmt.Errorf("the server sent bytes from offset %d when asked for %d", from, start)
	default:
		_, err = io.CopyN(io.Discard, response.Body, start-from)
		if err == nil {
			return response.Body, nil
		}
		err = CutShort(err)
	}
	_ = response.Body.Close()
	return nil, err
}

// checkDate looks at the footer again when a server gives the same ETag another date.
// Mirrors do that to one version, and so does a server whose ETags mean nothing to two.
func (o *object) checkDate(ctx context.Context, date time.Time) error {
	if o.tail.end == 0 || date.IsZero() || o.lastModified.IsZero() || date.Equal(o.lastModified) || o.otherDate.Load() == date.Unix() {
		return nil
	}
	response, err := o.get(ctx, RangeHeader(o.tail.start, o.tail.end), "")
	if err != nil {
		return err
	}
	defer response.Body.Close()
	digest := xxhash.New()
	if _, err := io.CopyN(digest, response.Body, o.tail.end-o.tail.start); err != nil {
		return CutShort(err)
	}
	if digest.Sum64() != o.tailSum {
		return store.ErrChanged
	}
	o.otherDate.Store(date.Unix())
	return nil
}
