package edit_test

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/parquetfs/parquetfs/internal/filevalue"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
	"github.com/parquetfs/parquetfs/internal/testutil/tabletest"
	"github.com/parquetfs/parquetfs/option"
)

// fileTable writes a name and a FILE group with the fields listed. A row gives its
// cells by field, and the others are null.
func fileTable(t *testing.T, path, fields string, rows ...map[string]string) string {
	group := filevalue.Group("file", true)
	group.Children = slices.DeleteFunc(group.Children, func(n *parquet.Node) bool { return !slices.Contains(strings.Fields(fields), n.Name) })
	var cells [][][]byte
	for _, row := range rows {
		var own [][]byte
		for _, field := range append([]*parquet.Node{{Name: "name"}}, group.Children...) {
			own = append(own, nil)
			if row[field.Name] != "" {
				own[len(own)-1] = []byte(row[field.Name])
			}
		}
		cells = append(cells, own)
	}
	return tabletest.Write(t, path, parquet.WriterOptions{}, []*parquet.Node{tabletest.Binary("name"), group}, cells...)
}

const allFields = "uri offset size content_type checksum inline"

func (e *editor) wantPlacement(name, want string) {
	e.t.Helper()
	if got, err := e.table.Xattr(e.t.Context(), e.items[name].id, "user.parquetfs.placement"); string(got) != want {
		e.t.Errorf("%s is %s (%v), want %s", name, got, err, want)
	}
}

func TestOnlyAnExplicitThresholdGivesAStandardTableASelfReference(t *testing.T) {
	path, long := fileTable(t, temporary(t), allFields, map[string]string{"name": "a", "inline": "x"}), strings.Repeat("long", 1<<19)
	for i, step := range []struct {
		threshold *int64
		want      string
	}{{nil, "inline"}, {new(int64(1 << 20)), "self-reference"}, {nil, "self-reference"}, {new(option.Never), "inline"}} {
		e, err := tryEdit(t, path, option.Read{}, option.Write{SelfRefThreshold: step.threshold})
		testutil.Check(t, err)
		name := fmt.Sprint("new", i)
		testutil.Check(t, errors.Join(e.add(name, long), e.overwrite("a", name+long)))
		e.commit()
		e.wantPlacement(name, step.want)
		e.wantPlacement("a", step.want)
		e.wantSaid("self-references written", strings.Count(step.want, "self"))
	}
}

func TestARowWithInlineBytesAndAURICanBeOverwritten(t *testing.T) {
	for _, w := range []option.Write{{}, {SelfRefThreshold: new(int64(0))}, {ExternalThreshold: new(int64(0))}} {
		path := fileTable(t, temporary(t), allFields,
			map[string]string{"uri": "by-uri.txt", "inline": "old"}, map[string]string{"name": "named", "uri": "gone.txt", "inline": "old"})
		e, err := tryEdit(t, path, option.Read{}, w)
		testutil.Check(t, err)
		testutil.Check(t, errors.Join(e.overwrite("by-uri.txt", "one"), e.overwrite("named", "two")))
		e.commit()
		wantFiles(t, shown(t, path, option.Read{}), map[string]string{"by-uri.txt": "one", "named": "two"})
	}
}

func TestATableOfReferencesTakesBytesOnlyUnderAThreshold(t *testing.T) {
	for want, w := range map[string]option.Write{"external": {ExternalThreshold: new(int64(1 << 20))}, "self-reference": {SelfRefThreshold: new(int64(0))}} {
		path := fileTable(t, temporary(t), "uri offset size checksum", map[string]string{"name": "a", "uri": "side"})
		testutil.Check(t, os.WriteFile(filepath.Join(filepath.Dir(path), "side"), []byte("old"), 0o644))
		err := edit(t, path, option.Read{}).add("b", "")
		testutil.WantError(t, err, "option ExternalThreshold=0")
		if !errors.Is(err, syscall.EPERM) {
			t.Error(err)
		}
		e, err := tryEdit(t, path, option.Read{}, w)
		testutil.Check(t, err)
		testutil.Check(t, errors.Join(e.add("b", "new"), e.add("empty", "")))
		e.commit()
		e.wantPlacement("b", want)
		wantFiles(t, shown(t, path, option.Read{}), map[string]string{"a": "old", "b": "new", "empty": ""})
	}
}

func TestSelfReferencesWithoutAnInlineFieldAreStillReadAndEdited(t *testing.T) {
	number := func(n uint64) string { return string(binary.LittleEndian.AppendUint64(nil, n)) }
	path := fileTable(t, temporary(t), "uri offset size", map[string]string{"name": "old", "offset": number(4), "size": number(6)})
	old := string(testutil.Must(os.ReadFile(path))[4:10])
	e := edit(t, path, option.Read{})
	testutil.Check(t, e.add("new", "bytes"))
	e.commit()
	wantFiles(t, shown(t, path, option.Read{}), map[string]string{"old": old, "new": "bytes"})
}

func TestAColumnWithoutAURIRefusesAnExternalThreshold(t *testing.T) {
	_, err := tryEdit(t, tabletest.WriteNamed(t, temporary(t), parquet.WriterOptions{}, "a", "x"), option.Read{}, option.Write{ExternalThreshold: new(int64(0))})
	testutil.WantError(t, err, "has no optional uri", "leave out option ExternalThreshold")
}

func TestADatasetsExternalFilesFollowTheirRows(t *testing.T) {
	cli := clitest.New(t)
	for _, shard := range []string{"set/train/part-0.parquet", "set/test/part-0.parquet"} {
		fileTable(t, cli.Path(shard), allFields, map[string]string{"name": filepath.Base(filepath.Dir(shard)) + ".txt", "inline": "x"})
	}
	m := cli.MountAt("mnt", "--rw", "--external-threshold=4", cli.Path("set"))
	cli.Shell(`echo moves > mnt/train/moves; echo stays > mnt/train/stays; echo a > mnt/train/short; echo edited > mnt/test/test.txt
		mv mnt/train/moves mnt/test/; echo gone > mnt/test/gone; parquetfs commit mnt; rm mnt/test/gone`)
	m.Unmount()
	cli.Shell("parquetfs prune set | grep 'removed 1 external file.*kept 3'; mv set moved; parquetfs verify moved")
	wantFiles(t, shown(t, cli.Path("moved"), option.Read{}), map[string]string{
		"train/train.txt": "x", "train/stays": "stays\n", "train/short": "a\n", "test/test.txt": "edited\n", "test/moves": "moves\n",
	})
	for name, content := range map[string]string{"train": "stays\n", "test": "edited\n"} {
		testutil.Must(os.Stat(cli.Path("moved", name, "_external", fmt.Sprintf("%x", sha256.Sum256([]byte(content))))))
	}
}
