package hub_test

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/parquetfs/parquetfs/internal/store"
	_ "github.com/parquetfs/parquetfs/internal/store/hub"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/hubtest"
	"github.com/parquetfs/parquetfs/internal/testutil/storetest"
)

const KiB, MiB = 1 << 10, 1 << 20

func hubShards(n, size int) map[string][]byte {
	files := map[string][]byte{}
	for i := range n {
		files[fmt.Sprintf("data/%d.parquet", i)] = storetest.RandomBytes(byte(i), size)
	}
	return files
}

func TestHubLocations(t *testing.T) {
	hub := hubtest.Start(t)
	const odd = "v1.0/a b+%41#?@é.parquet"
	files := map[string][]byte{odd: storetest.RandomBytes(1, MiB), "README.md": []byte("card"), "empty.txt": {}, "empty.bin": {}, "plain/LICENSE": []byte("terms")}
	commit := hub.Push("main", files)
	hub.Push("refs/pr/7", map[string][]byte{"x.parquet": []byte("pr")})
	hub.Push("my/branch", map[string][]byte{"x.parquet": []byte("branch")})
	page, escaped := hub.URL+"/datasets/"+hubtest.Repo, "v1.0/a%20b+%2541%23%3F@%C3%A9.parquet"
	all := map[string][]byte{
		hubtest.URI + "@" + commit + "/" + odd: files[odd], page + "/blob/main/" + escaped: files[odd],
		page + "/resolve/main/" + escaped + "?download=true": files[odd], page + "/resolve/main/README.md": []byte("card"),
		hubtest.URI + "@refs/pr/7/x.parquet": []byte("pr"), page + "/blob/refs%2Fpr%2F7/x.parquet": []byte("pr"),
		hubtest.URI + "@my%2Fbranch/x.parquet":     []byte("branch"),
		hubtest.URI + "@" + commit[:7] + "/" + odd: files[odd], page + "/resolve/" + commit[:10] + "/README.md": []byte("card"),
	}
	for name, data := range files {
		all[hubtest.URI+"/"+name] = data
	}
	for location, data := range all {
		o := storetest.Open(t, location)
		storetest.WantRange(t, o, data, 0, len(data))
		if o.Info().Size != int64(len(data)) {
			t.Errorf("%s has %d bytes", location, o.Info().Size)
		}
		if len(data) == MiB && !o.Info().ModTime.Equal(storetest.Open(t, hubtest.URI+"/"+odd).Info().ModTime) {
			t.Errorf("%s has a time of its own", location)
		}
	}
	for folder, want := range map[string]string{
		hubtest.URI: odd, hubtest.URI + "@main/": odd, page: odd, page + "/tree/main?x=1": odd,
		hubtest.URI + "/v1.0": odd[5:], page + "/tree/main/v1.0": odd[5:],
	} {
		s := storetest.NewStore(t, store.Config{})
		_, err := s.Open(folder)
		storetest.WantIs(t, err, store.ErrIsDir)
		listed := testutil.Must(s.List(folder))
		if !slices.Equal(storetest.PathsOf(listed), []string{want}) || s.Revision(folder) != commit {
			t.Fatalf("%s lists %q at %s", folder, storetest.PathsOf(listed), s.Revision(folder))
		}
		hub.Traffic()
		o := testutil.Must(s.Open(store.Join(folder, want)))
		_, err = s.Open(store.Join(folder, "absent"))
		storetest.WantIs(t, err, fs.ErrNotExist)
		if hub.Traffic().Requests() != 0 || !o.Info().ModTime.Equal(listed[0].ModTime) {
			t.Errorf("%s: opening what was listed took a request, or gave another time", folder)
		}
	}
}

func TestHubReadsSurviveAPushExpiryAndAQuota(t *testing.T) {
	hub, said := hubtest.Start(t), new(testutil.Notices)
	t.Setenv("HF_TOKEN", hubtest.Token)
	files := hubShards(6, 2*MiB)
	hub.Push("main", files)
	hub.Set(hubtest.Settings{PageSize: 2, LinkElsewhere: true})
	s := storetest.NewStore(t, store.Config{Notify: said.Add})
	objects := map[string]store.Object{}
	for _, file := range testutil.Must(s.List(hubtest.URI)) {
		objects[file.Path] = testutil.Must(file.Open())
	}
	download := testutil.Must(s.Open(hub.URL + "/datasets/" + hubtest.Repo + "/resolve/main/data/0.parquet"))
	if traffic := hub.Traffic(); len(objects) != 6 || traffic.API != 5 {
		t.Fatalf("%d files, after %+v", len(objects), traffic)
	}
	readAll := func(start int) hubtest.Traffic {
		var readers sync.WaitGroup
		for name, o := range objects {
			for _, i := range rand.New(rand.NewPCG(1, 1)).Perm(3) {
				readers.Go(func() { storetest.WantRange(t, o, files[name], start+i*200*KiB, 100) })
			}
		}
		readers.Wait()
		return hub.Traffic()
	}
	if traffic := readAll(0); traffic.Resolves != 6 {
		t.Errorf("at first: %+v", traffic)
	}
	hub.Push("main", hubShards(6, MiB))
	hub.Expire()
	hub.Set(hubtest.Settings{Access: hubtest.Private, Quota: 4, Window: 900 * time.Millisecond})
	if traffic := readAll(MiB); traffic.Resolves != 6 || traffic.Limited == 0 || said.Count("rate limit") != 1 {
		t.Errorf("later: %+v, and %q", traffic, said.String())
	}
	storetest.WantRange(t, download, files["data/0.parquet"], MiB, 100)
}

