package publish

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/parquetfs/parquetfs/internal/card"
	"github.com/parquetfs/parquetfs/internal/store"
)

// maxClaims is how often a commit tries again on top of other writers' commits.
const maxClaims = 20

// bucketCommitter is for one object, or for the shards below a prefix. A fingerprint is
// an ETag.
type bucketCommitter struct {
	Remote
	bucket store.Bucket
}

func (b *bucketCommitter) prefix() prefix { return prefix{b.Store, b.bucket, b.Location} }

func (b *bucketCommitter) Identify(ctx context.Context) (Identity, error) {
	if !b.Folder {
		found, err := b.identifyObject(ctx)
		if !errors.Is(err, store.ErrIsDir) || b.Output {
			return found, err
		}
		b.Folder = true
	}
	contents, err := b.prefix().settled(ctx, nil)
	return contents.identity(), err
}

func (b *bucketCommitter) CheckWritable(ctx context.Context, current Identity) error {
	if !b.Folder {
		return b.checkObject(ctx, current)
	}
	if err := b.bucket.CheckWritable(ctx, store.Join(b.Location, cmp.Or(nearestShard(current, ""), store.MarkerName)), len(current) > 0); err != nil {
		return err
	}
	// A commit that could not remove its claim would keep every reader out.
	probe := store.Join(b.Location, newDraftName())
	_, err := b.Store.Put(ctx, probe, store.Upload{Body: strings.NewReader("")})
	if err == nil {
		err = b.bucket.Delete(ctx, probe, "")
	}
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("a commit to %s needs the rights to put and delete objects there: %w", store.Display(b.Location), err)
	}
	return err
}

// nearestShard returns the first of the shards whose names start most like name, or "". So
// train-00001-of-00003 takes after train-00001-of-00002, and not after a shard of test.
func nearestShard(id Identity, name string) (nearest string) {
	longest := -1
	for _, shard := range slices.Sorted(maps.Keys(id)) {
		shared := 0
		for shared < min(len(shard), len(name)) && shard[shared] == name[shared] {
			shared++
		}
		if shared > longest && !IsCard(shard) {
			nearest, longest = shard, shared
		}
	}
	return nearest
}

func (b *bucketCommitter) Publish(ctx context.Context, base Identity, c Change) (Identity, error) {
	if err := c.Validate(base); err != nil {
		return nil, Untouched(err)
	}
	if len(c.Files) == 1 && c.Files[0].Name == "" {
		return b.publishObject(ctx, base, c.Files[0])
	}
	b.Folder = true
	encoded, _ := json.Marshal([]any{base, c}) // they have only strings
	commit := &prefixCommit{bucketCommitter: b, id: fmt.Sprintf("%.16x", sha256.Sum256(encoded)), base: base, change: c}
	return commit.run(ctx)
}

// prefixCommit is a change on its way to a prefix. All that it names there follows from
// its ID, so a second run takes up where the first left off.
type prefixCommit struct {
	*bucketCommitter
	id     string
	base   Identity
	change Change
	staged sync.Map // of the names of the objects that hold its drafts
	landed bool
	// isResumed says that an earlier run may have made the claim, and did not see it through.
	isResumed bool
}

func (c *prefixCommit) run(ctx context.Context) (Identity, error) {
	c.isResumed = c.WasSent(c.id)
	for attempt := 0; ; attempt++ {
		contents, err := c.prefix().settled(ctx, c)
		if err != nil {
			return nil, err
		}
		if landed, err := c.hasLanded(ctx, contents); err != nil {
			return nil, err
		} else if landed {
			c.unstage(ctx, contents)
			return c.outcome(ctx, contents.identity())
		}
		if attempt == maxClaims {
			return nil, store.Failure(c.Location, errors.New("other writers keep coming first; try again when they have finished"))
		}
		cl, err := c.stage(ctx, contents)
		if errors.Is(err, store.ErrChanged) { // while it was being read, so look again
			continue
		}
		if err != nil {
			// After a fault on the way, the next run can use what has been uploaded.
			if c.Output || errors.Is(err, store.ErrConflict) || errors.Is(err, ErrUntouched) {
				contents, _ = c.prefix().list()
				c.unstage(context.WithoutCancel(ctx), contents)
			}
			if errors.Is(err, store.ErrConflict) {
				err = c.explainConflict(ctx)
			}
			return nil, err
		}
		if err := c.NoteSent(c.id); err != nil {
			return nil, err
		}
		if err := c.prefix().claim(ctx, cl); err != nil {
			return nil, err
		}
	}
}

// hasLanded can tell even after other writers have replaced what the change wrote.
func (c *prefixCommit) hasLanded(ctx context.Context, contents listing) (bool, error) {
	if c.Output && !c.landed {
		return c.isInPlace(ctx)
	}
	if _, told := contents[receiptPrefix+c.id]; told {
		if err := c.noteLanded(); err != nil {
			return false, err
		}
		return true, c.bucket.Delete(ctx, store.Join(c.Location, receiptPrefix+c.id), "")
	}
	return c.landed || c.readNote(landedNote) == c.id, nil
}

func (c *prefixCommit) noteLanded() error {
	c.landed = true
	return c.writeNote(landedNote, c.id)
}

// explainConflict says whether the change may have landed all the same. Another program that
// writes one of its shards takes away the tag by which a claim is known to have been carried
// out, and the claim is then dropped without a receipt.
func (c *prefixCommit) explainConflict(ctx context.Context) error {
	if c.isResumed { // by now, later commits may have covered that program's traces
		return c.InDoubt()
	}
	for _, m := range c.moves(c.change) {
		etag, tag, err := c.prefix().head(ctx, m.Name)
		if err != nil {
			return err
		}
		if etag != "" && etag != c.base[m.Name] && tag == "" {
			return c.conflictOrDoubt(c.id)
		}
	}
	return cmp.Or(c.writeNote(sentNote, "refused"), store.ErrConflict) // so that a later run is as sure
}

