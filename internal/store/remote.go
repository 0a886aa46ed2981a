package store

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
)

// tailSize is how much of its end comes with opening a remote object. The
// footer is there, and usually the page index.
const tailSize = 256 << 10

// Response is a successful answer to a GET.
type Response struct {
	Body         io.ReadCloser
	ContentRange string // "" if the server sent the whole object
	Length       int64  // of Body, or -1
	ETag         string
	ModTime      time.Time

	header http.Header // nil from S3
	hash   string      // of the content, if the server is known to give one
}

// getter makes one attempt at a GET. byteRange is a Range header, and ifETag an
// If-Match header or "".
type getter func(ctx context.Context, byteRange, ifETag string) (*Response, error)

func rangeHeader(start, end int64) string { return fmt.Sprintf("bytes=%d-%d", start, end-1) }

// extent says which bytes the body holds, and how many the object has. Without
// a range or a length, end and size are -1.
func (r *Response) extent() (start, end, size int64, err error) {
	if r.ContentRange == "" {
		return 0, r.Length, r.Length, nil
	}
	if strings.HasSuffix(r.ContentRange, "/0") {
		return 0, 0, 0, nil // no range of an empty object is valid, so servers improvise
	}
	_, err = fmt.Sscanf(r.ContentRange, "bytes %d-%d/%d", &start, &end, &size)
	if err != nil || start < 0 || end < start || end >= size || size > 1<<60 || r.Length >= 0 && r.Length != end+1-start {
		return 0, 0, 0, fmt.Errorf("the server sent an unusable Content-Range, %.80q", r.ContentRange)
	}
	return start, end + 1, size, nil
}

func isStrong(etag string) bool { return etag != "" && !strings.HasPrefix(etag, "W/") }

func bareETag(etag string) string { return strings.Trim(strings.TrimPrefix(etag, "W/"), `"`) }

func (s *Store) newRemote(location string, get getter) *remoteObject {
	o := &remoteObject{store: s, get: get, location: location, info: Info{Location: Display(location)}}
	o.runs.maxWindow = s.readAheadLimit()
	o.ctx, o.cancel = context.WithCancel(context.Background())
	return o
}

// openRemote learns an object's size and version, in one request if the server
// takes suffix ranges. ifETag is the version that was listed, or "".
func (s *Store) openRemote(location string, get getter, ifETag string) (Object, error) {
	o := s.newRemote(location, get)
	err := s.retry(s.ctx, func() (bool, error) {
		response, err := requestTail(s.ctx, get, ifETag)
		if err != nil {
			return false, err
		}
		defer response.Body.Close()
		if ifETag != "" && response.ETag != "" && response.header == nil && bareETag(response.ETag) != bareETag(ifETag) {
			return false, ErrChanged
		}
		o.info, o.lastModified = Info{Location: Display(location), ETag: response.ETag}, response.ModTime
		if response.ContentRange == "" && (response.Length < 0 || response.Length > tailSize) {
			return false, o.keepWhole(response)
		}
		return false, o.keepTail(response)
	})
	if err != nil {
		o.cancel()
		return nil, failure(location, err)
	}
	return o, nil
}

func requestTail(ctx context.Context, get getter, ifETag string) (*Response, error) {
	response, err := get(ctx, fmt.Sprintf("bytes=-%d", tailSize), ifETag)
	if hasStatus(err, http.StatusBadRequest, http.StatusRequestedRangeNotSatisfiable, http.StatusNotImplemented) {
		response, err = get(ctx, rangeHeader(0, 1), ifETag)
		if hasStatus(err, http.StatusRequestedRangeNotSatisfiable) {
			// Only an empty object has no first byte.
			return get(ctx, "", ifETag)
		}
	}
	if err != nil {
		return nil, err
	}
	start, end, size, err := response.extent()
	tail := max(size-tailSize, 0)
	if err == nil && (size < 0 || start == tail && end == size) {
		return response, nil
	}
	// Some servers, Azure's among them, honour only a range with both ends.
	_ = response.Body.Close()
	if err != nil {
		return nil, err
	}
	return get(ctx, rangeHeader(tail, size), ifETag)
}

// keepTail takes the version from the answer to requestTail, and caches its blocks.
func (o *remoteObject) keepTail(response *Response) error {
	start, end, size, err := response.extent()
	if err != nil {
		return err
	}
	tail := make([]byte, min(end-start, tailSize))
	if _, err := io.ReadFull(response.Body, tail); err != nil {
		return cutShort(err)
	}
	o.info.Size = size
	// Many servers date and tag a file by the second. The footer tells two versions
	// from one second apart.
	content := cmp.Or(response.hash, fmt.Sprintf("%s %x %x", o.info.ETag, size, xxhash.Sum64(tail)))
	switch {
	case response.hash != "":
		o.setVersion(response.hash)
	case o.info.ETag == "" && o.lastModified.IsZero() && start > 0:
		o.setVersion(rand.Text())
		content += o.store.salt // any other byte may have changed
	default:
		o.setVersion(fmt.Sprintf("%s %x", content, o.lastModified.Unix()))
	}
	o.info.ModTime = o.store.times.modTime(o.location, o.lastModified, content)
	disk := o.store.disk.open(o.id)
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
func (o *remoteObject) keepWhole(response *Response) error {
	limit := o.store.config.DiskCacheSize
	o.setVersion(rand.Text())
	disk, content := o.store.disk.open(o.id), xxhash.New()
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
			return cutShort(err)
		}
		if n > 0 {
			o.keep(disk, index, data[:n])
			_, _ = content.Write(data[:n])
		}
		if o.info.Size += int64(n); err != nil {
			o.info.ModTime = o.store.times.modTime(o.location, o.lastModified, fmt.Sprintf("%x", content.Sum64()))
			return nil
		}
	}
	return fmt.Errorf("the server ignores Range requests, and the file is larger than the %d MiB cache; raise --disk-cache-size, or download it and use the copy", limit>>20)
}

func (o *remoteObject) setVersion(version string) {
	o.info.Version, o.id = version, idOf(o.location, version)
}

func (o *remoteObject) keep(disk *cachedObject, index int64, data []byte) {
	o.store.blocks.put(blockKey{o.id, index}, data)
	if disk.get(index, int64(len(data))) == nil {
		disk.put(index, data)
	}
}

// request starts a GET for bytes of the opened version, and skips to start.
// If-Match only saves a transfer: servers may ignore it, so the answer is
// checked regardless.
func (o *remoteObject) request(ctx context.Context, start, end int64) (io.ReadCloser, error) {
	ifETag := ""
	if isStrong(o.info.ETag) {
		ifETag = o.info.ETag
	}
	response, err := o.get(ctx, rangeHeader(start, end), ifETag)
	if !o.unchanging && hasStatus(err, http.StatusNotFound, http.StatusGone, http.StatusRequestedRangeNotSatisfiable) {
		err = ErrChanged
	}
	if err != nil {
		return nil, err
	}
	from, _, size, err := response.extent()
	switch {
	case err != nil:
	case size >= 0 && size != o.info.Size, bareETag(response.ETag) != bareETag(o.info.ETag), ifETag == "" && !response.ModTime.Equal(o.lastModified):
		err = ErrChanged
	case from > start:
		err = fmt.Errorf("the server sent bytes from offset %d when asked for %d", from, start)
	default:
		if _, err = io.CopyN(io.Discard, response.Body, start-from); err == nil {
			return response.Body, nil
		}
		err = cutShort(err)
	}
	_ = response.Body.Close()
	return nil, err
}
