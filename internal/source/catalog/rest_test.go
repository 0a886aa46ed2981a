package catalog_test

import (
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/parquetfs/parquetfs/fs/tree"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/option"
)

func expectStandInTable(t *testing.T) {
	t.Helper()
	expectPaths(t, standInTable, option.Read{}, "day=1/a", "day=2/b")
}

func bears(token string) func(*http.Request) bool {
	return func(r *http.Request) bool { return r.Header.Get("Authorization") == "Bearer "+token }
}

func TestACatalogTakesEachKindOfLogin(t *testing.T) {
	for name, c := range map[string]struct {
		settings []string
		admits   func(*http.Request) bool
	}{
		"none":                          {},
		"token":                         {[]string{"TOKEN", "mine\n"}, bears("mine")},
		"credential":                    {[]string{"CREDENTIAL", "me:hush"}, bears("issued-1")},
		"a token that is revoked early": {[]string{"CREDENTIAL", "me:hush"}, bears("issued-2")},
		"auth.oauth2": {[]string{
			"AUTH__TYPE", "oauth2", "AUTH__OAUTH2__CLIENT_ID", "me", "AUTH__OAUTH2__CLIENT_SECRET", "hush",
			"AUTH__OAUTH2__SCOPE", "catalog", "AUTH__OAUTH2__TOKEN_URL", "URL/v1/oauth/tokens",
		}, bears("issued-1")},
		"auth.basic": {[]string{"AUTH__TYPE", "basic", "AUTH__BASIC__USERNAME", "me", "AUTH__BASIC__PASSWORD", "hush"}, func(r *http.Request) bool {
			name, password, _ := r.BasicAuth()
			return name == "me" && password == "hush"
		}},
		"a header": {[]string{"HEADER__X_REALM", "ours"}, func(r *http.Request) bool { return r.Header.Get("X-Realm") == "ours" }},
		"SigV4": {[]string{
			"REST__SIGV4_ENABLED", "True", "REST__SIGNING_NAME", "glue", "REST__SIGNING_REGION", "eu-north-1", "TOKEN", "mine",
			"CLIENT__ACCESS_KEY_ID", "signer", "CLIENT__SECRET_ACCESS_KEY", "secret of signer",
		}, func(r *http.Request) bool {
			return isSigned(r, "signer", "eu-north-1", "glue") && r.Header.Get("Original-Authorization") == "Bearer mine"
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s := startStandIn(t)
			s.admits = c.admits
			for i := 0; i < len(c.settings); i += 2 {
				setting(t, c.settings[i], strings.Replace(c.settings[i+1], "URL", s.URL, 1))
			}
			expectStandInTable(t)
		})
	}
}

func TestEachFaultOfACatalogHasItsOwnMessage(t *testing.T) {
	s := startStandIn(t)
	expectPaths(t, "iceberg://MY_LAKE/a/b/my%20table/", option.Read{Snapshot: "first"}, "day=1/a", "day=2/b")
	for source, want := range map[string]string{
		"iceberg://my_lake/table":        "write iceberg://CATALOG/NAMESPACE/TABLE",
		"iceberg://my_lake/a/../table":   "a part of its name is empty",
		"iceberg://prod/a.b/my table":    `no catalog called "prod" in the settings, which have my-lake, other`,
		"iceberg://other/a.b/my table":   "is of the type hive",
		"iceberg://my_lake/a.c/my table": `has no namespace "a.c"`,
		"iceberg://my_lake/a.b/yours":    `has no table "yours" in the namespace "a.b"; it has my table`,
	} {
		expectRefusal(t, source, option.Read{}, want)
	}
	for _, c := range []struct{ name, value, want string }{
		{"TYPE", "glue", "is of the type glue"},
		{"URI", "localhost:8181", "must be a URL"},
		{"URI", s.URL + "/v1", "gives no configuration"},
		{"WAREHOUSE", "spare", `no configuration for the warehouse "spare"`},
		{"AUTH__TYPE", "google", "auth.type is google"},
		{"S3__ROLE_ARN", "arn", "s3.role-arn"},
		{"S3__ACCESS_KEY_ID", "stranger", "check the S3 keys"},
		{"CREDENTIAL", "me:guess", `refused the login: the server answered 401 Unauthorized; it says "invalid_client not with ..."`},
	} {
		t.Run(c.name, func(t *testing.T) {
			setting(t, c.name, c.value)
			expectRefusal(t, standInTable, option.Read{}, c.want)
		})
	}
	t.Setenv("PYICEBERG_CATALOG__BARE__TOKEN", "mine")
	expectRefusal(t, "iceberg://bare/a/b", option.Read{}, "has no uri; set uri under its name in ~/.pyiceberg.yaml, or $PYICEBERG_CATALOG__BARE__URI")

	answerWith := func(answer func(w http.ResponseWriter)) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.quirk = func(w http.ResponseWriter, r *http.Request) bool {
			isForTable := strings.HasSuffix(r.URL.Path, "my table")
			if isForTable {
				answer(w)
			}
			return isForTable
		}
	}
	for want, answer := range map[string]func(http.ResponseWriter){
		"does not let this login read a.b.my table": func(w http.ResponseWriter) { refuse(w, 403, "ForbiddenException", "no") },
		"check its uri, warehouse and prefix":       func(w http.ResponseWriter) { w.WriteHeader(404) },
		"is not a REST catalog's":                   func(w http.ResponseWriter) { fmt.Fprint(w, "<html>") },
		"has no table metadata":                     func(w http.ResponseWriter) { fmt.Fprint(w, "{}") },
		"from its catalog is damaged":               func(w http.ResponseWriter) { fmt.Fprint(w, `{"metadata":{"location":"s3://b/t"}}`) },
	} {
		answerWith(answer)
		expectRefusal(t, standInTable, option.Read{}, want)
	}
}

