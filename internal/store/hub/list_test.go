package hub

import (
	"io/fs"
	"net/url"
	"strings"
	"testing"
)

func FuzzHubAnswer(f *testing.F) {
	f.Add(`[{"type":"file","path":"a","size":1,"oid":"x","lfs":{"oid":"y","size":2}}]`, `<?c=1>; rel="prev next", "api";r=0;t=5`)
	f.Fuzz(func(t *testing.T, page, header string) {
		files, _ := appendHubPage(nil, []byte(page))
		for _, file := range files {
			if !fs.ValidPath(file.Path) || file.Size < 0 || file.Hash == "" {
				t.Errorf("%+v is listed", file)
			}
		}
		if next, _ := nextPage(&url.URL{Scheme: "http", Host: "127.0.0.1"}, header); next != "" && !strings.HasPrefix(next, "http") {
			t.Errorf("the next page is %q", next)
		}
	})
}
