package main

import "github.com/spf13/cobra"

func (a *app) completionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "completion SHELL", ValidArgs: []string{"bash", "zsh", "fish"},
		Short: "print a completion script for bash, zsh or fish",
		Long: `Prints a script that completes commands, flags and their values. The Debian package installs all three.
			The one for bash needs the bash-completion package.`,
		Example: `source <(parquetfs completion bash)
			parquetfs completion zsh > "${fpath[1]}/_parquetfs"
			parquetfs completion fish > ~/.config/fish/completions/parquetfs.fish`,
		RunE: func(_ *cobra.Command, operands []string) error {
			switch operands[0] {
			case "bash":
				return a.root.GenBashCompletionV2(a.stdout, true)
			case "zsh":
				return a.root.GenZshCompletion(a.stdout)
			case "fish":
				return a.root.GenFishCompletion(a.stdout, true)
			}
			return usagef("completion takes bash, zsh or fish, not %q", operands[0])
		},
	}
}
