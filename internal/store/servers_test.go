package store_test

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/parquetfs/parquetfs/internal/publish"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/s3test"
	"github.com/parquetfs/parquetfs/internal/testutil/storetest"
)

const fakeKey, fakeObject = "d/a b+é.parquet", "s3://tables/" + fakeKey

func startFake(t *testing.T, quirk s3test.Quirk) *s3test.Fake {
	t.Setenv("AWS_REQUEST_PAYER", "")
	t.Setenv("AWS_MAX_ATTEMPTS", "1")
	return s3test.StartFake(t, quirk)
}

func overwrite(t *testing.T, s *store.Store, location, content string) error {
	draft, err := publish.NewOutput(s, location, false, true)
	if err != nil {
		return err
	}
	return storetest.Fill(t, draft, "", []byte(content)).Publish(t.Context())
}

// wantOnly checks that a server has the object, and nothing left over.
func wantOnly(t *testing.T, fake *s3test.Fake, data []byte) http.Header {
	t.Helper()
	objects, uploads, _ := fake.State()
	if len(objects) != 1 || uploads != 0 || !bytes.Equal(objects[fakeKey].Data, data) {
		t.Errorf("%d objects, %d uploads, and the content %.20q", len(objects), uploads, objects[fakeKey].Data)
	}
	return objects[fakeKey].Header
}

func TestReplacingKeepsTheKeyAndTheRest(t *testing.T) {
	kept := http.Header{
		"X-Amz-Server-Side-Encryption": {"aws:kms"}, "X-Amz-Server-Side-Encryption-Aws-Kms-Key-Id": {"arn:aws:kms:us-east-1:1:key/own"},
		"X-Amz-Server-Side-Encryption-Bucket-Key-Enabled": {"true"}, "X-Amz-Storage-Class": {"STANDARD_IA"},
		"X-Amz-Tagging": {"a=b%20c&d=e%2Bf"}, "X-Amz-Meta-Owner": {"me"}, "Cache-Control": {"max-age=60"}, "Content-Type": {"text/x-own"},
		"X-Amz-Server-Side-Encryption-Context": {"e30="}, "X-Amz-Grant-Read": {`uri="http://acs.amazonaws.com/groups/global/AllUsers"`},
		"X-Amz-Object-Lock-Mode": {"GOVERNANCE"}, "X-Amz-Object-Lock-Retain-Until-Date": {"2200-01-01T00:00:00Z"},
		"X-Amz-Object-Lock-Legal-Hold": {"ON"}, "Content-Encoding": {"identity"},
		"X-Amz-Checksum-Sha1": {"wqawPxkN+ytKqR+K+NR3qbw0Adw="}, // of "new"
	}
	var denied atomic.Value
	denied.Store("none")
	fake := startFake(t, func(w http.ResponseWriter, r *http.Request) bool {
		return r.URL.Query().Has(denied.Load().(string)) && s3test.Refuse(w, 403, "AccessDenied")
	})
	fake.Put(fakeKey, []byte("old"), kept)
	said := new(testutil.Notices)
	s := storetest.NewStore(t, store.Config{Notify: said.Add})
	testutil.Check(t, overwrite(t, s, fakeObject, "new"))
	got := wantOnly(t, fake, []byte("new"))
	for name, want := range kept {
		if !slices.Equal(got[name], want) {
			t.Errorf("%s is %q", name, got[name])
		}
	}
	denied.Store("acl")
	storetest.WantError(t, overwrite(t, s, fakeObject, "newer"), "s3:GetObjectAcl")
	denied.Store("uploads")
	storetest.WantError(t, overwrite(t, s, fakeObject, "newer"), "kms:GenerateDataKey")
	wantOnly(t, fake, []byte("new"))
	denied.Store("tagging")
	if err := overwrite(t, s, fakeObject, "newer"); err != nil || said.Count("s3:GetObjectTagging") != 1 {
		t.Errorf("without the right to read tags: %v, %q", err, said.String())
	}
	fake.Put(fakeKey, []byte("old"), http.Header{"Content-Encoding": {"gzip"}})
	storetest.WantError(t, overwrite(t, s, fakeObject, "new"), "Content-Encoding is gzip")
}

