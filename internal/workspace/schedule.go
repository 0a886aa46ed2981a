package workspace

import (
	"context"
	"math"
	"time"

	"github.com/parquetfs/parquetfs/internal/overlay"
)

const (
	defaultCommitAfter = 30 * time.Second
	// maxDelayFactor is how many times CommitAfter an edit waits under a steady writer.
	maxDelayFactor = 20
	// idleFactor is how many times its length must pass between one commit and the next,
	// by default, so that they take a twentieth of the time.
	idleFactor = 19
	// longestRetry bounds the growing pause after a timed commit fails.
	longestRetry = time.Hour

	// The bytes a second that a commit is taken to write until one has been timed.
	localRate  = 100 << 20
	remoteRate = 10 << 20
)

// committer is what a schedule drives.
type committer interface {
	Uncommitted() (b overlay.Backlog, waiting bool)
	Commit(context.Context) (overlay.Result, error)
}

// schedule decides when edits are committed unasked.
type schedule struct {
	after      time.Duration
	isAdaptive bool // commits keep to their share of the time
	rate       float64

	since time.Time     // the end of the last timed commit, or the start of the mount
	took  time.Duration // that commit
	timed bool
	retry time.Duration // the pause after a failure
}

func newSchedule(commitAfter time.Duration, remote bool) *schedule {
	s := &schedule{after: min(commitAfter, math.MaxInt64/maxDelayFactor), rate: localRate, since: time.Now()}
	if commitAfter == 0 {
		s.after, s.isAdaptive = defaultCommitAfter, true
	}
	if remote {
		s.rate = remoteRate
	}
	return s
}

// wait is how long a backlog has yet to wait.
func (s *schedule) wait(b overlay.Backlog) time.Duration {
	pause := s.retry
	if s.isAdaptive && s.timed {
		pause = max(pause, idleFactor*s.took)
	} else if s.isAdaptive {
		pause = idleFactor * time.Duration(float64(b.Bytes)/s.rate*float64(time.Second))
	}
	due := min(s.after-time.Since(b.Latest), maxDelayFactor*s.after-time.Since(b.Oldest))
	return max(due, pause-time.Since(s.since))
}

// run commits until ctx ends.
func (s *schedule) run(ctx context.Context, c committer) {
	for ctx.Err() == nil {
		pause := s.after
		if b, waiting := c.Uncommitted(); waiting {
			// Removing files or committing by hand may bring the time forward.
			pause = min(pause, s.wait(b))
		}
		if pause <= 0 {
			s.commit(c)
			continue
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

func (s *schedule) commit(c committer) {
	start := time.Now()
	// Close waits for this commit, and does not waste it.
	result, err := c.Commit(context.Background())
	if err == nil && !result.Changed {
		return // it only waited for another
	}
	s.since, s.took, s.timed = time.Now(), time.Since(start), true
	if err == nil {
		s.retry = 0
	} else {
		s.retry = min(2*max(s.retry, s.after), max(s.after, longestRetry))
	}
}
