package s3

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

// describe says what the new object is to be like. S3 carries nothing over from the
// one that it replaces, and would encrypt it under the bucket's default key.
func (u *upload) describe(ctx context.Context) (*s3.CreateMultipartUploadInput, error) {
	input := &s3.CreateMultipartUploadInput{
		Bucket: &u.at.Bucket, Key: &u.at.Key, Metadata: map[string]string{},
		ContentType: aws.String("application/vnd.apache.parquet"),
	}
	if u.IfETag != "" {
		if err := u.inherit(ctx, input); err != nil {
			return nil, fmt.Errorf("finding the encryption, tags and metadata to keep: %w", err)
		}
	}
	input.Metadata[tagKey] = u.Tag
	return input, nil
}

func (u *upload) inherit(ctx context.Context, input *s3.CreateMultipartUploadInput) error {
	old, err := u.head(ctx, u.at)
	if err != nil {
		return err
	}
	input.ServerSideEncryption, input.SSEKMSKeyId, input.BucketKeyEnabled = old.ServerSideEncryption, old.SSEKMSKeyId, old.BucketKeyEnabled
	input.CacheControl, input.ContentDisposition, input.ContentLanguage = old.CacheControl, old.ContentDisposition, old.ContentLanguage
	input.Expires, input.WebsiteRedirectLocation = old.Expires, old.WebsiteRedirectLocation //nolint:staticcheck // the input takes no other form
	if old.ContentType != nil {
		input.ContentType = old.ContentType
	}
	maps.Copy(input.Metadata, old.Metadata)
	if class := old.StorageClass; class == types.StorageClassGlacier || class == types.StorageClassDeepArchive {
		u.notify(fmt.Sprintf("s3://%s/%s does not stay in the storage class %s, where it could not be read", u.at.Bucket, u.at.Key, class))
	} else {
		input.StorageClass = class
	}
	if isDirectoryBucket(u.at.Bucket) {
		return nil // it has no tags
	}
	// Not every server counts tags, and Amazon does only for those who may read them.
	tagging, err := call(ctx, u.client, u.at.Bucket, u.api.GetObjectTagging, &s3.GetObjectTaggingInput{Bucket: &u.at.Bucket, Key: &u.at.Key})
	switch {
	case err == nil:
		tags := url.Values{}
		for _, tag := range tagging.TagSet {
			tags.Set(aws.ToString(tag.Key), aws.ToString(tag.Value))
		}
		input.Tagging = optional(strings.ReplaceAll(tags.Encode(), "+", "%20"))
	case aws.ToInt32(old.TagCount) > 0:
		return fmt.Errorf("%w (keeping tags needs s3:GetObjectTagging)", err)
	case errors.Is(err, fs.ErrPermission):
		u.tagsUnread.Do(func() {
			u.notify(fmt.Sprintf("if s3://%s/%s has tags, they are not kept: that needs s3:GetObjectTagging", u.at.Bucket, u.at.Key))
		})
	case !isUnsupported(err) && !errors.Is(err, fs.ErrNotExist):
		return err
	}
	return nil
}

// withRights adds what an upload needs, beyond the usual, to a refusal.
func withRights(err error, input *s3.CreateMultipartUploadInput) error {
	if errors.Is(err, fs.ErrPermission) && input.SSEKMSKeyId != nil {
		err = fmt.Errorf("%w (keeping the KMS key %s needs kms:GenerateDataKey and kms:Decrypt)", err, *input.SSEKMSKeyId)
	}
	if errors.Is(err, fs.ErrPermission) && input.Tagging != nil {
		err = fmt.Errorf("%w (keeping tags needs s3:PutObjectTagging)", err)
	}
	return err
}
