package main

import "github.com/parquetfs/parquetfs/internal/cli"

func (a *app) helpCommand() cli.Command {
	var man bool
	return cli.Command{
		Name: "help", Operands: "[COMMAND]", Guesses: []string{"man", "usage"},
		Summary:  "explain a command",
		About:    "Lists the commands, or explains one.",
		Examples: []string{"parquetfs help mount", "parquetfs help --man | man -l -"},
		Flags:    []cli.Flag{{Name: "man", Help: "print the man page, in roff", Set: into(&man, parseSwitch)}},
		Run: func(operands []string) error {
			switch {
			case man:
				return a.printf("%s", a.program.Man())
			case len(operands) == 0:
				return a.printf("%s", a.program.Help())
			}
			command, ok := a.program.Find(operands[0])
			if !ok {
				return a.unknownCommand(operands[0])
			}
			return a.printf("%s", a.program.CommandHelp(command))
		},
	}
}

func manualSections() []cli.Section {
	return []cli.Section{
		{Title: "Values", Terms: []cli.Term{
			{Name: "SIZE", Text: "A whole number of bytes, or of K, M, G or T, also written KiB, MiB, GiB or TiB. All are binary."},
			{Name: "-o A,B=C", Text: `Any long flag; for mount, the usual mount options; and parquet-java's parquet.page.size,
				parquet.page.row.count.limit, and parquet.page.content-defined-chunking. followed by enabled,
				min.size, max.size or norm.level. mount(8) passes rw, dev and suid unasked, so they are ignored:
				write writable for --rw. A comma in a value is written \,.`},
		}},
		{Title: "Environment", Terms: []cli.Term{
			{Name: "PARQUETFS_KEYS", Text: "The key file, when --keys is not given."},
			{Name: "PARQUETFS_TOKEN, PARQUETFS_TOKEN_FILE", Text: "A bearer token for HTTP sources, or a file that holds one."},
			{Name: "AWS_*", Text: "The usual credentials, region and endpoint for s3:// sources."},
			{Name: "XDG_CACHE_HOME", Text: "Holds the default --cache-dir, parquetfs."},
		}},
		{Title: "Files", Terms: []cli.Term{
			{Name: ".NAME.parquetfs/", Text: "The lock, journal and staged files of a writable mount, beside its source."},
			{Name: "~/.cache/parquetfs/logs/", Text: "The logs of background mounts."},
			{Name: "/etc/fstab", Text: "/srv/photos.parquet /mnt/photos fuse.parquetfs allow_other,nofail 0 0"},
		}},
		{Title: "Exit status", Terms: []cli.Term{
			{Name: "0", Text: "Done."},
			{Name: "1", Text: "Failed, even in part."},
			{Name: "2", Text: "Wrong usage."},
		}},
	}
}
