package web

import (
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/testutil"
)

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
	for _, other := range []string{"http://huggingface.co/", "https://huggingface.co:8443/", "https://huggingface.co.example/", "https://huggingface.co@example/"} {
		want(other, "")
	}
	t.Setenv("PARQUETFS_TOKEN", "ours")
	want("https://huggingface.co/x", "ours")
	t.Setenv("PARQUETFS_TOKEN", "secret\nmore")
	if _, err := BearerToken("https://huggingface.co"); err == nil || strings.Contains(err.Error(), "secret") {
		t.Errorf("a token of two lines gives %v", err)
	}
}
