package rest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/store/remote"
)

// refusal is an answer other than 200.
type refusal struct {
	*remote.StatusError
	kind string // such as NoSuchTableException, or "" if the answer is not a catalog's
}

func (r *refusal) Unwrap() error { return r.StatusError }

func (c *client) newRefusal(response *http.Response, body []byte) *refusal {
	var answer struct {
		Error   struct{ Message, Type string }
		Message string // as Amazon's gateway has it
	}
	_ = json.Unmarshal(body, &answer) // a proxy may answer with a page
	r := &refusal{&remote.StatusError{Code: response.StatusCode, Header: response.Header}, answer.Error.Type}
	if message := cmp.Or(answer.Error.Message, answer.Message, r.kind); message != "" {
		r.Advice = fmt.Sprintf("it says %.200q", c.login.redact(message))
	}
	if elsewhere, err := response.Location(); err == nil {
		r.Advice = fmt.Sprintf("it points to %s, and a login goes only to the uri in the settings", store.Display(elsewhere.String()))
	}
	return r
}

// isBadSignature reports whether a 403 is about who is asking, and not about their rights.
func (r *refusal) isBadSignature() bool {
	return r.kind == "" || r.kind == "NotAuthorizedException"
}

// explain names the catalog and, for a login that it refused, the setting to look at.
func (c *client) explain(err error) error {
	_, isRefusal := errors.AsType[*refusal](err)
	switch {
	case !isRefusal || !isUnauthorized(err) && !remote.HasStatus(err, http.StatusForbidden):
		return fmt.Errorf("the catalog %s: %w", c.name, err)
	case c.login.setting == "":
		return fmt.Errorf("the catalog %s wants a login, and the settings have none: %w; %s, or else credential or rest.sigv4-enabled",
			c.name, err, advise(c.name, "token"))
	}
	return fmt.Errorf("the catalog %s refused the login: %w; check or renew its %s", c.name, err, c.login.setting)
}
