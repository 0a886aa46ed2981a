package hub

import (
	"io/fs"
	"net/url"
	"strings"
	"testing"

	"github.com/parquetfs/parquetfs/internal/store"
)

var mirror = client{HubRepo: store.HubRepo{Endpoint: "http://127.0.0.1:9/hf"}}

func TestAMirrorsLinksLeadBackToIt(t *testing.T) {
	for _, link := range []string{"https://huggingface.co/api/a%2Fb?c=%3D", "http://127.0.0.1:9/hf/api/a%2Fb?c=%3D", "http://inner/hf/api/a%2Fb?c=%3D", "/api/a%2Fb?c=%3D"} {
		next, err := mirror.nextPage(&url.URL{Scheme: "http", Host: "127.0.0.1:9"}, "<"+link+`>; rel="next"`)
		if next != "http://127.0.0.1:9/hf/api/a%2Fb?c=%3D" {
			t.Errorf("%s leads to %s, %v", link, next, err)
		}
	}
}

func FuzzHubAnswer(f *testing.F) {
	f.Add(`[{"type":"file","path":"a","size":1,"oid":"x","lfs":{"oid":"y","size":2}}]`, `<?c=1>; rel="prev next", "api";r=0;t=5`)
	f.Fuzz(func(t *testing.T, page, header string) {
		files, _ := appendHubPage(nil, []byte(page))
		for _, file := range files {
			if !fs.ValidPath(file.Path) || file.Size < 0 || file.Hash != wellFormed(file.Hash) {
				t.Errorf("%+v is listed", file)
			}
		}
		if next, _ := mirror.nextPage(&url.URL{Scheme: "http", Host: "127.0.0.1"}, header); next != "" && !strings.HasPrefix(next, mirror.Endpoint+"/") {
			t.Errorf("the next page is %q", next)
		}
	})
}
