package cli_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/parquetfs/parquetfs/internal/cli"
)

func program() *cli.Program {
	accept := func(string) error { return nil }
	return &cli.Program{Commands: []cli.Command{
		{Name: "cat", Operands: "SOURCE PATH..."},
		{Name: "mount", Operands: "SOURCE [DIR]", Flags: []cli.Flag{
			{Name: "allow-other", Set: accept},
			{Name: "codec", Short: "c", Value: "NAME", Choices: []string{"a", "b", "c"}, Set: accept},
			{Name: "level", Value: "N", Set: func(string) error { return errors.New("too high") }},
		}},
		{Name: "unmount", Guesses: []string{"umount"}},
		{Name: "ls"},
	}}
}

func TestUsageErrorsNameTheFault(t *testing.T) {
	for line, want := range map[string]string{
		"cat":                     "SOURCE is missing",
		"cat a":                   "PATH is missing",
		"cat a b c d":             "",
		"cat a -- --b":            "",
		"cat a b --codec a":       "cat has no flag --codec, which is for mount",
		"mount a":                 "",
		"mount a b c":             `"c" is one argument too many`,
		"mount a --alow-other":    "did you mean --allow-other?",
		"mount a --allow":         "did you mean --allow-other?",
		"mount a -level 3":        "did you mean --level?",
		"mount a -z":              "mount has no flag -z",
		"mount a --codec d":       `--codec takes a, b or c, not "d"`,
		"mount a --level=9":       `--level "9": too high`,
		"mount a --level":         "needs an argument: --level",
		"mount -c b a --codec=c ": "",
	} {
		p, args := program(), strings.Fields(line)
		command, _ := p.Find(args[0])
		_, err := p.Parse(command, args[1:])
		refused := errors.As(err, new(cli.UsageError)) && strings.Contains(err.Error(), want)
		if want == "" && err != nil || want != "" && !refused {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
}

func TestSuggest(t *testing.T) {
	for word, want := range map[string]string{
		"mnt": "mount", "muont": "mount", "Mount": "mount", "umount": "unmount", "unm": "unmount",
		"cta": "cat", "sl": "ls", "x": "", "": "", "photos": "",
	} {
		if got := program().Suggest(word); got != want {
			t.Errorf("%q: got %q, want %q", word, got, want)
		}
	}
}

func TestFirstOperandSkipsFlagValues(t *testing.T) {
	for line, want := range map[string]int{"a": 0, "--allow-other a": 1, "-c cat a": 2, "--level=1 a": 1, "--level 1": -1} {
		if got := program().FirstOperand(strings.Fields(line)); got != want {
			t.Errorf("%s: got %d, want %d", line, got, want)
		}
	}
}