func TestARefusedLoginIsToldFromAMissingOne(t *testing.T) {
	startStandIn(t).admits = bears("right")
	expectRefusal(t, standInTable, option.Read{}, "wants a login, and the settings have none")
	setting(t, "TOKEN", "expired")
	expectRefusal(t, standInTable, option.Read{}, `refused the login: the server answered 401 Unauthorized; it says "not with Bearer ..."; check or renew its token`)
}

func TestABusyCatalogIsAskedAgain(t *testing.T) {
	s, isFirst := startStandIn(t), true
	s.quirk = func(w http.ResponseWriter, _ *http.Request) bool {
		defer func() { isFirst = false }()
		return isFirst && refuse(w, http.StatusServiceUnavailable, "SlowDownException", "later")
	}
	expectStandInTable(t)
}

func TestASecretGoesOnlyToItsCatalog(t *testing.T) {
	var strays atomic.Int32
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { strays.Add(1) }))
	defer elsewhere.Close()
	for _, redirected := range []string{"tokens", "config", "my table", "nothing"} {
		s := startStandIn(t)
		setting(t, "CREDENTIAL", "me:hush")
		s.quirk = func(w http.ResponseWriter, r *http.Request) bool {
			switch {
			case strings.HasSuffix(r.URL.Path, redirected):
				http.Redirect(w, r, elsewhere.URL, http.StatusTemporaryRedirect)
			case strings.HasSuffix(r.URL.Path, "config"):
				fmt.Fprintf(w, `{"overrides":{"prefix":"ware%%2Fhouse","uri":%q,"oauth2-server-uri":%[1]q}}`, elsewhere.URL)
			default:
				return false
			}
			return true
		}
		if redirected == "nothing" {
			expectStandInTable(t)
		} else {
			expectRefusal(t, standInTable, option.Read{}, "307")
		}
	}
	if strays.Load() > 0 {
		t.Errorf("%d requests went elsewhere", strays.Load())
	}
}

func TestKeysThatACatalogHandsOutWinAndAreRenewed(t *testing.T) {
	const keys = `{"s3.access-key-id":%q,"s3.secret-access-key":"secret of %[1]s","s3.session-token":"session of %[1]s","s3.session-token-expires-at-ms":"%d"}`
	for name, form := range map[string]string{
		"config": `"config":KEYS`,
		"the longest prefix": `"config":{"s3.access-key-id":"older"},"storage-credentials":[{"prefix":"s3://elsewhere/table","config":KEYS},
			{"prefix":"s3","config":{"s3.access-key-id":"broader"}},{"prefix":"s3://elsewhere/table2","config":{"s3.access-key-id":"other"}}]`,
	} {
		t.Run(name, func(t *testing.T) {
			s, generation, life := startStandIn(t), "first", time.Duration(0)
			s.handOut = func() string {
				s.storageKey, s.session = generation, "session of "+generation
				return strings.Replace(form, "KEYS", fmt.Sprintf(keys, generation, time.Now().Add(life).UnixMilli()), 1)
			}
			opened := testutil.Must(tree.Open(option.Read{CacheDir: t.TempDir()}, standInTable))
			defer opened.Close()
			s.mu.Lock()
			s.storageKey, generation, life = "none", "second", time.Hour
			s.mu.Unlock()
			if got, err := fs.ReadFile(opened, "day=2/b"); string(got) != "b" {
				t.Errorf("got %q, %v", got, err)
			}
		})
	}
}
