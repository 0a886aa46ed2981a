package store_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/hubtest"
	"github.com/parquetfs/parquetfs/internal/testutil/storetest"
)

type referenceCase struct {
	ref, allow, mapping string
	literal             bool
	want                string // the content, "allow PREFIX", or "error TEXT"
}

func (c referenceCase) run(t *testing.T, root, from string, expand func(string) string) {
	t.Helper()
	policy := testutil.Must(store.NewPolicy(strings.Fields(expand(c.allow)), strings.Fields(expand(c.mapping))))
	o, err := storetest.NewStore(t, store.Config{}).Reference(policy, root, from, expand(c.ref), c.literal)
	var got string
	if forbidden, ok := errors.AsType[*store.ForbiddenError](err); ok {
		storetest.WantError(t, err, "option AllowExternal")
		got = "allow " + forbidden.Prefix
	} else if part, ok := strings.CutPrefix(c.want, "error "); ok {
		storetest.WantError(t, err, part)
		return
	} else if err == nil {
		got = string(testutil.Must(io.ReadAll(io.NewSectionReader(o, 0, o.Info().Size))))
	}
	if got != expand(c.want) {
		t.Errorf("%+v: got %q, %v", c, got, err)
	}
}

func TestLocalReferences(t *testing.T) {
	dir := testutil.Must(filepath.EvalSymlinks(t.TempDir()))
	for _, name := range []string{"set/top", "set/sub/a b", "set/sub/a%20b", "set/sub/100%", "set/sub/c%20d", "set-2/x", "pics/x", "pics/deep/y", "private/x"} {
		storetest.WriteFile(t, filepath.Join(dir, name), []byte(name))
	}
	for link, to := range map[string]string{
		"set/sub/in": "../top", "set/sub/abs": dir + "/set/top", "set/sub/out": "../../private/x", "set/sub/pics": dir + "/pics",
		"set/sub/loop": "loop", "pics/out": "../private", "alias": "pics", "set/sub/deep": "../../pics/deep", "set/sub/back": "deep/../x",
	} {
		testutil.Check(t, os.Symlink(to, filepath.Join(dir, link)))
	}
	testutil.Check(t, syscall.Mkfifo(dir+"/set/sub/pipe", 0o600))
	t.Chdir(dir)
	for _, c := range []referenceCase{
		{ref: "a%20b", want: "set/sub/a b"},
		{ref: "a%20b", literal: true, want: "set/sub/a%20b"},
		{ref: "./100%", want: "set/sub/100%"},
		{ref: "c%20d", want: "set/sub/c%20d"},
		{ref: "e%20f", want: "error e f: no such file"},
		{ref: "../top", want: "set/top"},
		{ref: "in", want: "set/top"},
		{ref: "abs", want: "set/top"},
		{ref: "absent", want: "error no such file"},
		{ref: "pipe", want: "error regular file"},
		{ref: "loop", want: "error too many levels"},
		{ref: "..", want: "error directory"},
		{ref: "a%00", want: "error invalid"},
		{ref: strings.Repeat("a", 20_000), want: "error limit"},

		{ref: "../../set-2/x", want: "allow $/set-2"},
		{ref: "%2e%2e%2f%2e%2e/private/absent", want: "allow $/private"},
		{ref: "$/set/top", want: "set/top"},
		{ref: "file://$/set/sub/a%20b", want: "set/sub/a b"},
		{ref: "$/set/../private/x", want: "allow $/private"},
		{ref: "$/set/sub/out", want: "allow $/private"},
		{ref: "file://$/pics/x", want: "allow $/pics"},
		{ref: "out", want: "allow $/private"},
		{ref: "pics/x", want: "allow $/pics"},

		{ref: "pics/x", allow: "pics", want: "pics/x"},
		{ref: "back", allow: "pics", want: "pics/x"},
		{ref: "file:$/pics/%78", allow: "$/pics/", literal: true, want: "pics/x"},
		{ref: "file://localhost$/pics/x", allow: "file://$/pics/x", want: "pics/x"},
		{ref: "$/alias/x", allow: "alias", want: "pics/x"},
		{ref: "$/pics/x", allow: "$/pic", want: "allow $/pics"},
		{ref: "$/pics/../private/x", allow: "$/pics", want: "allow $/private"},
		{ref: "$/pics/out/x", allow: "$/pics", want: "allow $/private"},
		{ref: "$/pics/out/x", allow: "/", want: "private/x"},

		{ref: "/home/me/x", mapping: "/home/me=pics", want: "allow $/pics"},
		{ref: "/home/me/x", mapping: "/home=private /home/me/=pics", allow: "pics", want: "pics/x"},
		{ref: "/home/me/top", mapping: "/home/me=set", want: "set/top"},
		{ref: "/home/me/in", mapping: "/home/me=", want: "set/top"},
		{ref: "/home/meg/x", mapping: "/home/me=pics", allow: "pics", want: "allow /home/meg"},
		{ref: `c:\My\deep\y`, mapping: `C:\My=pics`, allow: "pics", literal: true, want: "pics/deep/y"},
		{ref: "hdfs://node/d/x", mapping: "hdfs://node/d=pics", allow: "pics", want: "pics/x"},
		{ref: "hdfs://node/d/x", want: "error option MapExternal"},
	} {
		c.run(t, "set", "set/sub/t.parquet", strings.NewReplacer("$", dir).Replace)
	}
	referenceCase{ref: "$/pics/x", want: "pics/x"}.run(t, "alias", "alias/t.parquet", strings.NewReplacer("$", dir).Replace)
}

