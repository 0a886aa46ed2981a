// Package rest asks an Iceberg REST catalog which version of a table is current,
// and how to reach its files. It only reads.
//
// A table is named iceberg://CATALOG/NAMESPACE/TABLE, where CATALOG is a name in
// pyiceberg's settings. Loading it takes a login, if the settings have a credential,
// and then two requests:
//
//	GET /v1/config                                 more settings, such as the prefix
//	GET /v1/PREFIX/namespaces/NAMESPACE/tables/T   the metadata, and keys to the storage
//
// The user's own settings alone say where a secret goes: never a redirect, nor an answer.
package rest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/store/remote"
)

// Form is how a table in a catalog is named.
const Form = "iceberg://CATALOG/NAMESPACE/TABLE"

// IsTable reports whether a source is meant to be of that Form.
func IsTable(source string) bool { return store.Scheme(source) == "iceberg" }

// Table is what a catalog says of one.
type Table struct {
	Name string
	// Location is its folder.
	Location string
	// Metadata is what its current metadata file holds.
	Metadata []byte

	catalog   *client
	namespace []string
	// access has the way to the files below each prefix. "" is one of them.
	access map[string]*store.Access

	mu     sync.Mutex
	latest *loadResult // which has the newest keys
}

// Load asks the catalog that a source names.
func Load(s *store.Store, source string) (*Table, error) {
	t, err := load(s, source)
	if err != nil {
		return nil, store.Failure(source, err)
	}
	return t, nil
}

func load(s *store.Store, source string) (*Table, error) {
	catalog, namespace, name, err := parseName(source)
	if err != nil {
		return nil, err
	}
	t := &Table{Name: name, namespace: namespace}
	t.catalog, err = connect(s, catalog)
	if err != nil {
		return nil, err
	}
	result, err := t.fetch(s.Context())
	if err != nil {
		return nil, err
	}
	var metadata struct{ Location string }
	if json.Unmarshal(result.Metadata, &metadata) != nil || metadata.Location == "" {
		return nil, errors.New("the catalog's answer has no table metadata with a location; check that the table is an Iceberg table")
	}
	t.Location, t.Metadata, t.latest = metadata.Location, result.Metadata, result
	return t, t.findAccess()
}

// parseName takes slashes and dots alike for the levels of a namespace.
func parseName(source string) (catalog string, namespace []string, table string, err error) {
	parts := strings.Split(strings.TrimSuffix(source[len("iceberg://"):], "/"), "/")
	if len(parts) < 3 || strings.ContainsAny(parts[0], ":@") {
		return "", nil, "", fmt.Errorf("write %s, where CATALOG is a name in ~/%s", Form, settingsFile)
	}
	last := len(parts) - 1
	levels := strings.Split(strings.Join(parts[1:last], "."), ".")
	parts = slices.Concat(parts[:1], levels, parts[last:])
	for i, part := range parts {
		parts[i] = store.Unescape(part)
		if strings.Trim(parts[i], ".") == "" {
			return "", nil, "", fmt.Errorf("a part of its name is empty; write %s", Form)
		}
	}
	last = len(parts) - 1
	return parts[0], parts[1:last], parts[last], nil
}

type loadResult struct {
	Metadata    json.RawMessage
	Config      settings
	Credentials []struct {
		Prefix string
		Config settings
	} `json:"storage-credentials"`

	asked time.Time
}

// tables is the path of the namespace's tables, below /v1.
func (t *Table) tables() string {
	s := t.catalog.settings
	var levels []string
	for _, level := range t.namespace {
		levels = append(levels, url.PathEscape(level))
	}
	separator, _ := url.PathUnescape(s["namespace-separator"])
	namespace := strings.Join(levels, url.PathEscape(cmp.Or(separator, "\x1f")))
	// A catalog gives its prefix as it goes in a URL.
	return strings.TrimLeft(strings.Trim(s["prefix"], "/")+"/namespaces/"+namespace+"/tables", "/")
}

func (t *Table) fetch(ctx context.Context) (*loadResult, error) {
	result := &loadResult{asked: time.Now()}
	err := t.catalog.get(ctx, t.tables()+"/"+url.PathEscape(t.Name), nil, result)
	refusal, isRefusal := errors.AsType[*refusal](err)
	namespace := strings.Join(t.namespace, ".")
	switch {
	case !isRefusal:
		return result, err
	case refusal.Code == http.StatusForbidden && !refusal.isBadSignature():
		return nil, fmt.Errorf("the catalog %s does not let this login read %s.%s: %w; ask its owner for the right", t.catalog.name, namespace, t.Name, err)
	case refusal.Code != http.StatusNotFound:
		return nil, t.catalog.explain(err)
	}
	// Catalogs differ in what a 404 says, so the listing tells which name is wrong.
	var listing struct{ Identifiers []struct{ Name string } }
	listErr := t.catalog.get(ctx, t.tables(), nil, &listing)
	switch {
	case refusal.kind == "":
		return nil, fmt.Errorf("the catalog %s has nothing at that address: %w; check its uri, warehouse and prefix", t.catalog.name, err)
	case refusal.kind == "NoSuchNamespaceException", remote.HasStatus(listErr, http.StatusNotFound):
		return nil, fmt.Errorf("the catalog %s has no namespace %q; check the name, and the catalog's warehouse and prefix", t.catalog.name, namespace)
	}
	var names []string
	for _, table := range listing.Identifiers {
		names = append(names, table.Name)
	}
	wayOut := "check the names"
	if len(names) > 0 {
		wayOut = fmt.Sprintf("it has %.300s", strings.Join(names, ", "))
	}
	return nil, fmt.Errorf("the catalog %s has no table %q in the namespace %q; %s", t.catalog.name, t.Name, namespace, wayOut)
}

// merged returns some settings in one, the later ones winning.
func merged(layers ...settings) settings {
	all := settings{}
	for _, layer := range layers {
		maps.Copy(all, layer)
	}
	return all
}
