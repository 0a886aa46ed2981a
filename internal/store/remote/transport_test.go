package remote_test

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/storetest"
)

const KiB, MiB = 1 << 10, 1 << 20

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// slowBody has a pause before each byte.
type slowBody struct {
	ctx   context.Context
	pause time.Duration
	io.ReadCloser
}

func (b slowBody) Read(p []byte) (int, error) {
	p = p[:min(len(p), max(1, int(time.Second/b.pause)))]
	select {
	case <-time.After(b.pause * time.Duration(len(p))):
		return b.ReadCloser.Read(p)
	case <-b.ctx.Done():
		return 0, b.ctx.Err()
	}
}

// The clock is simulated, and the program's own client makes the requests.
func TestASlowServerHoldsAReadFor45Seconds(t *testing.T) {
	data := storetest.RandomBytes(1, MiB)
	for pause, succeeds := range map[time.Duration]bool{time.Second / 2000: true, 3 * time.Second: false, time.Hour: false} {
		synctest.Test(t, func(t *testing.T) {
			client := &http.Client{Transport: transportFunc(func(r *http.Request) (*http.Response, error) {
				recorder := httptest.NewRecorder()
				http.ServeContent(recorder, r, "", time.Unix(1e9, 0), bytes.NewReader(data))
				response := recorder.Result()
				if !strings.HasPrefix(r.Header.Get("Range"), "bytes=-") {
					response.Body = slowBody{r.Context(), pause, response.Body}
				}
				return response, nil
			})}
			o := testutil.Must(storetest.NewStore(t, store.Config{HTTPClient: client}).Open("http://127.0.0.1:9/t"))
			if succeeds {
				storetest.WantRange(t, o, data, 0, 200*KiB)
				time.Sleep(time.Hour) // for what is read ahead
				return
			}
			start := time.Now()
			for range 2 { // as the kernel does
				storetest.WantError(t, storetest.ReadError(o, 0), "timed out")
			}
			if waited := time.Since(start); waited < 45*time.Second || waited > 46*time.Second {
				t.Errorf("with a byte each %v, the read took %v", pause, waited)
			}
			time.Sleep(time.Second)
			pause = time.Microsecond
			storetest.WantRange(t, o, data, 0, 100)
			time.Sleep(time.Hour)
		})
	}
}
