package store

import (
	"net/url"
	"strings"
	"testing"
)

// These names are only parsed.
func TestARepositoryHasNoParent(t *testing.T) {
	for _, top := range []string{"hf://datasets/a/b", "hf://datasets/a/b@refs/pr/1"} {
		if got := Parent(Parent(Parent(top + "/data"))); got != top+"/" {
			t.Errorf("%s is above %s", got, top)
		}
	}
}

func TestHubNames(t *testing.T) {
	t.Setenv("HF_ENDPOINT", "http://127.0.0.1:9/mirror/")
	for location, want := range map[string]string{
		"https://huggingface.co/datasets/o/n":                                  "hf://datasets/o/n",
		"https://HF.co:443/datasets/o/n/?row=3#x":                              "hf://datasets/o/n",
		"https://huggingface.co/datasets/o/n/viewer/default/train":             "hf://datasets/o/n",
		"https://huggingface.co/datasets/o/n/tree/refs%2Fconvert%2Fparquet/c":  "hf://datasets/o/n@refs%2Fconvert%2Fparquet/c",
		"https://www.huggingface.co/datasets/o/n/blob/refs/pr/1/a%20b.parquet": "hf://datasets/o/n@refs%2Fpr%2F1/a b.parquet",
		"https://huggingface.co/o/n/tree/main":                                 "hf://models/o/n@main",
		"http://127.0.0.1:9/mirror/datasets/o/n":                               "hf://datasets/o/n",
		"https://huggingface.co/datasets/o/n/resolve/main/a.parquet":           "",
		"https://huggingface.co/api/datasets/o/n/parquet/c/train/0.parquet":    "",
		"https://huggingface.co/datasets/mnist/resolve/main/a.parquet":         "",
		"https://huggingface.co.example/datasets/o/n":                          "",
		"https://huggingface.co@example/datasets/o/n":                          "",
		"http://127.0.0.1:9/datasets/o/n":                                      "",
	} {
		if got := Canonical(location); got != want && (want != "" || got != location) {
			t.Errorf("%s is taken for %s", location, got)
		}
	}
	if p, _ := ParseHub("https://huggingface.co/datasets/o/n/resolve/main/a.parquet"); p.Endpoint != hubOrigin {
		t.Errorf("a resolve URL moves to %s", p.Endpoint)
	}
	for uri, want := range map[string][3]string{
		"hf://datasets/o/n@refs/convert/parquet": {"refs/convert/parquet", "", "n"},
		"hf://datasets/o/n@refs/pr/12/a@b/c%20d": {"refs/pr/12", "a@b/c%20d", "c%20d"},
		"hf://datasets/o/n@refs/heads/x":         {"refs", "heads/x", "x"},
		"HF://datasets/o/n@a%2Fb//d/":            {"a/b", "d", "d"},
	} {
		if p, err := ParseHub(uri); err != nil || [3]string{p.Revision, p.Path, Base(uri)} != want {
			t.Errorf("%s gives %+v, %v", uri, p, err)
		}
	}
}

func FuzzHubLocation(f *testing.F) {
	f.Setenv("HF_ENDPOINT", "http://127.0.0.1:9")
	for _, seed := range []string{"hf://datasets/o/n@refs/pr/1/a", "hf://o/n@a%2Fb", "hf://", "http://127.0.0.1:9/datasets/o/n/blob/main/a%20b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, location string) {
		_, _, _ = Base(location), Sibling(location, "x"), parseAddress(location, true).String()
		p, err := ParseHub(location)
		if err != nil || p.Endpoint != hubEndpoint() {
			return
		}
		if again, err := ParseHub(p.URI()); err != nil || again != p || p.address().String() != p.URI() {
			t.Errorf("%+v becomes %+v, %v", p, again, err)
		}
		if u, err := url.Parse(p.ResolveURL("c", p.Path)); err != nil || u.Host != "127.0.0.1:9" || !strings.HasSuffix(u.Path, "/resolve/c/"+p.Path) {
			t.Errorf("%+v is asked for at %v", p, u)
		}
	})
}
