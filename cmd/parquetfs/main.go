// Command parquetfs shows the files stored inside Parquet tables as ordinary
// files, and writes files back as content-chunked Parquet.
//
// Each command has a file, which describes it to package cli and runs it. The
// flags that commands share are in flags.go. An app holds what one run has been
// told, and its console is the only way to the user.
package main

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/cli"
	"github.com/parquetfs/parquetfs/internal/daemon"
	"github.com/parquetfs/parquetfs/internal/store/s3"
)

// Exit statuses.
const (
	exitDone   = 0
	exitFailed = 1
	exitUsage  = 2
)

// exitStatus is an error that has been explained already.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

// app is one run of the program.
type app struct {
	settings
	*console
	program *cli.Program
	command *cli.Command // nil until it is known
}

func main() {
	s3.Register()
	ensureHome()
	a := newApp(newConsole(os.Stdout, os.Stderr))
	os.Exit(a.status(a.run(os.Args[1:])))
}

func newApp(c *console) *app {
	a := &app{console: c}
	a.Read.Notify = a.notice
	a.program = &cli.Program{
		Name:    "parquetfs",
		Summary: "show the files inside Parquet tables as ordinary files",
		Version: version(),
		About: `A SOURCE is a Parquet file, a folder of them, or an http://, https:// or s3:// URL.
			Only mount, unmount and commit DIR need FUSE.` + "\n\n" +
			`'parquetfs SOURCE DIR' means mount, so 'mount -t fuse.parquetfs' and fstab work.`,
		Commands: []cli.Command{
			a.mountCommand(), a.unmountCommand(), a.commitCommand(),
			a.lsCommand(), a.catCommand(), a.extractCommand(),
			a.packCommand(), a.convertCommand(),
			a.inspectCommand(), a.verifyCommand(), a.diffCommand(),
			a.completionCommand(), a.helpCommand(),
		},
		Sections: manualSections(),
	}
	return a
}

func (a *app) run(args []string) error {
	if len(args) == 1 && (args[0] == "--version" || args[0] == "-V" || args[0] == "version") {
		return a.printf("%s %s\n", a.program.Name, a.program.Version)
	}
	args, err := a.chooseCommand(args)
	if err != nil {
		return err
	}
	operands, err := a.program.Parse(a.command, args)
	if errors.Is(err, cli.ErrHelp) {
		return a.printf("%s", a.program.CommandHelp(a.command))
	}
	if err == nil {
		err = a.settle()
	}
	if err != nil {
		return err
	}
	if a.command.Name == "mount" && !a.foreground && !daemon.Spawned() {
		return inBackground()
	}
	return withRuntime(func() error { return a.command.Run(operands) })
}

// inBackground leaves the command line to a daemon.
func inBackground() error {
	status, err := daemon.Spawn()
	if err != nil {
		return err
	}
	return exitStatus(status)
}

// status says what is left to say, and returns the exit status.
func (a *app) status(err error) int {
	if flushErr := a.flush(); err == nil {
		err = flushErr
	}
	var explained exitStatus
	switch {
	case errors.As(err, &explained):
		return int(explained)
	case errors.As(err, new(cli.UsageError)):
		a.notice(err.Error())
		help := "parquetfs --help"
		if a.command != nil {
			help = "parquetfs " + a.command.Name + " --help"
		}
		a.say("Run '" + help + "' for usage.")
		return exitUsage
	case errors.Is(a.flush(), syscall.EPIPE): // the reader has had enough
		return exitFailed
	case err != nil:
		a.notice(err.Error())
		return exitFailed
	case a.problems.Load() > 0:
		return exitFailed
	}
	return exitDone
}
