package main

import (
	"strings"
	"testing"

	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
)

func packNote(t *testing.T) *clitest.CLI {
	cli := clitest.New(t)
	write(t, cli.Path("src/docs/note"), "a note")
	cli.Must("pack", "src", "t.parquet")
	return cli
}

func TestAMistakenSourceGetsAHint(t *testing.T) {
	t.Parallel()
	cli := packNote(t)
	for line, want := range map[string]string{
		"cat docs/note t.parquet": "SOURCE comes first; write: parquetfs cat SOURCE PATH...",
		"extract src t.parquet":   "SOURCE comes first",
		"convert src new.parquet": "run: parquetfs pack src NAME.parquet",
		"ls t.parquet/docs":       "as in: parquetfs ls t.parquet docs",
		"ls *.parquet":            "SOURCE cannot be a pattern",
		"ls owner/name":           "write hf://datasets/owner/name",
		"cat t.parquet note":      "in t.parquet; 'parquetfs ls -R t.parquet' lists its paths",
		"cat t.parquet docs":      "'parquetfs ls t.parquet docs' lists",
	} {
		fails(t, cli.Run(strings.Fields(line)...), want)
	}
	for _, plainSlip := range []string{"src/typo", "typo/t.parquet", "typo"} {
		if said := cli.Run("ls", plainSlip).Stderr; strings.Count(said, "\n") != 1 {
			t.Errorf("%s needs no hint: %s", plainSlip, said)
		}
	}
	cli.Must("pack", "--history", "src", "kept.parquet")
	cli.Must("pack", "--force", "--codec", "snappy", "src", "kept.parquet")
	contains(t, cli.Must("prune", "kept.parquet").Stderr, "add --keep")
}

func TestAMountThatIsNotWhatWasMeantSaysSo(t *testing.T) {
	t.Parallel()
	cli := packNote(t)
	contains(t, cli.MountAt("mnt", "-o", "rw", "t.parquet").Notices, "read-only in spite of -o rw")
	fails(t, cli.Run("log", "mnt"), "mnt is a mount; give its SOURCE instead, which is "+cli.Path("t.parquet"))
}

func TestALiveMountRefusesTheFlagsThatItWouldIgnore(t *testing.T) {
	t.Parallel()
	cli := packNote(t)
	write(t, cli.MountAt("mnt", "--rw", "--commit-after=never", "t.parquet").Path("new"), "new")
	for _, flag := range []string{"--footer-key=k1", "-ocodec=none", "--history", "--where=length>1"} {
		if r := cli.Run("commit", flag, "mnt"); r.Status != exitUsage || !strings.Contains(r.Stderr, "flags that it was mounted with") {
			t.Errorf("%s: %+v", flag, r)
		}
	}
	for _, command := range []string{"commit", "unmount"} {
		fails(t, cli.Run(command, "-m", "A new file", "mnt"), "has no history, so the message would be lost; leave out --message")
	}
	contains(t, cli.Must("commit", "mnt").Stdout, "1 added")
}

func TestAFolderWithTwoMountedTablesIsNotReportedAsUnchanged(t *testing.T) {
	t.Parallel()
	cli := packNote(t)
	cli.Shell("mkdir tables; cp t.parquet tables/a.parquet; cp t.parquet tables/b.parquet")
	first, second := cli.Mount("--rw", "tables/a.parquet"), cli.Mount("--rw", "tables/b.parquet")
	fails(t, cli.Run("status", "tables"), "several mounts", first.Dir, second.Dir)
}
