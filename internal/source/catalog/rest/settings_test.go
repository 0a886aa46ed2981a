package rest

import (
	"maps"
	"testing"
)

const example = "\uFEFFCatalog:\r\n  a_b:\r\n    token: 007\r\n    header.X_y: no\r\n    ssl:\r\n      client:\r\n        cert: c.pem\r\n"

func TestSettingsAreTheTextThatWasWritten(t *testing.T) {
	all, err := parseFile([]byte(example))
	if want := (settings{"token": "007", "header.x_y": "no", "ssl.client.cert": "c.pem"}); err != nil || !maps.Equal(all["a-b"], want) {
		t.Errorf("got %q, %v", all, err)
	}
}

func FuzzSettingsAndNames(f *testing.F) {
	f.Add(example, "a/b.c/d%2E")
	f.Fuzz(func(t *testing.T, file, name string) {
		_, _ = parseFile([]byte(file))
		catalog, namespace, table, err := parseName("iceberg://" + name)
		if err == nil && (catalog == "" || len(namespace) == 0 || table == "") {
			t.Errorf("got %q, %q, %q", catalog, namespace, table)
		}
	})
}
