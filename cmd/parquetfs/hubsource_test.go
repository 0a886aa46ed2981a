package main

import (
	"bytes"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
	"github.com/parquetfs/parquetfs/internal/testutil/hubtest"
	"github.com/parquetfs/parquetfs/internal/testutil/s3test"
)

// hubShardScript has pyarrow write shards as `datasets` does, with the files SHARD-ROW.bin.
const hubShardScript = testutil.WithoutPandas + `
import os, random, sys, pyarrow as pa, pyarrow.parquet as pq
out, (shards, rows, size) = sys.argv[1], map(int, sys.argv[2:])
os.makedirs(out + "/data")
for s in range(shards):
    images = [{"bytes": b"payload:" + random.Random(s * rows + r).randbytes(size - 8), "path": f"{s}-{r}.bin"} for r in range(rows)]
    pq.write_table(pa.table({"image": images}), f"{out}/data/train-{s:05}-of-{shards:05}.parquet", row_group_size=100)
`

func writeHubShards(t testing.TB, cli *clitest.CLI, shards, rows, size int) string {
	dir := cli.Path("repo")
	if r := cli.Finish(cli.Program(testutil.Python(t), "-c", hubShardScript, dir, fmt.Sprint(shards), fmt.Sprint(rows), fmt.Sprint(size))); r.Status != 0 {
		t.Fatal(r.Stderr)
	}
	return dir
}

func TestHubMountEqualsTheDownload(t *testing.T) {
	hub, cli := hubtest.Start(t), clitest.New(t)
	repo := writeHubShards(t, cli, 4, 300, 10_000)
	commit := hub.PushFolder("main", repo)
	cli.Must("ls", "--cache-dir", t.TempDir(), hubtest.URI, "data/train")
	if traffic := hub.Traffic(); traffic.Bytes > 1200<<10 {
		t.Errorf("ls took %+v", traffic)
	}
	local, mount := cli.Mount(repo), cli.Mount(hubtest.URI)
	var names []string
	testutil.Check(t, fs.WalkDir(os.DirFS(mount.Dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, name)
		}
		return err
	}))
	listing := hub.Traffic()
	t.Logf("a first listing of 12 MB: %+v", listing)
	if len(names) != 1200 || listing.Resolves != 4 || listing.Bytes > 1200<<10 {
		t.Errorf("%d names took %+v", len(names), listing)
	}
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	hub.Push("main", map[string][]byte{"data/train-00000-of-00004.parquet": []byte("gone")})
	hub.Expire()
	hub.Set(hubtest.Settings{Quota: 1, Window: 900 * time.Millisecond})
	for _, name := range names {
		if !bytes.Equal(testutil.Must(os.ReadFile(mount.Path(name))), testutil.Must(os.ReadFile(local.Path(name)))) {
			t.Fatalf("%s differs", name)
		}
	}
	if traffic := hub.Traffic(); traffic.Resolves != 4 || traffic.Limited > 0 != strings.Contains(mount.Log(), "rate limit") {
		t.Errorf("reading took %+v", traffic)
	}
	hub.Set(hubtest.Settings{})
	second := cli.Mount(hubtest.URI + "@" + commit)
	cli.Shell("diff -r " + local.Dir + " " + second.Dir)
	if hub.Traffic().Requests() != 0 {
		t.Error("a second epoch made requests")
	}
}

func TestHubCatAmongManyShards(t *testing.T) {
	hub, cli := hubtest.Start(t), clitest.New(t)
	repo := writeHubShards(t, cli, 1000, 3, 20_000)
	commit := hub.PushFolder("main", repo)
	mount := cli.Mount(hubtest.URI)
	if traffic := hub.Traffic(); traffic != (hubtest.Traffic{API: 3}) {
		t.Errorf("mounting took %+v", traffic)
	}
	testutil.Must(os.ReadDir(mount.Path("data/train")))
	mount.Unmount()
	t.Logf("listing: %+v", hub.Traffic())
	got := cli.Must("cat", hubtest.URI, "data/train/567-1.bin").Stdout
	traffic := hub.Traffic()
	t.Logf("cat: %+v", traffic)
	if traffic.Requests() > 6 || got != cli.Must("cat", repo, "data/train/567-1.bin").Stdout {
		t.Errorf("%d bytes took %+v", len(got), traffic)
	}
	if said := cli.Must("inspect", hub.URL+"/datasets/"+hubtest.Repo+"/blob/main/data/train-00000-of-01000.parquet").Stdout; !strings.Contains(said, commit) {
		t.Errorf("inspect names no commit:\n%s", said)
	}
}

