package hub_test

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/cespare/xxhash/v2"

	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/hubtest"
	"github.com/parquetfs/parquetfs/internal/testutil/storetest"
)

// unlikeShards has two files of one length, and two of others.
var unlikeShards = map[string][]byte{
	"a.parquet": storetest.RandomBytes(1, 1000), "b.parquet": storetest.RandomBytes(2, 1000),
	"c.parquet": storetest.RandomBytes(3, 10), "d.parquet": storetest.RandomBytes(4, 300_000),
}

func wantListed(t *testing.T, s *store.Store, files map[string][]byte) {
	t.Helper()
	listed := testutil.Must(s.List(hubtest.URI))
	if len(listed) != len(files) {
		t.Errorf("%q are listed", storetest.PathsOf(listed))
	}
	for _, file := range listed {
		storetest.WantRange(t, testutil.Must(file.Open()), files[file.Path], 0, len(files[file.Path]))
	}
}

func TestAGatedDatasetListedBeforeALogin(t *testing.T) {
	hub, cache := hubtest.Start(t), store.Config{CacheDir: t.TempDir()}
	hub.Push("main", unlikeShards)
	hub.Set(hubtest.Settings{Access: hubtest.Gated})
	running := storetest.NewStore(t, cache)
	first := testutil.Must(running.List(hubtest.URI))[0]
	storetest.WantIs(t, storetest.ReadError(testutil.Must(first.Open()), 0), fs.ErrPermission)

	t.Setenv("HF_TOKEN", hubtest.Token)
	wantListed(t, running, unlikeShards)
	hub.Traffic()
	wantListed(t, storetest.NewStore(t, cache), unlikeShards)
	if traffic := hub.Traffic(); traffic.API != 2 {
		t.Errorf("the masked listing was kept: %+v", traffic)
	}
}

// keepReleasedNote writes a note into a cache, as release 1360705 did.
func keepReleasedNote(t *testing.T, cache, name string, note []byte) {
	sum := sha256.Sum256([]byte("note\x00" + name))
	id, folder := sum[:16], filepath.Join(cache, "remote-blocks-1073741824")
	checksum := xxhash.Sum64(slices.Concat(id, make([]byte, 8))) ^ xxhash.Sum64(note)
	testutil.Check(t, os.MkdirAll(folder, 0o700))
	storetest.WriteFile(t, filepath.Join(folder, hex.EncodeToString(id)), binary.LittleEndian.AppendUint64(slices.Clone(note), checksum))
}

func TestNotesOfTheLastReleaseAreIgnored(t *testing.T) {
	hub, cache := hubtest.Start(t), t.TempDir()
	s := storetest.NewStore(t, store.Config{CacheDir: cache})
	commit := hub.Push("main", unlikeShards)
	var notes []json.RawMessage
	for name, data := range unlikeShards {
		notes = append(notes, fmt.Appendf(nil, `{"Path":%q,"Size":%d,"Hash":%q}`, name, len(data), strings.Repeat("*", 64)))
		keepReleasedNote(t, cache, hub.URL+"/datasets/owner/name/resolve/"+commit+"/"+name, notes[len(notes)-1])
	}
	keepReleasedNote(t, cache, hub.URL+"/api/datasets/owner/name/tree/"+commit+"?recursive=true", testutil.Must(json.Marshal(notes)))
	for name, data := range unlikeShards {
		storetest.WantRange(t, testutil.Must(s.Open(hubtest.URI+"/"+name)), data, 0, len(data))
	}
	wantListed(t, s, unlikeShards)
}

// rewriteAnswers replaces what matches in the headers and the JSON that the stand-in sends.
func rewriteAnswers(hub *hubtest.Hub, pattern, replacement string) {
	matcher := regexp.MustCompile(pattern)
	hub.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		answer := httptest.NewRecorder()
		next.ServeHTTP(answer, r)
		for name := range answer.Header() {
			w.Header().Set(name, matcher.ReplaceAllString(answer.Header().Get(name), replacement))
		}
		w.WriteHeader(answer.Code)
		if w.Header().Get("Content-Type") == "application/json" {
			_, _ = w.Write(matcher.ReplaceAll(answer.Body.Bytes(), []byte(replacement)))
		} else {
			_, _ = answer.Body.WriteTo(w)
		}
	})
}

func TestOnlyAHashIdentifiesContent(t *testing.T) {
	hub := hubtest.Start(t)
	swapped := map[string][]byte{"a.parquet": unlikeShards["b.parquet"], "b.parquet": unlikeShards["a.parquet"], "c.parquet": []byte("0123456789"), "d.parquet": {1}}
	for _, placeholder := range []string{"", "unknown", strings.Repeat("*", 64), strings.Repeat("0", 64)} {
		rewriteAnswers(hub, `"([0-9a-f]{64}|cdn-\w+)"`, `"`+placeholder+`"`)
		cache := store.Config{CacheDir: t.TempDir()}
		for _, files := range []map[string][]byte{unlikeShards, swapped} {
			hub.Push("main", files)
			wantListed(t, storetest.NewStore(t, cache), files)
			for name, data := range files {
				for _, folder := range []string{hubtest.URI, hub.URL + "/datasets/owner/name/resolve/main"} {
					storetest.WantRange(t, testutil.Must(storetest.NewStore(t, cache).Open(folder+"/"+name)), data, 0, len(data))
				}
			}
		}
	}
}

func TestAWrongLengthIsAnError(t *testing.T) {
	hub, s := hubtest.Start(t), storetest.NewStore(t, store.Config{})
	data := unlikeShards["a.parquet"]
	hub.Push("main", map[string][]byte{"a.parquet": data})
	wantListed(t, s, map[string][]byte{"a.parquet": data}) // so that the caches have this hash
	for _, size := range []string{"999", "1001", "70000", "1152921504606846976", "9223372036854775807", "-1", "1e3", "null"} {
		rewriteAnswers(hub, `"size":1000`, `"size":`+size)
		listed, err := s.List(hubtest.URI + "@" + hub.Push("main", nil))
		if err == nil {
			err = storetest.ReadError(testutil.Must(listed[0].Open()), listed[0].Size-100)
		}
		if err == nil {
			t.Errorf("a file of 1000 bytes was read as one of %s", size)
		}
	}
}
