package overlay

import (
	"context"
	"errors"

	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/view"
)

// A table may be on a slow server, so it is never read while the tree is locked.
// Code that needs it asks a question instead. If the call in hand has no answer
// yet, the code gets errAsking and gives up, with no effect. The question is then
// put to the table, with the tree unlocked, and the code runs again from its start.
// A version never changes, so an answer stays true.

var errAsking = errors.New("the table has yet to be asked")

type topic uint8

const (
	aboutChild topic = iota
	aboutAttributes
	aboutEntries
	aboutNames
	aboutTarget
	aboutXattrs
	aboutXattr
	aboutProposal
	aboutMove
	aboutLinks
)

type question struct {
	table    *version
	topic    topic
	row      view.ID
	name     string
	limit    int
	proposal view.Proposal
}

type answer struct {
	entries []found
	value   []byte
	xattrs  []view.Xattr
	paths   []string
	yes     bool
	err     error
}

// found is an entry of a table. err is why it has no attributes.
type found struct {
	name string
	row  view.ID
	attr view.Attr
	err  error
	// isDamagedFile says that err is damage, and that nothing lies below the entry.
	isDamagedFile bool
}

func (f *found) stat(ctx context.Context, table view.Tree) {
	f.attr, f.err = table.Stat(ctx, f.row)
	if errors.Is(f.err, corrupt.Err) {
		empty := true
		err := table.List(ctx, f.row, 0, func(view.Entry) bool {
			empty = false
			return false
		})
		f.isDamagedFile = empty && (view.IsAnswer(err) || errors.Is(err, corrupt.Err))
	}
}

// inquiry is what one call has asked so far.
type inquiry struct {
	answers map[question]*answer
	open    []question
}

// ask is for code that runs under locked, or during recovery, when nobody can be
// waiting for the lock.
func (o *Overlay) ask(q question) answer {
	in := o.inquiry
	if in == nil {
		return q.put(context.Background())
	}
	if a := in.answers[q]; a != nil {
		return *a
	}
	if in.answers == nil {
		in.answers = map[question]*answer{}
	}
	q.table.hold()
	in.answers[q], in.open = &answer{err: errAsking}, append(in.open, q)
	return answer{err: errAsking}
}

func (q question) put(ctx context.Context) (a answer) {
	switch q.topic {
	case aboutChild:
		f := found{name: q.name}
		f.row, a.err = q.table.Lookup(ctx, q.row, q.name)
		if a.err == nil {
			f.stat(ctx, q.table)
		}
		a.entries = []found{f}
	case aboutAttributes:
		f := found{row: q.row}
		f.stat(ctx, q.table)
		a.entries = []found{f}
	case aboutEntries, aboutNames:
		a.err = q.table.List(ctx, q.row, 0, func(e view.Entry) bool {
			f := found{name: e.Name, row: e.ID}
			if q.topic == aboutEntries {
				f.stat(ctx, q.table)
			}
			a.entries = append(a.entries, f)
			return len(a.entries) != q.limit
		})
	case aboutTarget:
		target, err := q.table.Readlink(ctx, q.row)
		a.value, a.err = []byte(target), err
	case aboutXattrs:
		a.xattrs, a.err = q.table.Xattrs(ctx, q.row)
	case aboutXattr:
		a.value, a.err = q.table.Xattr(ctx, q.row, q.name)
	case aboutProposal:
		a.err = refuse(q.table.Allow(ctx, q.proposal))
	case aboutMove:
		a.yes = q.table.CanMove(ctx, q.row, q.limit)
	case aboutLinks:
		a.err = eachName(ctx, q.table, q.row, func(_ view.ID, path string) { a.paths = append(a.paths, path) })
	}
	return a
}

// asking runs use with the tree to itself, as often as it takes to answer its
// questions.
func (o *Overlay) asking(ctx context.Context, use func() error) error {
	in := new(inquiry)
	for {
		var table *version
		err := o.locked(func() error {
			o.inquiry, table = in, o.table
			defer func() { o.inquiry = nil }()
			return use()
		})
		if len(in.open) > 0 {
			in.putOpen(ctx)
		}
		switch {
		case !errors.Is(err, errAsking) && !o.isReplaced(ctx, table, err):
			return err
		case ctx.Err() != nil:
			return ctx.Err()
		}
	}
}

func (in *inquiry) putOpen(ctx context.Context) {
	defer func() {
		for _, q := range in.open {
			q.table.drop()
		}
		in.open = nil
	}()
	for _, q := range in.open {
		*in.answers[q] = q.put(ctx)
	}
}

// isFailure reports whether a loop must end at an error. At errAsking it goes on,
// so that one round collects all its questions.
func isFailure(err error) bool { return err != nil && !errors.Is(err, errAsking) }

// unanswered is how such a loop ends.
func (o *Overlay) unanswered() error {
	if o.inquiry != nil && len(o.inquiry.open) > 0 {
		return errAsking
	}
	return nil
}

// isReplaced reports whether a commit explains a failure to read a version, and
// the read is worth trying again. An upload takes the old version away before the
// overlay hears of it, so this waits for a commit that has come that far.
func (o *Overlay) isReplaced(ctx context.Context, table *version, err error) bool {
	if _, refused := errors.AsType[*Refusal](err); err == nil || refused || table == nil || view.IsAnswer(err) || errors.Is(err, corrupt.Err) {
		return false
	}
	o.mu.Lock()
	switching := o.switching
	o.mu.Unlock()
	if switching != nil {
		select {
		case <-switching:
		case <-ctx.Done():
			return false
		}
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.table != table
}

// endSwitch wakes the reads that isReplaced holds up.
func (o *Overlay) endSwitch() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.switching != nil {
		close(o.switching)
		o.switching = nil
	}
}
