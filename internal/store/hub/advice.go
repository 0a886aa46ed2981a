package hub

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/store/remote"
	"github.com/parquetfs/parquetfs/internal/store/web"
)

func howToLogIn() string {
	if variable := web.OwnTokenVariable(); variable != "" {
		return "change or unset " + variable + ", which comes before $HF_TOKEN and `hf auth login`"
	}
	return "run `hf auth login` or set $HF_TOKEN"
}

// explain adds advice to a refusal with this status, and passes any other error on.
func explain(err error, status int, advice string) error {
	if remote.HasStatus(err, status) {
		return fmt.Errorf("%w; %s", err, advice)
	}
	return err
}

// advice says what to do about one of the Hub's refusals.
func (c *client) advice(response *http.Response, hadToken bool) string {
	login := howToLogIn()
	code, status := response.Header.Get("X-Error-Code"), response.StatusCode
	switch {
	// The Hub has no code for this, and its status is also that of a private repository.
	case strings.Contains(response.Header.Get("X-Error-Message"), "Invalid credentials"):
		return "the token is wrong or has expired: " + login
	case code == "GatedRepo" && hadToken:
		return "the repository is gated, and the token's account has no access: accept its terms at " + store.Display(c.Page())
	case code == "GatedRepo":
		return "the repository is gated: accept its terms at " + store.Display(c.Page()) + ", then " + login
	case code == "RevisionNotFound":
		return "the repository has no such branch, tag or commit: check the revision, and write a slash in it as %2F"
	case code == "EntryNotFound":
		return "this revision has no such file or folder: check the path"
	case code != "RepoNotFound" && status != http.StatusUnauthorized:
		if message := response.Header.Get("X-Error-Message"); message != "" {
			return fmt.Sprintf("the Hub says %.300q", message)
		}
		return ""
	case c.Kind == "models":
		return "there is no such model, or it is private: a dataset is hf://datasets/" + c.ID()
	case hadToken:
		return "there is no such repository, or it is private and the token may not read it: check its name, and the token's rights"
	}
	return "there is no such repository, or it is private: check its name, or " + login
}
