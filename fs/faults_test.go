package fs_test

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
	"github.com/parquetfs/parquetfs/internal/testutil/tabletest"
)

func TestTheLogNamesPathsUnlessTheTableIsEncrypted(t *testing.T) {
	reading, _ := keyFlags(t)
	key := parquet.Key{Metadata: []byte("k"), Bytes: []byte{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}}
	encryption := &parquet.Encryption{FooterKey: key}
	for isEncrypted, options := range map[bool]parquet.WriterOptions{false: {}, true: {Encryption: encryption}} {
		cli := clitest.New(t)
		tabletest.WriteNamed(t, cli.Path("t.parquet"), options, "private/a", "1", "private/a", "2")
		m := mountAgain(cli, reading...)
		for _, name := range []string{"one", "two"} {
			wantErrno(t, "symlink", os.Symlink("a", m.Path("private", name)), syscall.EPERM)
		}
		wantErrno(t, "rename", os.Rename(m.Path("private"), m.Path(".Trash-1000")), syscall.EPERM)
		said := m.Notices + m.Log()
		if !strings.Contains(said, "no place for symbolic links") || !strings.Contains(said, "1 name was changed") {
			t.Fatalf("it said %q", said)
		}
		for _, part := range []string{"private", "create failed\" path=private/one ", "path=private/two ", "path=private to=.Trash-1000 ", "private/a~1"} {
			if strings.Contains(said, part) == isEncrypted {
				t.Errorf("encrypted %v: looked for %q in:\n%s", isEncrypted, part, said)
			}
		}
	}
}
