package interop

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/parquetfs/parquetfs/internal/store/hub/xet"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
	"github.com/parquetfs/parquetfs/internal/testutil/hubtest"
)

// hubClient is a running testdata/hubwrite.py, logged in to a stand-in.
type hubClient struct {
	t       *testing.T
	cli     *clitest.CLI
	input   io.Writer
	results *bufio.Reader
}

func startHubClient(t *testing.T, cli *clitest.CLI) *hubClient {
	const script = "interop/testdata/hubwrite.py"
	testutil.Must(os.Stat(script)) // for the test cache to notice a change
	cmd := cli.Program(testutil.Python(t), "-B", testutil.Testdata("..", script))
	cmd.Env = append(cmd.Environ(), "HF_HUB_OFFLINE=0", "HF_DATASETS_OFFLINE=0", "HF_HUB_DISABLE_XET=0", "HF_HUB_DISABLE_PROGRESS_BARS=1",
		"HF_UPDATE_DOWNLOAD_COUNTS=0", "HF_HOME="+t.TempDir(), "HF_TOKEN="+hubtest.Token)
	cmd.Stderr = t.Output()
	input, results := testutil.Must(cmd.StdinPipe()), testutil.Must(cmd.StdoutPipe())
	testutil.Check(t, cmd.Start())
	t.Cleanup(func() {
		_ = input.Close()
		_ = cmd.Wait()
	})
	return &hubClient{t, cli, input, bufio.NewReader(results)}
}

// try calls a function of the script. A failure is a result that has "error:" in it.
func (c *hubClient) try(call ...any) string {
	c.t.Helper()
	testutil.Check(c.t, json.NewEncoder(c.input).Encode(call))
	return strings.TrimSpace(testutil.Must(c.results.ReadString('\n')))
}

func (c *hubClient) must(call ...any) string {
	c.t.Helper()
	result := c.try(call...)
	if strings.Contains(result, "error:") {
		c.t.Fatalf("%v: %s", call, result)
	}
	return result
}

// wantDownload downloads a revision through Xet, and compares it with what the stand-in holds.
// It returns the folder.
func (c *hubClient) wantDownload(hub *hubtest.Hub, repo, revision string) string {
	c.t.Helper()
	var xorbs atomic.Int32
	hub.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.HasPrefix(r.URL.Path, "/xorbs/") {
			xorbs.Add(1)
		}
		next.ServeHTTP(w, r)
	})
	defer hub.Intercept(nil)
	folder := c.t.TempDir()
	c.must("download", repo, revision, folder)
	for name, data := range hub.Files(repo, revision) {
		if !bytes.Equal(testutil.Must(os.ReadFile(folder+"/"+name)), data) {
			c.t.Errorf("%s differs", name)
		}
	}
	if xorbs.Load() == 0 {
		c.t.Error("nothing came through Xet")
	}
	return folder
}

func (c *hubClient) write(name string, data []byte) string {
	testutil.Check(c.t, os.WriteFile(c.cli.Path(name), data, 0o644))
	return c.cli.Path(name)
}

type keywords = map[string]any

func TestHubClientWritesToTheStandIn(t *testing.T) {
	testutil.OnlyLoopback(t, func() {
		hub, cli := hubtest.Start(t), clitest.New(t)
		client := startHubClient(t, cli)
		const repo = "owner/new"
		client.must("create", repo)

		floats := noise(2, 1<<20) // which hf-xet regroups before it compresses them
		for i := 3; i < len(floats); i += 4 {
			floats[i], floats[i-1] = 0x3f, floats[i-1]&1
		}
		want := map[string][]byte{"README.md": []byte("---\nlicense: mit\n---\n"), "a.parquet": noise(1, 4<<20),
			"floats.bin": floats, "text.bin": bytes.Repeat([]byte("some words "), 100_000)}
		files := map[string]string{}
		for name, data := range want {
			files[name] = client.write(name, data)
		}
		first := client.must("commit", repo, files, keywords{})

		// Another machine knows of the first upload only by asking.
		want["b.parquet"] = slices.Insert(slices.Clone(want["a.parquet"]), 2<<20, 1, 2, 3)
		hub.Traffic()
		startHubClient(t, cli).must("commit", repo, keywords{"b.parquet": client.write("b", want["b.parquet"])}, keywords{"parent_commit": first})
		if sent := hub.Traffic().Uploaded; sent == 0 || sent > 400<<10 {
			t.Errorf("three bytes more cost %d", sent)
		}

		hub.Set(hubtest.Settings{PartSize: 100_000, PageSize: 2})
		want["whole.bin"], want["parts.bin"], want["copy.bin"] = noise(3, 1000), noise(4, 1_150_000), want["text.bin"]
		delete(want, "text.bin")
		client.must("commit", repo, keywords{"whole.bin": client.write("whole", want["whole.bin"]), "parts.bin": client.write("parts", want["parts.bin"]),
			"copy.bin": "copy:text.bin", "text.bin": nil}, keywords{"lfs": true})
		got := hub.Files(repo, "main")
		delete(got, ".gitattributes")
		if !maps.EqualFunc(got, want, bytes.Equal) {
			t.Errorf("the stand-in has other bytes, in %q", slices.Sorted(maps.Keys(got)))
		}
		client.wantDownload(hub, repo, "main")

		note := keywords{"note.txt": client.write("note", []byte("note"))}
		client.must("branch", repo, "my/branch")
		client.must("commit", repo, note, keywords{"revision": "my/branch"})
		for _, c := range []struct{ got, want string }{
			{client.try("commit", repo, note, keywords{"parent_commit": first}), "412"},
			{client.try("commit", repo, note, keywords{"parent_commit": first, "create_pr": true}), "refs/pr/1"},
			{client.try("pull_requests", repo), `["refs/pr/1"]`},
			{client.try("log", repo, "refs/pr/1"), `["From Python", "From Python", "initial commit"]`},
			{client.try("commit", repo, keywords{"README.md": client.write("card", []byte("---\nlicense: mine\n---\n"))}, keywords{}), "must be one of"},
			{client.try("may_write", repo, hubtest.Token), "null"},
			{client.try("may_write", repo, hubtest.ReadToken), "403"},
			{client.try("create", repo), "409"},
		} {
			if !strings.Contains(c.got, c.want) {
				t.Errorf("got %s, want %s", c.got, c.want)
			}
		}
	})
}