func TestRemoteReferences(t *testing.T) {
	t.Setenv("PARQUETFS_TOKEN", "secret")
	other := newServer(t, func(w http.ResponseWriter, r *http.Request) bool {
		if r.Header.Get("Authorization") != "" || !strings.HasPrefix(r.URL.Path, "/open/") {
			t.Errorf("another host was asked for %s with %v", r.URL, r.Header)
		}
		return r.URL.Path == "/open/leaves" && redirectTo(func(*http.Request) string { return "/closed/x?secret" })(w, r)
	})
	own := newServer(t, func(w http.ResponseWriter, r *http.Request) bool {
		if r.Header.Get("Authorization") != "Bearer secret" || !strings.HasPrefix(r.RequestURI, "/refs%2Fset/") {
			t.Errorf("the source's host was asked for %s with %v", r.URL, r.Header)
		}
		return r.URL.Path == "/refs/set/moved" && redirectTo(func(*http.Request) string { return other.URL + "/open/x" })(w, r)
	})
	own.put(t, "refs/set/a b", []byte("beside"))
	own.put(t, "refs/set/c%20d", []byte("literal"))
	other.put(t, "open/x", []byte("other"))
	from := own.URL + "/refs%2Fset/t.parquet"
	for _, c := range []referenceCase{
		{ref: "a%20b?v=1", want: "beside"},
		{ref: "d/../a b", literal: true, want: "beside"},
		{ref: "c%20d", want: "literal"},
		{ref: "OWN/refs%2Fset/a%20b", want: "beside"},
		{ref: "../x", want: "allow OWN/"},
		{ref: `..\x`, want: "allow OWN/refs%2Fset"},
		{ref: "/home/me/x", want: "allow /home/me"},
		{ref: "OTHER/open/x?secret", want: "allow OTHER/open"},
		{ref: "OTHER/open/x?secret", allow: "OTHER/open", want: "other"},
		{ref: "OTHER/opener/x", allow: "OTHER/open", want: "allow OTHER/opener"},
		{ref: "OTHER/open/%2e%2e/closed/x", allow: "OTHER/open", want: "allow OTHER/closed"},
		{ref: "OTHER/open/..%2Fclosed/x", allow: "OTHER/open", want: "allow OTHER/open/..%2Fclosed"},
		{ref: "OTHER/open/leaves", allow: "OTHER/open", want: "allow OTHER/closed"},
		{ref: "moved", want: "allow OTHER/open"},
		{ref: "moved", allow: "OTHER", want: "other"},
		{ref: "/home/me/x", mapping: "/home/me=OTHER/open", allow: "OTHER", want: "other"},
	} {
		c.run(t, store.Sibling(from, ""), from, strings.NewReplacer("OWN", own.URL, "OTHER", other.URL).Replace)
	}
}

