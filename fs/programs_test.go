package fs_test

import (
	"strings"
	"testing"

	"github.com/parquetfs/parquetfs/internal/testutil"
)

// sample makes a tree called src, and defines same, which fails unless two trees
// are equal in content and attributes.
const sample = `
same() { rsync -aXnci --delete "$1/" "$2/" > differences; cat differences >&2; test ! -s differences; }
test -d src || {
	mkdir -p src/deep/er src/empty
	for i in $(seq 40); do seq $((i * i * 20)) > src/deep/$i.txt; done
	head -c 3000000 /dev/urandom > src/big; : > src/nothing; echo é > 'src/deep/er/a b é'
	ln -s deep/1.txt src/link; chmod 444 src/big; chmod 2750 src/deep/er
	setfattr -n user.colour -v blue src/nothing src/deep
	touch -d '2001-02-03 04:05:06.123456789' src/deep/2.txt src/empty
}
`

// Each program runs in a mount, and its outcome is checked there and again after
// a remount.
func TestPrograms(t *testing.T) {
	const git = "git -c user.name=test -c user.email=test@example.com -c init.defaultBranch=main"
	const fio = "fio --name=t --filename=mnt/f --size=24m --rw=randwrite --bsrange=512-64k --verify=crc32c --randseed=1 --verify_state_save=0"
	for _, c := range []struct{ name, needs, work, check string }{
		{"rsync", "", `
			rsync -aX src/ mnt/; same src mnt; parquetfs commit mnt
			echo more >> src/deep/3.txt; rm src/deep/4.txt; mv src/deep/er src/moved; chmod 600 src/deep/5.txt
			setfattr -n user.colour -v red src/nothing; setfattr -x user.colour src/deep
			rsync -aX --delete src/ mnt/`, "same src mnt"},
		{"tar", "tar", "tar -c --format=posix --xattrs src | tar -xp --xattrs -C mnt", "same src mnt/src"},
		{"cp", "", "cp -a src mnt/", "same src mnt/src"},
		{"git", "git", `
			git init -q src; git -C src add .; git -C src commit -qm first; git -C src gc -q
			git clone -q src mnt/clone; parquetfs commit mnt
			echo more >> mnt/clone/nothing; git -C mnt/clone commit -qam second; git -C mnt/clone gc -q`,
			`git -C mnt/clone fsck --full --strict; test -z "$(git -C mnt/clone status --porcelain)"
			test "$(git -C mnt/clone rev-list --count HEAD)" = 2`},
		{"editor", "sed", `
			echo one > mnt/f; chmod 640 mnt/f; parquetfs commit mnt
			sed -i s/one/two/ mnt/f
			cp -p mnt/f mnt/.f.swp; echo three >> mnt/.f.swp; sync mnt/.f.swp; mv mnt/.f.swp mnt/f`,
			`test "$(ls -A mnt) $(stat -c %a mnt/f) $(echo $(cat mnt/f))" = "f 640 two three"`},
		{"sqlite", "sqlite3", `
			for mode in delete wal; do
				sqlite3 mnt/$mode.db "pragma journal_mode=$mode; create table t(n, b); create index i on t(b)"
				for writer in 1 2 3; do
					for i in $(seq 30); do echo "insert into t select value, randomblob(500) from generate_series(1, 20);"; done |
						sqlite3 -bail -cmd '.timeout 60000' mnt/$mode.db &
				done
				parquetfs commit mnt; wait
				sqlite3 mnt/$mode.db "delete from t where n > 10; vacuum"
			done`, `
			for mode in delete wal; do
				test "$(echo $(sqlite3 mnt/$mode.db 'pragma integrity_check; select count(*) from t'))" = "ok 900"
			done`},
		{"fio", "fio", fio + " --fsync=256", fio + " --verify_only"},
		{"fio with mmap", "fio", fio + " --ioengine=mmap --bsrange=4k-64k", fio + " --bsrange=4k-64k --verify_only"},
	} {
		t.Run(c.name, func(t *testing.T) {
			for _, program := range strings.Fields("rsync setfattr " + c.needs) {
				testutil.Need(t, program)
			}
			cli, m := mountNew(t, "--commit-after", "20ms")
			prelude := sample + "git() { command " + git + ` "$@"; }` + "\n"
			cli.Shell(prelude + c.work + "\n" + c.check)
			m.Unmount()
			cli.Must("verify", "t.parquet")
			mountAgain(cli)
			cli.Shell(prelude + c.check)
		})
	}
}
