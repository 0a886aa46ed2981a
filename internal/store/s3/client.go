package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/store/remote"
)

type client struct {
	api *s3.Client
	// uploadClient is for uploads, where a server may rightly be silent for a while.
	uploadClient aws.HTTPClient
	timeout      time.Duration
	anonymous    bool
	granted      bool // its keys are not from the AWS settings
	notify       func(string)

	// What has been found out about the server.
	regions        sync.Map    // of the buckets that are not in the configured region
	hostStyle      atomic.Bool // it wants the bucket in the host name
	lacksCondition sync.Map    // of bool, by condition

	tagsUnread sync.Once
	notified   sync.Map // of the messages given to notifyOnce
}

// notifyOnce is for what both an upload and its dry run find.
func (c *client) notifyOnce(message string) {
	if _, wasSaid := c.notified.LoadOrStore(message, true); !wasSaid {
		c.notify(message)
	}
}

func connect(s *store.Store, access store.Access) (*client, error) {
	config := s.Config()
	settings, isAnonymous, err := loadSettings(s.Context(), access)
	if err != nil {
		return nil, err
	}
	timeout := cmp.Or(access.Timeout, config.Timeout)
	c := &client{timeout: timeout, notify: config.Notify, anonymous: isAnonymous, granted: access.Keys != nil}
	base, ok := settings.HTTPClient.(*awshttp.BuildableClient) // it has the user's CA bundle
	if !ok {
		base = awshttp.NewBuildableClient()
	}
	transport := remote.TuneTransport(base.GetTransport())
	if access.Proxy != nil {
		transport.Proxy = http.ProxyURL(access.Proxy)
	}
	withTimeout := func(timeout time.Duration) aws.HTTPClient {
		return boundedClient{remote.Of(s).Watch(transport, timeout)}
	}
	c.uploadClient = withTimeout(8 * timeout)
	c.api = s3.NewFromConfig(settings, func(o *s3.Options) {
		o.HTTPClient = withTimeout(timeout)
		o.Region = cmp.Or(o.Region, "us-east-1")
		o.BaseEndpoint = cmp.Or(optional(access.Endpoint), o.BaseEndpoint)
		o.UsePathStyle = o.BaseEndpoint != nil && !access.HostStyle
		o.APIOptions = append(o.APIOptions, signWithoutAcceptEncoding)
		if paysForRequests() {
			o.APIOptions = append(o.APIOptions, smithyhttp.SetHeaderValue("X-Amz-Request-Payer", "requester"))
		}
		// Many servers other than Amazon's reject the SDK's newer checksums.
		o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
	})
	return c, nil
}

// maxAnswer bounds all but an object's own bytes, since the SDK reads those answers whole.
const maxAnswer = 32 << 20

// boundedClient follows no redirect.
type boundedClient struct{ transport http.RoundTripper }

func (c boundedClient) Do(request *http.Request) (*http.Response, error) {
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return nil, &url.Error{Op: request.Method, Err: err}
	}
	if response.StatusCode >= http.StatusMultipleChoices || request.URL.Query().Get("x-id") != "GetObject" {
		response.Body = http.MaxBytesReader(nil, response.Body, maxAnswer)
	}
	return response, nil
}

// call runs an operation in the bucket's region and the server's style of address,
// which a refusal may reveal.
func call[In, Out any](ctx context.Context, c *client, bucket string, operation func(context.Context, In, ...func(*s3.Options)) (Out, error), input In, options ...func(*s3.Options)) (Out, error) {
	region := c.api.Options().Region
	if known, ok := c.regions.Load(bucket); ok {
		region = known.(string)
	}
	options = append(options, func(o *s3.Options) {
		o.Region, o.UsePathStyle = region, o.UsePathStyle && !c.hostStyle.Load() && !isDirectoryBucket(bucket)
	})
	output, err := operation(ctx, input, options...)
	if refusesPathStyle(err) {
		c.hostStyle.Store(true)
		output, err = operation(ctx, input, options...)
	}
	if response := responseOf(err); response != nil {
		if actual := response.Header.Get("X-Amz-Bucket-Region"); actual != "" && actual != region {
			region = actual
			c.regions.Store(bucket, region)
			output, err = operation(ctx, input, options...)
		}
	}
	return output, c.translate(err)
}

func responseOf(err error) *smithyhttp.Response {
	if failed, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && failed.Response != nil && failed.Response.Response != nil && failed.Response.StatusCode != 0 {
		return failed.Response
	}
	return nil
}

