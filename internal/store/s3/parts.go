package s3

import (
	"context"
	"crypto/md5"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"hash/crc32"
	"io"
	"net/url"
	"sort"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"golang.org/x/sync/errgroup"

	"github.com/parquetfs/parquetfs/internal/store"
)

const (
	minPartSize   = 8 << 20
	maxParts      = 10_000 // S3's limit
	partsInFlight = 4
)

// sendParts makes all parts but the last the same size, which some servers demand.
func (u *upload) sendParts(ctx context.Context) ([]types.CompletedPart, error) {
	// One part needs no range, so there is nothing to check it against, and nothing to download.
	if u.CopyOf != "" && u.Size <= maxPutSize {
		whole := types.CompletedPart{PartNumber: aws.Int32(1)}
		if u.requestCopy(ctx, &whole, "") != nil {
			return []types.CompletedPart{whole}, nil
		}
		u.copyFailed.Store(true)
	}
	partSize := max(minPartSize, (u.Size+maxParts-1)/maxParts)
	parts := make([]types.CompletedPart, max((u.Size+partSize-1)/partSize, 1))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(partsInFlight)
	for i := range parts {
		parts[i].PartNumber = aws.Int32(int32(i + 1))
		group.Go(func() error {
			off := int64(i) * partSize
			return u.sendPart(ctx, &parts[i], off, min(partSize, u.Size-off))
		})
	}
	return parts, group.Wait()
}

func (u *upload) sendPart(ctx context.Context, part *types.CompletedPart, off, size int64) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	digest, crc := md5.New(), crc32.NewIEEE()
	if err := u.readInto(io.MultiWriter(digest, crc), off, size); err != nil {
		return err
	}
	input := &s3.UploadPartInput{
		Bucket: &u.at.Bucket, Key: &u.at.Key, UploadId: u.id, PartNumber: part.PartNumber,
		Body: io.NewSectionReader(u.Body, off, size), ContentLength: &size, ChecksumAlgorithm: u.checksum,
	}
	if u.checksum == types.ChecksumAlgorithmCrc32 {
		part.ChecksumCRC32 = aws.String(base64.StdEncoding.EncodeToString(crc.Sum(nil)))
		input.ChecksumCRC32 = part.ChecksumCRC32
	}
	// Content-MD5 is the one check in transit that every other server knows.
	if !isDirectoryBucket(u.at.Bucket) {
		input.ContentMD5 = aws.String(base64.StdEncoding.EncodeToString(digest.Sum(nil)))
	}
	if from, ok := u.sourceOf(off, size); ok && !u.copyFailed.Load() {
		if u.copyPart(ctx, part, from, size, hex.EncodeToString(digest.Sum(nil))) {
			return nil
		}
		u.copyFailed.Store(true)
	}
	output, err := call(ctx, u.client, u.at.Bucket, u.api.UploadPart, input, u.withUploadTimeout)
	if err == nil {
		part.ETag, part.ChecksumCRC32, part.ChecksumCRC32C = output.ETag, input.ChecksumCRC32, output.ChecksumCRC32C
		part.ChecksumCRC64NVME, part.ChecksumSHA1, part.ChecksumSHA256 = output.ChecksumCRC64NVME, output.ChecksumSHA1, output.ChecksumSHA256
	}
	return err
}

// sourceOf returns where the old object has a range of the new one.
func (u *upload) sourceOf(off, size int64) (from int64, ok bool) {
	i := sort.Search(len(u.copies), func(i int) bool { return u.copies[i].To+u.copies[i].Size >= off+size })
	if i == len(u.copies) || u.copies[i].To > off {
		return 0, false
	}
	return u.copies[i].From + off - u.copies[i].To, true
}

// copyPart has the server copy a part. After any failure the part is uploaded
// instead, and if the object has changed, the completion says so.
func (u *upload) copyPart(ctx context.Context, part *types.CompletedPart, from, size int64, md5Hex string) bool {
	crc := part.ChecksumCRC32
	output := u.requestCopy(ctx, part, fmt.Sprintf("bytes=%d-%d", from, from+size-1))
	if output == nil {
		return false
	}
	if crc != nil {
		return aws.ToString(part.ChecksumCRC32) == *crc
	}
	// An ETag that looks like an MD5 is one, except under a KMS key.
	etag := store.BareETag(*part.ETag)
	return strings.EqualFold(etag, md5Hex) || len(etag) != len(md5Hex) || strings.HasPrefix(string(output.ServerSideEncryption), "aws:kms")
}

// requestCopy returns nil if the server did not copy the range, which is "" for all.
func (u *upload) requestCopy(ctx context.Context, part *types.CompletedPart, byteRange string) *s3.UploadPartCopyOutput {
	source := strings.NewReplacer("+", "%20", "%2F", "/").Replace(url.QueryEscape(u.like.Bucket + "/" + u.like.Key))
	output, err := call(ctx, u.client, u.at.Bucket, u.api.UploadPartCopy, &s3.UploadPartCopyInput{
		Bucket: &u.at.Bucket, Key: &u.at.Key, UploadId: u.id, PartNumber: part.PartNumber,
		CopySource: &source, CopySourceIfMatch: &u.copiedETag, CopySourceRange: optional(byteRange),
	}, u.withUploadTimeout)
	if err != nil || output.CopyPartResult == nil || output.CopyPartResult.ETag == nil {
		return nil
	}
	result := output.CopyPartResult
	part.ETag, part.ChecksumCRC32, part.ChecksumCRC32C = result.ETag, result.ChecksumCRC32, result.ChecksumCRC32C
	part.ChecksumCRC64NVME, part.ChecksumSHA1, part.ChecksumSHA256 = result.ChecksumCRC64NVME, result.ChecksumSHA1, result.ChecksumSHA256
	return output
}
