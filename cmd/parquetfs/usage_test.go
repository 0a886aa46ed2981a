package main

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/parquetfs/parquetfs/internal/testutil"
)

func TestUsageErrorsNameTheFault(t *testing.T) {
	for line, want := range map[string]string{
		"cat":                    "SOURCE is missing",
		"cat a":                  "PATH is missing",
		"cat a b --codec zstd":   "cat has no flag --codec, which is for mount",
		"ls a b c":               `"c" is one argument too many`,
		"ls a -o help":           "ls has no flag --help",
		"ls a -o keys":           "write keys=FILE",
		"pack a b --plain":       "did you mean --plaintext-footer?",
		"pack a b --froce":       "did you mean --force?",
		"pack a b -level 3":      "did you mean --level?",
		"pack a b -z":            "pack has no flag -z",
		"pack a b --cipher d":    `--cipher takes gcm or ctr, not "d"`,
		"pack a b --level=high":  `--level "high": write a whole number`,
		"pack a b --level":       "--level needs a value; write --level N",
		"ls -r a":                "did you mean -R?",
		"status":                 "DIR or SOURCE is missing; write: parquetfs status DIR|SOURCE",
		"ls --where x = 1 a":     "put the whole condition in quotes",
		"commit mnt Hello":       "a message goes after -m",
		"revert a 3":             "a version goes after --snapshot",
		"pack a -":               "OUT cannot be standard input or output",
		"pack a -o b.parquet":    "-o takes options, not an output; write: parquetfs pack DIR OUT",
		"convert a b.csv":        "b.csv would be a Parquet file",
		"extract a s3://b/c":     "extract writes only to a directory on this machine",
		"discard --where x=1 a":  "discard has no flag --where",
		"pack a b --force=maybe": "write true or false",
		"completion powershell":  "takes bash, zsh or fish",
	} {
		err := newApp(newConsole(os.Stdout, os.Stderr)).run(strings.Fields(line))
		if !errors.As(err, new(usageError)) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
}

func TestSuggestions(t *testing.T) {
	a := newApp(newConsole(os.Stdout, os.Stderr))
	for word, want := range map[string]string{
		"mnt": "mount", "muont": "mount", "Mount": "mount", "umount": "unmount", "unm": "unmount",
		"cta": "cat", "lss": "ls", "hlep": "help", "x": "", "": "", "photos": "",
	} {
		if got := a.suggestCommand(word); got != want {
			t.Errorf("%q: got %q, want %q", word, got, want)
		}
	}
}

func TestTheCommandIsFoundAmongFlags(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, folder := range []string{"maps", "db", "in"} { // near to a command, but no slip for one
		testutil.Check(t, os.Mkdir(folder, 0o755))
	}
	for line, want := range map[string]string{
		"--json ls a":             "ls --json a",
		"-lR ls a":                "ls -lR a",
		"--name cat ls a":         "ls --name cat a",
		"--level=1 pack a b":      "pack --level=1 a b",
		"-o ro a.parquet ls":      "mount -o ro a.parquet ls",
		"--rw maps mnt":           "mount --rw maps mnt",
		"db mnt -o writable":      "mount db mnt -o writable",
		"in mnt -o writable":      "mount in mnt -o writable",
		"-f -- ./a.parquet ./mnt": "mount -f -- ./a.parquet ./mnt",
	} {
		args, err := newApp(newConsole(os.Stdout, os.Stderr)).chooseCommand(strings.Fields(line))
		if got := strings.Join(args, " "); got != want || err != nil {
			t.Errorf("%s: got %q, %v", line, got, err)
		}
	}
}
