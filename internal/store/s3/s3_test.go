package s3

import (
	"context"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/s3test"
	"github.com/parquetfs/parquetfs/internal/testutil/storetest"
)

func TestServerThatRefusesPathStyle(t *testing.T) {
	for _, code := range []string{"SecondLevelDomainForbidden", "PathStyleDomainForbidden"} {
		fake := s3test.StartFake(t, func(w http.ResponseWriter, r *http.Request) bool {
			r.URL.Path = "/tables" + r.URL.Path
			return !strings.HasPrefix(r.Host, "tables.") && s3test.Refuse(w, http.StatusForbidden, code)
		})
		s3test.Setenv(t, strings.Replace(fake.Endpoint, "127.0.0.1", "localhost", 1))
		c := testutil.Must(connect(storetest.NewStore(t, store.Config{}), store.Access{}))
		// No host name is looked up.
		c.uploadClient = &http.Client{Transport: &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
			return net.Dial("tcp", strings.TrimPrefix(fake.Endpoint, "http://"))
		}}}
		c.api = s3.New(c.api.Options(), func(o *s3.Options) { o.HTTPClient = c.uploadClient })
		at, etag := key{Bucket: "tables", Key: "t"}, fake.Put("t", []byte("old"), nil)
		if got, _, err := c.Head(t.Context(), at); got != etag {
			t.Fatalf("%s: %q, %v", code, got, err)
		}
		testutil.Must((&upload{client: c, at: at, Upload: store.Upload{Body: strings.NewReader("new"), Size: 3, IfETag: etag, Tag: "tag"}}).run(t.Context()))
		if objects, _, _ := fake.State(); string(objects["t"].Data) != "new" {
			t.Errorf("%s: the server has %v", code, objects)
		}
	}
}
