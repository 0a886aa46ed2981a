package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
	"github.com/parquetfs/parquetfs/internal/testutil/hubtest"
	"github.com/parquetfs/parquetfs/internal/testutil/s3test"
)

// strace kills the command as it enters each call that changes the folder, in turn.
func TestEditSurvivesAKillAtEveryStep(t *testing.T) {
	t.Parallel()
	testutil.Need(t, "strace")
	cli := clitest.New(t)
	edit := []string{"edit", "--rename-column", "caption=text", "--move-to", "extra", "--where", "caption < 'fruit 2'"}
	fresh := func(name string) string {
		testutil.Check(t, os.CopyFS(cli.Path(name), os.DirFS(testutil.Testdata("edits", "fruit"))))
		return name
	}
	// Reading finishes a commit that is half in place.
	state := func(repo string) string {
		return cli.Shell("parquetfs verify " + repo + " >/dev/null && cd " + repo + " && sha256sum README.md data/*").Stdout
	}
	before := state(fresh("before"))
	cli.Must(append(edit, fresh("after"))...)
	after := state("after")
	outcomes := map[string]int{}
	// strace counts each thread's calls apart, so it is a file that says where to stop.
	for i, file := range []string{"README.md", "data/train-00000-of-00001.parquet", "data/test-00000-of-00001.parquet", "data/extra-00000-of-00001.parquet", ""} {
		repo := fresh(fmt.Sprint("killed", i))
		trace := []string{"-f", "-o", os.DevNull, "-e", "inject=/^rename|^unlink|^link:signal=KILL", "-P", cli.Path(repo, file)}
		if file == "" { // before any draft is durable
			trace = []string{"-f", "-o", os.DevNull, "-e", "inject=fsync,fdatasync:signal=KILL"}
		}
		if result := cli.Finish(cli.Program("strace", append(append(trace, clitest.Binary(t)), append(edit, cli.Path(repo))...)...)); result.Status == 0 {
			t.Fatalf("it was not killed at %q", file)
		}
		got := state(repo)
		if got == before {
			cli.Must(append(edit, repo)...)
		}
		outcomes[got]++
		if state(repo) != after {
			t.Errorf("killed at %q, it left\n%s", file, got)
		}
	}
	if len(outcomes) != 2 {
		t.Errorf("%d outcomes", len(outcomes))
	}
}

func TestEditKeepsAwayFromOtherWriters(t *testing.T) {
	t.Parallel()
	cli := clitest.New(t)
	testutil.Check(t, os.CopyFS(cli.Path("repo"), os.DirFS(testutil.Testdata("edits", "fruit"))))
	mount := cli.Mount("--rw", "repo")
	if result := cli.Run("edit", "--set", "caption=x", "repo/data"); result.Status != 1 || !strings.Contains(result.Stderr, mount.Dir) {
		t.Errorf("got %+v", result)
	}
}

func TestARemoteCardNamesTheClassesAndFollowsAnEdit(t *testing.T) {
	hub, bucket, cli := hubtest.Start(t), s3test.StartFake(t, nil), clitest.New(t)
	cli.Env = append(cli.Env, s3test.Env(bucket.Endpoint)...)
	prefix := "s3://" + s3test.Bucket + "/repo"
	hub.PushFolder("main", testutil.Testdata("edits", "card-only-classes"))
	cli.Must("convert", "--format", "hub", hubtest.URI, prefix)
	cli.Must("edit", "--rename-class", "label:apple=fig", prefix)
	for repo, class := range map[string]string{hubtest.URI: "apple", prefix: "fig"} {
		for _, part := range []string{"", "/data", "/data/train-00000-of-00001.parquet"} {
			if got := cli.Must("ls", "-R", "--name", "{label}/{name}", repo+part).Stdout; !strings.Contains(got, class+"/tr0.png") {
				t.Errorf("%s%s shows\n%s", repo, part, got)
			}
		}
		cli.Must("verify", repo)
	}
}
