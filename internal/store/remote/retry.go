package remote

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/parquetfs/parquetfs/internal/task"
)

const (
	maxAttempts = 6
	// retryPeriod is the longest that a request is retried without progress.
	retryPeriod = 45 * time.Second
	// maxPause is the longest that a request waits for a quota: the Hub's window,
	// and a little for rounding.
	maxPause = 5*time.Minute + 5*time.Second
)

// Retry runs attempt until it succeeds or fails for good. An attempt that makes
// progress starts the count again.
func (c *Client) Retry(ctx context.Context, attempt func() (progress bool, err error)) error {
	failures, since, paused := 0, time.Now(), time.Duration(0)
	for {
		progress, err := attempt()
		_, transient := errors.AsType[*transientError](err)
		busy := HasStatus(err, http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusInternalServerError,
			http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout)
		if !transient && !busy {
			return err
		}
		if progress {
			failures, since = 0, time.Now()
			continue
		}
		if status, ok := errors.AsType[*StatusError](err); ok && status.pause() > 0 {
			pause := status.pause()
			paused += pause
			if paused > maxPause {
				return fmt.Errorf("%w and asks for a pause of %v, but parquetfs waits only 5 minutes in all; try again after that pause", err, pause.Round(time.Second))
			}
			c.announcePause(pause)
			if err := task.Sleep(ctx, pause); err != nil {
				return err
			}
			failures, since = 0, time.Now()
			continue
		}
		backoff := c.config.Backoff << failures
		wait := backoff/2 + rand.N(backoff/2+1)
		if status, ok := errors.AsType[*StatusError](err); ok {
			wait = max(wait, status.retryAfter())
			if wait > retryPeriod {
				return fmt.Errorf("%w and asks for a pause of %v; try again then", err, wait.Round(time.Second))
			}
		}
		failures++
		if failures == maxAttempts || time.Since(since)+wait > retryPeriod {
			return fmt.Errorf("%w (tried %d times)", err, failures)
		}
		if err := task.Sleep(ctx, wait); err != nil {
			return err
		}
	}
}

// announcePause speaks once for all the requests that wait for one quota.
func (c *Client) announcePause(pause time.Duration) {
	now := time.Now()
	if told := c.pauseEnds.Load(); now.Unix() >= told && c.pauseEnds.CompareAndSwap(told, now.Add(pause).Unix()) {
		c.config.Notify(fmt.Sprintf("the server's rate limit is reached (429); waiting %v for it to be renewed", pause.Round(time.Second)))
	}
}
