package main

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/parquetfs/parquetfs/internal/testutil"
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
