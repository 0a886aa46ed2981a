package main

import "github.com/parquetfs/parquetfs/internal/cli"

func (a *app) completionCommand() cli.Command {
	return cli.Command{
		Name: "completion", Operands: "SHELL", Choices: []string{"bash", "zsh", "fish"},
		Summary: "print a completion script for bash, zsh or fish",
		About:   "Prints a script that completes commands, flags and their values. The Debian package installs all three.",
		Examples: []string{
			"source <(parquetfs completion bash)",
			`parquetfs completion zsh > "$fpath[1]/_parquetfs"`,
			"parquetfs completion fish > ~/.config/fish/completions/parquetfs.fish",
		},
		Run: func(operands []string) error {
			switch operands[0] {
			case "bash":
				return a.printf("%s", a.program.Bash())
			case "zsh":
				return a.printf("%s", a.program.Zsh())
			case "fish":
				return a.printf("%s", a.program.Fish())
			}
			return cli.Usagef("completion takes bash, zsh or fish, not %q", operands[0])
		},
	}
}
