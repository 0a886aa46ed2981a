package catalog_test

import (
	"bytes"
	"compress/gzip"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	_ "github.com/parquetfs/parquetfs/internal/store/s3"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/s3test"
)

// standIn is a REST catalog with one table, a.b."my table" in the warehouse "main", and the
// S3 server that has its files. It takes no request that the protocol does not describe.
type standIn struct {
	URL, Storage string

	mu sync.Mutex
	// admits says whether a request's login will do. By default any does.
	admits func(*http.Request) bool
	// quirk answers first, and reports whether it has.
	quirk func(http.ResponseWriter, *http.Request) bool
	// handOut gives the members of the table's answer besides its metadata.
	handOut func() string
	// storageKey is the only one that S3 takes, with this session token.
	storageKey, session string
	tokens              int // how many have been issued
}

const (
	standInTable = "iceberg://my_lake/a.b/my table"
	tablesPath   = "/base/v1/ware%2Fhouse/namespaces/a%1Fb/tables"
)

// startStandIn sets it up as the catalog my_lake. The AWS settings lead to a server without the table.
func startStandIn(t *testing.T) *standIn {
	s := &standIn{storageKey: "own-key", handOut: func() string { return `"config":{}` }}
	storage := s3test.StartFake(t, func(w http.ResponseWriter, r *http.Request) bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		isKnown := isSigned(r, s.storageKey, "eu-west-3", "s3") && r.Header.Get("X-Amz-Security-Token") == s.session
		return !isKnown && s3test.Refuse(w, http.StatusForbidden, "InvalidAccessKeyId")
	})
	s3test.StartFake(t, nil)
	dir := t.TempDir()
	put(t, dir, "x", dataFile(t, "a"))
	put(t, dir, "y", dataFile(t, "b"))
	writeIceberg(t, dir, manifestEntry{0, 1, "x", "1", "PARQUET", 1}, manifestEntry{0, 1, "y", "2", "PARQUET", 1})
	for _, name := range []string{"x", "y", "metadata/m.avro", "metadata/list.avro"} {
		storage.Put("table/"+name, testutil.Must(os.ReadFile(filepath.Join(dir, name))), nil)
	}
	zipped := testutil.Must(os.ReadFile(filepath.Join(dir, "metadata", "v1.gz.metadata.json")))
	metadata := testutil.Must(io.ReadAll(testutil.Must(gzip.NewReader(bytes.NewReader(zipped)))))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.quirk == nil || !s.quirk(w, r) {
			s.serve(w, r, metadata)
		}
	}))
	t.Cleanup(server.Close)
	s.URL, s.Storage = server.URL+"/base", storage.Endpoint

	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("PYICEBERG_HOME", "")
	put(t, home, ".pyiceberg.yaml", fmt.Sprintf(`catalog:
  My_Lake:
    URI: %s/
    warehouse: main
    s3.endpoint: %s
    s3.region: eu-west-3
    s3.access-key-id: own-key
    s3.secret-access-key: secret of own-key
  other:
    uri: thrift://127.0.0.1:9
`, s.URL, s.Storage))
	return s
}

func setting(t *testing.T, name, value string) { t.Setenv("PYICEBERG_CATALOG__MY_LAKE__"+name, value) }

func refuse(w http.ResponseWriter, code int, kind, message string) bool {
	w.WriteHeader(code)
	fmt.Fprintf(w, `{"error":{"code":%d,"type":%q,"message":%q}}`, code, kind, message)
	return true
}

func (s *standIn) serve(w http.ResponseWriter, r *http.Request, metadata []byte) {
	switch path := r.URL.EscapedPath(); {
	case r.Method == http.MethodPost && path == "/base/v1/oauth/tokens":
		s.issueToken(w, r)
	case r.Method != http.MethodGet:
		refuse(w, http.StatusMethodNotAllowed, "BadRequestException", "it is only read")
	case !strings.HasPrefix(path, "/base/v1/config") && !strings.HasPrefix(path, "/base/v1/ware%2Fhouse/"):
		http.NotFound(w, r)
	case s.admits != nil && !s.admits(r):
		refuse(w, http.StatusUnauthorized, "NotAuthorizedException", "not with "+r.Header.Get("Authorization"))
	case path == "/base/v1/config" && r.URL.RawQuery != "warehouse=main":
		refuse(w, http.StatusBadRequest, "BadRequestException", "no such warehouse")
	case path == "/base/v1/config":
		fmt.Fprint(w, `{"defaults":{"s3.region":"us-west-1"},"overrides":{"prefix":"ware%2Fhouse"}}`)
	case path == tablesPath:
		fmt.Fprint(w, `{"identifiers":[{"namespace":["a","b"],"name":"my table"}]}`)
	case path == tablesPath+"/my%20table" && r.Header.Get("X-Iceberg-Access-Delegation") == "vended-credentials":
		fmt.Fprintf(w, `{"metadata":%s,%s}`, metadata, s.handOut())
	case strings.HasPrefix(path, tablesPath+"/"):
		refuse(w, http.StatusNotFound, "NoSuchTableException", "no such table")
	default:
		refuse(w, http.StatusNotFound, "NoSuchNamespaceException", "no such namespace")
	}
}

func (s *standIn) issueToken(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	id, secret, isInHeader := r.BasicAuth()
	if !isInHeader {
		id, secret = r.PostFormValue("client_id"), r.PostFormValue("client_secret")
	}
	if r.PostFormValue("grant_type") != "client_credentials" || r.PostFormValue("scope") != "catalog" || id != "me" || secret != "hush" {
		w.WriteHeader(http.StatusUnauthorized)
		_ = json.NewEncoder(w).Encode(map[string]string{"error": "invalid_client", "error_description": "not with " + secret})
		return
	}
	s.tokens++
	fmt.Fprintf(w, `{"access_token":"issued-%d","token_type":"bearer","expires_in":3600}`, s.tokens)
}

var signature = regexp.MustCompile(`^AWS4-HMAC-SHA256 Credential=([^/]+)/([^,]+), SignedHeaders=([^,]+), Signature=(\w+)$`)

// isSigned checks Signature Version 4 as Amazon documents it, without the SDK. A key's
// secret is "secret of KEY".
func isSigned(r *http.Request, key, region, service string) bool {
	parts := signature.FindStringSubmatch(r.Header.Get("Authorization"))
	date := r.Header.Get("X-Amz-Date")
	if parts == nil || parts[1] != key || parts[2] != fmt.Sprintf("%.8s/%s/%s/aws4_request", date, region, service) {
		return false
	}
	path := r.URL.EscapedPath()
	if service != "s3" {
		path = strings.ReplaceAll(path, "%", "%25")
	}
	request := fmt.Sprintf("%s\n%s\n%s\n", r.Method, path, r.URL.Query().Encode())
	r.Header.Set("Host", r.Host)
	for name := range strings.SplitSeq(parts[3], ";") {
		request += name + ":" + r.Header.Get(name) + "\n"
	}
	request += "\n" + parts[3] + "\n" + r.Header.Get("X-Amz-Content-Sha256")
	sum := []byte("AWS4secret of " + key)
	text := fmt.Sprintf("AWS4-HMAC-SHA256\n%s\n%s\n%x", date, parts[2], sha256.Sum256([]byte(request)))
	for _, part := range append(strings.Split(parts[2], "/"), text) {
		mac := hmac.New(sha256.New, sum)
		mac.Write([]byte(part))
		sum = mac.Sum(nil)
	}
	return fmt.Sprintf("%x", sum) == parts[4]
}
