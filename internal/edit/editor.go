package edit

import (
	"context"
	"fmt"

	"github.com/parquetfs/parquetfs/change"
	"github.com/parquetfs/parquetfs/internal/view"
)

// Write implements view.Editor. If there is a problem, the error is a *change.Refused.
func (v *Version) Write(ctx context.Context, edits view.Edits, create view.Create) (view.Written, error) {
	r, err := v.resolve(ctx, edits)
	if err != nil {
		return view.Written{}, err
	}
	p, set, err := r.check()
	if err != nil {
		return view.Written{}, err
	}
	if err := v.refusalOf(set.Problems); err != nil {
		return view.Written{}, err
	}
	next, err := r.successor(p)
	if err != nil {
		return view.Written{}, err
	}
	written, err := p.store(set, create)
	if err != nil {
		return written, err
	}
	written.State, err = next.encode()
	v.mu.Lock()
	defer v.mu.Unlock()
	v.successor = successor{written.State, p.keptFiles()}
	return written, err
}

func (v *Version) refusalOf(problems []change.Problem) error {
	if len(problems) == 0 {
		return nil
	}
	return &change.Refused{Problems: problems, IsSecret: v.env.Encrypted()}
}

// store writes changes that have no problem, and tells the user what is worth knowing.
func (p *plan) store(set change.Set, create view.Create) (view.Written, error) {
	const mostNotices = 50
	if err := p.noteEmptiedClasses(); err != nil {
		return view.Written{}, err
	}
	written, err := p.write(create)
	if err != nil {
		return written, err
	}
	if err := p.refusalOf(p.problems); err != nil {
		return written, err
	}
	for _, notice := range p.notices[:min(len(p.notices), mostNotices)] {
		p.env.Notify(notice)
	}
	if more := len(p.notices) - mostNotices; more > 0 {
		p.env.Notify(fmt.Sprintf("%d more notices about this commit are not shown", more))
	}
	written.Counts = set.Counts()
	return written, nil
}

// keptFiles returns the shards that stay as they are.
func (p *plan) keptFiles() map[string]*shardFile {
	kept := map[string]*shardFile{}
	for _, out := range p.outputs {
		if out.dir != "" && out.old != nil && !out.isWritten && out.name == out.old.name && !p.isOneFile() {
			kept[out.name] = out.old.shardFile
		}
	}
	return kept
}
