package web

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/testutil"
)

// redirects answers in place of the network. It sends each host on to the next, and
// notes what that host was sent.
type redirects struct {
	next   map[string]string
	tokens []string
}

func (r *redirects) RoundTrip(request *http.Request) (*http.Response, error) {
	r.tokens = append(r.tokens, request.Header.Get("Authorization"))
	answer := httptest.NewRecorder()
	if next := r.next[request.URL.Host]; next != "" {
		http.Redirect(answer, request, "https://"+next+request.URL.Path, http.StatusTemporaryRedirect)
	}
	return answer.Result(), nil
}

func TestTheHubsShortNameGetsItsToken(t *testing.T) {
	for _, name := range []string{"PARQUETFS_TOKEN", "PARQUETFS_TOKEN_FILE", "HF_HUB_DISABLE_IMPLICIT_TOKEN"} {
		t.Setenv(name, "")
	}
	t.Setenv("HF_TOKEN", "x")
	hosts := &redirects{next: map[string]string{"hf.co": "huggingface.co", "huggingface.co": "cdn.hf.co"}}
	source := NewSource(store.New(store.Config{}), testutil.Must(Parse("https://hf.co/datasets/a/b/resolve/main/c.parquet")))
	source.transport, source.Token = hosts, BearerToken
	testutil.Must(source.Get(t.Context(), "", ""))
	if !slices.Equal(hosts.tokens, []string{"Bearer x", "Bearer x", ""}) {
		t.Errorf("the three hosts got %q", hosts.tokens)
	}
}

func TestHubTokenIsForTheHubAlone(t *testing.T) {
	home := t.TempDir()
	if err := os.WriteFile(filepath.Join(home, "token"), []byte("from-file\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"PARQUETFS_TOKEN", "PARQUETFS_TOKEN_FILE", "HF_TOKEN", "HF_TOKEN_PATH"} {
		t.Setenv(name, "")
	}
	t.Setenv("HF_HOME", home)
	want := func(location, want string) {
		t.Helper()
		if got, err := BearerToken(store.Origin(testutil.Must(url.Parse(location)))); got != want || err != nil {
			t.Errorf("%s gets %q, %v", location, got, err)
		}
	}
	want("https://HuggingFace.co:443/x", "from-file")
	t.Setenv("HF_TOKEN", "from-env")
	want("https://huggingface.co/x", "from-env")
	for _, other := range []string{"http://huggingface.co/", "https://huggingface.co:8443/", "https://huggingface.co.example/", "https://huggingface.co@example/", "http://hf.co/", "https://cdn.hf.co/"} {
		want(other, "")
	}
	t.Setenv("PARQUETFS_TOKEN", "ours")
	want("https://huggingface.co/x", "ours")
	t.Setenv("PARQUETFS_TOKEN", "secret\nmore")
	if _, err := BearerToken("https://huggingface.co"); err == nil || strings.Contains(err.Error(), "secret") {
		t.Errorf("a token of two lines gives %v", err)
	}
}
