package hub

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/parquetfs/parquetfs/internal/card"
	"github.com/parquetfs/parquetfs/internal/publish"
	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/store/remote"
)

var errNotABranch = errors.New("only a branch or a pull request can be written; name one after the @, or none for main")

func howToGetWriteAccess() string {
	return fmt.Sprintf("log in with a token that may write; to a dataset that is not yours, send a pull request with %v", setting.CreatePR)
}

func (c *committer) CheckWritable(ctx context.Context, current publish.Identity) error {
	at, err := positionOf(current)
	if err == nil && at.View.Commit == "" {
		err = c.checkMayCreate(ctx)
	} else if err == nil {
		err = c.checkMayCommit(ctx, at.To.withPullRequest(c.wantsPullRequest.Load()))
	}
	if err != nil {
		return store.Failure(c.Location, fmt.Errorf("it cannot be written: %w", err))
	}
	return nil
}

func (c *client) checkMayCommit(ctx context.Context, to destination) error {
	// A pull request needs no right to the repository.
	if !to.NewPullRequest && !strings.HasPrefix(to.Branch, pullRequestPrefix) {
		if _, err := c.send(ctx, request{method: http.MethodGet, url: c.API() + "/auth-check/write"}); err != nil {
			return explain(err, http.StatusForbidden, howToGetWriteAccess())
		}
	}
	// The first step of a commit changes nothing, and is refused for a tag too.
	_, err := c.preupload(ctx, to, []write{{path: ".gitattributes", content: &content{sample: []byte{}}}})
	if _, refused := errors.AsType[*remote.StatusError](err); !refused {
		return ctx.Err()
	}
	if remote.HasStatus(err, http.StatusNotFound) { // it has just been read, so it is a tag or a commit
		return errNotABranch
	}
	return explain(err, http.StatusForbidden, howToGetWriteAccess())
}

// checkMayCreate knows only of the commonest reason why not.
func (c *client) checkMayCreate(ctx context.Context) error {
	body, _, err := c.ask(ctx, c.Endpoint+"/api/whoami-v2")
	var account struct {
		Auth struct{ AccessToken struct{ Role string } }
	}
	if err == nil && json.Unmarshal(body, &account) == nil && account.Auth.AccessToken.Role == "read" {
		return errors.New("the token may only read: log in with a token that may write")
	}
	return ctx.Err()
}

// create makes a private repository, unless the proposal's card would keep it empty.
func (c *committer) create(ctx context.Context, p *proposal) error {
	if text := p.drafts[card.Name]; text != nil {
		if err := c.checkCard(ctx, operations{writes: []write{{path: c.fullPath(card.Name), content: text}}}); err != nil {
			return err
		}
	}
	_, err := c.send(ctx, postJSON(c.Endpoint+"/api/repos/create",
		map[string]string{"name": c.Name, "organization": c.Owner, "type": "dataset", "visibility": "private"}))
	// A conflict is a repository that is there now, perhaps by our own first request.
	if err != nil && !remote.HasStatus(err, http.StatusConflict) {
		return fmt.Errorf("it cannot be created: %w", explain(err, http.StatusForbidden, "check the owner's name, and that the token may write"))
	}
	body, _, err := c.ask(ctx, c.API()+"/revision/main?expand=private")
	if err != nil {
		return err
	}
	var repository struct{ Private *bool }
	if json.Unmarshal(body, &repository) == nil && repository.Private != nil && !*repository.Private {
		return errors.New("the new repository is public, so nothing was uploaded; make it private, or run this again to publish")
	}
	c.store.Config().Notify("created the private dataset " + store.Display(c.Page()))
	return nil
}
