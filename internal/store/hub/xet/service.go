package xet

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/parquetfs/parquetfs/internal/store/remote"
)

// A token is renewed this long before its end, so that it outlasts a request.
const renewalMargin = 2 * time.Minute

// Token is what the Hub hands out for its storage service, for about 15 minutes.
type Token struct {
	Secret  string `json:"accessToken"`
	Expires int64  `json:"exp"` // in Unix seconds
	URL     string `json:"casUrl"`
}

// Request is a call of the storage service.
type Request struct {
	Method, URL string
	Bearer      string
	Body        func() io.Reader // from its start, for each attempt; nil if there is none
	Size        int64
}

// Send makes a request, with any retries, and returns the answer's body. A refusal is
// a *remote.StatusError.
type Send func(context.Context, Request) ([]byte, error)

// service is the storage service, and the token for it.
type service struct {
	send      Send
	authorize func(context.Context) (Token, error)

	mu    sync.Mutex
	token Token
}

// get asks for what can only make an upload smaller, so a refusal is an empty answer.
func (s *service) get(ctx context.Context, path string) ([]byte, error) {
	return s.call(ctx, http.MethodGet, path, nil, 0)
}

func (s *service) post(ctx context.Context, path string, body func() io.Reader, size int64) error {
	_, err := s.call(ctx, http.MethodPost, path, body, size)
	return err
}

func (s *service) call(ctx context.Context, method, path string, body func() io.Reader, size int64) ([]byte, error) {
	var refused Token
	for {
		token, err := s.tokenOtherThan(ctx, refused)
		if err != nil {
			return nil, err
		}
		answer, err := s.send(ctx, Request{method, strings.TrimRight(token.URL, "/") + path, token.Secret, body, size})
		status, ok := errors.AsType[*remote.StatusError](err)
		switch {
		case ok && status.Code == http.StatusUnauthorized && refused == Token{}:
			refused = token
		case ok && method == http.MethodGet:
			return nil, nil
		default:
			return answer, err
		}
	}
}

// tokenOtherThan renews the token if it is near its end, or is the one that was refused.
func (s *service) tokenOtherThan(ctx context.Context, refused Token) (Token, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.token != refused && time.Until(time.Unix(s.token.Expires, 0)) > renewalMargin {
		return s.token, nil
	}
	token, err := s.authorize(ctx)
	if err == nil {
		s.token = token
	}
	return token, err
}
