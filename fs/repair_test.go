package fs_test

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
)

// The page of checksums is damaged, which costs every file its attributes.
func TestRepairWithOrdinaryTools(t *testing.T) {
	cli := clitest.New(t)
	cli.Shell("mkdir -p src/dir; for f in a b c dir/d dir/e; do echo old $f > src/$f; done; echo good > good; parquetfs pack --codec none src t.parquet")
	sum := strings.Fields(cli.Shell("sha256sum src/b").Stdout)[0]
	table, err := os.ReadFile(cli.Path("t.parquet"))
	testutil.Check(t, err)
	at := strings.Index(string(table), sum)
	if at < 0 {
		t.Fatal("the table does not hold the checksum")
	}
	table[at] ^= 1
	put(t, cli.Path("t.parquet"), table)

	m := mountAgain(cli)
	cli.Shell("! cat mnt/a && test -s mnt/a && echo unrelated > mnt/dir/new && parquetfs commit mnt && ! parquetfs verify t.parquet")
	cli.Shell(`rm mnt/a && cp good mnt/b && cp good mnt/spare && mv mnt/spare mnt/c && rm -r mnt/dir`)
	m.Signal(syscall.SIGKILL)
	m.Unmount()
	cli.Must("commit", "t.parquet")
	cli.Must("verify", "t.parquet")
	if got := cli.Shell("parquetfs ls t.parquet; parquetfs cat t.parquet b c").Stdout; got != "b\nc\ngood\ngood\n" {
		t.Errorf("the table holds %q", got)
	}
}
