package interop

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
	"github.com/parquetfs/parquetfs/internal/testutil/hubtest"
)

// The Hub's own client shows that the stand-in, which the other tests use, is faithful.
func TestHubClientReadsTheStandIn(t *testing.T) {
	python, hub, cli := testutil.Python(t), hubtest.Start(t), clitest.New(t)
	files := map[string][]byte{"README.md": []byte("card"), "data/a b+é.parquet": bytes.Repeat([]byte("a"), 1<<20), "data/deep/b.parquet": []byte("b")}
	hub.Push("main", files)
	converted := hub.Push("refs/convert/parquet", nil)
	hub.Set(hubtest.Settings{Access: hubtest.Gated, PageSize: 2})

	const script = "interop/testdata/hubclient.py"
	testutil.Must(os.Stat(script)) // for the test cache to notice a change
	cmd := cli.Program(python, "-B", testutil.Testdata("..", script), "out")
	cmd.Env = slices.DeleteFunc(cmd.Environ(), func(v string) bool { return strings.HasPrefix(v, "HF_HUB_OFFLINE=") })
	cmd.Env = append(cmd.Env, "HF_ENDPOINT="+hub.URL, "HF_HUB_DISABLE_XET=1", "HF_TOKEN="+hubtest.Token)
	result := cli.Finish(cmd)
	if result.Status != 0 {
		t.Fatal(result.Stderr)
	}
	found := parse[struct {
		Commit   string
		Sizes    map[string]int
		Refusals []string
	}](t, []byte(result.Stdout))
	refusals := []string{"RevisionNotFoundError", "RemoteEntryNotFoundError", "RepositoryNotFoundError", "GatedRepoError"}
	if found.Commit != converted || len(found.Sizes) != len(files) || !slices.Equal(found.Refusals, refusals) {
		t.Errorf("the client found %+v", found)
	}
	for name, data := range files {
		if found.Sizes[name] != len(data) || !bytes.Equal(testutil.Must(os.ReadFile(cli.Path("out", name))), data) {
			t.Errorf("%s differs", name)
		}
	}
}
