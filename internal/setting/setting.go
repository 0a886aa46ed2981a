// Package setting lets a message mention a setting without knowing how its reader sets
// one. The message takes the setting as an argument:
//
//	fmt.Errorf("no key was given; pass %v", setting.KeyFile)
//
// A Go program's user reads "pass option KeyFile", which is the name of the field. The
// parquetfs command calls [SpellAsFlags], so its user reads the flag in that place.
package setting

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Setting is something that the user can set.
type Setting struct {
	Name  string
	Value string // the value to give it, if the message suggests one
}

// asFlag is nil unless the program has flags. It belongs to the process, since all of a
// process's errors, notices and logs have the same reader.
var asFlag func(Setting) string

// SpellAsFlags makes messages show each setting as spell gives it. Call it before any
// other goroutine starts.
func SpellAsFlags(spell func(Setting) string) { asFlag = spell }

// To returns the setting with a suggested value.
func (s Setting) To(value string) Setting {
	s.Value = value
	return s
}

func (s Setting) String() string {
	switch {
	case asFlag != nil:
		return asFlag(s)
	case s.Value == "":
		return "option " + s.Name
	}
	return "option " + s.Name + "=" + s.Value
}

// Command is a parquetfs command that a message advises. It prints in backquotes.
type Command struct {
	name     string
	with     Setting
	operands []string
}

// In returns the command that has this setting. The operands must be quoted for a shell.
func (s Setting) In(command string, operands ...string) Command {
	return Command{command, s, operands}
}

func (c Command) String() string {
	words := []string{"parquetfs", c.name}
	if asFlag == nil {
		return fmt.Sprintf("`%s` with %v", strings.Join(append(words, c.operands...), " "), c.with)
	}
	words = append(words, c.with.String())
	return "`" + strings.Join(append(words, c.operands...), " ") + "`"
}

// Errorf is fmt.Errorf, but its error is worded each time that it is printed, and [Mentions]
// can see its settings. An error that is made before main starts needs this.
func Errorf(format string, args ...any) error {
	return &advice{format, args, fmt.Errorf(format, args...)}
}

type advice struct {
	format  string
	args    []any
	wrapped error // leads to the errors among args
}

func (a *advice) Error() string { return fmt.Errorf(a.format, a.args...).Error() }
func (a *advice) Unwrap() error { return a.wrapped }

// Mentions reports whether err, or an error that it wraps, is from [Errorf] and mentions s.
func Mentions(err error, s Setting) bool { return errors.Is(err, mention(s.Name)) }

// mention is the target with which Mentions walks a tree of errors.
type mention string

func (m mention) Error() string { return string(m) }

func (a *advice) Is(target error) bool {
	return slices.ContainsFunc(a.args, func(arg any) bool {
		switch arg := arg.(type) {
		case Setting:
			return target == mention(arg.Name)
		case Command:
			return target == mention(arg.with.Name)
		}
		return false
	})
}
