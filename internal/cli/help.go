package cli

import (
	"fmt"
	"slices"
	"strings"
)

const (
	helpWidth  = 80
	helpIndent = 30 // the column where a flag's text starts
)

// Help returns the text of the program's own --help.
func (p *Program) Help() string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s: %s\n\nUsage: %[1]s COMMAND [FLAGS] ARGUMENTS\n\nCommands:\n", p.Name, p.Summary)
	for _, c := range p.Commands {
		fmt.Fprintf(&b, "  %-12s%s\n", c.Name, c.Summary)
	}
	writeParagraphs(&b, p.About)
	fmt.Fprintf(&b, "\nExample:\n  %s\n", p.Commands[0].Examples[0])
	fmt.Fprintf(&b, "\nRun '%s COMMAND --help' for its flags, or '%[1]s --version'.\n", p.Name)
	return b.String()
}

// CommandHelp returns the text of a command's --help.
func (p *Program) CommandHelp(c *Command) string {
	var b strings.Builder
	fmt.Fprintf(&b, "Usage: %s %s\n", p.Name, c.synopsis())
	writeParagraphs(&b, c.About)
	fmt.Fprintf(&b, "\nExamples:\n  %s\n", strings.Join(c.Examples, "\n  "))
	for _, group := range append([]Group{{"Flags", c.Flags}}, c.Groups...) {
		if len(group.Flags) > 0 {
			fmt.Fprintf(&b, "\n%s:\n", group.Title)
		}
		for _, f := range group.Flags {
			term := f.term()
			fmt.Fprintf(&b, "  %-*s %s\n", helpIndent-3, term.Name, wrap(term.Text, helpIndent))
		}
	}
	return b.String()
}

func (c *Command) synopsis() string {
	if len(c.AllFlags()) == 0 {
		return c.Name + " " + c.Operands
	}
	return c.Name + " [FLAGS] " + c.Operands
}

func (f Flag) term() Term {
	term := Term{strings.TrimSpace(strings.Join(f.spellings(), ", ") + " " + f.Value), f.Help}
	if choices := slices.Clone(f.Choices); len(choices) > 0 {
		if f.FirstIsDefault {
			choices[0] += " (default)"
		}
		term.Text += ": " + alternatives(choices)
	}
	return term
}

func writeParagraphs(b *strings.Builder, text string) {
	for paragraph := range strings.SplitSeq(text, "\n\n") {
		fmt.Fprintf(b, "\n%s\n", wrap(paragraph, 0))
	}
}

// wrap fills lines with text that starts at a column, and stays right of it.
func wrap(text string, indent int) string {
	var b strings.Builder
	column := indent
	for i, word := range strings.Fields(text) {
		switch {
		case i == 0:
		case column+1+len(word) > helpWidth:
			b.WriteString("\n" + strings.Repeat(" ", indent))
			column = indent
		default:
			b.WriteByte(' ')
			column++
		}
		b.WriteString(word)
		column += len(word)
	}
	return b.String()
}
