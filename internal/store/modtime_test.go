package store_test

import (
	"bytes"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/storetest"
)

func TestTimeFollowsTheVersion(t *testing.T) {
	sound := time.Unix(1.7e9, 0)
	for name, c := range map[string]struct {
		given          time.Time
		size           int
		tagged, stable bool
	}{
		"one second":          {sound, MiB, true, true},
		"one second, no ETag": {sound, KiB, false, true},
		"a placeholder":       {time.Unix(1, 0), MiB, true, true},
		"no time":             {time.Time{}, MiB, true, true},
		"nothing, but small":  {time.Time{}, KiB, false, true},
		"nothing":             {time.Time{}, MiB, false, false},
	} {
		data, config := make([]byte, c.size), store.Config{CacheDir: t.TempDir()}
		server := newServer(t, func(w http.ResponseWriter, r *http.Request) bool {
			w.Header().Del("ETag")
			if c.tagged {
				w.Header().Set("ETag", fmt.Sprintf(`"%d"`, data[0]))
			}
			http.ServeContent(w, r, "", c.given, bytes.NewReader(data))
			return true
		})
		timeOf := func(version byte) time.Time {
			data[0] = version
			return testutil.Must(storetest.NewStore(t, config).Open(server.URL + "/t")).Info().ModTime
		}
		first, second := timeOf(1), timeOf(2)
		if first.Unix() == second.Unix() || second.Equal(timeOf(2)) != c.stable || first.Equal(sound) != c.given.Equal(sound) || !store.IsDerivedTime(second) {
			t.Errorf("%s: %v, and then %v", name, first, second)
		}
	}
}
