package main

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
	"github.com/parquetfs/parquetfs/internal/testutil/hubtest"
)

const (
	trainShard = "data/train-00000-of-00001.parquet"
	byClass    = "--name={label}/{name}"
)

// wantFruit checks a revision's images, and that its card counts them.
func wantFruit(t *testing.T, cli *clitest.CLI, source, want string) {
	t.Helper()
	var images []string
	for line := range strings.Lines(cli.Must("ls", "-R", byClass, source).Stdout) {
		if name, isImage := strings.CutSuffix(strings.TrimSpace(line), ".png"); isImage {
			images = append(images, strings.TrimPrefix(name, "data/"))
		}
	}
	slices.Sort(images)
	if got := strings.Join(images, " "); got != want {
		t.Errorf("%s has\n%s, want\n%s", source, got, want)
	}
	cli.Must("verify", source)
}

// fruitWithout is the dataset's listing for wantFruit, less some images.
func fruitWithout(names ...string) string {
	var left []string
	for _, image := range strings.Fields("test/apple/te0 test/pear/te1 train/apple/tr0 train/apple/tr3 train/pear/tr1 train/pear/tr4 train/plum/tr2 train/plum/tr5") {
		if !strings.Contains(strings.Join(names, " "), image[len(image)-3:]) {
			left = append(left, image)
		}
	}
	return strings.Join(left, " ")
}

func TestEditADatasetOnTheHub(t *testing.T) {
	hub, cli := startFruitHub(t)
	wantRefusal(t, withToken(cli, hubtest.ReadToken).Run("mount", "--rw", hubtest.URI, t.TempDir()), "a token that may write")
	wantRefusal(t, cli.Run("mount", "--rw", "--commit-after", "1s", hubtest.URI, t.TempDir()), "hourly quota")
	wantRefusal(t, cli.Run("mount", "--rw", "hf://datasets/owner/typo", t.TempDir()), "no such repository")

	mount := cli.MountAt(t.TempDir(), "--rw", byClass, hubtest.URI)
	testutil.Check(t, os.Rename(mount.Path("data/train/pear/tr1.png"), mount.Path("data/train/plum/tr1.png")))
	for _, name := range []string{mount.Dir, hubtest.URI + "@main/", hub.URL + "/datasets/" + hubtest.Repo} {
		if said := cli.Must("status", name).Stdout; !strings.Contains(said, "label: pear -> plum") {
			t.Errorf("status of %s says %q", name, said)
		}
	}
	cli.Must("commit", "-m", "Fix a label", mount.Dir)
	testutil.Check(t, os.Remove(mount.Path("data/train/plum/tr1.png")))
	cli.Must("unmount", "-m", "Drop it", mount.Dir)
	wantFruit(t, cli, hubtest.URI, fruitWithout("tr1"))

	// A part of the dataset has its card above it.
	for part, image := range map[string]string{"/data": "test/apple/te0.png", "/" + trainShard: "apple/tr0.png"} {
		mount = cli.Mount("--rw", byClass, hubtest.URI+part)
		testutil.Check(t, os.Remove(mount.Path(image)))
		mount.Unmount()
	}
	wantFruit(t, cli, hubtest.URI, fruitWithout("tr1", "te0", "tr0"))
	wantCommits(t, hub, hubtest.Repo, "Edit with parquetfs", "Edit with parquetfs", "Drop it", "Fix a label", "Push")
}

