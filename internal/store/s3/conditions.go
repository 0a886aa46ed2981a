package s3

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"path"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/store/remote"
)

var errNoConditions = setting.Errorf("the server has no conditional writes, so of two writers one could overwrite the other unnoticed; "+
	"if nothing else writes this object, pass %v", setting.Unconditional)

// isUnsupported recognises a server that lacks a call or a header.
func isUnsupported(err error) bool {
	status, ok := errors.AsType[*remote.StatusError](err)
	if !ok {
		return false
	}
	return status.Code == http.StatusNotImplemented || status.Code == http.StatusMethodNotAllowed || status.Code == http.StatusBadRequest &&
		(status.Reason == "NotImplemented" || status.Reason == "InvalidArgument")
}

type condition struct {
	bucket  string
	replace bool // If-Match, and otherwise If-None-Match
	inParts bool
}

// chooseParts says whether to upload in parts. That suits a large object, but some servers have
// conditions only on an upload in one request.
func (u *upload) chooseParts(ctx context.Context, replace bool) (inParts bool, err error) {
	isLarge := u.Size > minPartSize
	if u.unconditional || u.api.Options().BaseEndpoint == nil { // Amazon has them all
		return isLarge, nil
	}
	for _, inParts := range []bool{isLarge, !isLarge} {
		if !inParts && u.Size > maxPutSize {
			continue
		}
		wanted := condition{u.at.Bucket, replace, inParts}
		lacks, known := u.lacksCondition.Load(wanted)
		if !known {
			lacks = u.probe(ctx, u.at, wanted)
			if err := ctx.Err(); err != nil {
				return false, err
			}
			u.lacksCondition.Store(wanted, lacks)
		}
		if !lacks.(bool) {
			return inParts, nil
		}
	}
	return false, errNoConditions
}

// probe reports whether a server rejects or ignores a condition. It tries one that
// must fail, on a key of its own beside the object, so most servers store nothing.
// It passes a server that leaves the question open, as one does that lets us write a single
// key. The upload itself is still conditional.
func (c *client) probe(ctx context.Context, beside key, wanted condition) (lacks bool) {
	replace := wanted.replace
	folder, _ := path.Split(beside.Key)
	at := key{Bucket: beside.Bucket, Key: folder + ".parquetfs-probe-" + rand.Text()}
	mayExist := false
	write := func(ifETag string) error {
		u := &upload{client: c, at: at, Upload: store.Upload{Body: strings.NewReader("?"), Size: 1, IfETag: ifETag}}
		input := &s3.CreateMultipartUploadInput{Bucket: &at.Bucket, Key: &at.Key}
		var err error
		if wanted.inParts {
			parts, unsent := u.send(ctx, input)
			if unsent != nil {
				return errors.New("the condition was not reached")
			}
			_, err = u.complete(ctx, parts, true)
		} else {
			_, err = u.putWhole(ctx, input, true)
		}
		if _, refused := errors.AsType[*remote.StatusError](err); !refused {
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
		ctx, cancel := c.cleanupContext(ctx)
		defer cancel()
		if err := c.remove(ctx, at, ""); err != nil {
			c.notify("s3://" + at.Bucket + "/" + at.Key + " was a test of conditional writes, and can be removed: " + err.Error())
		}
	}()

	const wrongETag = `"00000000000000000000000000000000"`
	err := write(wrongETag)
	if isUnsupported(err) && !replace {
		err = write("") // some have If-None-Match alone
	}
	// Some look at a condition only if the object exists, as it now does.
	if err == nil && replace {
		err = write(wrongETag)
	} else if err == nil {
		err = write("")
	}
	return err == nil || isUnsupported(err)
}