func TestServersWithoutConditionalWrites(t *testing.T) {
	rejects := func(headers ...string) s3test.Quirk {
		return func(w http.ResponseWriter, r *http.Request) bool {
			return isCompletion(r) && slices.ContainsFunc(headers, func(h string) bool { return r.Header.Get(h) != "" }) && s3test.Refuse(w, 501, "NotImplemented")
		}
	}
	for name, c := range map[string]struct {
		quirk     s3test.Quirk
		canCreate bool
	}{
		"rejects":          {rejects("If-Match", "If-None-Match"), false},
		"rejects If-Match": {rejects("If-Match"), true},
		"ignores": {func(_ http.ResponseWriter, r *http.Request) bool {
			r.Header.Del("If-Match")
			r.Header.Del("If-None-Match")
			return false
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			fake, s := startFake(t, c.quirk), storetest.NewStore(t, store.Config{})
			if err := overwrite(t, s, fakeObject, "old"); c.canCreate {
				testutil.Check(t, err)
			} else {
				storetest.WantError(t, err, "option Unconditional")
			}
			etag := fake.Put(fakeKey, []byte("old"), nil)
			_, err := s.Put(t.Context(), fakeObject, store.Upload{Body: bytes.NewReader(make([]byte, KiB)), Size: KiB, IfETag: etag})
			storetest.WantError(t, err, "option Unconditional")
			if _, _, received := fake.State(); received >= KiB {
				t.Error("the table was uploaded first")
			}
			wantOnly(t, fake, []byte("old"))
			s.AllowUnconditional()
			testutil.Check(t, overwrite(t, s, fakeObject, "new"))
			_, err = s.Put(t.Context(), fakeObject, store.Upload{Body: strings.NewReader("x"), Size: 1, IfETag: etag})
			storetest.WantIs(t, err, store.ErrConflict)
			wantOnly(t, fake, []byte("new"))
		})
	}
	t.Run("has them only on one request", func(t *testing.T) {
		fake := startFake(t, func(w http.ResponseWriter, r *http.Request) bool {
			return r.Method == http.MethodPost && rejects("If-Match", "If-None-Match")(w, r)
		})
		fake.Put(fakeKey, []byte("old"), nil)
		large := make([]byte, 9*MiB)
		testutil.Check(t, overwrite(t, storetest.NewStore(t, store.Config{}), fakeObject, string(large)))
		wantOnly(t, fake, large)
	})
	t.Run("rejects, and allows one key", func(t *testing.T) {
		fake := startFake(t, func(w http.ResponseWriter, r *http.Request) bool {
			return !strings.HasSuffix(r.URL.Path, fakeKey) && s3test.Refuse(w, 403, "AccessDenied") || rejects("If-Match")(w, r)
		})
		fake.Put(fakeKey, []byte("old"), nil)
		storetest.WantError(t, overwrite(t, storetest.NewStore(t, store.Config{}), fakeObject, "new"), "option Unconditional")
		wantOnly(t, fake, []byte("old"))
	})
}

func TestServersThatAreParticular(t *testing.T) {
	for name, c := range map[string]struct {
		bucket, payer string
		quirk         s3test.Quirk
	}{
		"Accept-Encoding is rewritten": {"tables", "", func(w http.ResponseWriter, r *http.Request) bool {
			return strings.Contains(r.Header.Get("Authorization"), "accept-encoding") && s3test.Refuse(w, 403, "SignatureDoesNotMatch")
		}},
		"requester pays": {"tables", "requester", func(w http.ResponseWriter, r *http.Request) bool {
			pays := r.Header.Get("X-Amz-Request-Payer") == "requester" && strings.Contains(r.Header.Get("Authorization"), "x-amz-request-payer")
			return !pays && s3test.Refuse(w, 403, "AccessDenied")
		}},
		"a directory bucket": {"tables--use1-az4--x-s3", "", func(w http.ResponseWriter, r *http.Request) bool {
			if r.URL.Query().Has("session") {
				fmt.Fprint(w, "<CreateSessionResult><Credentials><SessionToken>s</SessionToken><SecretAccessKey>k</SecretAccessKey>"+
					"<AccessKeyId>i</AccessKeyId><Expiration>2100-01-01T00:00:00Z</Expiration></Credentials></CreateSessionResult>")
				return true
			}
			return (r.Header.Get("Content-Md5") != "" || r.URL.Query().Has("tagging")) && s3test.Refuse(w, 501, "NotImplemented")
		}},
	} {
		t.Run(name, func(t *testing.T) {
			fake, location := startFake(t, c.quirk), "s3://"+c.bucket+"/"+fakeKey
			fake.Put(fakeKey, []byte("old"), http.Header{"Content-Encoding": {"aws-chunked"}})
			if c.payer != "" {
				_, err := storetest.NewStore(t, store.Config{}).Open(location)
				storetest.WantError(t, err, "$AWS_REQUEST_PAYER")
				t.Setenv("AWS_REQUEST_PAYER", c.payer)
			}
			storetest.WantRange(t, storetest.Open(t, location), []byte("old"), 0, 3)
			testutil.Check(t, overwrite(t, storetest.NewStore(t, store.Config{}), location, "new"))
			wantOnly(t, fake, []byte("new"))
		})
	}
}

