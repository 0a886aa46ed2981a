package main

import (
	"bytes"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
	"github.com/parquetfs/parquetfs/internal/testutil/hubtest"
)

// startFruitHub starts a Hub that has the dataset of fruit, and logs in as its owner.
func startFruitHub(t *testing.T) (*hubtest.Hub, *clitest.CLI) {
	hub := hubtest.Start(t)
	t.Setenv("HF_TOKEN", hubtest.Token)
	hub.PushFolder("main", testutil.Testdata("edits", "fruit"))
	return hub, clitest.New(t)
}

// withToken returns a CLI that shares all but the token.
func withToken(cli *clitest.CLI, token string) *clitest.CLI {
	other := *cli
	other.Env = append(slices.Clone(cli.Env), "HF_TOKEN="+token)
	return &other
}

func wantRefusal(t *testing.T, r clitest.Result, words string) {
	t.Helper()
	if r.Status == 0 || !strings.Contains(r.Stderr, words) || strings.Contains(r.Stderr, "secret") {
		t.Errorf("status %d and %q, want a refusal with %q", r.Status, r.Stderr, words)
	}
}

func wantCommits(t *testing.T, hub *hubtest.Hub, repo string, titles ...string) {
	t.Helper()
	if got := hub.Log(repo, "main"); !slices.Equal(got, titles) {
		t.Errorf("%s has the commits %q, want %q", repo, got, titles)
	}
}

func TestPackCreatesAPrivateDataset(t *testing.T) {
	hub, cli := startFruitHub(t)
	const repo, uri = "owner/new", "hf://datasets/owner/new"
	cli.Must("extract", "--name", "{label}/{name}", hubtest.URI+"/data/train-00000-of-00001.parquet", "photos")
	pack := []string{"pack", "--format", "hub", "photos"}
	wantRefusal(t, withToken(cli, "").Run(append(pack, uri)...), "hf auth login")
	wantRefusal(t, withToken(cli, hubtest.ReadToken).Run(append(pack, uri)...), "the token may only read")
	wantRefusal(t, cli.Run(append(pack, "hf://datasets/other/new")...), "check the owner's name")
	wantRefusal(t, cli.Run(append(pack, uri+"@dev")...), "no such repository")
	wantRefusal(t, cli.Run("pack", "photos", uri), "name a file in it")
	wantCommits(t, hub, repo)

	hub.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.URL.Path == "/api/repos/create" && hub.Files(repo, "main") == nil {
			hubtest.DropAnswer(r, next)
		}
		next.ServeHTTP(w, r)
	})
	if said := cli.Must(append(pack, uri)...).Stderr; !strings.Contains(said, "created the private dataset") {
		t.Errorf("pack says %q", said)
	}
	cli.Must(append(pack, "local")...)
	for _, name := range []string{"README.md", "data/train-00000-of-00001.parquet"} {
		if !bytes.Equal(hub.Files(repo, "main")[name], testutil.Must(os.ReadFile(cli.Path("local", name)))) {
			t.Errorf("%s is not what pack writes to a folder", name)
		}
	}
	wantRefusal(t, withToken(cli, hubtest.StrangerToken).Run("ls", uri), "private")
	wantRefusal(t, cli.Run(append(pack, uri)...), "--force")

	cli.Must("convert", "--force", "--format", "hub", hubtest.URI, uri)
	cli.Must("diff", hubtest.URI, uri)
	wantCommits(t, hub, repo, "Upload with parquetfs", "Upload with parquetfs", "initial commit")
	cli.Shell(`test -z "$(find ~/.cache -name '.parquetfs-draft-*')"`)
}

func TestPackIntoARepository(t *testing.T) {
	hub, cli := startFruitHub(t)
	cli.Shell("mkdir tree; echo a > tree/a; echo b > tree/b")
	cli.Must("pack", "tree", hubtest.URI+"/trees/one.parquet")
	cli.Must("pack", "--shard-size", "1M", "tree", hubtest.URI+"/trees/shards")
	wantRefusal(t, cli.Run("pack", "--force", "tree", hubtest.URI+"/trees"), "name a file in it")
	wantRefusal(t, cli.Run("pack", "--force", "--shard-size", "1M", "tree", hubtest.URI), "not a shard")
	wantRefusal(t, cli.Run("pack", "--create-pr", "tree", "local.parquet"), "takes pull requests")

	cli.Shell("echo c > tree/a")
	withToken(cli, hubtest.StrangerToken).Must("pack", "--force", "--create-pr", "tree", hubtest.URI+"/trees/one.parquet")
	for source, want := range map[string]string{"/trees/one.parquet": "a\n", "/trees/shards": "a\n", "@refs/pr/1/trees/one.parquet": "c\n"} {
		if got := cli.Must("cat", hubtest.URI+source, "a").Stdout; got != want {
			t.Errorf("%s has %q", source, got)
		}
	}
	wantCommits(t, hub, hubtest.Repo, "Upload with parquetfs", "Upload with parquetfs", "Push")
}
