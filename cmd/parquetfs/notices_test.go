package main

import (
	"strings"
	"testing"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
)

func TestAWritableMountSaysWhyItIsEmpty(t *testing.T) {
	t.Parallel()
	cli := clitest.New(t)
	cli.Shell("cp -r " + testutil.Testdata("edits", "fruit") + " .")
	for condition, want := range map[string]int{"label > 99": 1, "image.path = 'tr0.png'": 0} {
		mount := cli.Mount("--rw", "--where", condition, "fruit")
		if strings.Count(mount.Notices, "--where matches no file") != want {
			t.Errorf("for %s, it says %q", condition, mount.Notices)
		}
		mount.Unmount()
	}

	mount := cli.Mount("--rw", "typo.parquet")
	contains(t, mount.Notices, "typo.parquet, so an empty one was created", "stays even if")
	mount.Unmount()
	contains(t, cli.Must("verify", "typo.parquet").Stdout, "0 files")
}
