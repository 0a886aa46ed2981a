package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

var contentTypes = map[string]string{".json": "application/json", ".md": "text/markdown; charset=utf-8", ".yaml": "application/yaml"}

// describe says what the new object is to be like. S3 carries nothing over from the
// one that it replaces, and would encrypt it under the bucket's default key.
func (u *upload) describe(ctx context.Context) (*s3.CreateMultipartUploadInput, error) {
	input := &s3.CreateMultipartUploadInput{Bucket: &u.at.Bucket, Key: &u.at.Key, Metadata: map[string]string{}}
	model := u.like
	if u.IfETag != "" {
		model = u.at
	}
	if model.Key != "" {
		if err := u.inherit(ctx, model, input); err != nil {
			return nil, fmt.Errorf("cannot keep the settings of %s: %w", path.Base(model.Key), err)
		}
	}
	// A hidden object does not know yet what it will be called.
	if input.ContentType == nil || u.CopyOf != "" && *input.ContentType == parquetType {
		input.ContentType = aws.String(cmp.Or(contentTypes[path.Ext(u.at.Key)], parquetType))
	}
	input.Metadata[tagKey] = u.Tag
	return input, nil
}

const parquetType = "application/vnd.apache.parquet"

func (u *upload) inherit(ctx context.Context, model key, input *s3.CreateMultipartUploadInput) error {
	old, err := u.head(ctx, model, types.ChecksumModeEnabled)
	if err != nil {
		return err
	}
	input.ServerSideEncryption, input.SSEKMSKeyId, input.BucketKeyEnabled = old.ServerSideEncryption, old.SSEKMSKeyId, old.BucketKeyEnabled
	// The SDK has no field for it, since Amazon does not tell.
	if raw, ok := awsmiddleware.GetRawResponse(old.ResultMetadata).(*smithyhttp.Response); ok {
		input.SSEKMSEncryptionContext = optional(raw.Header.Get("X-Amz-Server-Side-Encryption-Context"))
	}
	input.CacheControl, input.ContentDisposition, input.ContentLanguage = old.CacheControl, old.ContentDisposition, old.ContentLanguage
	input.Expires, input.WebsiteRedirectLocation = old.Expires, old.WebsiteRedirectLocation //nolint:staticcheck // the input takes no other form
	input.ContentType, input.ChecksumAlgorithm = old.ContentType, checksumOf(old)
	maps.Copy(input.Metadata, old.Metadata)
	if class := old.StorageClass; class == types.StorageClassGlacier || class == types.StorageClassDeepArchive {
		u.notifyOnce(fmt.Sprintf("the new s3://%s/%s is not put in the storage class %s as the old one was, since it could not be read there", model.Bucket, model.Key, class))
	} else {
		input.StorageClass = class
	}
	if model == u.at || u.IsMoved {
		inheritLocks(old, input)
	}
	input.ContentEncoding, err = encodingOf(old)
	if err != nil || isDirectoryBucket(model.Bucket) { // it has no tags or ACLs
		return err
	}
	if err := u.inheritTags(ctx, model, old, input); err != nil {
		return err
	}
	return u.inheritACL(ctx, model, input)
}

func inheritLocks(old *s3.HeadObjectOutput, input *s3.CreateMultipartUploadInput) {
	// A date that has passed is refused.
	if aws.ToTime(old.ObjectLockRetainUntilDate).After(time.Now()) {
		input.ObjectLockMode, input.ObjectLockRetainUntilDate = old.ObjectLockMode, old.ObjectLockRetainUntilDate
	}
	if old.ObjectLockLegalHoldStatus == types.ObjectLockLegalHoldStatusOn {
		input.ObjectLockLegalHoldStatus = old.ObjectLockLegalHoldStatus
	}
}

func checksumOf(old *s3.HeadObjectOutput) types.ChecksumAlgorithm {
	switch {
	case old.ChecksumSHA256 != nil:
		return types.ChecksumAlgorithmSha256
	case old.ChecksumSHA1 != nil:
		return types.ChecksumAlgorithmSha1
	case old.ChecksumCRC32C != nil:
		return types.ChecksumAlgorithmCrc32c
	case old.ChecksumCRC32 != nil:
		return types.ChecksumAlgorithmCrc32
	case old.ChecksumCRC64NVME != nil:
		return types.ChecksumAlgorithmCrc64nvme
	}
	return ""
}

