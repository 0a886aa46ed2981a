package store

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// Access says how to reach some objects in S3, where the user's AWS settings do not.
// Each zero value leaves that setting as it is.
type Access struct {
	Endpoint, Region, Profile string
	Proxy                     *url.URL
	HostStyle                 bool // the bucket goes in the host name
	Anonymous                 bool
	Timeout                   time.Duration
	// Keys is asked again once the last ones have expired.
	Keys func(context.Context) (Keys, error)
}

// Keys sign requests to S3.
type Keys struct {
	ID, Secret, SessionToken string
	Expires                  time.Time // zero if they last
}

// Grant makes the objects below a folder be reached in another way.
func (s *Store) Grant(folder string, a *Access) { s.grants.Store(strings.TrimRight(folder, "/"), a) }

// AccessTo returns what was granted for the nearest folder around a location, or nil.
func (s *Store) AccessTo(location string) *Access {
	for end := len(location); end > 0; end = strings.LastIndexByte(location[:end], '/') {
		if a, ok := s.grants.Load(location[:end]); ok {
			return a.(*Access)
		}
	}
	return nil
}

// A Signer is a Backend that can sign requests to other services of Amazon's.
type Signer interface {
	// Sign adds Signature Version 4 to a request that has no body.
	Sign(request *http.Request, service string, a *Access) error
}

// ErrNoKeys means that nothing is set up to sign a request with.
var ErrNoKeys = errors.New("there are no AWS credentials")

// Signer fails in a program that is built without S3.
func (s *Store) Signer() (Signer, error) {
	b, _ := s.Backend("s3://")
	signer, ok := b.(Signer)
	if !ok {
		return nil, errors.New("this program is built without the AWS SDK, so it cannot sign requests; use the parquetfs command")
	}
	return signer, nil
}
