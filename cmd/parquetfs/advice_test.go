package main

import (
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestSalvageIsAdvisedOnceUnlessGiven(t *testing.T) {
	t.Parallel()
	cli := damagedTable(t, "file.inline", 3)
	cli.Shell("head -c 100 sound.parquet > cut.parquet")
	for command, want := range map[string]int{
		"ls cut.parquet":                        1,
		"verify t.parquet":                      1,
		"extract t.parquet a":                   1,
		"extract cut.parquet b":                 1,
		"convert t.parquet c.parquet":           1,
		"extract --salvage t.parquet d":         0,
		"extract --salvage cut.parquet e":       0,
		"convert --salvage t.parquet f.parquet": 0,
	} {
		r := cli.Run(strings.Fields(command)...)
		if got := strings.Count(r.Stderr, "--salvage"); r.Status != 1 || got != want {
			t.Errorf("%s ends with %d, and advises --salvage %d times, want %d:\n%s", command, r.Status, got, want, r.Stderr)
		}
	}
}

func TestEditsToATableThatWasMovedAwayWaitForIt(t *testing.T) {
	t.Parallel()
	cli := packNote(t)
	mount := cli.MountAt("mnt", "--rw", "--commit-after", "never", "t.parquet")
	cli.Shell("echo new > mnt/new; sync mnt/new")
	mount.Signal(unix.SIGKILL)
	mount.Wait()
	cli.Shell("parquetfs unmount mnt; mv t.parquet away.parquet")
	fails(t, cli.Run("status", "t.parquet"), "moved or removed", "put it back")
	fails(t, cli.Run("commit", "t.parquet"), "moved or removed", "put it back")
	cli.Shell("mv away.parquet t.parquet; parquetfs commit t.parquet")
	contains(t, cli.Must("cat", "t.parquet", "new").Stdout, "new")
}
