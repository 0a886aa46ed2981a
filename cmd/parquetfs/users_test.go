package main

import (
	"os"
	"testing"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
)

// sandbox starts each script. It runs as root in a mount namespace of its own,
// with a /dev/fuse that anyone may open and a folder that only owner may write.
const sandbox = `
findmnt -rnt fuse.parquetfs -o TARGET | xargs -rn1 umount -lc 2>/dev/null || true # copies would keep other tests' mounts alive
mount -t tmpfs -o mode=755 tmpfs "$ROOT"; cd "$ROOT"
mknod -m 666 fuse c 10 229; mount --bind fuse /dev/fuse
echo user_allow_other > fuse.conf; mount --bind fuse.conf /etc/fuse.conf
mkdir src home; echo hello > src/a; echo secret > src/private; chmod 600 src/private; chown -R 65534 src home; cd home
export HOME=$PWD TMPDIR=$PWD
trap 'umount -lc "$ROOT/home/mnt" 2>/dev/null || true' EXIT
owner() { setpriv --reuid 65534 --regid 65534 --clear-groups "$@"; }
other() { setpriv --reuid 1 --regid 1 --clear-groups "$@"; }
refused() { # PATTERN COMMAND...
	if said=$("${@:2}" 2>&1); then echo "allowed: ${*:2}" >&2; exit 1; fi
	grep -q -- "$1" <<<"$said" || { echo "${*:2} said: $said" >&2; exit 1; }
}
owner parquetfs pack ../src t.parquet
`

func inSandbox(t *testing.T, script string) string {
	t.Helper()
	testutil.NeedFUSE(t)
	testutil.Need(t, "fusermount3")
	testutil.Need(t, "setpriv")
	testutil.Need(t, "unshare")
	testutil.NeedRoot(t, "make a mount namespace and act as other users")
	root, err := os.MkdirTemp("", "parquetfs-users-") // other users cannot enter t.TempDir
	testutil.Check(t, err)
	defer os.Remove(root)
	cli := clitest.New(t)
	cli.Env = append(cli.Env, "ROOT="+root, "SCRIPT="+sandbox+script)
	return cli.Shell(`unshare --mount --propagation private bash -euo pipefail -c "$SCRIPT"`).Stdout
}

func TestAUserWhoIsNotRoot(t *testing.T) {
	contains(t, inSandbox(t, `
		owner parquetfs mount --rw t.parquet mnt
		owner sh -c 'echo one > mnt/new; parquetfs commit mnt; echo two >> mnt/new'
		refused 'is busy' owner sh -c 'exec 3< mnt/a; parquetfs unmount mnt; exit $?'
		owner parquetfs unmount mnt
		owner parquetfs cat t.parquet new

		pid=$(owner env HOME=/nonexistent parquetfs mount t.parquet mnt 2>&1 | grep -oP 'pid \K\d+')
		owner cat mnt/a
		kill -9 "$pid"
		owner parquetfs unmount mnt 2>&1

		owner parquetfs mount --rw t.parquet mnt
		owner sh -c 'echo three > mnt/new'
		parquetfs unmount mnt # as root
		owner parquetfs cat t.parquet new
	`), "committed", "one\ntwo\nhello\n", "cleared the dead mount", "three\n")
}

func TestOtherUsersAreKeptOut(t *testing.T) {
	contains(t, inSandbox(t, `
		owner parquetfs mount --rw t.parquet mnt
		owner sh -c 'echo edit > mnt/new; sync mnt/new'
		refused 'Permission denied' other cat mnt/a
		refused 'only that user or root' other parquetfs commit mnt
		refused 'only that user or root' other parquetfs unmount mnt
		echo "open to others: [$(find .cache/parquetfs .t.parquet.parquetfs -type f -perm /077)]"
		owner parquetfs unmount mnt

		owner parquetfs mount --rw --allow-other t.parquet mnt
		other cat mnt/a
		refused 'Permission denied' other cat mnt/private
		refused 'only that user or root' other parquetfs commit mnt
		owner parquetfs unmount mnt

		: > /etc/fuse.conf
		refused user_allow_other owner parquetfs mount --allow-other t.parquet mnt
	`), "open to others: []", "hello\n")
}

func TestWithoutFUSE(t *testing.T) {
	contains(t, inSandbox(t, `
		for program in $(type -P fusermount3 fusermount); do mount --bind /dev/null "$(realpath "$program")"; done
		refused 'fusermount3 is missing: install .*fuse3.*ls, cat and extract' owner parquetfs mount t.parquet mnt
		mount -t tmpfs -o mode=755 tmpfs /dev; mknod -m 666 /dev/null c 1 3
		refused '/dev/fuse is missing: install fuse3.*ls, cat and extract' owner parquetfs mount t.parquet mnt
		owner parquetfs ls t.parquet; owner parquetfs extract t.parquet out; owner parquetfs cat t.parquet a; cat out/private
	`), "a\nprivate\nhello\nsecret\n")
}

func TestMountHelperAndFstab(t *testing.T) {
	testutil.Need(t, "mount.fuse3")
	contains(t, inSandbox(t, `
		mount --bind "$(dirname "$(type -P parquetfs)")" /usr/local/sbin # mount(8) drops $PATH
		mkdir mnt
		mount -t fuse.parquetfs t.parquet mnt; findmnt -no FSTYPE,VFS-OPTIONS mnt; umount mnt
		echo "$PWD/t.parquet $PWD/mnt fuse.parquetfs defaults,nofail,noexec,writable,cache_size=8M,cache_dir=$PWD/cache,x-a=b 0 0" > fstab
		env -i "$(type -P mount)" -T fstab "$PWD/mnt"; findmnt -no FSTYPE,VFS-OPTIONS mnt; echo saved > mnt/new; umount mnt
		parquetfs cat t.parquet new
	`), "fuse.parquetfs ro,nosuid,nodev", "fuse.parquetfs rw,nosuid,nodev,noexec", "saved")
}
