package foreign

import (
	"iter"
	"runtime"

	"github.com/parquetfs/parquetfs/internal/task"
)

// cores is how many row groups are decoded at once.
func cores() int { return min(runtime.GOMAXPROCS(0), 8) }

// inOrder runs some jobs at once, and yields their results in the order of the jobs.
func inOrder[T any](atOnce int, jobs iter.Seq[func() (T, error)]) iter.Seq2[T, error] {
	type result struct {
		value T
		err   error
	}
	return func(yield func(T, error) bool) {
		var running []chan result
		defer func() {
			for _, done := range running {
				<-done
			}
		}()
		yieldFirst := func() bool {
			r := <-running[0]
			running = running[1:]
			return yield(r.value, r.err)
		}
		for job := range jobs {
			done := make(chan result, 1)
			go func() {
				var r result
				r.err = task.Catch(func() (err error) {
					r.value, err = job()
					return err
				})
				done <- r
			}()
			running = append(running, done)
			if len(running) > atOnce && !yieldFirst() {
				return
			}
		}
		for len(running) > 0 && yieldFirst() {
		}
	}
}
