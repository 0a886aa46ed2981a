package remote

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/parquetfs/parquetfs/internal/store"
)

func TestAQuotaIsAwaitedForFiveMinutes(t *testing.T) {
	for header, want := range map[string]time.Duration{
		`"resolvers";r=0;t=300`:                   301 * time.Second,
		`"api";r=7;t=200, "resolvers"; t=99; r=0`: 300 * time.Second,
		`"resolvers";r=0;t=3600`:                  0,
	} {
		synctest.Test(t, func(t *testing.T) {
			said, start := 0, time.Now()
			s := store.New(store.Config{CacheDir: t.TempDir(), Notify: func(string) { said++ }})
			defer s.Close()
			err := Of(s).Retry(context.Background(), func() (bool, error) {
				return false, &StatusError{Code: http.StatusTooManyRequests, Header: http.Header{"Ratelimit": {header}}}
			})
			if waited := time.Since(start); waited != want || said > 0 != (want > 0) || !strings.Contains(err.Error(), "try again") {
				t.Errorf("%s: waited %v, with %d notices: %v", header, waited, said, err)
			}
		})
	}
}

func FuzzPause(f *testing.F) {
	f.Add(`"api";r=0;t=5`)
	f.Fuzz(func(t *testing.T, header string) {
		if pause := (&StatusError{Code: http.StatusTooManyRequests, Header: http.Header{"Ratelimit": {header}, "Retry-After": {header}}}).pause(); pause < 0 {
			t.Errorf("a pause of %v", pause)
		}
	})
}
