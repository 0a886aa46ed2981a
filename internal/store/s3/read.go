package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/store/remote"
	"github.com/parquetfs/parquetfs/internal/store/web"
)

const maxListed = 10_000_000

var digestETag = regexp.MustCompile(`^[0-9a-f]{32}(-\d+)?$`)

// contentHash returns what stands for an object's content, or "" if its ETag is not a
// digest, as that of a gateway to a filesystem may not be. Some give 32 zeros.
func contentHash(etag string, size int64) string {
	etag = store.BareETag(etag)
	if digestETag.MatchString(etag) && strings.Trim(etag[:32], etag[:1]) != "" {
		return fmt.Sprintf("%s %x", etag, size)
	}
	return ""
}

// source makes the requests for one object. A server may redirect them to a signed
// URL, which is used until it fails. The ETags there are not the bucket's.
type source struct {
	store  *store.Store
	client *client
	at     key
	signed atomic.Pointer[web.Source]
}

func (b *backend) getter(c *client, at key) remote.Getter {
	return (&source{store: b.store, client: c, at: at}).get
}

func (b *source) get(ctx context.Context, byteRange, ifETag string) (*remote.Response, error) {
	if signed := b.signed.Load(); signed != nil {
		response, err := signed.Get(ctx, byteRange, "")
		if _, refused := errors.AsType[*remote.StatusError](err); !refused || web.IsBusy(err) {
			return response, err
		}
		ifETag = ""
	}
	response, err := b.client.Get(ctx, b.at, byteRange, ifETag)
	if status, ok := errors.AsType[*remote.StatusError](err); ok && web.IsRedirect(status.Code) {
		if u, invalid := web.Parse(status.Header.Get("Location")); invalid == nil {
			signed := web.NewSource(b.store, u)
			b.signed.Store(signed)
			return signed.Get(ctx, byteRange, "")
		}
	}
	if err == nil {
		if _, _, size, err := response.Extent(); err == nil {
			response.Hash = contentHash(response.ETag, size)
		}
	}
	return response, err
}

// listed describes an object of a listing. Opening that version again takes no request.
func (b *backend) listed(client *client, at key, etag string, size int64, lastModified time.Time) store.Listed {
	location, hash := "s3://"+at.Bucket+"/"+at.Key, contentHash(etag, size)
	lastModified = lastModified.Truncate(time.Second)
	file := store.Listed{Size: size, ModTime: lastModified, ETag: `"` + store.BareETag(etag) + `"`}
	if hash == "" || !strings.HasSuffix(at.Key, ".parquet") {
		file.Open = func() (store.Object, error) { return b.open(location, etag) }
		return file
	}
	file.ModTime = remote.Of(b.store).ModTime(location, lastModified, hash)
	file.Open = func() (store.Object, error) {
		description := fmt.Sprint(aws.ToString(client.api.Options().BaseEndpoint), " ", hash, " ", lastModified.Unix())
		o, err := remote.Of(b.store).OpenListed(location, b.getter(client, at), description, store.Info{Size: size, ETag: file.ETag, ModTime: file.ModTime})
		if errors.Is(err, fs.ErrNotExist) {
			err = store.Failure(location, store.ErrChanged)
		}
		if err != nil {
			return nil, err
		}
		return object{o, b, at}, nil
	}
	return file
}

func (b *backend) Open(location string, _ *store.Referral) (store.Object, error) {
	return b.open(location, "")
}

func (b *backend) open(location, ifETag string) (store.Object, error) {
	client, at, err := b.locate(location)
	if err == nil && at.isFolder() {
		err = store.ErrIsDir
	}
	if err != nil {
		return nil, failure(location, err)
	}
	o, err := remote.Of(b.store).Open(location, b.getter(client, at), ifETag)
	if err == nil {
		o = object{o, b, at}
	}
	if ifETag != "" {
		if errors.Is(err, fs.ErrNotExist) {
			err = failure(location, store.ErrChanged)
		}
		return o, err
	}
	// A prefix is no object. S3 says 403 for that under a policy that covers
	// only the keys below it, and some servers show it as an empty object.
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || err == nil && o.Info().Size == 0 {
		isPrefix := false
		_ = client.List(b.store.Context(), at.asFolder(), func(string, string, int64, time.Time) bool {
			isPrefix = true
			return false
		})
		if isPrefix {
			return nil, failure(location, store.ErrIsDir)
		}
	}
	return o, err
}

func (b *backend) List(location string) ([]store.Listed, error) {
	client, at, err := b.locate(location)
	if err != nil {
		return nil, failure(location, err)
	}
	at = at.asFolder()
	var found []store.Listed
	var invalid error
	exists := at.Key == ""
	err = client.List(b.store.Context(), at, func(name, etag string, size int64, modTime time.Time) bool {
		exists = true
		if size < 0 || size > remote.MaxSize || len(found) == maxListed {
			invalid = fmt.Errorf("its listing gives %.200q an impossible length, or is over the limit of %d objects", name, maxListed)
			return false
		}
		path := strings.TrimPrefix(name, at.Key)
		// A doubled slash is legal in a key, but would be a folder with no name.
		segments := strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
		if !strings.HasSuffix(name, "/") {
			file := b.listed(client, key{at.Bucket, name}, etag, size, modTime)
			file.Path = strings.Join(segments, "/")
			found = append(found, file)
		}
		return true
	})
	err = cmp.Or(err, invalid)
	if err == nil && !exists {
		err = fmt.Errorf("%w; check the path", fs.ErrNotExist)
	}
	if err != nil {
		return nil, failure(location, err)
	}
	store.SortListed(found)
	return found, nil
}
