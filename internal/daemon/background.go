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
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
)

const childVariable = "PARQUETFS_DAEMON"

// Spawn runs this command line again, and returns when the child has called
// Detach or has ended. status is the one to exit with; a child that failed has
// said why.
func Spawn() (status int, err error) {
	self, err := os.Executable()
	if err != nil {
		return 0, fmt.Errorf("cannot go into the background: %w; pass -f to stay in the foreground", err)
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
		return 0, fmt.Errorf("cannot go into the background: %w; pass -f to stay in the foreground", err)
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

// Spawned reports whether Spawn started this process. It answers true once, so
// that programs run from here do not inherit the answer.
func Spawned() bool {
	spawned := os.Getenv(childVariable) != ""
	_ = os.Unsetenv(childVariable)
	return spawned
}

// Detach lets go of the terminal, the standard streams and the working
// directory, then lets Spawn return. From here on, standard error is log.
func Detach(log *os.File) error {
	null, err := os.Open(os.DevNull)
	if err != nil {
		return err
	}
	defer null.Close()
	ready, err := unix.FcntlInt(uintptr(unix.Stdout), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(ready)

	_, err = unix.Setsid()
	err = errors.Join(err, os.Chdir("/"),
		unix.Dup3(int(null.Fd()), unix.Stdin, 0),
		unix.Dup3(int(log.Fd()), unix.Stdout, 0),
		unix.Dup3(int(log.Fd()), unix.Stderr, 0))
	if err != nil {
		return err
	}
	_, err = unix.Write(ready, []byte{1})
	return err
}
