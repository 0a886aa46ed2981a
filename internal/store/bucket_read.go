package store

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync/atomic"
	"time"
)

var digestETag = regexp.MustCompile(`^[0-9a-f]{32}(-\d+)?$`)

// s3Hash returns what stands for an object's content, or "" if its ETag is not a
// digest, as that of a gateway to a filesystem may not be.
func s3Hash(etag string, size int64) string {
	if etag = bareETag(etag); digestETag.MatchString(etag) {
		return fmt.Sprintf("%s %x", etag, size)
	}
	return ""
}

// s3Source makes the requests for one object. A server may redirect them to a signed
// URL, which is used until it fails. The ETags there are not the bucket's.
type s3Source struct {
	store  *Store
	client S3
	at     S3Key
	signed atomic.Pointer[httpSource]
}

func (b *s3Source) get(ctx context.Context, byteRange, ifETag string) (*Response, error) {
	if signed := b.signed.Load(); signed != nil {
		response, err := signed.get(ctx, byteRange, "")
		if _, refused := errors.AsType[*StatusError](err); !refused || isBusy(err) {
			return response, err
		}
		ifETag = ""
	}
	response, err := b.client.Get(ctx, b.at, byteRange, ifETag)
	if status, ok := errors.AsType[*StatusError](err); ok && isRedirect(status.Code) {
		if u, invalid := parseHTTP(status.Header.Get("Location")); invalid == nil {
			signed := b.store.newHTTPSource(u)
			b.signed.Store(signed)
			return signed.get(ctx, byteRange, "")
		}
	}
	if err == nil {
		if _, _, size, err := response.extent(); err == nil {
			response.hash = s3Hash(response.ETag, size)
		}
	}
	return response, err
}

// listed describes an object of a listing. If that version is in the disk cache,
// opening it takes no request.
func (s s3Scheme) listed(client S3, at S3Key, etag string, size int64, lastModified time.Time) Listed {
	location, hash := "s3://"+at.Bucket+"/"+at.Key, s3Hash(etag, size)
	lastModified = lastModified.Truncate(time.Second)
	file := Listed{Size: size, ModTime: lastModified}
	if hash == "" || !strings.HasSuffix(at.Key, ".parquet") {
		file.Open = func() (Object, error) { return s.openS3(location, etag) }
		return file
	}
	file.ModTime = s.times.modTime(location, lastModified, hash)
	file.Open = func() (Object, error) {
		o := s.newRemote(location, (&s3Source{store: s.Store, client: client, at: at}).get)
		o.info.Size, o.info.ETag, o.info.ModTime = size, `"`+bareETag(etag)+`"`, file.ModTime
		o.setVersion(hash)
		disk, last := s.disk.open(o.id), (size-1)/blockSize
		defer disk.close()
		if disk.get(last, o.blockLength(last)) == nil {
			return s.openS3(location, etag)
		}
		return o, nil
	}
	return file
}
