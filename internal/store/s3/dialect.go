package s3

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/ec2rolecreds"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/parquetfs/parquetfs/internal/store/remote"
)

// hasNoCredentials reports whether the SDK's chain came to its last link, an instance
// role, and there is none. Credentials that are set up but fail are another matter.
func hasNoCredentials(ctx context.Context, provider aws.CredentialsProvider) bool {
	if !aws.IsCredentialsProvider(provider, (*ec2rolecreds.Provider)(nil)) {
		return false
	}
	_, err := provider.Retrieve(ctx)
	return err != nil
}

// checkedCredentials makes a failure of the credentials recognisable. The next request tries
// again, so a mount recovers when its user logs in.
type checkedCredentials struct{ aws.CredentialsProvider }

type credentialsError struct{ cause string }

func (e *credentialsError) Error() string {
	return "the AWS credentials that are set up do not work (" + e.cause +
		"); renew them, as with `aws sso login`, or choose others with $AWS_PROFILE"
}

func (p checkedCredentials) Retrieve(ctx context.Context) (aws.Credentials, error) {
	credentials, err := p.CredentialsProvider.Retrieve(ctx)
	if err == nil {
		return credentials, nil
	}
	if _, ok := errors.AsType[*processcreds.ProviderError](err); ok {
		return credentials, &credentialsError{"credential_process failed"} // err may quote its output
	}
	return credentials, &credentialsError{fmt.Sprintf("%.300s", remote.WithoutQuotes(err))}
}

// paysForRequests is never guessed, since it costs the user money.
func paysForRequests() bool { return strings.EqualFold(os.Getenv("AWS_REQUEST_PAYER"), "requester") }

// signWithoutAcceptEncoding sets that header after signing, because Google Cloud
// Storage rewrites it before it checks the signature.
func signWithoutAcceptEncoding(stack *middleware.Stack) error {
	_, _ = stack.Finalize.Remove("DisableAcceptEncodingGzip") // not every operation has it
	return stack.Deserialize.Add(middleware.DeserializeMiddlewareFunc("AcceptIdentity",
		func(ctx context.Context, in middleware.DeserializeInput, next middleware.DeserializeHandler) (middleware.DeserializeOutput, middleware.Metadata, error) {
			if request, ok := in.Request.(*smithyhttp.Request); ok {
				request.Header.Set("Accept-Encoding", "identity")
			}
			return next.HandleDeserialize(ctx, in)
		}), middleware.After)
}

func codeOf(err error) string {
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		return api.ErrorCode()
	}
	return ""
}

// refusesPathStyle knows how Alibaba and Tencent ask for the bucket in the host name.
func refusesPathStyle(err error) bool {
	return codeOf(err) == "SecondLevelDomainForbidden" || codeOf(err) == "PathStyleDomainForbidden"
}

// isDirectoryBucket goes by the suffix that Amazon reserves for them.
func isDirectoryBucket(bucket string) bool { return strings.HasSuffix(bucket, "--x-s3") }
