// Command parquetfs shows the files stored inside Parquet tables as ordinary
// files, and writes files back as content-chunked Parquet.
//
// Each command has a file of its name, which describes it to cobra and runs it. A
// flag is one line, there or in flags.go if commands share it; help, the man page,
// completion and -o all follow from that line. An app holds what one run has been
// told, and its console is the only way to the user.
package main

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/parquetfs/parquetfs/internal/daemon"
	"github.com/parquetfs/parquetfs/internal/setting"
	_ "github.com/parquetfs/parquetfs/s3"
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
	root    *cobra.Command
	command *cobra.Command // the root until it is known
	// isImplied says that the command is mount without that word, as mount(8) runs it.
	isImplied bool
}

func main() {
	setting.SpellAsFlags(asFlag)
	ensureHome()
	a := newApp(newConsole(os.Stdout, os.Stderr))
	os.Exit(a.status(a.run(os.Args[1:])))
}

func newApp(c *console) *app {
	a := &app{console: c}
	a.Read.Notify = a.notice
	if c.stderrTerminal {
		a.Read.Progress = c.listingProgress()
	}
	a.root = &cobra.Command{
		Use:   "parquetfs",
		Short: "show the files inside Parquet tables as ordinary files",
		Long: `A SOURCE is a Parquet file, a folder of them, a Delta or Iceberg table, or an http://, https://,
			s3://, hf:// or iceberg:// URL. Only a mount needs FUSE.` + "\n\n" +
			`'parquetfs SOURCE DIR' means mount, so 'mount -t fuse.parquetfs' and fstab work.`,
		Example: "parquetfs mount photos.parquet mnt",
		// A SOURCE may stand where a command does, so paths complete there too.
		Args: cobra.ArbitraryArgs, ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault),
		SilenceErrors: true, SilenceUsage: true,
	}
	a.command = a.root
	cobra.EnableCommandSorting = false
	help := a.helpCommand()
	for _, cmd := range []*cobra.Command{
		a.mountCommand(), a.unmountCommand(), a.statusCommand(), a.commitCommand(), a.discardCommand(),
		a.lsCommand(), a.catCommand(), a.extractCommand(), a.serveCommand(),
		a.editCommand(), a.packCommand(), a.convertCommand(), a.pruneCommand(),
		a.inspectCommand(), a.verifyCommand(), a.diffCommand(), a.logCommand(), a.revertCommand(),
		a.completionCommand(), help,
	} {
		run := cmd.RunE
		cmd.Args = checkOperands
		cmd.RunE = func(cmd *cobra.Command, operands []string) error {
			return a.launch(func() error { return run(cmd, operands) })
		}
		a.root.AddCommand(cmd)
	}
	a.root.SetHelpCommand(help)
	a.root.SetHelpFunc(func(cmd *cobra.Command, _ []string) { _ = a.printf("%s", helpText(cmd)) })
	a.root.SetFlagErrorFunc(explainFlagError)
	a.root.SetOut(a.stdout)
	return a
}

func (a *app) run(args []string) error {
	if len(args) == 1 && (args[0] == "--version" || args[0] == "-V" || args[0] == "version") {
		return a.printf("parquetfs %s\n", version())
	}
	args, err := a.chooseCommand(args)
	if err != nil {
		return err
	}
	a.root.SetArgs(args)
	return a.root.Execute()
}

// launch runs a command whose flags have been read.
func (a *app) launch(run func() error) error {
	if err := a.settle(); err != nil {
		return err
	}
	if a.command.Name() == "mount" && !a.foreground && !daemon.Spawned() {
		return inBackground()
	}
	return withRuntime(run)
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
	case errors.As(err, new(usageError)):
		a.notice(err.Error())
		a.say("Run '" + a.command.CommandPath() + " --help' for usage.")
		return exitUsage
	case errors.Is(a.flush(), syscall.EPIPE): // the reader has had enough
		return exitFailed
	case err != nil:
		for _, line := range a.explain(err) {
			a.notice(line)
		}
		return exitFailed
	case a.problems.Load() > 0:
		return exitFailed
	}
	return exitDone
}
