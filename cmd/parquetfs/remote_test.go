package main

import (
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
)

func TestEveryCommandReadsAURLAndKeepsItsQueryToItself(t *testing.T) {
	t.Parallel()
	cli := packSample(t)
	server := httptest.NewServer(http.FileServer(http.Dir(cli.Dir)))
	defer server.Close()
	const secret = "signature=hush"
	url := server.URL + "/t.parquet?" + secret

	var said []string
	for _, args := range [][]string{
		{"ls", "-lR", url}, {"cat", url, "bin/link"}, {"extract", url, "out"}, {"convert", url, "copy.parquet"},
		{"inspect", url}, {"inspect", "--json", url}, {"verify", url}, {"diff", url, "copy.parquet"},
	} {
		r := cli.Must(args...)
		said = append(said, r.Stdout, r.Stderr)
	}
	contains(t, strings.Join(said, ""), "hello\n", "no changes found")
	for _, args := range [][]string{{"ls", server.URL + "/nope.parquet?" + secret}, {"commit", url}, {"mount", "--rw", url, "mnt"}, {"unmount", url}} {
		r := cli.Run(args...)
		fails(t, r)
		said = append(said, r.Stderr)
	}
	mount := cli.Mount(url)
	expectSame(t, describe(t, mount.Dir), describe(t, cli.Path("src")))
	for _, text := range append(said, mount.Notices, mount.Log(), string(read(t, "/proc/self/mountinfo"))) {
		if strings.Contains(text, secret) {
			t.Errorf("the query shows in %s", text)
		}
	}
}

func TestAMountThatWaitsForAServerCanBeInterrupted(t *testing.T) {
	t.Parallel()
	testutil.NeedFUSE(t)
	cli, asked := clitest.New(t), make(chan struct{}, 16)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		asked <- struct{}{}
		<-r.Context().Done()
	}))
	defer server.Close()
	command := cli.Command("mount", server.URL+"/t.parquet", "mnt")
	testutil.Check(t, command.Start())
	<-asked
	testutil.Check(t, command.Process.Signal(syscall.SIGTERM))
	if err := command.Wait(); command.ProcessState.ExitCode() != exitFailed {
		t.Errorf("got %v", err)
	}
	if _, err := os.Stat(cli.Path("mnt")); err == nil {
		t.Error("the mount point was left")
	}
}
