package main

import (
	"fmt"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
	"github.com/parquetfs/parquetfs/internal/view"
)

func TestDuckDBReadsTheVariantsOfNewRows(t *testing.T) {
	t.Parallel()
	cli := clitest.New(t)
	duckdb := func(query string) string {
		r := cli.Finish(cli.Program(testutil.Python(t), "-c", "import duckdb, sys; print(duckdb.execute(sys.argv[1]).fetchall())", query))
		return fmt.Sprintf("status %d: %s%s", r.Status, r.Stdout, r.Stderr)
	}
	contains(t, duckdb(`copy (select 'old' as name, 'x'::blob as data, 7::variant as plain, {'a': 1}::variant as shredded, 'l' as note) to 'other.parquet'`), "status 0")
	cli.Shell("parquetfs convert other.parquet packed.parquet; mkdir folder; cp other.parquet folder/train-00000-of-00001.parquet")
	for source, table := range map[string]string{"packed.parquet": "packed.parquet", "other.parquet": "other.parquet", "folder": "folder/*.parquet"} {
		m := cli.Mount("--rw", cli.Path(source))
		dir := m.Path(map[string]string{"folder": "train"}[source])
		write(t, dir+"/new", "bare")
		write(t, dir+"/noted", "with another column")
		testutil.Check(t, unix.Setxattr(dir+"/noted", view.ColumnXattr+"note", []byte("m"), 0))
		m.Unmount()
		contains(t, duckdb("select distinct plain::text, shredded.a::text, note from '"+table+"' order by note"),
			"status 0: [('7', '1', 'l'), (None, None, 'm'), (None, None, None)]")
	}
}
