package s3

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"net/http"
	"path"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/parquetfs/parquetfs/internal/store"
)

var errNoConditions = errors.New("the server has no conditional writes, so of two writers one could overwrite the other unnoticed; " +
	"if nothing else writes this object, pass --risk-lost-updates")

// isUnsupported recognises a server that lacks a call or a header.
func isUnsupported(err error) bool {
	status, ok := errors.AsType[*store.StatusError](err)
	if !ok {
		return false
	}
	return status.Code == http.StatusNotImplemented || status.Code == http.StatusMethodNotAllowed || status.Code == http.StatusBadRequest &&
		(strings.Contains(status.Advice, `"NotImplemented"`) || strings.Contains(status.Advice, `"InvalidArgument"`))
}

type condition struct {
	bucket  string
	replace bool // If-Match, and otherwise If-None-Match
}

// CheckConditions passes a server that leaves the question open, as one does that
// lets us write a single key. The upload itself is still conditional.
func (c *client) CheckConditions(ctx context.Context, at key, replace bool) error {
	if c.api.Options().BaseEndpoint == nil {
		return nil // Amazon has them
	}
	lacks, known := c.lacksCondition.Load(condition{at.Bucket, replace})
	if !known {
		lacks = c.probe(ctx, at, replace)
		if err := ctx.Err(); err != nil {
			return err
		}
		c.lacksCondition.Store(condition{at.Bucket, replace}, lacks)
	}
	if lacks.(bool) {
		return errNoConditions
	}
	return nil
}

// probe reports whether a server rejects or ignores a condition. It tries one that
// must fail, on a key of its own beside the object, so most servers store nothing.
func (c *client) probe(ctx context.Context, beside key, replace bool) (lacks bool) {
	folder, _ := path.Split(beside.Key)
	at := key{Bucket: beside.Bucket, Key: folder + ".parquetfs-probe-" + rand.Text()}
	mayExist := false
	write := func(ifETag string) error {
		u := &upload{client: c, at: at, Upload: store.Upload{Body: strings.NewReader("?"), Size: 1, IfETag: ifETag}}
		parts, err := u.send(ctx, &s3.CreateMultipartUploadInput{Bucket: &at.Bucket, Key: &at.Key})
		if err != nil {
			return errors.New("the condition was not reached")
		}
		_, err = u.complete(ctx, parts, true)
		if _, refused := errors.AsType[*store.StatusError](err); !refused {
			mayExist = true
		}
		if err != nil {
			_ = u.abort(ctx, err)
		}
		return err
	}
	defer func() {
		if !mayExist {
			return
		}
		ctx, cancel := c.afterwards(ctx)
		defer cancel()
		if _, err := call(ctx, c, at.Bucket, c.api.DeleteObject, &s3.DeleteObjectInput{Bucket: &at.Bucket, Key: &at.Key}); err != nil && !errors.Is(err, fs.ErrNotExist) {
			c.notify("s3://" + at.Bucket + "/" + at.Key + " was a test of conditional writes, and can be removed: " + err.Error())
		}
	}()

	const stranger = `"00000000000000000000000000000000"`
	err := write(stranger)
	if isUnsupported(err) && !replace {
		err = write("") // some have If-None-Match alone
	}
	// Some look at a condition only if the object exists, as it now does.
	if err == nil && replace {
		err = write(stranger)
	} else if err == nil {
		err = write("")
	}
	return err == nil || isUnsupported(err)
}
