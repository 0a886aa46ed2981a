package store_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/parquetfs/parquetfs/internal/publish"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/sys"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/s3test"
	"github.com/parquetfs/parquetfs/internal/testutil/storetest"
)

// through returns a store whose S3 requests pass a handler, which may forward them.
func through(t *testing.T, server *s3test.Server, handle func(w http.ResponseWriter, r *http.Request, forward http.Handler)) *store.Store {
	forward := httputil.NewSingleHostReverseProxy(testutil.Must(url.Parse(server.Endpoint)))
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handle(w, r, forward) }))
	t.Cleanup(proxy.Close)
	s3test.Setenv(t, proxy.URL)
	t.Setenv("AWS_MAX_ATTEMPTS", "2")
	return storetest.NewStore(t, store.Config{})
}

// isCompletion recognises the request with which an upload takes effect.
func isCompletion(r *http.Request) bool {
	return r.Method == http.MethodPost && r.URL.Query().Has("uploadId") || r.Method == http.MethodPut && !r.URL.Query().Has("uploadId")
}

func testUploads(t *testing.T, server *s3test.Server) {
	at := func(key string) string { return "s3://" + s3test.Bucket + "/" + key }
	upload := func(s *store.Store, key, content, ifETag string) (string, error) {
		return s.Put(t.Context(), at(key), store.Upload{Body: strings.NewReader(content), Size: int64(len(content)), IfETag: ifETag, Tag: "tag of " + content})
	}
	wantObject := func(t *testing.T, key string, data []byte) store.Info {
		t.Helper()
		s3test.Setenv(t, server.Endpoint)
		o := storetest.Open(t, at(key))
		storetest.WantRange(t, o, data, 0, len(data))
		if left := testutil.Must(server.Client.ListMultipartUploads(t.Context(), &awss3.ListMultipartUploadsInput{Bucket: aws.String(s3test.Bucket)})); len(left.Uploads) > 0 {
			t.Errorf("%d uploads were not aborted", len(left.Uploads))
		}
		return o.Info()
	}

	t.Run("draft", func(t *testing.T) {
		s, data := storetest.NewStore(t, store.Config{}), storetest.RandomBytes(4, 17*MiB)
		testutil.Check(t, storetest.Fill(t, testutil.Must(publish.NewOutput(s, at("draft"), false, false)), "", data).Publish(t.Context()))
		wantObject(t, "draft", data)
		_, err := publish.NewOutput(s, at("draft"), false, false)
		storetest.WantIs(t, err, fs.ErrExist)
		_, err = publish.NewOutput(s, "s3://misspelt/draft", false, false)
		storetest.WantError(t, err, "NoSuchBucket")
		first, second := testutil.Must(publish.NewOutput(s, at("draft"), false, true)), testutil.Must(publish.NewOutput(storetest.NewStore(t, store.Config{}), at("draft"), false, true))
		testutil.Check(t, storetest.Fill(t, first, "", []byte("first")).Publish(t.Context()))
		storetest.WantIs(t, storetest.Fill(t, second, "", []byte("second")).Publish(t.Context()), store.ErrConflict)
		wantObject(t, "draft", []byte("first"))
	})
	t.Run("copied parts, and what is kept", func(t *testing.T) {
		old, key := storetest.RandomBytes(5, 18*MiB), aws.String("copied a+é")
		testutil.Must(server.Client.PutObject(t.Context(), &awss3.PutObjectInput{
			Bucket: aws.String(s3test.Bucket), Key: key, Body: bytes.NewReader(old),
			Tagging: aws.String("a=b%20c"), Metadata: map[string]string{"owner": "me"},
		}))
		var sent atomic.Int64
		s := through(t, server, func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
			sent.Add(r.ContentLength)
			forward.ServeHTTP(w, r)
		})
		wantObject(t, *key, editMiddle(t, s, at(*key), old))
		head := testutil.Must(server.Client.HeadObject(t.Context(), &awss3.HeadObjectInput{Bucket: aws.String(s3test.Bucket), Key: key}))
		tags := testutil.Must(server.Client.GetObjectTagging(t.Context(), &awss3.GetObjectTaggingInput{Bucket: aws.String(s3test.Bucket), Key: key})).TagSet
		if sent.Load() > 10*MiB || head.Metadata["owner"] != "me" || len(tags) != 1 || *tags[0].Value != "b c" {
			t.Errorf("%d bytes were sent, with the metadata %v and %d tags", sent.Load(), head.Metadata, len(tags))
		}
	})
	t.Run("a prefix, whose large shards the server copies", func(t *testing.T) {
		data := storetest.RandomBytes(6, 9*MiB)
		testutil.Must(server.Client.PutObject(t.Context(), &awss3.PutObjectInput{
			Bucket: aws.String(s3test.Bucket), Key: aws.String("shards/a.parquet"), Body: bytes.NewReader(data), ChecksumAlgorithm: types.ChecksumAlgorithmSha256,
		}))
		server.Put(t, "shards/b.parquet", []byte("b"))
		var sent atomic.Int64
		s := through(t, server, func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
			sent.Add(r.ContentLength)
			forward.ServeHTTP(w, r)
		})
		c := testutil.Must(publish.NewCommitter(publish.Config{Store: s, Location: at("shards"), Dir: t.TempDir(), Disk: sys.OS{}}))
		base := testutil.Must(c.Identify(t.Context()))
		testutil.Check(t, c.CheckWritable(t.Context(), base))
		next := testutil.Must(c.Publish(t.Context(), base, publish.Change{Renamed: []publish.Rename{
			{From: "a.parquet", To: "b.parquet"}, {From: "b.parquet", To: "new/c.parquet"},
		}}))
		if names := testutil.Must(s.Names(at("shards"))); len(next) != 2 || len(names) != 1 || sent.Load() > MiB {
			t.Errorf("%d bytes were sent for the version %v, and the prefix has %q", sent.Load(), next, names)
		}
		wantObject(t, "shards/b.parquet", data)
		wantObject(t, "shards/new/c.parquet", []byte("b"))
	})
	t.Run("conditions", func(t *testing.T) {
		s := storetest.NewStore(t, store.Config{})
		_, err := upload(s, "one", "a", `"gone"`)
		storetest.WantIs(t, err, store.ErrConflict)
		first := testutil.Must(upload(s, "one", "b", ""))
		second := testutil.Must(upload(s, "one", "c", first))
		for _, stale := range []string{"", first} {
			_, err = upload(s, "one", "d", stale)
			storetest.WantIs(t, err, store.ErrConflict)
		}
		etag, tag, err := testutil.Must(s.Backend(at("one"))).(store.Bucket).Head(t.Context(), at("one"))
		if etag != second || tag != "tag of c" || wantObject(t, "one", []byte("c")).ETag != second {
			t.Errorf("Head gives %s, %q, %v after an upload gave %s", etag, tag, err, second)
		}
	})
	t.Run("a rival just before completion", func(t *testing.T) {
		ifETag := ""
		for i := range 2 {
			rival := fmt.Appendf(nil, "rival %d", i)
			s := through(t, server, func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
				if isCompletion(r) {
					server.Put(t, "raced", rival)
				}
				forward.ServeHTTP(w, r)
			})
			_, err := upload(s, "raced", "mine", ifETag)
			storetest.WantIs(t, err, store.ErrConflict)
			ifETag = wantObject(t, "raced", rival).ETag
		}
	})
	t.Run("the answer to completion is lost", func(t *testing.T) {
		s := through(t, server, func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
			if isCompletion(r) {
				forward.ServeHTTP(httptest.NewRecorder(), r)
				panic(http.ErrAbortHandler)
			}
			forward.ServeHTTP(w, r)
		})
		etag, err := upload(s, "lost", "mine", "")
		if err != nil || etag != wantObject(t, "lost", []byte("mine")).ETag {
			t.Errorf("got %s, %v", etag, err)
		}
	})
	for name, c := range map[string]struct {
		fails  func(*http.Request) bool
		status int
		code   string
	}{
		"a part fails":           {func(r *http.Request) bool { return r.Method == http.MethodPut }, 403, "AccessDenied"},
		"completion collides":    {isCompletion, 409, "ConditionalRequestConflict"},
		"completion fails later": {isCompletion, 200, "EntityTooSmall"},
	} {
		t.Run(name, func(t *testing.T) {
			server.Put(t, "kept", []byte("old"))
			old := wantObject(t, "kept", []byte("old")).ETag
			s := through(t, server, func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
				if !c.fails(r) {
					forward.ServeHTTP(w, r)
					return
				}
				w.WriteHeader(c.status)
				fmt.Fprintf(w, "<Error><Code>%s</Code><Message>secret</Message></Error>", c.code)
			})
			_, err := upload(s, "kept", "new", old)
			storetest.WantError(t, err, c.code)
			if errors.Is(err, store.ErrConflict) {
				t.Error("nobody else wrote")
			}
			wantObject(t, "kept", []byte("old"))
		})
	}
	t.Run("another region, and a busy server", func(t *testing.T) {
		data := bytes.Repeat([]byte("x"), MiB)
		var redirects, answers atomic.Int32
		s := through(t, server, func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
			switch {
			case !strings.Contains(r.Header.Get("Authorization"), "/eu-north-1/"):
				redirects.Add(1)
				w.Header().Set("X-Amz-Bucket-Region", "eu-north-1")
				w.WriteHeader(http.StatusMovedPermanently)
			case answers.Add(1) == 2:
				w.WriteHeader(http.StatusServiceUnavailable)
			case answers.Load() == 3:
				panic(http.ErrAbortHandler)
			default:
				forward.ServeHTTP(w, r)
			}
		})
		storetest.WantRange(t, testutil.Must(s.Open(server.Put(t, "far", data))), data, 0, MiB)
		if redirects.Load() != 1 {
			t.Errorf("%d requests went to the wrong region", redirects.Load())
		}
	})
	t.Run("wrong credentials", func(t *testing.T) {
		t.Setenv("AWS_SECRET_ACCESS_KEY", "wrong-secret")
		_, err := storetest.NewStore(t, store.Config{}).Open(at("one"))
		storetest.WantIs(t, err, fs.ErrPermission)
		storetest.WantError(t, err, "credentials")
	})
}
