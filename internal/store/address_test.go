package store

import (
	"net/url"
	"path"
	"strings"
	"testing"
)

// A reference that is permitted is below the table's folder for the standard
// library too. Nothing is opened.
func FuzzReference(f *testing.F) {
	for _, ref := range []string{"a/../b%20c.png?x", "../set/%2e%2e/a", "file:/data/set/a", `C:\a`, "HTTPS://u@127.0.0.1:443/data/set/a;x/..%2fb", "s3://bucket/data/set//a", "hf://datasets/a/b@c/d"} {
		f.Add(ref, true)
		f.Add(ref, false)
	}
	f.Fuzz(func(t *testing.T, ref string, encoded bool) {
		for _, origin := range []string{"", "s3://bucket", "https://127.0.0.1"} {
			table := parseAddress(origin+"/data/set/t.parquet", false)
			target := new(Policy).resolve(table, ref, encoded)
			if permit(target, []address{table.parent()}) != nil {
				continue
			}
			location := target.String()
			if strings.HasPrefix(origin, "https") {
				u, err := url.Parse(location)
				if err != nil {
					continue // so it cannot be requested
				}
				location = "https://" + u.Hostname() + u.Path
			}
			if rest, ok := strings.CutPrefix(location, origin); !ok || !strings.HasPrefix(path.Clean(rest)+"/", "/data/set/") {
				t.Errorf("%q is permitted from %s, and leads to %q", ref, table, location)
			}
		}
	})
}