func TestHubSecondEpochFetchesNothing(t *testing.T) {
	hub := hubtest.Start(t)
	files := hubShards(40, 190*KiB)
	hub.Push("main", files)
	hub.Push("other", map[string][]byte{"a.parquet": storetest.RandomBytes(99, 3*MiB), "b.parquet": storetest.RandomBytes(98, 3*MiB)})
	dir := t.TempDir()
	epoch := func(folder string, size int64) hubtest.Traffic {
		s := storetest.NewStore(t, store.Config{CacheDir: dir, DiskCacheSize: size})
		for _, file := range testutil.Must(s.List(folder)) {
			got := make([]byte, file.Size)
			testutil.Must(testutil.Must(file.Open()).ReadAt(got, 0))
			if want, ok := files[file.Path]; ok && !slices.Equal(got, want) {
				t.Errorf("%s differs", file.Path)
			}
		}
		testutil.Check(t, s.Close())
		return hub.Traffic()
	}
	epoch(hubtest.URI+"@other", 8*MiB) // what has to make way
	epoch(hubtest.URI, 8*MiB)
	epoch(hubtest.URI+"@other", MiB)
	for _, size := range []int64{8 * MiB, 16 * MiB} {
		if traffic := epoch(hubtest.URI, size); traffic != (hubtest.Traffic{API: 1}) {
			t.Errorf("with %d bytes: %+v", size, traffic)
		}
	}
	files["data/7.parquet"] = storetest.RandomBytes(77, 190*KiB)
	hub.Push("main", files)
	if traffic := epoch(hubtest.URI, 8*MiB); traffic.Resolves != 1 || traffic.Bytes != 190*KiB {
		t.Errorf("after a push: %+v", traffic)
	}
}

func TestHubAdvice(t *testing.T) {
	hub := hubtest.Start(t)
	hub.Push("main", hubShards(1, 10))
	const file = "/data/0.parquet"
	for _, c := range []struct {
		access                hubtest.Access
		token, location, want string
	}{
		{hubtest.Gated, "", hubtest.URI + file, "gated: accept its terms at " + hub.URL + "/datasets/owner/name, then run `hf auth login`"},
		{hubtest.Gated, hubtest.StrangerToken, hubtest.URI + file, "account has no access"},
		{hubtest.Gated, "", hub.URL + "/datasets/owner/name/resolve/main" + file, "gated"},
		{hubtest.Private, "", hubtest.URI + file, "or it is private: check its name, or run"},
		{hubtest.Private, hubtest.StrangerToken, hubtest.URI + file, "the token may not read it"},
		{hubtest.Public, "hf_secret_old", hubtest.URI + file, "wrong or has expired: run `hf auth login`"},
		{hubtest.Public, "", hubtest.URI + "@mian" + file, "no such branch"},
		{hubtest.Public, "", hubtest.URI + "/absent.parquet", "no such file"},
		{hubtest.Public, "", "hf://owner/name" + file, "a dataset is hf://datasets/owner/name"},
		{hubtest.Public, "", "hf://datasets/name", "write hf://datasets/OWNER/NAME"},
		{hubtest.Public, "", hubtest.URI + "@", "write hf://datasets/OWNER/NAME"},
		{hubtest.Public, "", hubtest.URI + "/../x", "write hf://datasets/OWNER/NAME"},
		{hubtest.Public, "", "hf://buckets/owner/name", "s3://BUCKET"},
	} {
		hub.Set(hubtest.Settings{Access: c.access})
		t.Setenv("HF_TOKEN", c.token)
		_, err := storetest.NewStore(t, store.Config{}).Open(c.location)
		storetest.WantError(t, err, c.want)
		if c.access != hubtest.Public {
			t.Setenv("HF_TOKEN", hubtest.Token)
			storetest.Open(t, c.location)
		}
	}
}
