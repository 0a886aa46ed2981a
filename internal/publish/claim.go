package publish

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/parquetfs/parquetfs/internal/card"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/store/remote"
	"github.com/parquetfs/parquetfs/internal/task"
)

// A bucket changes one object at a time. So a writer uploads its new shards under hidden
// names, and then creates the marker, on condition that there is none. That is its claim,
// and whoever finds it can finish the commit:
//
//  1. Each hidden object is copied to its name, on condition of the ETag that is there.
//  2. Obsolete objects go.
//  3. Anyone but the writer leaves it a receipt, by which it knows that it need not try again.
//  4. The hidden objects go, and then the claim.
//
// Nothing can lock the claim, so several may be finishing it at once. The conditions let
// each step take effect only once.
const (
	receiptPrefix = ".parquetfs-landed-"
	// abandonedAfter is the age at which a hidden object is taken to be a killed writer's.
	// One that was not only has to upload it again.
	abandonedAfter = 24 * time.Hour
	// finishAttempts allows for steps that collide with another finisher's.
	finishAttempts = 4
)

// claim is what a bucket's marker holds. Old has the whole version that it follows. A move's
// Fingerprint is the ETag of the object to copy, which is From, or else Draft.
type claim struct {
	plan
	ID           string `json:"id"`
	WantsReceipt bool   `json:"receipt,omitempty"`

	etag string // of the marker
}

func (m move) source() string { return cmp.Or(m.From, m.Draft) }

// prefix is a folder in a bucket.
type prefix struct {
	store    *store.Store
	bucket   store.Bucket
	location string
}

// listing has all of a prefix's objects, by name.
type listing map[string]store.Listed

func (p prefix) list() (listing, error) {
	listed, err := p.bucket.List(p.location)
	if errors.Is(err, fs.ErrNotExist) && !remote.HasStatus(err, http.StatusNotFound) { // that is a missing bucket
		err = nil
	}
	contents := listing{}
	for _, file := range listed {
		contents[file.Path] = file
	}
	return contents, err
}

func (l listing) identity() Identity {
	found := Identity{}
	for name, file := range l {
		if isTracked(name) {
			found[name] = file.ETag
		}
	}
	return found.withoutUnusedCards()
}

func (l listing) read(name string) ([]byte, error) {
	file, ok := l[name]
	if !ok {
		return nil, fs.ErrNotExist
	}
	object, err := file.Open()
	if err != nil {
		return nil, err
	}
	defer object.Close()
	return io.ReadAll(io.NewSectionReader(object, 0, min(file.Size, card.MaxSize+1)))
}

func quoted(etag string) string {
	if etag == "" {
		return ""
	}
	return `"` + store.BareETag(etag) + `"`
}

// head spells an ETag as a listing does, and gives "" for a missing object.
func (p prefix) head(ctx context.Context, name string) (etag, tag string, err error) {
	etag, tag, err = p.bucket.Head(ctx, store.Join(p.location, name))
	if errors.Is(err, fs.ErrNotExist) {
		return "", "", nil
	}
	return quoted(etag), tag, err
}

func (p prefix) put(ctx context.Context, name string, what store.Upload) (etag string, err error) {
	etag, err = p.store.Put(ctx, store.Join(p.location, name), what)
	return quoted(etag), err
}

// copy puts one version of an object under another name.
func (p prefix) copy(ctx context.Context, from, etag, to string, what store.Upload) (string, error) {
	what.Like = store.Join(p.location, from)
	object, err := p.store.Open(what.Like)
	if err != nil {
		return "", err
	}
	defer object.Close()
	// Behind a redirect, the ETag is another server's.
	if found, _, err := p.head(ctx, from); err != nil || found != etag {
		return "", cmp.Or(err, store.Failure(what.Like, store.ErrChanged))
	}
	what.Body, what.Size, what.CopyOf = object, object.Info().Size, etag
	return p.put(ctx, to, what)
}

// claim tries to create the marker. Whether it did shows in what is there afterwards.
func (p prefix) claim(ctx context.Context, c claim) error {
	data, _ := json.Marshal(c) // it has only strings
	_, err := p.put(ctx, store.MarkerName, store.Upload{Body: bytes.NewReader(data), Size: int64(len(data))})
	if errors.Is(err, store.ErrConflict) || remote.HasStatus(err, http.StatusConflict) {
		return nil
	}
	return err
}

