// Package cli turns one description of a program into its parser, its help,
// its man page and its shell completions, so that they cannot disagree.
package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// Program is a set of commands.
type Program struct {
	Name, Summary, Version string
	About                  string // paragraphs, separated by blank lines
	Commands               []Command
	Sections               []Section // the closing sections of the man page
}

// Section is a titled list of terms.
type Section struct {
	Title string
	Terms []Term
}

// Term is a word and what it means.
type Term struct{ Name, Text string }

// Command is one verb of a Program.
type Command struct {
	Name string
	// Operands names the arguments, and so says how many there may be:
	// "SOURCE DIR [PATH...]".
	Operands string
	Choices  []string // the words that an operand may be; otherwise it is a path
	Guesses  []string // other words that people try for this command
	Summary  string
	About    string // paragraphs, separated by blank lines
	Examples []string
	Flags    []Flag  // its own
	Groups   []Group // those that it shares with other commands
	Run      func(operands []string) error
}

// Group is flags that belong together.
type Group struct {
	Title string
	Flags []Flag
}

// Flag is one option.
type Flag struct {
	Name, Short string
	// Value names the argument, and is empty for a switch. FILE, PROGRAM and DIR
	// complete as paths.
	Value   string
	Choices []string // the only values allowed, if any
	// FirstIsDefault has the help mark the first of Choices.
	FirstIsDefault bool
	Help           string
	Set            func(value string) error // a switch gets "true" unless given a value
}

// Apply checks a value and sets the flag.
func (f Flag) Apply(value string) error {
	if len(f.Choices) > 0 && !slices.Contains(f.Choices, value) {
		return Usagef("--%s takes %s, not %q", f.Name, alternatives(f.Choices), value)
	}
	if err := f.Set(value); err != nil {
		if errors.As(err, new(UsageError)) {
			return err
		}
		return Usagef("--%s %q: %w", f.Name, value, err)
	}
	return nil
}

// UsageError is a command line that is wrong, whatever the files hold.
type UsageError struct{ error }

// Usagef is fmt.Errorf for a UsageError.
func Usagef(format string, args ...any) error { return UsageError{fmt.Errorf(format, args...)} }

// ErrHelp is Parse's answer to --help.
var ErrHelp = pflag.ErrHelp

// Find returns the command of a name.
func (p *Program) Find(name string) (*Command, bool) {
	i := slices.IndexFunc(p.Commands, func(c Command) bool { return c.Name == name })
	if i < 0 {
		return nil, false
	}
	return &p.Commands[i], true
}

// AllFlags returns the command's own flags, then those of its groups.
func (c *Command) AllFlags() []Flag {
	flags := slices.Clone(c.Flags)
	for _, group := range c.Groups {
		flags = append(flags, group.Flags...)
	}
	return flags
}

// Flag returns the command's flag of a long name.
func (c *Command) Flag(name string) (Flag, bool) {
	for _, f := range c.AllFlags() {
		if f.Name == name {
			return f, true
		}
	}
	return Flag{}, false
}

func (c *Command) flagSet() *pflag.FlagSet {
	set := pflag.NewFlagSet(c.Name, pflag.ContinueOnError)
	set.SetOutput(io.Discard)
	set.Usage = func() {}
	for _, f := range c.AllFlags() {
		if f.Value == "" {
			set.BoolFuncP(f.Name, f.Short, "", f.Apply)
		} else {
			set.FuncP(f.Name, f.Short, "", f.Apply)
		}
	}
	return set
}

// FirstOperand returns the index in args of the first that is neither a flag of
// any command nor a flag's value, or -1.
func (p *Program) FirstOperand(args []string) int {
	takesValue := map[string]bool{}
	for _, c := range p.Commands {
		for _, f := range c.AllFlags() {
			for _, spelling := range f.spellings() {
				takesValue[spelling] = f.Value != ""
			}
		}
	}
	for i := 0; i < len(args); i++ {
		switch {
		case !strings.HasPrefix(args[i], "-"):
			return i
		case takesValue[args[i]]:
			i++
		}
	}
	return -1
}

// Parse sets the flags that args give to c, and returns the operands.
func (p *Program) Parse(c *Command, args []string) ([]string, error) {
	set := c.flagSet()
	err := set.Parse(args)
	var unknown *pflag.NotExistError
	var usage UsageError
	switch {
	case err == nil:
		return set.Args(), c.checkOperands(set.Args())
	case errors.Is(err, ErrHelp):
		return nil, ErrHelp
	case errors.As(err, &usage):
		return nil, usage
	case !errors.As(err, &unknown):
		return nil, UsageError{err}
	case unknown.GetSpecifiedShortnames() == "":
		return nil, p.UnknownFlag(c, unknown.GetSpecifiedName())
	}
	letters := unknown.GetSpecifiedShortnames()
	if _, ok := c.Flag(letters); ok {
		return nil, Usagef("%s has no flag -%s; did you mean --%[2]s?", c.Name, letters)
	}
	return nil, Usagef("%s has no flag -%s", c.Name, unknown.GetSpecifiedName())
}

func (c *Command) checkOperands(given []string) error {
	names := strings.Fields(c.Operands)
	required := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name[0] == '[' })
	switch {
	case len(given) < len(required):
		return Usagef("%s needs %s; %s is missing", c.Name, c.Operands, strings.TrimSuffix(required[len(given)], "..."))
	case len(given) > len(names) && !strings.Contains(c.Operands, "..."):
		return Usagef("%s takes %s; %q is one argument too many", c.Name, c.Operands, given[len(names)])
	case slices.Contains(given[:len(required)], ""):
		return Usagef("%s needs %s, and an argument is empty", c.Name, c.Operands)
	}
	return nil
}

func (f Flag) spellings() []string {
	if f.Short == "" {
		return []string{"--" + f.Name}
	}
	return []string{"-" + f.Short, "--" + f.Name}
}

// alternatives joins words as "a, b or c".
func alternatives(words []string) string {
	last := len(words) - 1
	if last == 0 {
		return words[0]
	}
	return strings.Join(words[:last], ", ") + " or " + words[last]
}
