package rest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/parquetfs/parquetfs/internal/source/catalog/lake"
	"github.com/parquetfs/parquetfs/internal/store"
)

// Access returns the way to one of the table's files in S3.
func (t *Table) Access(location string) *store.Access {
	longest := ""
	for prefix := range t.access {
		if len(prefix) > len(longest) && strings.HasPrefix(location, prefix) {
			longest = prefix
		}
	}
	return t.access[longest]
}

func (t *Table) findAccess() error {
	prefixes := []string{""}
	for _, credential := range t.latest.Credentials {
		prefixes = append(prefixes, lake.Respell(credential.Prefix))
	}
	t.access = map[string]*store.Access{}
	for _, prefix := range prefixes {
		access, err := t.accessBelow(prefix)
		if err != nil {
			return fmt.Errorf("the catalog %s: %w", t.catalog.name, err)
		}
		t.access[prefix] = access
	}
	return nil
}

// handedOut returns the catalog's settings for the files below a prefix.
func (r *loadResult) handedOut(prefix string) settings {
	for _, credential := range r.Credentials {
		if lake.Respell(credential.Prefix) != prefix {
			continue
		}
		all := merged(r.Config, credential.Config)
		if credential.Config["s3.access-key-id"] != "" { // keys go together
			all["s3.session-token"], all[expirySetting] = credential.Config["s3.session-token"], credential.Config[expirySetting]
		}
		return all
	}
	return r.Config
}

func (t *Table) accessBelow(prefix string) (*store.Access, error) {
	own, handedOut := t.catalog.settings, t.latest.handedOut(prefix)
	s := merged(own, handedOut)
	a := &store.Access{
		Endpoint: s["s3.endpoint"], Region: cmp.Or(s["s3.region"], s["client.region"]),
		Profile:   cmp.Or(own["s3.profile-name"], own["client.profile-name"]),
		Anonymous: s.isOn("s3.anonymous"), HostStyle: s.isOn("s3.force-virtual-addressing"),
	}
	if a.Endpoint != "" && !store.IsRemote(a.Endpoint) {
		a.Endpoint = "https://" + a.Endpoint
	}
	for _, name := range []string{"s3.connect-timeout", "s3.request-timeout"} {
		timeout, err := time.ParseDuration(cmp.Or(s[name], "0") + "s")
		if err != nil {
			return nil, fmt.Errorf("%s is %q, but must be a number of seconds", name, s[name])
		}
		a.Timeout = max(a.Timeout, timeout)
	}
	if proxy := s["s3.proxy-uri"]; proxy != "" {
		a.Proxy, _ = url.Parse(proxy)
		if a.Proxy == nil || a.Proxy.Host == "" {
			return nil, errors.New("s3.proxy-uri must be a URL such as http://HOST:PORT")
		}
	}
	if handedOut["s3.access-key-id"] != "" {
		a.Keys = func(ctx context.Context) (store.Keys, error) { return t.currentKeys(ctx, prefix) }
		return a, nil
	}
	if s["s3.role-arn"] != "" || s["client.role-arn"] != "" {
		return nil, errors.New("parquetfs does not take a role from s3.role-arn or client.role-arn; set s3.profile-name to an AWS profile that has that role instead")
	}
	if a.Anonymous {
		return a, nil
	}
	return a, own.giveKeys(a, "s3.", "client.")
}

func (s settings) keys(prefix string) store.Keys {
	return store.Keys{ID: s[prefix+"access-key-id"], Secret: s[prefix+"secret-access-key"], SessionToken: s[prefix+"session-token"]}
}

// giveKeys gives an access the first keys that are set under one of the prefixes.
func (s settings) giveKeys(a *store.Access, prefixes ...string) error {
	for _, prefix := range prefixes {
		switch keys := s.keys(prefix); {
		case keys.ID != "" && keys.Secret != "":
			a.Keys = func(context.Context) (store.Keys, error) { return keys, nil }
			return nil
		case keys.ID != "" || keys.Secret != "":
			return fmt.Errorf("only one of %saccess-key-id and %[1]ssecret-access-key is set; set both", prefix)
		}
	}
	return nil
}

const (
	expirySetting = "s3.session-token-expires-at-ms"
	// shortestSession is the least that Amazon's temporary keys last.
	shortestSession = 15 * time.Minute
)

// currentKeys loads the table again when half the life of its keys has passed, and
// takes only the keys from that answer.
func (t *Table) currentKeys(ctx context.Context, prefix string) (store.Keys, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	keys := t.latest.keys(prefix)
	if keys.Expires.IsZero() || time.Now().Before(keys.Expires) {
		return keys, nil
	}
	result, err := t.fetch(ctx)
	if err != nil {
		return store.Keys{}, err
	}
	keys = result.keys(prefix)
	if keys.ID == "" {
		return keys, fmt.Errorf("the catalog %s no longer hands out any", t.catalog.name)
	}
	t.latest = result
	return keys, nil
}

func (r *loadResult) keys(prefix string) store.Keys {
	s := r.handedOut(prefix)
	keys, life := s.keys("s3."), shortestSession
	milliseconds, err := strconv.ParseInt(s[expirySetting], 10, 64)
	if err == nil {
		life = time.UnixMilli(milliseconds).Sub(r.asked)
	}
	if err == nil || keys.SessionToken != "" {
		keys.Expires = r.asked.Add(life / 2)
	}
	return keys
}
