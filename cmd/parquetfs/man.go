package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// definition is a word of the man page, and what it means.
type definition struct{ name, text string }

var closingSections = []struct {
	title       string
	definitions []definition
}{
	{"Values", []definition{
		{"SIZE", "A whole number of bytes, or of K, M, G or T, also written KiB, MiB, GiB or TiB. All are binary."},
		{"-o A,B=C", `Any long flag; for mount, the usual mount options; and parquet-java's parquet.page.size,
				parquet.page.row.count.limit, and parquet.page.content-defined-chunking. followed by enabled,
				min.size, max.size or norm.level. mount(8) passes rw, dev and suid unasked, so they are ignored:
				write writable for --rw. A comma in a value is written \,.`},
	}},
	{"Environment", []definition{
		{"PARQUETFS_KEYS", "The key file, when --keys is not given."},
		{"PARQUETFS_TOKEN, PARQUETFS_TOKEN_FILE", "A bearer token for HTTP sources, or a file that holds one."},
		{"HF_TOKEN, HF_ENDPOINT", "The token and the server for hf:// sources. The token that 'hf auth login' saved is used too."},
		{"AWS_*", "The usual credentials, region and endpoint for s3:// sources."},
		{"XDG_CACHE_HOME", "Holds the default --cache-dir, parquetfs."},
	}},
	{"Files", []definition{
		{".NAME.parquetfs/", "The lock, journal and staged files of a writable mount, beside its source."},
		{"~/.cache/parquetfs/logs/", "The logs of background mounts."},
		{"/etc/fstab", "/srv/photos.parquet /mnt/photos fuse.parquetfs allow_other,nofail 0 0"},
	}},
	{"Exit status", []definition{
		{"0", "Done."},
		{"1", "Failed, even in part."},
		{"2", "Wrong usage."},
	}},
}

// manPage returns the one page for all commands, in roff. Cobra's generator
// would make a page for each, and repeat the shared flags in all of them.
func manPage(root *cobra.Command) string {
	var synopses, commands, options string
	var described []string
	for _, cmd := range root.Commands() {
		synopses += fmt.Sprintf("\\fBparquetfs\\fR %s\n", roff(synopsis(cmd)))
		commands += fmt.Sprintf(".SS %s\n%s", roff(synopsis(cmd)), roffParagraphs(cmd.Long))
		var shared []string
		for _, group := range groupsOf(cmd) {
			if group.title == ownFlags {
				commands += roffFlags(group.flags)
				continue
			}
			shared = append(shared, group.title)
			if !slices.Contains(described, group.title) {
				described = append(described, group.title)
				options += roffGroup(group)
			}
		}
		if len(shared) > 0 {
			commands += roffParagraphs("It also takes the options under: " + strings.Join(shared, "; ") + ".")
		}
		commands += ".PP\n.RS\n.nf\n"
		for example := range strings.Lines(cmd.Example) {
			commands += roff(example) + "\n"
		}
		commands += ".fi\n.RE\n"
	}
	page := fmt.Sprintf(".TH PARQUETFS 1 \"\" \"parquetfs %s\" \"User Commands\"\n.nh\n.ad l\n", version()) +
		".SH NAME\nparquetfs \\- " + roff(root.Short) + "\n.SH SYNOPSIS\n.nf\n" + synopses + ".fi\n" +
		".SH DESCRIPTION\n" + roffParagraphs(root.Long) + ".SH COMMANDS\n" + commands + ".SH OPTIONS\n" + options
	for _, section := range closingSections {
		page += ".SH " + strings.ToUpper(section.title) + "\n"
		for _, d := range section.definitions {
			page += d.roff()
		}
	}
	return page
}

func roffParagraphs(text string) (page string) {
	for paragraph := range strings.SplitSeq(text, "\n\n") {
		page += ".PP\n" + roff(paragraph) + "\n"
	}
	return page
}

func roffGroup(group *flagGroup) string {
	page := ".SS " + roff(group.title) + "\n"
	if group.about != "" {
		page += roffParagraphs(group.about)
	}
	return page + roffFlags(group.flags)
}

func roffFlags(flags []flag) (page string) {
	for _, f := range flags {
		name := "--" + f.name + " " + f.value
		if f.short != "" {
			name = "-" + f.short + ", " + name
		}
		page += definition{name, f.usage()}.roff()
	}
	return page
}

func (d definition) roff() string {
	return fmt.Sprintf(".TP\n\\fB%s\\fR\n%s\n", roff(d.name), roff(d.text))
}

// roff makes one line of text that roff prints as it is.
func roff(text string) string {
	text = strings.Join(strings.Fields(text), " ")
	text = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, `"`, `\(dq`, "~", `\(ti`).Replace(text)
	if strings.HasPrefix(text, ".") {
		return `\&` + text
	}
	return text
}
