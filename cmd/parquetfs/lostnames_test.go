package main

import (
	"strings"
	"testing"

	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
	"github.com/parquetfs/parquetfs/internal/testutil/tabletest"
)

func TestAListingThatDamageMayHaveChangedIsAFailure(t *testing.T) {
	t.Parallel()
	cli := clitest.New(t)
	label := tabletest.Binary("label")
	label.Annotation = parquet.AsString
	plain := parquet.ColumnOptions{NoDictionary: true}
	options := parquet.WriterOptions{Codec: "none", PageRowLimit: 1, Columns: map[string]parquet.ColumnOptions{"name": plain, "label": plain}}
	tabletest.Write(t, cli.Path("t.parquet"), options, []*parquet.Node{tabletest.Binary("name"), tabletest.Binary("data"), label},
		[][]byte{[]byte("pets/tom"), []byte("1"), []byte("cat")},
		[][]byte{[]byte("pets/rex"), []byte("2"), []byte("dog")})
	cli.Shell(`export LC_ALL=C
		sed 's,\x08\x00\x00\x00pets/rex,\x08\x00\x00\x00pets/REX,' t.parquet > name.parquet
		sed 's,\x03\x00\x00\x00dog,\x03\x00\x00\x00DOG,' t.parquet > label.parquet`)

	const doubt = "name.parquet has a damaged name, so any of its directories may lack a file"
	damageSays(t, cli.Run("ls", "name.parquet"), doubt)
	damageSays(t, cli.Run("ls", "name.parquet", "pets"), doubt)
	damageSays(t, cli.Run("cat", "name.parquet", "pets/rex"), doubt)
	damageSays(t, cli.Run("extract", "name.parquet", "folder", "pets"), doubt)
	damageSays(t, cli.Run("ls", "-R", "--where", "label like '%a%'", "label.parquet"), "files that do not match may be listed")
	damageSays(t, cli.Run("extract", "name.parquet", "all"), "1 entry could not be extracted")
	damageCounts(t, cli, "find all -type f", 1)

	// It is said once however many directories there are, and diff does not call the file removed.
	for _, args := range [][]string{{"ls", "-R", "name.parquet"}, {"verify", "name.parquet"}, {"diff", "t.parquet", "name.parquet"}} {
		if r := cli.Run(args...); strings.Count(r.Stderr, doubt) != 1 || strings.Contains(r.Stdout, "removed") {
			t.Errorf("%q printed:\n%s%s", args, r.Stdout, r.Stderr)
		}
	}

	mount := cli.Mount("name.parquet")
	write(t, cli.Path("backup/rex"), "the last good copy")
	cli.Shell(`! rsync -r --delete ` + mount.Path("pets") + `/ backup && test -f backup/tom && test -f backup/rex`)

	// A sound file is not in doubt, and nor is a listing that does not need the damaged column.
	cli.Shell(`parquetfs ls name.parquet pets/tom && parquetfs extract name.parquet file pets/tom && parquetfs ls -R label.parquet`)
}
