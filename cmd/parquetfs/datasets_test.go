package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
)

func withHubRepo(t *testing.T) *clitest.CLI {
	t.Helper()
	testutil.NeedFUSE(t)
	testutil.Need(t, "setfattr")
	cli := clitest.New(t)
	testutil.Check(t, os.CopyFS(cli.Path("repo"), os.DirFS(testutil.Testdata("troubles", "hub-repo"))))
	return cli
}

func TestWritableDatasetShowsTheReadOnlyTree(t *testing.T) {
	t.Parallel()
	cli := withHubRepo(t)
	for _, flags := range [][]string{
		nil,
		{"--name", "{label}/{name}", "--sidecar", "txt=caption", "--sidecar", "json", "--where", "score > 0.3 and label != 'dog'"},
		{"--name", "{label}/same.{ext}", "--sidecar", "txt=caption"},
	} {
		describe := func(args ...string) string {
			mount := cli.Mount(append(args, "repo")...)
			defer mount.Unmount()
			return cli.Shell("cd " + mount.Dir + `; find . -printf '%p %y %s %i\n'; find . -type f -printf '%T@\n' -exec cat {} + | sort | cksum`).Stdout
		}
		if got, want := describe(append(flags, "--rw")...), describe(flags...); got != want {
			t.Errorf("with %q, --rw shows\n%s\nwant\n%s", flags, got, want)
		}
	}
}

// Rows that want one name, or are named by number, must not trade places at a commit.
func TestContestedAndNumberedNamesOutliveCommits(t *testing.T) {
	t.Parallel()
	for name, files := range map[string][2]string{"{label}/{ext}": {"png", "jpg"}, "{label}/{row}.jpg": {"000000.jpg", "000001.jpg"}} {
		cli := withHubRepo(t)
		mount := cli.Mount("--rw", "--name", name, "--sidecar", "json", "--where", "label != 'bird'", "repo")
		cli.Shell("cd " + mount.Path("data", "train") + `
			describe() { for file in $(find . -type f | sort); do echo $file $(dd iflag=direct status=none if=$file | cksum); done; }
			for edit in "rm cat/` + files[0] + `" "setfattr -n user.parquetfs.column.label -v cat dog/` + files[1] + `" "mv dog wolf"; do
				$edit; before=$(describe); parquetfs commit ../..; diff <(echo "$before") <(describe)
			done`)
		mount.Unmount()
		if birds := cli.Must("ls", "--where", "label = 'bird'", "repo", "data/train").Stdout; strings.Count(birds, "\n") != 10 {
			t.Errorf("under %s, the birds are\n%s", name, birds)
		}
		contains(t, cli.Must("ls", "--where", "label = 'wolf'", "repo", "data/train").Stdout, "train_00007.jpg")
	}
}

func TestDatasetEditsThatCannotBeStoredAreRefused(t *testing.T) {
	t.Parallel()
	cli := withHubRepo(t)
	for _, c := range []struct{ name, edit, reason string }{
		{"{label}_{name}", "mv train/cat_train_00003.jpg train/dog_train_00003.jpg", "more than one way"},
		{"{label}/{row}.{ext}", "mv train/cat/000003.jpg train/cat/000099.jpg", "row's number"},
		{"{score}/{name}", "mv train/0.4 train/high", "takes a number"},
		{"{label}/{name}", "touch x.png", "folder of a table"},
		{"{label}/{name}", "setfattr -n user.parquetfs.column.image -v x train/cat/train_00003.jpg", "is worked out from the files"},
	} {
		mount := cli.Mount("--rw", "--name", c.name, "repo")
		cli.Shell(fmt.Sprintf("cd %s; if %s; then exit 1; fi", mount.Path("data"), c.edit))
		contains(t, mount.Log(), c.reason)
		contains(t, cli.Must("commit", mount.Dir).Stdout, "nothing to commit")
		mount.Unmount()
	}
}

func TestATimedCommitWaitsForAProblemToBeMended(t *testing.T) {
	t.Parallel()
	cli := withHubRepo(t)
	mount := cli.Mount("--rw", "--commit-after", "10ms", "--sidecar", "score=score", "repo")
	cli.Shell("echo high > " + mount.Path("data", "train", "train_00003.score"))
	await := func(logged string) {
		for deadline := time.Now().Add(time.Minute); !strings.Contains(mount.Log(), logged) && time.Now().Before(deadline); {
			time.Sleep(10 * time.Millisecond)
		}
		contains(t, mount.Log(), logged)
	}
	await("train_00003.score does not fit its column")
	cli.Shell("echo 7 > " + mount.Path("data", "train", "train_00003.score"))
	await("msg=committed")
	contains(t, cli.Must("ls", "--where", "score = 7", "repo", "data/train").Stdout, "train_00003.jpg")
}

func TestRelabellingRecompressesNoPayload(t *testing.T) {
	t.Parallel()
	testutil.NeedFUSE(t)
	cli, random := clitest.New(t), rand.NewChaCha8([32]byte{})
	images := testutil.Scale(120, 1800)
	for i := range images {
		class, image := cli.Path("photos", []string{"cat", "dog"}[i%2]), make([]byte, 256<<10)
		_, _ = random.Read(image)
		testutil.Check(t, os.MkdirAll(class, 0o755))
		testutil.Check(t, os.WriteFile(fmt.Sprintf("%s/%d.jpg", class, i), image, 0o644))
	}
	cli.Shell("parquetfs pack --format hub photos repo; cp -r repo original")
	mount := cli.Mount("--rw", "--name", "{label}/{name}", "repo")
	cli.Shell("cd " + mount.Path("data", "train") + "; mv $(find cat -name 60.jpg) dog/$(find cat -name 60.jpg -printf %P)")
	committed := cli.Must("commit", mount.Dir).Stdout
	said := cli.Must("diff", "original", "repo").Stdout
	t.Log(committed, said)
	contains(t, committed, ": 0 bytes compressed")
	if found := regexp.MustCompile(`label: cat -> dog\n1 with changed columns; ([\d.]+)%`).FindStringSubmatch(said); found == nil || testutil.Must(strconv.ParseFloat(found[1], 64)) <= 99 {
		t.Errorf("diff said %s", said)
	}
}
