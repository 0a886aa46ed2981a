package hub

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/parquetfs/parquetfs/internal/store"
)

const (
	pullRequestPrefix = "refs/pr/"
	// idTrailer starts the last line of the description of each commit of ours.
	idTrailer = "Parquetfs-Commit: "
	// A commit of ours is looked for this far back, and in this many of the newest pull requests.
	maxSearchedCommits      = 2000
	maxSearchedPullRequests = 30
)

// Commit is a version of a repository.
type Commit struct {
	ID             string
	Title, Message string
	Date           time.Time
}

var idLine = regexp.MustCompile(`\s*` + idTrailer + `\w+\s*$`)

// Log lists the commits that led to the one that a location is pinned to, newest first.
func Log(ctx context.Context, s *store.Store, location string) iter.Seq2[Commit, error] {
	return func(yield func(Commit, error) bool) {
		n, _, err := snapshotOf(s, location)
		if err == nil {
			err = n.pin()
		}
		if err != nil {
			yield(Commit{}, store.Failure(location, err))
			return
		}
		for commit, err := range n.commits(ctx, n.pinned()) {
			if err != nil {
				err = store.Failure(location, err)
			}
			commit.Message = idLine.ReplaceAllString(commit.Message, "")
			if !yield(commit, err) {
				return
			}
		}
	}
}

// commits lists a commit and those before it. An error is its last item.
func (c *client) commits(ctx context.Context, newest string) iter.Seq2[Commit, error] {
	return func(yield func(Commit, error) bool) {
		for page, err := range c.pages(ctx, c.API()+"/commits/"+newest) {
			var commits []Commit
			isMalformed := func(c Commit) bool { return !hubCommit.MatchString(c.ID) }
			if err == nil && (json.Unmarshal(page, &commits) != nil || slices.ContainsFunc(commits, isMalformed)) {
				err = errNotHub
			}
			if err != nil {
				yield(Commit{}, err)
				return
			}
			for _, commit := range commits {
				if !yield(commit, nil) {
					return
				}
			}
		}
	}
}

// search looks for the transaction's commit, which an earlier attempt may have made.
func (t *transaction) search(ctx context.Context, head string) (landing, error) {
	t.searched = false
	candidates := []landing{{head, t.to.Branch}}
	if t.to.NewPullRequest {
		var err error
		candidates, err = t.newestPullRequests(ctx)
		if err != nil && (t.inDoubt || !isUnsupported(err)) {
			return landing{}, err
		}
	}
	complete := true
	for _, candidate := range candidates {
		commit, reachedStart, err := t.searchFrom(ctx, candidate.commit)
		if commit != "" || err != nil && !isUnsupported(err) {
			return landing{commit, candidate.branch}, err
		}
		complete = complete && reachedStart
	}
	t.searched = complete || t.to.NewPullRequest // most of which are older than since
	return landing{}, nil
}

// isUnsupported reports whether a server lacks a call, as a mirror may.
// It has just answered another about this repository.
func isUnsupported(err error) bool { return errors.Is(err, fs.ErrNotExist) }

// searchFrom goes back as far as the commit that the transaction started from. A history
// that was rewritten no longer has that one.
func (t *transaction) searchFrom(ctx context.Context, newest string) (found string, reachedStart bool, err error) {
	if newest == t.since {
		return "", true, nil
	}
	left := maxSearchedCommits
	if t.to.NewPullRequest {
		left = 50 // one page
	}
	for commit, err := range t.commits(ctx, newest) {
		left--
		switch {
		case err != nil:
			return "", false, err
		case strings.Contains(commit.Message, idTrailer+t.id):
			return commit.ID, false, nil
		case commit.ID == t.since, left == 0:
			return "", commit.ID == t.since, nil
		}
	}
	return "", t.since == "", nil
}

func (c *client) newestPullRequests(ctx context.Context) ([]landing, error) {
	body, _, err := c.ask(ctx, c.API()+"/refs?include_prs=1")
	if err != nil {
		return nil, err
	}
	var refs struct {
		PullRequests []struct{ Ref, TargetCommit string }
	}
	if json.Unmarshal(body, &refs) != nil {
		return nil, errNotHub
	}
	byNumber := map[int]landing{}
	for _, ref := range refs.PullRequests {
		number, err := strconv.Atoi(strings.TrimPrefix(ref.Ref, pullRequestPrefix))
		if err == nil && hubCommit.MatchString(ref.TargetCommit) {
			byNumber[number] = landing{ref.TargetCommit, ref.Ref}
		}
	}
	var newest []landing
	for _, number := range slices.Backward(slices.Sorted(maps.Keys(byNumber))) {
		newest = append(newest, byNumber[number])
	}
	return newest[:min(len(newest), maxSearchedPullRequests)], nil
}

// Show has a store read a location's repository at another revision from now on, so that
// its card and all else that is looked up beside it are of that revision too.
func Show(s *store.Store, location, revision string) error {
	p, err := store.ParseHub(location)
	if err != nil {
		return store.Failure(location, err)
	}
	b, err := s.Backend(p.URI())
	if err != nil {
		return err
	}
	hub, older := b.(*backend), p
	older.Revision = revision
	hub.snapshots.Store(snapshotKey(p), hub.snapshot(older, nil))
	return nil
}