// settled lists a prefix once it has no claim. own is the caller's commit, or nil.
func (p prefix) settled(ctx context.Context, own *prefixCommit) (listing, error) {
	for range maxListings {
		before, err := p.list()
		if err != nil {
			return nil, err
		}
		if err := finishAround(ctx, p.store, p.location, own); err != nil {
			return nil, err
		}
		for name := range before {
			if dir, base := path.Split(name); base == store.MarkerName && dir != "" && isTracked(dir+"shard.parquet") {
				err = cmp.Or(err, prefix{p.store, p.bucket, store.Join(p.location, dir)}.finish(ctx, ".", nil))
			}
		}
		if err != nil {
			return nil, err
		}
		after, err := p.list()
		if err != nil || maps.Equal(before.identity(), after.identity()) && after[store.MarkerName].ETag == "" {
			return after, err
		}
	}
	return nil, store.Failure(p.location, errKeepsChanging)
}

// finish returns once the prefix has no claim, or one that leaves a path alone.
func (p prefix) finish(ctx context.Context, path string, own *prefixCommit) error {
	start, failures, removed := time.Now(), 0, ""
	for {
		c, err := p.readClaim(ctx)
		if c == nil || !c.touches(path) {
			return err
		}
		err = p.carryOut(ctx, c, own)
		if err == nil && c.etag != removed {
			removed = c.etag
			continue
		}
		err = cmp.Or(err, errors.New("the server still lists the marker after it was deleted"))
		if ctx.Err() != nil {
			return err
		}
		// Whoever may not write can only wait for the writer.
		mustWait := errors.Is(err, fs.ErrPermission) && time.Since(start) < p.store.Config().Timeout
		failures++
		if failures >= finishAttempts && !mustWait && p.holds(ctx, c) == nil {
			return &UnfinishedError{p.location, err}
		}
		if err := task.Sleep(ctx, p.store.Config().Backoff); err != nil {
			return err
		}
	}
}

// readClaim returns nil if there is none.
func (p prefix) readClaim(ctx context.Context) (*claim, error) {
	for {
		etag, _, err := p.head(ctx, store.MarkerName)
		// That is also what a missing object gives to a caller who may not list.
		if errors.Is(err, fs.ErrPermission) {
			return nil, nil
		}
		if err != nil || etag == "" {
			return nil, err
		}
		c := &claim{etag: etag}
		object, err := p.store.Open(store.Join(p.location, store.MarkerName))
		if err == nil {
			err = readPlan(io.NewSectionReader(object, 0, object.Info().Size), c, &c.plan)
			_ = object.Close()
		}
		switch held := p.holds(ctx, c); {
		case errors.Is(held, errClaimGone):
			continue
		case held != nil:
			return nil, held
		case err != nil:
			return nil, &UnfinishedError{p.location, err}
		case strings.Trim(c.ID, "0123456789abcdef") != "":
			return nil, &UnfinishedError{p.location, errDamagedPlan}
		}
		return c, nil
	}
}

var errClaimGone = errors.New("someone else has finished the commit")

// holds keeps a finisher that has fallen behind from undoing a later commit.
func (p prefix) holds(ctx context.Context, c *claim) error {
	etag, _, err := p.head(ctx, store.MarkerName)
	if err == nil && etag != c.etag {
		return errClaimGone
	}
	return err
}

// carryOut does what is left of a claim. It just removes one that was made on a version that
// had been replaced, and whose writer will then try again.
func (p prefix) carryOut(ctx context.Context, c *claim, own *prefixCommit) error {
	contents, err := p.list()
	if err != nil {
		return err
	}
	// A request that was sent again can bring back a claim that has been carried out.
	if _, isDone := contents[receiptPrefix+c.ID]; !isDone {
		// This comes after the listing, so that it knows of any step that the listing shows.
		left, begun, err := p.progress(ctx, c)
		if err != nil {
			return err
		}
		if !begun && !c.follows(contents, left) {
			return p.release(ctx, c)
		}
		if err := p.apply(ctx, c, left, contents); err != nil {
			return err
		}
		if err := p.acknowledge(ctx, c, own); err != nil {
			return err
		}
	}
	err = inParallel(ctx, c.leftovers(contents), func(ctx context.Context, name *string) error {
		return p.bucket.Delete(ctx, store.Join(p.location, *name), "")
	})
	if err != nil {
		return err
	}
	return p.release(ctx, c)
}