func TestTwoMountsOfTheHub(t *testing.T) {
	hub, cli := startFruitHub(t)
	other := clitest.New(t) // on another machine
	ours, theirs := cli.Mount("--rw", byClass, hubtest.URI), other.Mount("--rw", byClass, hubtest.URI)
	testutil.Check(t, os.Remove(theirs.Path("data/test/apple/te0.png")))
	theirs.Unmount()
	for _, image := range []string{"apple/tr0.png", "apple/tr3.png"} {
		testutil.Check(t, os.Remove(ours.Path("data/train", image)))
		cli.Must("commit", ours.Dir)
	}
	wantFruit(t, cli, hubtest.URI, fruitWithout("te0", "tr0", "tr3"))
	testutil.Must(os.ReadFile(ours.Path("data/test/apple/te0.png"))) // the mount's tree stays as it was

	testutil.Check(t, os.Rename(ours.Path("data/test/pear/te1.png"), ours.Path("data/test/pear/te2.png")))
	wantRefusal(t, cli.Run("commit", ours.Dir), "commit --reapply")
	cli.Must("commit", "--reapply", ours.Dir)
	wantFruit(t, cli, hubtest.URI, strings.Replace(fruitWithout("te0", "tr0", "tr3"), "te1", "te2", 1))
	if commits := hub.Log(hubtest.Repo, "main"); len(commits) != 5 {
		t.Errorf("the commits are %q", commits)
	}
}

func TestAURLStandsForTheMountOrJournalInItsOwnCache(t *testing.T) {
	_, cli := startFruitHub(t)
	ours := cli.Mount("--rw", byClass, hubtest.URI)
	other := clitest.New(t)
	theirs := other.Mount("--rw", byClass, hubtest.URI)
	removeDurably(t, ours, "apple/tr0.png")
	removeDurably(t, theirs, "pear/tr1.png")
	contains(t, cli.Must("status", hubtest.URI+"@main").Stdout, "tr0.png")
	contains(t, other.Must("status", hubtest.URI).Stdout, "tr1.png")
	fails(t, clitest.New(t).Run("status", hubtest.URI), "several mounts", ours.Dir, theirs.Dir)

	ours.Signal(unix.SIGKILL)
	ours.Unmount()
	cli.Must("discard", hubtest.URI)
	contains(t, other.Must("status", theirs.Dir).Stdout, "tr1.png")
}

func TestAMountsPullRequest(t *testing.T) {
	hub, owner := startFruitHub(t)
	stranger := withToken(owner, hubtest.StrangerToken)
	wantRefusal(t, stranger.Run("mount", "--rw", hubtest.URI, t.TempDir()), "--create-pr")

	// The journal remembers where the commits go.
	mount := stranger.Mount("--rw", "--create-pr", byClass, hubtest.URI)
	for _, image := range []string{"apple/tr0.png", "pear/tr1.png"} {
		removeDurably(t, mount, image)
		mount.Signal(unix.SIGKILL)
		stranger.Must("unmount", mount.Dir)
		stranger.Must("commit", hubtest.URI)
		mount = stranger.Mount("--rw", byClass, hubtest.URI+"@refs/pr/1")
	}
	mount.Unmount()
	wantFruit(t, owner, hubtest.URI+"@refs/pr/1", fruitWithout("tr0", "tr1"))

	mount = owner.Mount("--rw", byClass, hubtest.URI)
	removeDurably(t, mount, "plum/tr2.png")
	if said := owner.Must("commit", "--create-pr", mount.Dir).Stderr; !strings.Contains(said, "/discussions/2") {
		t.Errorf("commit says %q", said)
	}
	removeDurably(t, mount, "plum/tr5.png")
	mount.Unmount()
	wantFruit(t, owner, hubtest.URI+"@refs/pr/2", fruitWithout("tr2", "tr5"))
	wantCommits(t, hub, hubtest.Repo, "Push")
}

func removeDurably(t *testing.T, mount *clitest.Mount, image string) {
	t.Helper()
	testutil.Check(t, os.Remove(mount.Path("data/train", image)))
	folder := testutil.Must(os.Open(mount.Dir))
	defer folder.Close()
	testutil.Check(t, folder.Sync())
}

