package s3

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/logging"

	"github.com/parquetfs/parquetfs/internal/store"
)

// clientFor connects once for each access. nil stands for the user's AWS settings.
func (b *backend) clientFor(access *store.Access) (*client, error) {
	start, _ := b.clients.LoadOrStore(access, sync.OnceValues(func() (*client, error) {
		return connect(b.store, *cmp.Or(access, &store.Access{}))
	}))
	return start.(func() (*client, error))()
}

// Endpoint names the server in the user's AWS settings. It fetches no credentials.
func (b *backend) Endpoint() string {
	settings, err := config.LoadDefaultConfig(b.store.Context(), config.WithLogger(logging.Nop{}))
	if err != nil {
		return ""
	}
	return cmp.Or(aws.ToString(s3.NewFromConfig(settings).Options().BaseEndpoint), "Amazon S3")
}

// loadSettings puts an access over the user's AWS settings.
func loadSettings(ctx context.Context, a store.Access) (settings aws.Config, isAnonymous bool, err error) {
	options := []func(*config.LoadOptions) error{
		config.WithLogger(logging.Nop{}), config.WithRegion(a.Region), config.WithSharedConfigProfile(a.Profile),
	}
	switch {
	case a.Keys != nil:
		options = append(options, config.WithCredentialsProvider(grantedKeys(a.Keys)))
	case a.Anonymous:
		options = append(options, config.WithCredentialsProvider(aws.AnonymousCredentials{}))
	}
	settings, err = config.LoadDefaultConfig(ctx, options...)
	switch {
	case err != nil:
		return settings, false, fmt.Errorf("AWS settings: %w", err)
	case a.Keys != nil:
		return settings, false, nil
	case a.Anonymous || hasNoCredentials(ctx, settings.Credentials):
		settings.Credentials = aws.AnonymousCredentials{} // a public bucket needs none
		return settings, true, nil
	}
	settings.Credentials = checkedCredentials{settings.Credentials}
	return settings, false, nil
}

// grantedKeys is asked through the SDK's cache.
type grantedKeys func(context.Context) (store.Keys, error)

func (get grantedKeys) Retrieve(ctx context.Context) (aws.Credentials, error) {
	keys, err := get(ctx)
	if err != nil {
		return aws.Credentials{}, &renewalError{err}
	}
	return aws.Credentials{
		AccessKeyID: keys.ID, SecretAccessKey: keys.Secret, SessionToken: keys.SessionToken,
		CanExpire: !keys.Expires.IsZero(), Expires: keys.Expires,
	}, nil
}

// renewalError does not unwrap, so that a table that is gone never passes for a missing object.
type renewalError struct{ cause error }

func (e *renewalError) Error() string {
	return "its S3 credentials cannot be renewed: " + e.cause.Error()
}

func (b *backend) Sign(request *http.Request, service string, access *store.Access) error {
	c, err := b.clientFor(access)
	if err != nil {
		return err
	}
	if c.anonymous {
		return store.ErrNoKeys
	}
	ctx, options := request.Context(), c.api.Options()
	keys, err := options.Credentials.Retrieve(ctx)
	if err != nil {
		return err
	}
	noBody := fmt.Sprintf("%x", sha256.Sum256(nil))
	request.Header.Set("X-Amz-Content-Sha256", noBody)
	// Every other service escapes the path a second time.
	escapeOnce := func(o *v4.SignerOptions) { o.DisableURIPathEscaping = service == "s3" }
	return v4.NewSigner(escapeOnce).SignHTTP(ctx, keys, request, noBody, service, options.Region, time.Now())
}
