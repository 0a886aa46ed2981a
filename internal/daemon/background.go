// Package daemon runs a mount in the background and lets later commands reach
// it.
//
// Go cannot fork, so Spawn runs the program again. The child shares the
// terminal while it starts, so its errors and prompts need no relay, and then
// calls Detach. A later command finds the mount in the kernel's mount table,
// and from there the daemon's control socket. Neither step needs a file, so
// nothing depends on $HOME and nothing goes stale after a crash.
package daemon

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/sys"
)

const childVariable = "PARQUETFS_DAEMON"

// Spawn runs this command line again, and returns when the child has called
// Detach or has ended. status is the one to exit with; a child that failed has
// said why.
func Spawn() (status int, err error) {
	self, err := os.Executable()
	if err != nil {
		return 0, cannotSpawn(err)
	}
	child := exec.Command(self, os.Args[1:]...)
	child.Args[0] = os.Args[0]
	child.Env = append(os.Environ(), childVariable+"=1")
	child.Stdin, child.Stderr = os.Stdin, os.Stderr
	ready, err := child.StdoutPipe()
	if err != nil {
		return 0, err
	}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	if err := child.Start(); err != nil {
		return 0, cannotSpawn(err)
	}
	go func() {
		for s := range signals {
			_ = child.Process.Signal(s)
		}
	}()

	if n, _ := ready.Read(make([]byte, 1)); n == 1 {
		return 0, nil
	}
	err = child.Wait()
	if child.ProcessState != nil && child.ProcessState.Exited() {
		return child.ProcessState.ExitCode(), nil
	}
	return 0, fmt.Errorf("the mount was stopped before it was ready: %w", err)
}

func cannotSpawn(cause error) error {
	return fmt.Errorf("cannot go into the background: %w; pass %v to stay in the foreground", cause, setting.Foreground)
}

// Spawned reports whether Spawn started this process. It answers true once, so
// that programs run from here do not inherit the answer.
func Spawned() bool {
	spawned := os.Getenv(childVariable) != ""
	_ = os.Unsetenv(childVariable)
	return spawned
}

// Detach goes into the background, with log as standard error, and lets Spawn return.
func Detach(log *os.File) error { return sys.Detach(log) }
