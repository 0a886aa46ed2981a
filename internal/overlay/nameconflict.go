package overlay

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/publish"
	"github.com/parquetfs/parquetfs/internal/setting"
)

// The Hub, S3 and Delta take a commit on top of another writer's that has left its shards
// alone. But a row in that writer's shards may have the path of one of ours, and a reader
// would then give the path to only one of them.

// ErrTaken is the ErrConflict of a commit that is refused for that reason.
var ErrTaken = fmt.Errorf("%w", ErrConflict)

// nameConflict is a conflict between the rows of two writers. It has the path that both want, or
// else the reason why that could not be ruled out.
type nameConflict struct {
	path    string
	failure error
}

func (*nameConflict) Error() string { return ErrConflict.Error() }
func (*nameConflict) Unwrap() error { return ErrConflict }

// explainNameConflict says how to go on.
func (o *Overlay) explainNameConflict(c *nameConflict) error {
	name := naming.ShellWord(o.name)
	if c.failure != nil {
		return fmt.Errorf("%s was %w, and their rows cannot be checked for the names of yours: %w. Your edits are kept in %s, and `parquetfs commit %s` tries again",
			o.name, ErrConflict, c.failure, o.staging.dir, name)
	}
	return fmt.Errorf("%s was %w, and has been left as it is, because %s %s. Your edits are kept in %s. "+
		"Rename yours in the mount, or give it up with %s. Then run %v",
		o.name, ErrTaken, o.mention(c.path), isTaken, o.staging.dir, o.discardCommand(c.path), setting.Reapply.In("commit", name))
}

// findTaken returns a path of a successor's that another writer's rows in a version have too, or "".
func (o *Overlay) findTaken(ctx context.Context, p *successor, theirs publish.Identity, revision string) (string, error) {
	var ourShards, theirShards []string
	for _, f := range p.Files {
		if name, isInSource := o.inSource(f.Name); isInSource {
			ourShards = append(ourShards, name)
		}
	}
	for inRoot, fingerprint := range theirs {
		name, isInSource := o.inSource(inRoot)
		if isInSource && fingerprint != o.base.Identity[inRoot] && !publish.IsCard(inRoot) && !slices.Contains(ourShards, name) {
			theirShards = append(theirShards, name)
		}
	}
	if len(theirShards) == 0 || o.config.FindTaken == nil {
		return "", nil
	}
	paths, err := o.config.WrittenPaths(p.State, ourShards)
	paths = slices.DeleteFunc(append(paths, p.paths...), func(at string) bool { return p.intact[at] })
	if len(paths) == 0 || err != nil {
		return "", err
	}
	return o.config.FindTaken(ctx, o.base.State, revision, theirShards, paths)
}

// inSource takes a name in an Identity, and returns the file's name in the source.
func (o *Overlay) inSource(inRoot string) (name string, isInSource bool) {
	switch o.base.InRoot {
	case "":
		return inRoot, true
	case inRoot:
		return "", true
	}
	return strings.CutPrefix(inRoot, o.base.InRoot+"/")
}

// mention returns what an error may call a path. Errors may go to a log.
func (o *Overlay) mention(at string) string {
	if o.config.Secret != nil {
		return "a file"
	}
	return at
}

// discardCommand returns what to type to give up the edits to a path.
func (o *Overlay) discardCommand(at string) string {
	if o.config.Secret != nil {
		at = "PATH"
	}
	return fmt.Sprintf("`parquetfs discard %s %s`", naming.ShellWord(o.name), naming.ShellWord(at))
}