func TestBackupsNoticeANewRemoteVersion(t *testing.T) {
	testutil.Need(t, "rsync")
	repo := writeHubShards(t, clitest.New(t), 2, 3, 200_000)
	names := []string{"data/train-00000-of-00002.parquet", "data/train-00001-of-00002.parquet"}
	served := func(modTime time.Time) func(*testing.T) ([]string, func(string, []byte)) {
		return func(t *testing.T) ([]string, func(string, []byte)) {
			dir := t.TempDir()
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				data, _ := os.ReadFile(filepath.Join(dir, filepath.Base(r.URL.Path)))
				w.Header().Set("ETag", fmt.Sprintf(`"%d"`, bytes.Count(data, []byte("PAYLOAD:"))))
				http.ServeContent(w, r, "", modTime, bytes.NewReader(data))
			}))
			t.Cleanup(server.Close)
			return []string{server.URL + "/" + names[0], server.URL + "/" + names[1]}, func(name string, data []byte) {
				testutil.Check(t, os.WriteFile(filepath.Join(dir, filepath.Base(name)), data, 0o600))
			}
		}
	}
	for kind, start := range map[string]func(*testing.T) (sources []string, put func(string, []byte)){
		"the Hub": func(t *testing.T) ([]string, func(string, []byte)) {
			hub := hubtest.Start(t)
			return []string{hubtest.URI}, func(name string, data []byte) { hub.Push("main", map[string][]byte{name: data}) }
		},
		"no Last-Modified": served(time.Time{}),
		"S3, within a second": func(t *testing.T) ([]string, func(string, []byte)) {
			fake := s3test.StartFake(t, nil)
			return []string{"s3://tables/data/"}, func(name string, data []byte) { fake.Put(name, data, nil) }
		},
	} {
		t.Run(kind, func(t *testing.T) {
			s3test.Setenv(t, "http://127.0.0.1:9")
			sources, put := start(t)
			cli := clitest.New(t)
			cli.Env = slices.Concat(cli.Env, s3test.Env(os.Getenv("AWS_ENDPOINT_URL")))
			restic := setUpRecipe(t, cli, "restic")
			backUp := func() (copied []string, summary string) {
				mount := cli.MountAt("mnt", sources...)
				defer mount.Unmount()
				said := cli.Shell("rsync -a --chmod=u+w --out-format=%n mnt/ copy; diff -r mnt copy; " + restic.backUp).Stdout
				return regexp.MustCompile(`\d-\d\.bin`).FindAllString(said, -1), strings.Join(strings.Fields(regexp.MustCompile(`Files:.*`).FindString(said)), " ")
			}
			for _, name := range names {
				put(name, testutil.Must(os.ReadFile(filepath.Join(repo, name))))
			}
			backUp()
			// The size stays, and so does the end of the shard.
			put(names[1], bytes.Replace(testutil.Must(os.ReadFile(filepath.Join(repo, names[1]))), []byte("payload:"), []byte("PAYLOAD:"), 1))
			if copied, summary := backUp(); strings.Join(copied, " ") != "1-0.bin 1-1.bin 1-2.bin" || summary != "Files: 0 new, 3 changed, 3 unmodified" {
				t.Errorf("rsync copied %q, and restic says %q", copied, summary)
			}
		})
	}
}

// BenchmarkHub has 1,000 shards of 10 files of 30 KB, and adds 30 ms to each request.
func BenchmarkHub(b *testing.B) {
	hub := hubtest.Start(b)
	hub.PushFolder("main", writeHubShards(b, clitest.New(b), 1000, 10, 30_000))
	hub.Set(hubtest.Settings{Delay: 30 * time.Millisecond})
	for b.Loop() {
		cli, start := clitest.New(b), time.Now()
		report := func(step string) {
			traffic := hub.Traffic()
			b.Logf("%s: %v, %d requests, %d KiB", step, time.Since(start).Round(time.Millisecond), traffic.Requests(), traffic.Bytes>>10)
			start = time.Now()
		}
		mount := cli.Mount(hubtest.URI)
		report("mount")
		testutil.Must(os.ReadDir(mount.Path("data/train")))
		report("first listing")
		cli.Must("cat", hubtest.URI, "data/train/567-1.bin")
		report("cat")
		cli.Shell("ls -l " + mount.Path("data/train"))
		report("ls -l")
		mount.Unmount()
	}
}
