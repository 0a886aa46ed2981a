package hub

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/parquetfs/parquetfs/internal/publish"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/store/remote"
	"github.com/parquetfs/parquetfs/internal/task"
)

const (
	// maxRaces is how many other writers may come first.
	maxRaces = 30
	// maxUnconfirmed is how often the Hub may be busy or give no answer. The wait doubles each time.
	maxUnconfirmed = 8
	// No condition keeps a pull request from being opened twice. So after a lost answer
	// it is looked for this often before it is asked for again.
	pullRequestLooks = 5
)

// destination is where commits go.
type destination struct {
	Branch string
	// NewPullRequest says that the next commit opens a pull request against Branch.
	NewPullRequest bool `json:",omitempty"`
}

// withPullRequest makes the next commit open a pull request if that is asked for, unless the
// destination is one.
func (d destination) withPullRequest(asked bool) destination {
	d.NewPullRequest = d.NewPullRequest || asked && !strings.HasPrefix(d.Branch, pullRequestPrefix)
	return d
}

func (d destination) url(c *client, call string) string {
	location := c.API() + "/" + call + "/" + url.PathEscape(d.Branch)
	if d.NewPullRequest {
		return location + "?create_pr=1"
	}
	return location
}

// transaction makes one commit, exactly once.
type transaction struct {
	*uploader
	id      string // the same for every attempt at this commit, in any process
	message string
	// since is a commit from before the first attempt, or "".
	since string
	// plan returns what to commit on top of a parent.
	plan func(ctx context.Context, parent string) (operations, error)
	// beforeSending, unless nil, is called before each request that can make the commit.
	beforeSending func() error

	// inDoubt says that a request got no answer, and may yet land.
	inDoubt bool
	// searched says that the commit is known not to be in the history that was last looked at.
	searched bool
}

// landing is a commit that was made, and the branch or pull request that has it.
type landing struct{ commit, branch string }

// run returns an error that matches publish.ErrUntouched if the commit is known not to land.
func (t *transaction) run(ctx context.Context) (landing, error) {
	landed, err := t.attempt(ctx)
	switch {
	case err == nil:
		t.announce(landed)
	case errors.Is(err, store.ErrConflict):
	case t.inDoubt:
		err = fmt.Errorf("%w. The commit may have landed all the same: see %s/commits", err, store.Display(t.Page()))
	case t.searched:
		err = publish.Untouched(err)
	}
	return landed, err
}

func (t *transaction) attempt(ctx context.Context) (landing, error) {
	var races, unconfirmed int
	var last error
	for {
		parent, err := t.head(ctx, t.to.Branch)
		if err != nil {
			return landing{}, err
		}
		landed, err := t.search(ctx, parent)
		if err != nil || landed.commit != "" {
			return landed, err
		}
		if races == maxRaces || unconfirmed == maxUnconfirmed {
			return landing{}, fmt.Errorf("%w (tried %d times)", last, races+unconfirmed)
		}
		if !t.inDoubt || !t.to.NewPullRequest || unconfirmed > pullRequestLooks {
			landed, last = t.commitOn(ctx, parent)
		}
		switch {
		case errors.Is(last, errOvertaken):
			races++
		case errors.Is(last, errUnconfirmed):
			if err := task.Sleep(ctx, t.store.Config().Backoff<<unconfirmed); err != nil {
				return landing{}, err
			}
			unconfirmed++
		default:
			return landed, last
		}
	}
}

var (
	errOvertaken   = errors.New("other commits keep coming first; try again when they have finished")
	errUnconfirmed = errors.New("the Hub did not confirm the commit")
)

func (t *transaction) commitOn(ctx context.Context, parent string) (landing, error) {
	ops, err := t.plan(ctx, parent)
	if err != nil {
		return landing{}, err
	}
	lines, err := t.stage(ctx, ops)
	if err != nil {
		return landing{}, err
	}
	summary, description, _ := strings.Cut(strings.TrimSpace(t.message), "\n")
	header := lineValue{Summary: strings.TrimSpace(summary), Description: strings.TrimSpace(description + "\n\n" + idTrailer + t.id), ParentCommit: parent}
	r := post(t.to.url(t.client, "commit"), "application/x-ndjson", encodeLines(append([]line{{"header", header}}, lines...)))

	if t.beforeSending != nil {
		if err := t.beforeSending(); err != nil {
			return landing{}, err
		}
	}
	var landed landing
	err = t.remote.Retry(ctx, func() (_ bool, err error) {
		landed, err = t.sendCommit(ctx, r)
		return false, err
	})
	err = explain(err, http.StatusForbidden, fullOrForbidden)
	return landed, explain(err, http.StatusTooManyRequests, "commits have an hourly quota, so try again later")
}

// sendCommit returns an error that Retry repeats only if the commit was surely refused.
func (t *transaction) sendCommit(ctx context.Context, r request) (landing, error) {
	if err := ctx.Err(); err != nil {
		return landing{}, err
	}
	a, err := t.sendOnce(ctx, r)
	var landed landing
	if err == nil {
		landed, err = t.decodeLanding(a.body)
	}
	status, answered := errors.AsType[*remote.StatusError](err)
	switch {
	case err == nil:
		return landed, nil
	case !answered, status.Code >= http.StatusInternalServerError, status.Code == http.StatusRequestTimeout:
		t.inDoubt = true
		return landing{}, fmt.Errorf("%w: %s", errUnconfirmed, err.Error())
	case status.Code == http.StatusConflict: // another commit is under way
		return landing{}, fmt.Errorf("%w: %s", errUnconfirmed, err.Error())
	case status.Code == http.StatusPreconditionFailed:
		return landing{}, errOvertaken
	}
	return landing{}, err
}

var discussionURL = regexp.MustCompile(`/discussions/(\d+)$`)

func (t *transaction) decodeLanding(body []byte) (landing, error) {
	var done struct{ CommitOID, PullRequestURL string }
	if json.Unmarshal(body, &done) != nil || !hubCommit.MatchString(done.CommitOID) {
		return landing{}, errNotHub
	}
	if !t.to.NewPullRequest {
		return landing{done.CommitOID, t.to.Branch}, nil
	}
	match := discussionURL.FindStringSubmatch(done.PullRequestURL)
	if match == nil {
		return landing{}, errNotHub
	}
	return landing{done.CommitOID, pullRequestPrefix + match[1]}, nil
}

func (t *transaction) announce(landed landing) {
	where := landed.branch
	if number, ok := strings.CutPrefix(landed.branch, pullRequestPrefix); ok {
		where = "the pull request " + store.Display(t.Page()) + "/discussions/" + number
	}
	t.store.Config().Notify(fmt.Sprintf("sent %s to %s, as commit %.10s in %s", t.amountSent(), t.ID(), landed.commit, where))
}

func orDefault(message, fallback string) string { return cmp.Or(strings.TrimSpace(message), fallback) }
