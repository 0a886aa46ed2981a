package s3

import (
	"cmp"
	"context"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/parquetfs/parquetfs/internal/store"
)

// maxPutSize is the most that S3 takes in one request, or copies in one.
const maxPutSize = 5 << 30

// putWhole sends the object in one request.
func (u *upload) putWhole(ctx context.Context, like *s3.CreateMultipartUploadInput, conditional bool) (string, error) {
	digest := md5.New()
	if err := u.readInto(digest, 0, u.Size); err != nil {
		return "", err
	}
	input := &s3.PutObjectInput{
		Bucket: like.Bucket, Key: like.Key, Body: io.NewSectionReader(u.Body, 0, u.Size), ContentLength: &u.Size,

		ServerSideEncryption: like.ServerSideEncryption, SSEKMSKeyId: like.SSEKMSKeyId, BucketKeyEnabled: like.BucketKeyEnabled,
		SSEKMSEncryptionContext: like.SSEKMSEncryptionContext, ChecksumAlgorithm: like.ChecksumAlgorithm,
		CacheControl: like.CacheControl, ContentDisposition: like.ContentDisposition, ContentEncoding: like.ContentEncoding,
		ContentLanguage: like.ContentLanguage, ContentType: like.ContentType, Expires: like.Expires,
		WebsiteRedirectLocation: like.WebsiteRedirectLocation, Metadata: like.Metadata, Tagging: like.Tagging, StorageClass: like.StorageClass,
		ObjectLockMode: like.ObjectLockMode, ObjectLockRetainUntilDate: like.ObjectLockRetainUntilDate, ObjectLockLegalHoldStatus: like.ObjectLockLegalHoldStatus,
		GrantFullControl: like.GrantFullControl, GrantRead: like.GrantRead, GrantReadACP: like.GrantReadACP, GrantWriteACP: like.GrantWriteACP,
	}
	if isDirectoryBucket(u.at.Bucket) {
		input.ChecksumAlgorithm = cmp.Or(input.ChecksumAlgorithm, types.ChecksumAlgorithmCrc32)
	} else {
		input.ContentMD5 = aws.String(base64.StdEncoding.EncodeToString(digest.Sum(nil)))
	}
	if conditional {
		input.IfMatch, input.IfNoneMatch = u.condition()
	}
	output, err := call(ctx, u.client, u.at.Bucket, u.api.PutObject, input, u.withUploadTimeout)
	if err != nil {
		return "", err
	}
	return confirmed(output.ETag)
}

func (u *upload) readInto(w io.Writer, off, size int64) error {
	if _, err := io.CopyN(w, io.NewSectionReader(u.Body, off, size), size); err != nil {
		return fmt.Errorf("reading what is to be uploaded: %w", err)
	}
	return nil
}

// remove deletes an object if it is still of one version. A missing one is no error.
func (c *client) remove(ctx context.Context, at key, ifETag string) error {
	input := &s3.DeleteObjectInput{Bucket: &at.Bucket, Key: &at.Key, IfMatch: optional(ifETag)}
	var err error
	if ifETag != "" {
		// Many servers ignore the condition on a deletion.
		var etag string
		etag, _, err = c.Head(ctx, at)
		if err == nil && store.BareETag(etag) != store.BareETag(ifETag) {
			return store.ErrConflict
		}
	}
	if err == nil {
		_, err = call(ctx, c, at.Bucket, c.api.DeleteObject, input)
	}
	if ifETag != "" && isUnsupported(err) {
		input.IfMatch = nil
		_, err = call(ctx, c, at.Bucket, c.api.DeleteObject, input)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case errors.Is(err, store.ErrChanged):
		return store.ErrConflict
	}
	return err
}