// isInPlace is for a job, whose claim asks for no receipt, since it may never fetch one.
func (c *prefixCommit) isInPlace(ctx context.Context) (bool, error) {
	for _, f := range c.change.Files {
		_, tag, err := c.prefix().head(ctx, f.Name)
		if err != nil || tag != f.Draft {
			return false, err
		}
	}
	return true, nil
}

// outcome returns the current version, if later edits can rest on it as they would on the
// one that the change made. Otherwise it returns one that the source does not match.
func (c *prefixCommit) outcome(ctx context.Context, current Identity) (Identity, error) {
	made := c.change.Apply(c.base).withoutUnusedCards()
	for _, m := range c.moves(c.change) {
		etag, tag, err := c.prefix().head(ctx, m.Name)
		if err != nil {
			return nil, err
		}
		// A server that stores no tags leaves it open.
		if tag == m.Draft || tag == "" && etag != "" || IsCard(m.Name) {
			made[m.Name] = etag
		}
	}
	ours := newPlan(c.base, c.change).names()
	for _, name := range changedNames(made, current) {
		if IsPackedShard(name) || slices.Contains(ours, name) && !IsCard(name) {
			return made, nil
		}
	}
	return current, nil
}

func (c *prefixCommit) draftName(of string) string {
	return fmt.Sprintf("%s%.16x", DraftPrefix, sha256.Sum256([]byte(c.id+of)))
}

func (c *prefixCommit) moves(change Change) []move {
	moves := newPlan(c.base, change).Moves
	for i, m := range moves {
		if m.From != "" {
			moves[i].Draft = c.draftName(m.From)
		}
	}
	return moves
}

// stage uploads all that the change needs on top of what is there, and returns its claim.
func (c *prefixCommit) stage(ctx context.Context, contents listing) (claim, error) {
	current := contents.identity()
	if c.Output && !maps.Equal(c.base, current) {
		return claim{}, store.ErrConflict
	}
	change, cards, err := c.change.Rebase(c.base, current, contents.read)
	if err != nil {
		return claim{}, err
	}
	if err := change.CheckOnTopOf(current, ""); err != nil {
		return claim{}, err
	}
	p := plan{Moves: c.moves(change), Obsolete: newPlan(c.base, change).Obsolete, Old: current}
	for name, text := range cards {
		p.Moves = append(p.Moves, move{NewFile: NewFile{Draft: c.draftName(name + string(text)), Name: name}})
	}
	next := change.Apply(current)
	for i, m := range p.Moves {
		_, isRetaken := next[m.From]
		if m.From != "" && !isRetaken {
			// It is copied straight to its new name, and then removed.
			p.Obsolete = append(p.Obsolete, m.From)
			continue
		}
		p.Moves[i].Fingerprint = contents[m.Draft].ETag
	}
	err = inParallel(ctx, p.Moves, func(ctx context.Context, m *move) (err error) {
		// A refusal after the claim would leave the commit half in place.
		if _, isReplaced := current[m.Name]; isReplaced {
			if err := c.bucket.CheckWritable(ctx, store.Join(c.Location, m.Name), true); err != nil {
				return Untouched(err)
			}
		}
		if m.Fingerprint == "" {
			c.staged.Store(m.Draft, true)
			m.Fingerprint, err = c.upload(ctx, *m, cards[m.Name], current)
		}
		if !slices.Contains(p.Obsolete, m.From) {
			m.From = ""
		}
		if errors.Is(err, fs.ErrPermission) {
			return Untouched(err)
		}
		return err
	})
	return claim{plan: p, ID: c.id, WantsReceipt: !c.Output}, err
}

// upload stages one file, with the settings of the object that it will replace or join.
func (c *prefixCommit) upload(ctx context.Context, m move, text []byte, current Identity) (etag string, err error) {
	what := store.Upload{Body: bytes.NewReader(text), Size: int64(len(text)), Tag: m.Draft}
	like := m.From
	if _, isReplaced := current[m.Name]; isReplaced && like == "" {
		like = m.Name
	} else if like == "" && !IsCard(m.Name) {
		like = nearestShard(current, m.Name)
	}
	if like != "" {
		what.Like = store.Join(c.Location, like)
	}
	switch {
	case m.From != "":
		return c.prefix().copy(ctx, m.From, current[m.From], m.Draft, what)
	case text == nil:
		f, size, err := c.OpenDraft(m.NewFile)
		if err != nil {
			return "", err
		}
		defer f.Close()
		what.Body, what.Size = f, size
	}
	return c.prefix().put(ctx, m.Draft, what)
}

// unstage removes those of the change's hidden objects that no claim has used up.
func (c *prefixCommit) unstage(ctx context.Context, contents listing) {
	moves := c.moves(c.change)
	for name := range contents {
		_, isStaged := c.staged.Load(name)
		if isStaged || slices.ContainsFunc(moves, func(m move) bool { return m.Draft == name }) {
			_ = c.bucket.Delete(ctx, store.Join(c.Location, name), "") // a later commit sweeps it
		}
	}
}

// isSealed is for a prefix what the function of that name is for a folder.
func (b *bucketCommitter) isSealed() bool {
	contents, err := b.prefix().list()
	if err != nil {
		return false
	}
	sizes := map[string]int64{}
	for name, file := range contents {
		if !isDraftName(name) {
			sizes[name] = file.Size
		}
	}
	text, err := contents.read(card.Name)
	return err == nil && hasSeal(bytes.NewReader(text), sizes)
}