func (p prefix) apply(ctx context.Context, c *claim, left []move, contents listing) error {
	err := inParallel(ctx, left, func(ctx context.Context, m *move) error { return p.place(ctx, c, *m, contents[m.Name].ETag) })
	if err != nil {
		return err
	}
	return inParallel(ctx, c.Obsolete, func(ctx context.Context, name *string) error { return p.removeObsolete(ctx, c, *name) })
}

// progress returns the moves that have not been made, and whether any has.
func (p prefix) progress(ctx context.Context, c *claim) (left []move, begun bool, err error) {
	var mu sync.Mutex
	err = inParallel(ctx, c.Moves, func(ctx context.Context, m *move) error {
		etag, tag, err := p.head(ctx, m.Name)
		mu.Lock()
		defer mu.Unlock()
		switch {
		// A server that stores no tags gives the same bytes the same ETag.
		case tag == m.Draft, tag == "" && etag == m.Fingerprint && etag != c.Old[m.Name]:
			begun = true
		case etag != m.Fingerprint:
			left = append(left, *m)
		}
		return err
	})
	return left, begun, err
}

// follows reports whether a claim that has moved nothing can be carried out on what is there.
func (c *claim) follows(contents listing, left []move) bool {
	for _, name := range changedNames(c.Old, contents.identity()) {
		found := contents[name].ETag
		wasRemoved := len(left) == 0 && found == "" && slices.Contains(c.Obsolete, name)
		if found != c.Old[name] && !wasRemoved {
			return false
		}
	}
	return !slices.ContainsFunc(left, func(m move) bool { return contents[m.source()].ETag != m.Fingerprint })
}

func (p prefix) place(ctx context.Context, c *claim, m move, found string) error {
	if found != "" && found != c.Old[m.Name] {
		return changedSince(store.Join(p.location, m.Name))
	}
	what := store.Upload{IfETag: found, Tag: m.Draft, IsMoved: m.From != "", Guard: func(ctx context.Context) error { return p.holds(ctx, c) }}
	_, err := p.copy(ctx, m.source(), m.Fingerprint, m.Name, what)
	return err
}

func (p prefix) removeObsolete(ctx context.Context, c *claim, name string) error {
	if err := p.holds(ctx, c); err != nil {
		return err
	}
	location := store.Join(p.location, name)
	err := p.bucket.Delete(ctx, location, cmp.Or(c.Old[name], `"none"`))
	if errors.Is(err, store.ErrConflict) {
		return changedSince(location)
	}
	return err
}

// acknowledge lets a claim's writer know that its commit has landed.
func (p prefix) acknowledge(ctx context.Context, c *claim, own *prefixCommit) error {
	if own != nil && own.id == c.ID {
		return own.noteLanded()
	}
	if !c.WantsReceipt {
		return nil
	}
	what := store.Upload{Body: strings.NewReader(""), Guard: func(ctx context.Context) error { return p.holds(ctx, c) }}
	if _, err := p.put(ctx, receiptPrefix+c.ID, what); !errors.Is(err, store.ErrConflict) {
		return err
	}
	return nil
}

// leftovers lists the hidden objects of a claim that is carried out, and those that were abandoned.
func (c *claim) leftovers(contents listing) (names []string) {
	now := contents[store.MarkerName].ModTime // by the server's clock
	for name, file := range contents {
		isOwn := slices.ContainsFunc(c.Moves, func(m move) bool { return m.Draft == name })
		if isOwn || isDraftName(name) && now.Sub(file.ModTime) > abandonedAfter {
			names = append(names, name)
		}
	}
	return names
}

func (p prefix) release(ctx context.Context, c *claim) error {
	if err := p.bucket.Delete(ctx, store.Join(p.location, store.MarkerName), c.etag); !errors.Is(err, store.ErrConflict) {
		return err
	}
	return nil
}

func inParallel[T any](ctx context.Context, items []T, do func(context.Context, *T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(4)
	for i := range items {
		group.Go(func() error { return do(ctx, &items[i]) })
	}
	return group.Wait()
}
