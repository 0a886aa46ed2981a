package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/store/remote"
)

const tagKey = "parquetfs-upload"

// upload is one conditional write.
type upload struct {
	*client
	store.Upload
	at         key
	id         *string                 // nil unless it is in parts
	checksum   types.ChecksumAlgorithm // of its parts
	like       key                     // as Upload.Like, or the object that is replaced; it may be empty
	copiedETag string                  // of like, which has the copies
	copies     []sharedRange           // in order
	copyFailed atomic.Bool
	// unconditional goes on without the condition, if the server rejects it.
	unconditional bool
}

func (u *upload) run(ctx context.Context) (string, error) {
	if etag, err := u.checkTarget(ctx); etag != "" || errors.Is(err, store.ErrConflict) {
		return etag, err
	}
	inParts, err := u.chooseParts(ctx, u.IfETag != "")
	if err != nil {
		return "", err
	}
	input, err := u.describe(ctx)
	if err != nil {
		return "", err
	}
	finish := func(conditional bool) (string, error) { return u.putWhole(ctx, input, conditional) }
	if inParts {
		parts, err := u.send(ctx, input)
		if err != nil {
			return "", withRights(err, input)
		}
		// Looking again narrows the gap on a server that ignores the condition.
		if _, err := u.checkTarget(ctx); errors.Is(err, store.ErrConflict) {
			return "", u.abort(ctx, err)
		}
		finish = func(conditional bool) (string, error) { return u.complete(ctx, parts, conditional) }
	}
	if u.Guard != nil {
		if err := u.Guard(ctx); err != nil {
			return "", u.abort(ctx, err)
		}
	}
	etag, err := finish(true)
	if isUnsupported(err) {
		if !u.unconditional {
			return "", u.abort(ctx, fmt.Errorf("%w: %w", err, errNoConditions))
		}
		etag, err = finish(false)
	}
	if err != nil {
		return u.explainFailure(ctx, withRights(err, input))
	}
	return etag, nil
}

// dryRun starts an upload and gives it up, to find a refusal before there are edits to lose.
func (u *upload) dryRun(ctx context.Context, replace bool) error {
	if replace {
		u.like = u.at
	}
	if _, err := u.chooseParts(ctx, replace); err != nil {
		return err
	}
	input, err := u.describe(ctx)
	if err != nil {
		return err
	}
	if err := u.start(ctx, input); errors.Is(err, fs.ErrPermission) {
		return withRights(err, input)
	}
	_ = u.abort(ctx, context.Canceled) // it has no parts to be charged for
	return nil
}

func (u *upload) start(ctx context.Context, input *s3.CreateMultipartUploadInput) error {
	if isDirectoryBucket(u.at.Bucket) {
		input.ChecksumAlgorithm = cmp.Or(input.ChecksumAlgorithm, types.ChecksumAlgorithmCrc32)
	}
	started, err := call(ctx, u.client, u.at.Bucket, u.api.CreateMultipartUpload, input)
	if err == nil {
		u.id, u.checksum = started.UploadId, input.ChecksumAlgorithm
	}
	return err
}

// send starts the upload and sends its parts.
func (u *upload) send(ctx context.Context, input *s3.CreateMultipartUploadInput) ([]types.CompletedPart, error) {
	if err := u.start(ctx, input); err != nil {
		return nil, err
	}
	parts, err := u.sendParts(ctx)
	if err != nil {
		return nil, u.abort(ctx, err)
	}
	return parts, nil
}

// checkTarget looks at the object. It returns its ETag if it is this upload's,
// ErrConflict if it is another writer's, and neither if it is still the old one.
func (u *upload) checkTarget(ctx context.Context) (string, error) {
	etag, tag, err := u.Head(ctx, u.at)
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return "", err
	case tag == u.Tag:
		return etag, nil
	case store.BareETag(etag) != store.BareETag(u.IfETag):
		return "", store.ErrConflict
	}
	return "", nil
}

func (u *upload) withUploadTimeout(o *s3.Options) { o.HTTPClient = u.uploadClient }

func (u *upload) condition() (ifMatch, ifNoneMatch *string) {
	if u.IfETag == "" {
		return nil, aws.String("*")
	}
	return &u.IfETag, nil
}

func (u *upload) complete(ctx context.Context, parts []types.CompletedPart, conditional bool) (string, error) {
	input := &s3.CompleteMultipartUploadInput{
		Bucket: &u.at.Bucket, Key: &u.at.Key, UploadId: u.id,
		MultipartUpload: &types.CompletedMultipartUpload{Parts: parts},
	}
	if conditional {
		input.IfMatch, input.IfNoneMatch = u.condition()
	}
	output, err := call(ctx, u.client, u.at.Bucket, u.api.CompleteMultipartUpload, input, u.withUploadTimeout)
	if err != nil {
		return "", err
	}
	return confirmed(output.ETag)
}

func confirmed(etag *string) (string, error) {
	if aws.ToString(etag) == "" {
		return "", errors.New("the server did not confirm the upload")
	}
	return *etag, nil
}

// explainFailure finds out what a failed completion did. It may have succeeded and lost
// its answer, and then a retry fails its own condition. Aborting comes first, so
// that a completion that is still on its way cannot land after the look.
func (u *upload) explainFailure(ctx context.Context, cause error) (string, error) {
	status, _ := errors.AsType[*remote.StatusError](cause)
	refused := status != nil && status.Code == http.StatusPreconditionFailed
	cause = u.abort(ctx, cause)
	ctx, cancel := u.cleanupContext(ctx)
	defer cancel()
	etag, err := u.checkTarget(ctx)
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
	if u.id == nil {
		return cause
	}
	ctx, cancel := u.cleanupContext(ctx)
	defer cancel()
	_, err := call(ctx, u.client, u.at.Bucket, u.api.AbortMultipartUpload, &s3.AbortMultipartUploadInput{Bucket: &u.at.Bucket, Key: &u.at.Key, UploadId: u.id})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w (the parts of upload %s could not be discarded: %s)", cause, aws.ToString(u.id), err.Error())
	}
	return cause
}

// cleanupContext gives cleaning up some time, even if the upload was cancelled.
func (c *client) cleanupContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), 2*c.timeout)
}
