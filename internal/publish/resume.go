package publish

import "context"

// A Resumer is a Committer whose place keeps its old versions. So waiting edits can be
// taken up on the version that they were made for, whoever has committed since.
type Resumer interface {
	// Resume makes Identify, and all that the store opens, give base again, or else the
	// newest version that follows from it. Without a base, that is the source's newest.
	Resume(ctx context.Context, base Identity, newest bool) error
}

// Resume does nothing for a committer that is not a Resumer, which always has the newest.
func Resume(ctx context.Context, c Committer, base Identity, newest bool) error {
	if resumer, ok := c.(Resumer); ok {
		return resumer.Resume(ctx, base, newest)
	}
	return nil
}