func TestGetObjectThatRedirects(t *testing.T) {
	var era atomic.Int64
	cdn := newServer(t, func(w http.ResponseWriter, r *http.Request) bool {
		w.Header().Set("Content-Encoding", "aws-chunked")
		return (r.Header.Get("Authorization") != "" || r.URL.RawQuery != fmt.Sprint(era.Load())) && answer(w, 403)
	})
	data := storetest.RandomBytes(1, 2*MiB)
	signed := cdn.put(t, "blob", data)
	fake := startFake(t, func(w http.ResponseWriter, r *http.Request) bool {
		return r.Method == http.MethodGet && !r.URL.Query().Has("list-type") && redirectTo(func(*http.Request) string { return fmt.Sprint(signed, "?", era.Load()) })(w, r)
	})
	fake.Put(fakeKey, data, nil)
	o := testutil.Must(testutil.Must(storetest.NewStore(t, store.Config{}).List("s3://tables/d"))[0].Open())
	storetest.WantRange(t, o, data, 0, 100)
	era.Add(1)
	storetest.WantRange(t, o, data, MiB, 100)
	cdn.put(t, "blob", storetest.RandomBytes(2, 2*MiB))
	storetest.WantIs(t, storetest.ReadError(o, 500*KiB), store.ErrChanged)
}

func TestCredentialsThatFailAreNotNone(t *testing.T) {
	var unsigned atomic.Int32
	startFake(t, func(_ http.ResponseWriter, r *http.Request) bool {
		if r.Header.Get("Authorization") == "" {
			unsigned.Add(1)
		}
		return false
	}).Put(fakeKey, []byte("x"), nil)
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "")
	storetest.Open(t, fakeObject)
	if unsigned.Swap(0) != 1 {
		t.Error("with no credentials, a request is unsigned")
	}
	keys := filepath.Join(t.TempDir(), "keys")
	t.Setenv("AWS_CONFIG_FILE", storetest.WriteFile(t, keys+".config", []byte("[default]\ncredential_process = cat "+keys+" 2>"+os.DevNull+"\n")))
	s := storetest.NewStore(t, store.Config{})
	for range 2 { // it exits with 1, and then it says what is not JSON
		_, err := s.Open(fakeObject)
		storetest.WantError(t, err, "credential_process failed")
		storetest.WriteFile(t, keys, []byte("secret"))
	}
	storetest.WriteFile(t, keys, []byte(`{"Version": 1, "AccessKeyId": "a", "SecretAccessKey": "b"}`))
	if _, err := s.Open(fakeObject); err != nil || unsigned.Load() != 0 {
		t.Errorf("after a login: %v, and %d unsigned requests", err, unsigned.Load())
	}
}

// editMiddle replaces an object with one that has other bytes at its start and in its middle.
func editMiddle(t *testing.T, s *store.Store, location string, old []byte) (want []byte) {
	o := testutil.Must(s.Open(location))
	for _, head := range []string{"a draft that is given up", "head"} {
		draft := testutil.Must(publish.NewOutput(s, location, false, true))
		defer draft.Abort()
		out := testutil.Must(draft.Create())
		testutil.Must(out.Write([]byte(head)))
		testutil.Check(t, o.CopyTo(out, 9, 9*MiB))
		testutil.Check(t, o.CopyTo(out, 9+9*MiB, 8*MiB))
		if head != "head" {
			draft.Abort()
		} else {
			testutil.Must(out.Write([]byte("middle")))
			testutil.Check(t, out.Finish(""))
			testutil.Check(t, draft.Publish(t.Context()))
		}
	}
	return slices.Concat([]byte("head"), old[9:][:17*MiB], []byte("middle"))
}

