package overlay

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/edittest"
	"github.com/parquetfs/parquetfs/internal/view"
)

// damagedTable has lost the attributes of each file that holds "no stat", and the
// extended attributes of each entry that has user.lost.
type damagedTable struct{ *fakeTable }

var errBadPage = corrupt.Errorf("a page fails its CRC")

func (d damagedTable) Stat(ctx context.Context, id view.ID) (view.Attr, error) {
	if string(d.row(id).Data) == "no stat" {
		return view.Attr{}, errBadPage
	}
	return d.fakeTable.Stat(ctx, id)
}

func (d damagedTable) Xattrs(ctx context.Context, id view.ID) ([]view.Xattr, error) {
	if indexOf(d.row(id).Xattrs, "user.lost") >= 0 {
		return nil, errBadPage
	}
	return d.fakeTable.Xattrs(ctx, id)
}

func startDamaged(t *testing.T) (*driver, Config) {
	c := wrapTables(plain.config(t, sourceIn(t.TempDir())), func(table view.Table) view.Table { return damagedTable{table.(*fakeTable)} })
	s := start(t, c)
	s.do(edittest.Op{Kind: edittest.Mkdir, Path: "dir"})
	for _, name := range []string{"dir/removed", "dir/replaced", "dir/emptied"} {
		s.writeFile(name, "no stat")
	}
	s.writeFile("dir/bare", "sound")
	for _, name := range []string{"dir", "dir/bare"} {
		s.do(edittest.Op{Kind: edittest.SetXattr, Path: name, Name: "user.lost"})
	}
	s.commit()
	return s, c
}

func TestADamagedFileNeverLooksSound(t *testing.T) {
	s, _ := startDamaged(t)
	if a := s.stat("dir/removed"); a.Size == 0 || a.Mode&0o444 != 0 || a.Damage == nil {
		t.Errorf("it shows as %+v", a)
	}
	if got, err := s.readFile("dir/removed"); !errors.Is(err, errBadPage) {
		t.Errorf("reading it gave %q and %v", got, err)
	}
	for _, op := range []edittest.Op{
		{Kind: edittest.Write, Data: []byte("x")}, {Kind: edittest.Truncate, Off: 5}, {Kind: edittest.Chmod, Mode: 0o644},
		{Kind: edittest.SetXattr, Name: "user.a"}, {Kind: edittest.Rename, Name: "elsewhere"},
	} {
		op.Path = "dir/removed"
		if !errors.Is(s.apply(op), errBadPage) {
			t.Errorf("%v did not meet the damage", op)
		}
	}
	if s.commit().Changed {
		t.Error("refusals changed the table")
	}
}

func TestDamagedFilesCanBeRemovedAndReplaced(t *testing.T) {
	for _, checkpoint := range []bool{false, true} {
		s, c := startDamaged(t)
		s.writeFile("dir/good", "good")
		s.commit() // past the directory's own damage
		s.do(edittest.Op{Kind: edittest.Unlink, Path: "dir/removed"}, edittest.Op{Kind: edittest.Rename, Path: "dir/good", Name: "dir/replaced"})
		for _, name := range []string{"dir/emptied", "dir/bare"} {
			s.do(edittest.Op{Kind: edittest.Truncate, Path: name}, edittest.Op{Kind: edittest.Write, Path: name, Data: []byte("good")})
		}
		if checkpoint {
			testutil.Check(t, s.locked(s.checkpoint))
		}
		s.kill()
		s = start(t, c)
		for range 2 {
			var files []string
			for name := range s.tree() {
				if strings.HasPrefix(name, "dir/") {
					s.wantFile(name, "good")
					files = append(files, name)
				}
			}
			slices.Sort(files)
			if strings.Join(files, " ") != "dir/bare dir/emptied dir/replaced" {
				t.Errorf("the directory holds %q", files)
			}
			s.commit()
		}
	}
}

func TestRenamingADirectoryWithDamageSaysTheWayOut(t *testing.T) {
	s, _ := startDamaged(t)
	s.do(edittest.Op{Kind: edittest.Rename, Path: "dir", Name: "moved"})
	_, err := s.Commit(t.Context(), "")
	testutil.WantError(t, err, "remove the damaged files", "old name")
	s.do(edittest.Op{Kind: edittest.Rename, Path: "moved", Name: "dir"})
	s.commit()
	s.do(edittest.Op{Kind: edittest.Rename, Path: "dir", Name: "moved"})
	for _, name := range []string{"removed", "replaced", "emptied"} {
		s.do(edittest.Op{Kind: edittest.Unlink, Path: "moved/" + name})
	}
	s.commit()
	s.wantFile("moved/bare", "sound")
}