func TestHubClientReadsWhatWeCommit(t *testing.T) {
	testutil.OnlyLoopback(t, func() {
		hub := hubtest.Start(t)
		t.Setenv("HF_TOKEN", hubtest.Token)
		cli := clitest.New(t)
		client := startHubClient(t, cli)
		cli.Shell("mkdir -p photos/cat photos/dog")
		for i := range 300 {
			client.write(fmt.Sprintf("photos/%s/%d.jpg", []string{"cat", "dog"}[i%2], i), append([]byte("\xff\xd8\xff"), noise(i, 110_000)...))
		}

		// Their upload, and then our edit, which must find its chunks.
		const repo, shard = "owner/theirs", "data/train-00000-of-00001.parquet"
		cli.Must("pack", "--format", "hub", "photos", "local")
		client.must("create", repo)
		client.must("commit", repo, keywords{shard: cli.Path("local", shard), "README.md": cli.Path("local", "README.md")}, keywords{})
		hub.Set(hubtest.Settings{NoChunkIndex: true})
		mount := cli.Mount("--rw", "--name", "{label}/{name}", "hf://datasets/"+repo)
		testutil.Check(t, os.Rename(mount.Path("data/train/cat/100.jpg"), mount.Path("data/train/dog/100.jpg")))
		testutil.Check(t, os.Remove(mount.Path("data/train/cat/200.jpg")))
		hub.Traffic()
		cli.Must("unmount", "-m", "Fix a label", mount.Dir)
		if sent, size := hub.Traffic().Uploaded, len(hub.Files(repo, "main")[shard]); size < 30e6 || sent > int64(size)/20 {
			t.Errorf("the edit sent %d bytes of %d", sent, size)
		}
		if got := client.must("count_classes", client.wantDownload(hub, repo, "main")); got != `{"cat": 148, "dog": 151}` {
			t.Errorf("datasets counts %s", got)
		}
		if got := client.must("log", repo, "main"); got != `["Fix a label", "From Python", "initial commit"]` {
			t.Errorf("the commits are %s", got)
		}

		// Our own datasets: a shard through Xet, and another through LFS in parts.
		cli.Must("pack", "--format", "hub", "photos/cat", "hf://datasets/owner/ours")
		hub.Set(hubtest.Settings{NoXet: true, PartSize: 1 << 20})
		if said := cli.Must("pack", "photos/dog", "hf://datasets/owner/ours/dogs.parquet").Stderr; !strings.Contains(said, "through LFS") {
			t.Errorf("pack says %q", said)
		}
		folder := client.wantDownload(hub, "owner/ours", "main")
		cli.Must("diff", "photos/dog", folder+"/dogs.parquet")
	})
}

func TestXetHashesAreThoseOfHfXet(t *testing.T) {
	testutil.OnlyLoopback(t, func() {
		hubtest.Start(t)
		client := startHubClient(t, clitest.New(t))
		random := rand.New(rand.NewPCG(1, 2))
		sizes := []int{0, 1, 63, 64, 8191, 8192, 8193, 131071, 131072, 131073, 12 << 20}
		for range testutil.Scale(60, 1000) {
			sizes = append(sizes, random.IntN(1<<(10+random.IntN(12))))
		}
		for i, size := range sizes {
			data := noise(i, size)
			if i%3 == 0 { // a stretch that has no cut
				clear(data[size/4 : size/2])
			}
			chunks := testutil.Must(xet.Split(t.Context(), bytes.NewReader(data)))
			if got, want := fmt.Sprintf(`["%s"]`, xet.FileHash(chunks)), client.must("hashes", client.write("file", data)); got != want {
				t.Errorf("input %d, of %d bytes: got %s, want %s", i, size, got, want)
			}
		}
	})
}