func TestReferenceKeepsItsVersionAfterLeavingThePool(t *testing.T) {
	s, dir := storetest.NewStore(t, store.Config{}), t.TempDir()
	reference := func(ref string) (store.Object, error) { return s.Reference(nil, dir, dir+"/t", ref, false) }
	storetest.WriteFile(t, dir+"/a", []byte("old"))
	storetest.WriteFile(t, dir+"/b", nil)
	if first := testutil.Must(reference("a")); first != testutil.Must(reference("a")) {
		t.Error("the target was opened twice")
	}
	for i := range 8200 {
		testutil.Must(reference(fmt.Sprint(i, "/../b")))
	}
	replace(t, dir+"/a")
	_, err := reference("a")
	storetest.WantIs(t, err, store.ErrChanged)
}

func TestBadPolicy(t *testing.T) {
	for _, allow := range []string{"", "https://", "gs://bucket"} {
		_, err := store.NewPolicy([]string{allow}, nil)
		storetest.WantError(t, err, "option AllowExternal")
	}
	for _, mapping := range []string{"/a", "=/b", "/a=gs://bucket"} {
		_, err := store.NewPolicy(nil, []string{mapping})
		storetest.WantError(t, err, "option MapExternal")
	}
}

func TestHubReferences(t *testing.T) {
	hub, said := hubtest.Start(t), new(testutil.Notices)
	images := map[string][]byte{"img/a%20b.png": []byte("old")}
	for i := range 100 {
		images[fmt.Sprintf("img/%d.png", i)] = []byte{byte(i)}
	}
	old := hub.Push("main", images)
	hub.Push("main", map[string][]byte{"img/a%20b.png": []byte("new")})
	hub.Push("refs/convert/parquet", map[string][]byte{"c/partial-train/0000.parquet": nil, "c/partial-train/0001.parquet": nil, "beside.png": []byte("beside")})
	root := hubtest.URI + "@refs/convert/parquet/c"
	from := root + "/partial-train/0000.parquet"
	expand := strings.NewReplacer("URI", hubtest.URI, "OLD", old, "HUB", hub.URL).Replace
	for _, c := range []referenceCase{
		{ref: "URI@OLD/img/a%20b.png", want: "old"},
		{ref: "URI/img/a%20b.png", want: "new"},
		{ref: "HUB/datasets/owner/name/resolve/OLD/img/a%2520b.png", want: "old"},
		{ref: "../../beside.png", want: "beside"},
		{ref: "URI/img/absent.png", want: "error no such file"},
		{ref: "hf://datasets/owner/other@OLD/img/x.png", want: "allow hf://datasets/owner/other"},
		{ref: "URI/../other/x.png", want: "allow hf://datasets/owner/other"},
		{ref: "../../../other/x.png", want: "allow hf://datasets/owner/other"},
	} {
		c.run(t, root, from, expand)
	}
	t.Setenv("PARQUETFS_TOKEN", "secret-of-another-host")
	for _, c := range []referenceCase{
		{ref: "URI@OLD/img/a%20b.png", want: "allow URI"},
		{ref: "URI@OLD/img/a%20b.png", allow: "URI", want: "old"},
		{ref: "URI@OLD/img/a%20b.png", allow: "URI@main", want: "allow URI"},
		{ref: "hf://datasets/gone/name@OLD/img/a%20b.png", mapping: "hf://datasets/gone=hf://datasets/owner", allow: "URI", want: "old"},
	} {
		c.run(t, ".", "t.parquet", expand)
	}
	t.Setenv("PARQUETFS_TOKEN", "")

	s := storetest.NewStore(t, store.Config{Notify: said.Add})
	testutil.Must(s.List(root))
	hub.Traffic()
	for name := range images {
		testutil.Must(s.Reference(nil, root, from, hubtest.URI+"@"+old+"/"+name, true))
	}
	if traffic := hub.Traffic(); traffic.Resolves > 16 || traffic.API != 1 || said.Count("first 5 GB") != 1 {
		t.Errorf("the sizes of 101 files took %+v, and the notices are %q", traffic, said.String())
	}
}
