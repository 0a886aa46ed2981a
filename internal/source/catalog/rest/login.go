package rest

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/store/remote"
)

// login says who is asking. It is not safe for concurrent use.
type login struct {
	http *http.Client
	// setting is what the user should check if it is refused, or "" if there is no login.
	setting string
	secrets []string

	// At most one of these two gives the Authorization header.
	header string
	oauth  *clientcredentials.Config
	token  *oauth2.Token // the last that oauth gave

	sign func(*http.Request) error // nil without SigV4
}

// newLogin goes by the user's settings alone.
func newLogin(c *client) (*login, error) {
	s := c.settings
	l := &login{http: &http.Client{Transport: withHeaders{c}, Timeout: longestWait, CheckRedirect: c.http.CheckRedirect}}
	switch kind := strings.ToLower(s["auth.type"]); {
	case kind == "noop":
	case kind == "basic":
		pair := base64.StdEncoding.EncodeToString([]byte(s["auth.basic.username"] + ":" + s["auth.basic.password"]))
		l.setting, l.header, l.secrets = "auth.basic settings", "Basic "+pair, []string{pair, s["auth.basic.password"]}
	case kind == "oauth2" && s["auth.oauth2.token-url"] == "":
		return nil, fmt.Errorf("it has no auth.oauth2.token-url; %s", advise(c.name, "auth.oauth2.token-url"))
	case kind == "oauth2":
		l.setting, l.oauth = "auth.oauth2 settings", &clientcredentials.Config{
			ClientID: s["auth.oauth2.client-id"], ClientSecret: s["auth.oauth2.client-secret"], TokenURL: s["auth.oauth2.token-url"],
			Scopes: strings.Fields(s["auth.oauth2.scope"]), AuthStyle: oauth2.AuthStyleInHeader,
		}
	case kind != "":
		return nil, fmt.Errorf("its auth.type is %s, which parquetfs does not support; take that out, and %s", kind, advise(c.name, "token"))
	case s["credential"] != "":
		l.setting, l.oauth = "credential", credentialFlow(c)
	case s["token"] != "":
		token := strings.TrimSpace(s["token"])
		l.setting, l.header, l.secrets = "token", "Bearer "+token, []string{token}
	case s["header.authorization"] != "":
		l.setting, l.secrets = "header.Authorization", strings.Fields(s["header.authorization"])
	}
	if l.oauth != nil {
		l.secrets = []string{l.oauth.ClientSecret}
	}
	if s.isOn("rest.sigv4-enabled") {
		return l, l.addSignature(c)
	}
	return l, nil
}

// withHeaders gives a request for a token the catalog's extra headers, as pyiceberg does.
type withHeaders struct{ *client }

func (w withHeaders) RoundTrip(request *http.Request) (*http.Response, error) {
	if isSameOrigin(request.URL, w.uri) {
		request = request.Clone(request.Context())
		w.addHeaders(request)
	}
	return w.http.Transport.RoundTrip(request)
}

// credentialFlow takes a credential that is ID:SECRET, or only a secret.
func credentialFlow(c *client) *clientcredentials.Config {
	s := c.settings
	flow := &clientcredentials.Config{
		TokenURL: cmp.Or(s["oauth2-server-uri"], c.address("oauth/tokens")), Scopes: strings.Fields(cmp.Or(s["scope"], "catalog")),
		AuthStyle: oauth2.AuthStyleInParams, EndpointParams: url.Values{},
	}
	flow.ClientSecret = strings.TrimSpace(s["credential"])
	if id, secret, hasID := strings.Cut(flow.ClientSecret, ":"); hasID {
		flow.ClientID, flow.ClientSecret = id, secret
	}
	for _, name := range []string{"audience", "resource"} {
		if s[name] != "" {
			flow.EndpointParams.Set(name, s[name])
		}
	}
	return flow
}

func (l *login) addSignature(c *client) error {
	s := c.settings
	signer, err := c.store.Signer()
	if err != nil {
		return err
	}
	access := &store.Access{Region: cmp.Or(s["rest.signing-region"], s["client.region"]), Profile: s["client.profile-name"]}
	l.setting = "AWS keys, rest.signing-name and rest.signing-region"
	l.sign = func(request *http.Request) error {
		if other := request.Header.Get("Authorization"); other != "" {
			request.Header.Set("Original-Authorization", other)
		}
		err := signer.Sign(request, cmp.Or(s["rest.signing-name"], "execute-api"), access)
		if errors.Is(err, store.ErrNoKeys) {
			return fmt.Errorf("its requests must be signed, and %w; set client.access-key-id and client.secret-access-key, or $AWS_PROFILE", err)
		}
		if token := request.Header.Get("X-Amz-Security-Token"); !slices.Contains(l.secrets, token) {
			l.secrets = append(l.secrets, token)
		}
		return err
	}
	return s.giveKeys(access, "client.", "rest.")
}

func (l *login) authorize(request *http.Request) error {
	if l.oauth != nil && !l.token.Valid() {
		if err := l.fetchToken(request.Context()); err != nil {
			return err
		}
	}
	if l.header != "" {
		request.Header.Set("Authorization", l.header)
	}
	if l.sign != nil {
		return l.sign(request)
	}
	return nil
}

func (l *login) fetchToken(ctx context.Context) error {
	token, err := l.oauth.Token(context.WithValue(ctx, oauth2.HTTPClient, l.http))
	if err == nil {
		l.token, l.header = token, "Bearer "+token.AccessToken
		l.secrets = append(l.secrets, token.AccessToken)
		return nil
	}
	server := store.Display(l.oauth.TokenURL)
	if _, ok := errors.AsType[*url.Error](err); ok {
		return unreachable(server, err)
	}
	refused, ok := errors.AsType[*oauth2.RetrieveError](err)
	if !ok {
		return fmt.Errorf("the answer from %s has no token; check oauth2-server-uri", server)
	}
	status := &remote.StatusError{Code: refused.Response.StatusCode, Header: refused.Response.Header}
	if reason := strings.TrimSpace(refused.ErrorCode + " " + refused.ErrorDescription); reason != "" {
		status.Advice = fmt.Sprintf("it says %.200q", l.redact(reason))
	}
	if refused.ErrorCode == "" && !remote.HasStatus(status, http.StatusUnauthorized, http.StatusForbidden) {
		return fmt.Errorf("%s gives no token: %w; check oauth2-server-uri", server, status)
	}
	return fmt.Errorf("%s refused the login: %w; check the catalog's %s, and its scope", server, status, l.setting)
}

// forgetToken reports whether there was a token that can be fetched again.
func (l *login) forgetToken() bool {
	had := l.token != nil
	l.token = nil
	return had
}

// redact keeps secrets out of what a server repeats.
func (l *login) redact(text string) string {
	for _, secret := range l.secrets {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "...")
		}
	}
	return text
}