func encodingOf(old *s3.HeadObjectOutput) (*string, error) {
	var kept []string
	for encoding := range strings.SplitSeq(aws.ToString(old.ContentEncoding), ",") {
		encoding = strings.TrimSpace(encoding)
		switch strings.ToLower(encoding) {
		case "", "aws-chunked": // how it was uploaded, which some servers keep as a label
		case "gzip", "x-gzip", "br", "zstd", "deflate", "compress":
			return nil, fmt.Errorf("its Content-Encoding is %s, which would not be true of the new bytes; remove the object or that header first", encoding)
		default:
			kept = append(kept, encoding)
		}
	}
	return optional(strings.Join(kept, ",")), nil
}

func (u *upload) inheritTags(ctx context.Context, model key, old *s3.HeadObjectOutput, input *s3.CreateMultipartUploadInput) error {
	// Not every server counts tags, and Amazon does only for those who may read them.
	tagging, err := call(ctx, u.client, model.Bucket, u.api.GetObjectTagging, &s3.GetObjectTaggingInput{Bucket: &model.Bucket, Key: &model.Key})
	switch {
	case err == nil:
		tags := url.Values{}
		for _, tag := range tagging.TagSet {
			tags.Set(aws.ToString(tag.Key), aws.ToString(tag.Value))
		}
		input.Tagging = optional(strings.ReplaceAll(tags.Encode(), "+", "%20"))
	case aws.ToInt32(old.TagCount) > 0:
		return fmt.Errorf("reading its tags needs s3:GetObjectTagging: %w", err)
	case errors.Is(err, fs.ErrPermission):
		u.tagsUnread.Do(func() {
			u.notify(fmt.Sprintf("if s3://%s/%s has tags, they are not kept: that needs s3:GetObjectTagging", model.Bucket, model.Key))
		})
	case !isUnsupported(err) && !errors.Is(err, fs.ErrNotExist):
		return err
	}
	return nil
}

func (u *upload) inheritACL(ctx context.Context, model key, input *s3.CreateMultipartUploadInput) error {
	acl, err := call(ctx, u.client, model.Bucket, u.api.GetObjectAcl, &s3.GetObjectAclInput{Bucket: &model.Bucket, Key: &model.Key})
	switch {
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("reading its ACL needs s3:GetObjectAcl: %w", err)
	case isUnsupported(err), errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	}
	owner := aws.ToString(cmp.Or(acl.Owner, &types.Owner{}).ID)
	grantees, isShared := map[types.Permission][]string{}, false
	for _, grant := range acl.Grants {
		to := cmp.Or(grant.Grantee, &types.Grantee{})
		grantee := fmt.Sprintf("id=%q", aws.ToString(to.ID))
		if to.URI != nil {
			grantee = fmt.Sprintf("uri=%q", *to.URI)
		} else if to.EmailAddress != nil {
			grantee = fmt.Sprintf("emailAddress=%q", *to.EmailAddress)
		}
		isShared = isShared || grantee != fmt.Sprintf("id=%q", owner)
		grantees[grant.Permission] = append(grantees[grant.Permission], grantee)
	}
	// The owner's alone is the default, and a bucket without ACLs refuses to be told it.
	if isShared {
		with := func(p types.Permission) *string { return optional(strings.Join(grantees[p], ", ")) }
		input.GrantFullControl, input.GrantRead = with(types.PermissionFullControl), with(types.PermissionRead)
		input.GrantReadACP, input.GrantWriteACP = with(types.PermissionReadAcp), with(types.PermissionWriteAcp)
	}
	return nil
}

// withRights adds what an upload needs, beyond the usual, to a refusal.
func withRights(err error, input *s3.CreateMultipartUploadInput) error {
	var rights []string
	if input.SSEKMSKeyId != nil {
		rights = append(rights, "kms:GenerateDataKey and kms:Decrypt for the KMS key "+*input.SSEKMSKeyId)
	}
	if input.Tagging != nil {
		rights = append(rights, "s3:PutObjectTagging for its tags")
	}
	if cmp.Or(input.GrantFullControl, input.GrantRead, input.GrantReadACP, input.GrantWriteACP) != nil {
		rights = append(rights, "s3:PutObjectAcl for its ACL")
	}
	if input.ObjectLockMode != "" || input.ObjectLockLegalHoldStatus != "" {
		rights = append(rights, "s3:PutObjectRetention and s3:PutObjectLegalHold for its lock")
	}
	if len(rights) == 0 || !errors.Is(err, fs.ErrPermission) {
		return err
	}
	return fmt.Errorf("%w. To keep the object's settings, you also need %s", err, strings.Join(rights, ", "))
}
