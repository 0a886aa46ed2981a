package remote

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/parquetfs/parquetfs/internal/store"
)

// StatusError is a server's refusal. It matches fs.ErrNotExist,
// fs.ErrPermission or ErrChanged where the status means that.
type StatusError struct {
	Code   int
	Header http.Header
	Reason string // the code by which the server names it; may be ""
	Advice string // what the user can do; may be ""
}

func (e *StatusError) Error() string {
	text := strings.TrimSpace(fmt.Sprintf("the server answered %d %s", e.Code, http.StatusText(e.Code)))
	if cause := e.Unwrap(); errors.Is(cause, store.ErrChanged) {
		return text + ": " + cause.Error()
	}
	if e.Advice != "" {
		text += "; " + e.Advice
	}
	return text
}

func (e *StatusError) Unwrap() error {
	switch e.Code {
	case http.StatusNotFound, http.StatusGone:
		return fs.ErrNotExist
	case http.StatusUnauthorized, http.StatusForbidden:
		return fs.ErrPermission
	case http.StatusPreconditionFailed:
		return store.ErrChanged
	}
	return nil
}

// retryAfter reads the header in both its forms, seconds and a date.
func (e *StatusError) retryAfter() time.Duration {
	value := e.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 64); err == nil {
		return time.Duration(min(seconds, 1<<31)) * time.Second
	}
	when, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	now, _ := http.ParseTime(e.Header.Get("Date")) // the server's clock, if it tells
	return when.Sub(cmp.Or(now, time.Now()))
}

var spentQuota = regexp.MustCompile(`;\s*r=0\s*;\s*t=(\d{1,9})\b|;\s*t=(\d{1,9})\s*;\s*r=0\b`)

// pause is how long until a quota that is spent is renewed, or 0 if the server does
// not say.
func (e *StatusError) pause() (longest time.Duration) {
	if e.Code != http.StatusTooManyRequests {
		return 0
	}
	for _, match := range spentQuota.FindAllStringSubmatch(strings.Join(e.Header.Values("RateLimit"), ","), -1) {
		seconds, _ := strconv.Atoi(match[1] + match[2])
		longest = max(longest, time.Duration(seconds+1)*time.Second) // it is rounded down
	}
	return cmp.Or(longest, max(e.retryAfter(), 0))
}

// HasStatus reports whether err is a server's refusal with one of the codes.
func HasStatus(err error, codes ...int) bool {
	status, ok := errors.AsType[*StatusError](err)
	return ok && slices.Contains(codes, status.Code)
}

// transientError is a fault on the way to the server. It does not unwrap, so
// that a cut connection never passes for io.EOF.
type transientError struct{ message string }

func (e *transientError) Error() string { return e.message }

// Transient makes an error one that Retry tries again after.
func Transient(err error) error { return &transientError{err.Error()} }

// NetworkError classifies the error of a request that got no answer. err must
// not hold the URL.
func NetworkError(err error) error { return NetworkErrorWith(err, "$SSL_CERT_FILE") }

// NetworkErrorWith is NetworkError for a client that has its own setting for the
// certificate authorities to trust.
func NetworkErrorWith(err error, authoritySetting string) error {
	_, untrusted := errors.AsType[x509.UnknownAuthorityError](err)
	_, invalid := errors.AsType[*tls.CertificateVerificationError](err)
	proxy, _ := errors.AsType[proxyRefusal](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	dns, _ := errors.AsType[*net.DNSError](err)
	op, _ := errors.AsType[*net.OpError](err)
	switch {
	case untrusted:
		return fmt.Errorf("%w; if a private authority signed it, set %s to the file of that authority's certificate", err, authoritySetting)
	case errors.Is(err, context.Canceled):
		return err
	case op != nil && op.Op == "proxyconnect":
		return &transientError{"cannot reach the proxy: " + WithoutQuotes(op.Err) + "; " + checkProxy}
	case proxy == http.StatusProxyAuthRequired, proxy == http.StatusForbidden:
		return proxy
	case invalid:
		return fmt.Errorf("%w; check the address, and this machine's clock", err)
	case notTLS:
		return errors.New("the server does not use TLS there; check the port, and whether the address should start with http://")
	case dns != nil && dns.IsNotFound:
		return fmt.Errorf("%w; %s", err, checkAddress(nil))
	case op != nil && op.Op == "dial":
		dialled, _ := op.Addr.(*net.TCPAddr)
		return &transientError{WithoutQuotes(err) + "; " + checkAddress(dialled)}
	case errors.Is(err, os.ErrDeadlineExceeded):
		return &transientError{"timed out waiting for the server, which is silent or sends under 1 KiB a second"}
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return &transientError{"the server closed the connection"}
	}
	return &transientError{WithoutQuotes(err)}
}

const checkProxy = "check the proxy's setting, such as $HTTPS_PROXY or $HTTP_PROXY"

// proxyRefusal is the status with which a proxy would not connect to a server.
type proxyRefusal int

func (p proxyRefusal) Error() string {
	return fmt.Sprintf("the proxy answered %d %s; %s", int(p), http.StatusText(int(p)), checkProxy)
}

// checkAddress names the variables that may have chosen a server which cannot be reached.
// dialled is nil if its address is not known.
func checkAddress(dialled *net.TCPAddr) string {
	advice := "check the address and the network"
	for _, name := range []string{"HF_ENDPOINT", "AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"} {
		endpoint, err := url.Parse(os.Getenv(name))
		if err != nil || endpoint.Host == "" {
			continue
		}
		if port := endpoint.Port(); dialled == nil || port == "" || port == strconv.Itoa(dialled.Port) {
			advice += fmt.Sprintf(" ($%s names %s)", name, endpoint.Host)
		}
	}
	return advice
}

// WithoutQuotes returns a message up to its first quotation. net/http and the AWS SDK quote
// URLs and malformed answers, which may hold secrets, and no field of their errors has the rest.
func WithoutQuotes(err error) string {
	message, _, _ := strings.Cut(err.Error(), `"`)
	return strings.TrimRight(message, ": ")
}

// CutShort classifies an error from reading an answer's body.
func CutShort(err error) error {
	return fmt.Errorf("the answer was cut short: %w", NetworkError(err))
}
