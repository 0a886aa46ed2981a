package s3

import (
	"context"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"golang.org/x/sync/errgroup"

	"github.com/parquetfs/parquetfs/internal/store"
)

const (
	tagKey        = "parquetfs-upload"
	minPartSize   = 8 << 20
	maxParts      = 10_000 // S3's limit
	partsInFlight = 4
)

// upload is one conditional write.
type upload struct {
	*client
	at          store.S3Key
	ifETag, tag string
	id          *string
}

func (c *client) Upload(ctx context.Context, at store.S3Key, r io.ReaderAt, size int64, ifETag, tag string) (string, error) {
	u := &upload{client: c, at: at, ifETag: ifETag, tag: tag}
	if etag, err := u.verdict(ctx); etag != "" || errors.Is(err, store.ErrConflict) {
		return etag, err
	}
	started, err := call(ctx, c, at.Bucket, c.api.CreateMultipartUpload, &s3.CreateMultipartUploadInput{
		Bucket: &at.Bucket, Key: &at.Key, Metadata: map[string]string{tagKey: tag},
		ContentType: aws.String("application/vnd.apache.parquet"),
	})
	if err != nil {
		return "", err
	}
	u.id = started.UploadId
	parts, err := u.sendParts(ctx, r, size)
	if err != nil {
		return "", u.abort(ctx, err)
	}
	// Looking again narrows the gap on a server that ignores the condition.
	if _, err := u.verdict(ctx); errors.Is(err, store.ErrConflict) {
		return "", u.abort(ctx, err)
	}
	etag, err := u.complete(ctx, parts)
	if err != nil {
		return u.settle(ctx, err)
	}
	return etag, nil
}

// verdict looks at the object. It returns its ETag if it is this upload's,
// ErrConflict if it is a stranger's, and neither if it is still the old one.
func (u *upload) verdict(ctx context.Context) (string, error) {
	etag, tag, err := u.Head(ctx, u.at)
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return "", err
	case tag == u.tag:
		return etag, nil
	case strings.Trim(etag, `"`) != strings.Trim(u.ifETag, `"`):
		return "", store.ErrConflict
	}
	return "", nil
}

func (u *upload) slowly(o *s3.Options) { o.HTTPClient = u.patient }

func (u *upload) sendParts(ctx context.Context, r io.ReaderAt, size int64) ([]types.CompletedPart, error) {
	partSize := max(minPartSize, (size+maxParts-1)/maxParts)
	parts := make([]types.CompletedPart, max((size+partSize-1)/partSize, 1))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(partsInFlight)
	for i := range parts {
		group.Go(func() (err error) {
			off := int64(i) * partSize
			parts[i], err = u.sendPart(ctx, int32(i+1), io.NewSectionReader(r, off, min(partSize, size-off)))
			return err
		})
	}
	return parts, group.Wait()
}

func (u *upload) sendPart(ctx context.Context, number int32, body *io.SectionReader) (types.CompletedPart, error) {
	part := types.CompletedPart{PartNumber: &number}
	if err := ctx.Err(); err != nil {
		return part, err
	}
	// Content-MD5 is the one check in transit that every server knows.
	digest := md5.New()
	if _, err := io.CopyN(digest, io.NewSectionReader(body, 0, body.Size()), body.Size()); err != nil {
		return part, fmt.Errorf("reading what is to be uploaded: %w", err)
	}
	output, err := call(ctx, u.client, u.at.Bucket, u.api.UploadPart, &s3.UploadPartInput{
		Bucket: &u.at.Bucket, Key: &u.at.Key, UploadId: u.id, PartNumber: &number,
		Body: body, ContentLength: aws.Int64(body.Size()),
		ContentMD5: aws.String(base64.StdEncoding.EncodeToString(digest.Sum(nil))),
	}, u.slowly)
	if err == nil {
		part.ETag = output.ETag
	}
	return part, err
}

func (u *upload) complete(ctx context.Context, parts []types.CompletedPart) (string, error) {
	input := &s3.CompleteMultipartUploadInput{
		Bucket: &u.at.Bucket, Key: &u.at.Key, UploadId: u.id, IfMatch: optional(u.ifETag),
		MultipartUpload: &types.CompletedMultipartUpload{Parts: parts},
	}
	if u.ifETag == "" {
		input.IfNoneMatch = aws.String("*")
	}
	output, err := call(ctx, u.client, u.at.Bucket, u.api.CompleteMultipartUpload, input, u.slowly)
	if err != nil {
		return "", err
	}
	if aws.ToString(output.ETag) == "" {
		return "", errors.New("the server did not confirm the upload")
	}
	return *output.ETag, nil
}

// settle finds out what a failed completion did. It may have succeeded and lost
// its answer, and then a retry fails its own condition. Aborting comes first, so
// that a completion that is still on its way cannot land after the look.
func (u *upload) settle(ctx context.Context, cause error) (string, error) {
	status, _ := errors.AsType[*store.StatusError](cause)
	refused := status != nil && status.Code == http.StatusPreconditionFailed
	cause = u.abort(ctx, cause)
	ctx, cancel := u.afterwards(ctx)
	defer cancel()
	etag, err := u.verdict(ctx)
	switch {
	case etag != "" || errors.Is(err, store.ErrConflict):
		return etag, err
	case refused && (err == nil || errors.Is(err, fs.ErrPermission)):
		return "", store.ErrConflict
	case err != nil:
		return "", errors.New("it is not known whether the upload took effect: " + cause.Error())
	}
	return "", fmt.Errorf("the upload failed and the object is unchanged, so try again: %w", cause)
}

// abort discards the parts, which S3 would otherwise keep and charge for, and
// returns cause.
func (u *upload) abort(ctx context.Context, cause error) error {
	ctx, cancel := u.afterwards(ctx)
	defer cancel()
	_, err := call(ctx, u.client, u.at.Bucket, u.api.AbortMultipartUpload, &s3.AbortMultipartUploadInput{Bucket: &u.at.Bucket, Key: &u.at.Key, UploadId: u.id})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w (the parts of upload %s could not be discarded: %s)", cause, aws.ToString(u.id), err.Error())
	}
	return cause
}

// afterwards gives cleaning up some time, even if the upload was cancelled.
func (u *upload) afterwards(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), 2*u.timeout)
}
