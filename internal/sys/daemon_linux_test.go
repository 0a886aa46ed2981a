package sys

import (
	"slices"
	"strings"
	"testing"

	"github.com/moby/sys/mountinfo"
	"github.com/parquetfs/parquetfs/internal/testutil"
)

func TestLinesOfTheMountTable(t *testing.T) {
	lines, err := mountinfo.GetMountsFromReader(strings.NewReader(`40 22 0:45 / /mnt/a\040-\040b rw,nosuid shared:2 master:3 - fuse.parquetfs /x\134040.parquet rw,user_id=1000,group_id=1000
41 22 0:46 / /c ro - fuse.parquetfs s3://b/k ro,user_id=0,group_id=0,allow_other
`), nil)
	testutil.Check(t, err)
	got := []Mount{mountOf(lines[0]), mountOf(lines[1])}
	want := []Mount{
		{Dir: "/mnt/a - b", Source: `/x\040.parquet`, Owner: 1000, Writable: true, ID: "40", Device: "0:45"},
		{Dir: "/c", Source: "s3://b/k", ID: "41", Device: "0:46"},
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %+v", got)
	}
}
