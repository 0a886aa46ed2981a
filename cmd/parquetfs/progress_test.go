package main

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/workspace"
)

func TestAPanicWhileMeasuringSparesTheWork(t *testing.T) {
	screen, err := os.Create(filepath.Join(t.TempDir(), "screen"))
	testutil.Check(t, err)
	defer screen.Close()
	c := newConsole(screen, screen)
	c.stderrTerminal = true
	measuring := make(chan struct{})
	_, stop := c.progress(t.Context(), "verifying", func(context.Context) int64 {
		close(measuring)
		panic("a bad table")
	})
	<-measuring
	stop()
	contains(t, string(read(t, screen.Name())), "verifying")
}

func TestEditCountsItsRowsOnATerminal(t *testing.T) {
	dir := t.TempDir()
	testutil.Check(t, os.CopyFS(filepath.Join(dir, "repo"), os.DirFS(testutil.Testdata("edits", "fruit"))))
	write(t, filepath.Join(dir, "scores.csv"), "file_name,score\ntr0.png,1\ntr1.png,2\n")
	screen := testutil.Must(os.Create(filepath.Join(dir, "screen")))
	defer screen.Close()
	a := &app{console: newConsole(screen, screen)}
	a.stderrTerminal = true
	e := &editFlags{from: filepath.Join(dir, "scores.csv")}
	testutil.Check(t, a.whileEditing(t.Context(), e, func(ctx context.Context, options workspace.Options) error {
		// The edit is held at one row, until the screen shows that.
		report := e.Progress
		e.Progress = func(stage string, done, total int) {
			report(stage, done, total)
			if stage != "matching lines to rows" || done != 3 {
				return
			}
			for tries := 0; tries < 600 && !bytes.Contains(read(t, screen.Name()), []byte("3/8")); tries++ {
				time.Sleep(progressInterval)
			}
		}
		options.Read.CacheDir = t.TempDir()
		_, err := workspace.Edit(ctx, filepath.Join(dir, "repo"), options, &e.Request)
		return err
	}))
	contains(t, string(read(t, screen.Name())), "matching lines to rows", "3/8")
}