// The daemon is killed once the Hub has carried out each request in turn, and another writer then commits.
func TestKillAtEachStepOfACommitToTheHub(t *testing.T) {
	hub, _ := startFruitHub(t)
	for step, reached := int32(1), true; reached; step++ {
		hub.Reset()
		hub.PushFolder("main", testutil.Testdata("edits", "fruit"))
		cli := clitest.New(t)
		mount := cli.Mount("--rw", byClass, hubtest.URI)
		removeDurably(t, mount, "apple/tr0.png")
		var count atomic.Int32
		hub.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if count.Add(1) == step {
				defer mount.Signal(unix.SIGKILL)
				hubtest.DropAnswer(r, next)
			}
			next.ServeHTTP(w, r)
		})
		cli.Run("commit", mount.Dir)
		reached = count.Load() >= step
		hub.Intercept(nil)
		card := hub.Files(hubtest.Repo, "main")["README.md"]
		hub.Push("main", map[string][]byte{"README.md": fmt.Appendf(card[:len(card):len(card)], "Their words.\n")})
		cli.Must("unmount", mount.Dir)
		cli.Must("commit", hubtest.URI)
		wantFruit(t, cli, hubtest.URI, fruitWithout("tr0"))
		if commits := hub.Log(hubtest.Repo, "main"); len(commits) != 3 || !bytes.HasSuffix(hub.Files(hubtest.Repo, "main")["README.md"], []byte("Their words.\n")) {
			t.Fatalf("after a kill at step %d the commits are %q, or their words are lost", step, commits)
		}
	}
}

func TestARefusedOrInterruptedCommitKeepsTheEdits(t *testing.T) {
	hub, cli := startFruitHub(t)
	mount := cli.Mount("--rw", byClass, hubtest.URI)
	removeDurably(t, mount, "apple/tr0.png")
	hub.Set(hubtest.Settings{Full: true})
	wantRefusal(t, cli.Run("unmount", mount.Dir), "storage limit reached")

	hub.Set(hubtest.Settings{})
	commit, started := cli.Command("commit", mount.Dir), make(chan struct{})
	hub.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.Contains(r.URL.Path, "/xorbs/") {
			<-started
			_ = commit.Process.Signal(os.Interrupt)
			_, _ = io.Copy(io.Discard, r.Body)
			<-r.Context().Done() // the daemon must give the upload up
			return
		}
		next.ServeHTTP(w, r)
	})
	testutil.Check(t, commit.Start())
	close(started)
	if commit.Wait() == nil {
		t.Error("an interrupted commit succeeded")
	}
	hub.Intercept(nil)
	wantCommits(t, hub, hubtest.Repo, "Push")

	removeDurably(t, mount, "apple/tr3.png")
	mount.Unmount()
	wantFruit(t, cli, hubtest.URI, fruitWithout("tr0", "tr3"))
	wantCommits(t, hub, hubtest.Repo, "Edit with parquetfs", "Push")
}

func TestEditTheHubWithoutAMount(t *testing.T) {
	hub, cli := startFruitHub(t)
	remove := []string{"edit", "--delete", "--where", "label = 'plum'", "-m", "No plums", hubtest.URI}
	wantRefusal(t, withToken(cli, hubtest.ReadToken).Run(remove...), "a token that may write")
	withToken(cli, "").Must(append(remove, "--dry-run")...)
	withToken(cli, hubtest.StrangerToken).Must(append(remove, "--create-pr")...)
	wantFruit(t, cli, hubtest.URI+"@refs/pr/1", fruitWithout("tr2", "tr5"))

	// Another writer comes between our upload and our commit, whose answer is then lost.
	var commits atomic.Int32
	other := clitest.New(t)
	hub.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.Contains(r.URL.Path, "/commit/") {
			switch commits.Add(1) {
			case 1:
				other.Run("edit", "--delete", "--where", "label = 'apple'", "-m", "Theirs", hubtest.URI+"/data/test-00000-of-00001.parquet")
			case 3:
				hubtest.DropAnswer(r, next)
			}
		}
		next.ServeHTTP(w, r)
	})
	cli.Must(remove...)
	wantFruit(t, cli, hubtest.URI, fruitWithout("tr2", "tr5", "te0"))

	cli.Must("edit", "--rename-class", "label:pear=quince", "-m", "Quinces", hubtest.URI)
	wantFruit(t, cli, hubtest.URI, strings.ReplaceAll(fruitWithout("tr2", "tr5", "te0"), "pear", "quince"))
	wantCommits(t, hub, hubtest.Repo, "Quinces", "No plums", "Theirs", "Push")
}
