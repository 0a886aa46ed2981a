package clitest

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"strings"

	"github.com/parquetfs/parquetfs/internal/testutil"
)

// Server is a running `parquetfs serve`.
type Server struct {
	URL string

	cli    *CLI
	cmd    *exec.Cmd
	stdout *bufio.Reader
	stderr strings.Builder
}

// Serve runs a server until the test ends.
func (c *CLI) Serve(args ...string) *Server {
	c.t.Helper()
	s := &Server{cli: c, cmd: c.Command(append([]string{"serve"}, args...)...)}
	s.stdout, s.cmd.Stderr = bufio.NewReader(testutil.Must(s.cmd.StdoutPipe())), &s.stderr
	testutil.Check(c.t, s.cmd.Start())
	c.t.Cleanup(func() { s.Stop(os.Kill) })
	line, err := s.stdout.ReadString('\n')
	if err != nil {
		c.t.Fatalf("serve printed no URL: %+v", s.Stop(os.Kill))
	}
	s.URL = strings.TrimSuffix(line, "\n")
	return s
}

// Stop signals the server, and returns all that it has said.
func (s *Server) Stop(signal os.Signal) Result {
	_ = s.cmd.Process.Signal(signal)
	rest, _ := io.ReadAll(s.stdout)
	_ = s.cmd.Wait()
	s.cli.checkForCrash(s.stderr.String())
	return Result{Stdout: s.URL + "\n" + string(rest), Stderr: s.stderr.String(), Status: s.cmd.ProcessState.ExitCode()}
}