func TestUnchangedRangesAreCopiedByTheServer(t *testing.T) {
	old := storetest.RandomBytes(1, 18*MiB)
	for name, c := range map[string]struct {
		quirk s3test.Quirk
		sent  int
	}{
		"copies": {nil, 9 * MiB},
		"lacks the call": {func(w http.ResponseWriter, r *http.Request) bool {
			return r.Header.Get("X-Amz-Copy-Source") != "" && s3test.Refuse(w, 501, "NotImplemented")
		}, 17 * MiB},
		"ignores the range": {func(_ http.ResponseWriter, r *http.Request) bool {
			r.Header.Del("X-Amz-Copy-Source-Range")
			return false
		}, 17 * MiB},
	} {
		t.Run(name, func(t *testing.T) {
			fake := startFake(t, c.quirk)
			fake.Put(fakeKey, old, nil)
			wantOnly(t, fake, editMiddle(t, storetest.NewStore(t, store.Config{}), fakeObject, old))
			if _, _, received := fake.State(); received/MiB != c.sent/MiB {
				t.Errorf("%d bytes were sent", received)
			}
		})
	}
}

func TestS3SecondEpochOnlyLists(t *testing.T) {
	var requests atomic.Int32
	fake := startFake(t, func(http.ResponseWriter, *http.Request) bool { requests.Add(1); return false })
	c := store.Config{CacheDir: t.TempDir()}
	epoch := func(data []byte) (store.Info, int32) {
		fake.Put(fakeKey, data, nil)
		listed := testutil.Must(storetest.NewStore(t, c).List("s3://tables/d"))[0]
		o := testutil.Must(listed.Open())
		storetest.WantRange(t, o, data, 0, len(data))
		if !o.Info().ModTime.Equal(listed.ModTime) {
			t.Errorf("listed at %v, and opened at %v", listed.ModTime, o.Info().ModTime)
		}
		return o.Info(), requests.Swap(0)
	}
	first, _ := epoch(storetest.RandomBytes(1, MiB))
	if second, n := epoch(storetest.RandomBytes(1, MiB)); n != 1 || second != first {
		t.Errorf("%d requests, for %+v after %+v", n, second, first)
	}
	if other, _ := epoch(storetest.RandomBytes(2, MiB)); other.ModTime.Unix() == first.ModTime.Unix() {
		t.Error("two versions from one second have one time")
	}
}

// Gateways to a filesystem give every object an ETag that only looks like a digest.
func TestS3ETagThatMeansNothing(t *testing.T) {
	for _, etag := range []string{strings.Repeat("0", 32) + "-1", strings.Repeat("ab", 16)} {
		var data []byte
		startFake(t, func(w http.ResponseWriter, r *http.Request) bool {
			w.Header().Set("ETag", `"`+etag+`"`)
			http.ServeContent(w, r, "", time.Unix(1e9, 0), bytes.NewReader(data))
			return true
		})
		c := store.Config{CacheDir: t.TempDir()}
		for seed, size := range []int{MiB, MiB, 100} {
			data = storetest.RandomBytes(byte(seed), size)
			storetest.WantRange(t, testutil.Must(storetest.NewStore(t, c).Open(fakeObject)), data, 0, size)
		}
	}
}

func TestS3ListingWithAnImpossibleLength(t *testing.T) {
	for _, size := range []int64{-1, 1<<63 - 1} {
		startFake(t, func(w http.ResponseWriter, _ *http.Request) bool {
			fmt.Fprintf(w, "<ListBucketResult><Contents><Key>d/a.parquet</Key><Size>%d</Size></Contents></ListBucketResult>", size)
			return true
		})
		_, err := storetest.NewStore(t, store.Config{}).List("s3://tables/d")
		storetest.WantError(t, err, "impossible length")
	}
}