// translate keeps the status and S3's error code. The rest of the SDK's text
// holds URLs, and whatever a server repeats of a signed request.
func (c *client) translate(err error) error {
	if err == nil {
		return nil
	}
	if failed, ok := errors.AsType[*credentialsError](err); ok {
		return failed
	}
	if failed, ok := errors.AsType[*renewalError](err); ok {
		return failed
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return remote.NetworkErrorWith(failed.Err, "$AWS_CA_BUNDLE")
	}
	response := responseOf(err)
	if response == nil {
		return err
	}
	status := &remote.StatusError{Code: response.StatusCode, Header: response.Header}
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		status.Reason, status.Advice = api.ErrorCode(), fmt.Sprintf("S3 says %.60q", api.ErrorCode())
	} else if status.Code < http.StatusMultipleChoices {
		return remote.NetworkError(errors.New("the answer was cut short or is not S3's"))
	}
	switch {
	case status.Reason == "NoSuchBucket":
		status.Advice += ": check the bucket's name, and the endpoint"
	case status.Reason == "NoSuchKey":
		status.Advice += ": check the path"
	case status.Code != http.StatusForbidden && status.Code != http.StatusUnauthorized:
	case c.granted:
		status.Advice += ": check the S3 keys that the catalog hands out or that its settings have, and their rights"
	case c.anonymous:
		status.Advice += ", and there are no AWS credentials: log in, or set $AWS_PROFILE, or $AWS_ACCESS_KEY_ID and $AWS_SECRET_ACCESS_KEY"
	default:
		status.Advice += ": check the AWS credentials and their rights"
		if !paysForRequests() && status.Reason != "SignatureDoesNotMatch" && status.Reason != "InvalidAccessKeyId" {
			status.Advice += "; if the bucket is requester-pays and you accept its charges, set $AWS_REQUEST_PAYER to requester"
		}
	}
	return status
}

func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

func (c *client) Get(ctx context.Context, at key, byteRange, ifETag string) (*remote.Response, error) {
	input := &s3.GetObjectInput{Bucket: &at.Bucket, Key: &at.Key, Range: optional(byteRange), IfMatch: optional(ifETag)}
	output, err := call(ctx, c, at.Bucket, c.api.GetObject, input, func(o *s3.Options) { o.Retryer = aws.NopRetryer{} })
	if err != nil {
		return nil, err
	}
	response := &remote.Response{
		Body: output.Body, ContentRange: aws.ToString(output.ContentRange), Length: -1,
		ETag: aws.ToString(output.ETag), ModTime: aws.ToTime(output.LastModified),
	}
	if output.ContentLength != nil && *output.ContentLength >= 0 {
		response.Length = *output.ContentLength
	}
	return response, nil
}

func (c *client) head(ctx context.Context, at key, checksums types.ChecksumMode) (*s3.HeadObjectOutput, error) {
	input, pathStyle := &s3.HeadObjectInput{Bucket: &at.Bucket, Key: &at.Key, ChecksumMode: checksums}, c.api.Options().UsePathStyle && !c.hostStyle.Load()
	output, err := call(ctx, c, at.Bucket, c.api.HeadObject, input)
	if pathStyle && errors.Is(err, fs.ErrPermission) {
		// The answer to a HEAD has no body in which to ask for another style.
		if response, err := c.Get(ctx, at, "bytes=0-0", ""); err == nil {
			_ = response.Body.Close()
		}
		if c.hostStyle.Load() {
			return call(ctx, c, at.Bucket, c.api.HeadObject, input)
		}
	}
	return output, err
}

func (c *client) Head(ctx context.Context, at key) (etag, tag string, err error) {
	output, err := c.head(ctx, at, "")
	if err != nil {
		return "", "", err
	}
	return aws.ToString(output.ETag), output.Metadata[tagKey], nil
}

func (c *client) List(ctx context.Context, prefix key, visit func(key, etag string, size int64, modTime time.Time) bool) error {
	// Without the encoding, a key with a control character would break the XML.
	input := &s3.ListObjectsV2Input{Bucket: &prefix.Bucket, Prefix: &prefix.Key, EncodingType: types.EncodingTypeUrl}
	seen := map[string]bool{"": true}
	for {
		page, err := call(ctx, c, prefix.Bucket, c.api.ListObjectsV2, input)
		if err != nil {
			return err
		}
		for _, object := range page.Contents {
			key := aws.ToString(object.Key)
			if decoded, err := url.QueryUnescape(key); err == nil && page.EncodingType == types.EncodingTypeUrl {
				key = decoded
			}
			if !visit(key, aws.ToString(object.ETag), aws.ToInt64(object.Size), aws.ToTime(object.LastModified)) {
				return nil
			}
		}
		if !aws.ToBool(page.IsTruncated) {
			return nil
		}
		next := aws.ToString(page.NextContinuationToken)
		if seen[next] || len(seen) > maxListed/100 {
			return errors.New("the server cut the listing short and gave no way to continue it")
		}
		seen[next], input.ContinuationToken = true, &next
	}
}
