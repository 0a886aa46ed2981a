package cli

import (
	"fmt"
	"slices"
	"strings"
)

// Man returns the program's man page, in roff.
func (p *Program) Man() string {
	var m manPage
	fmt.Fprintf(&m, ".TH %s 1 \"\" \"%s %s\" \"User Commands\"\n.nh\n.ad l\n", strings.ToUpper(p.Name), p.Name, p.Version)
	fmt.Fprintf(&m, ".SH NAME\n%s \\- %s\n.SH SYNOPSIS\n.nf\n", p.Name, roff(p.Summary))
	for _, c := range p.Commands {
		fmt.Fprintf(&m, "\\fB%s\\fR %s\n", p.Name, roff(c.synopsis()))
	}
	m.WriteString(".fi\n.SH DESCRIPTION\n")
	m.paragraphs(p.About)

	m.WriteString(".SH COMMANDS\n")
	var shared []Group
	for _, c := range p.Commands {
		m.command(&c)
		for _, group := range c.Groups {
			if !slices.ContainsFunc(shared, func(g Group) bool { return g.Title == group.Title }) {
				shared = append(shared, group)
			}
		}
	}
	m.WriteString(".SH OPTIONS\n")
	for _, group := range shared {
		fmt.Fprintf(&m, ".SS %s\n", roff(group.Title))
		m.flags(group.Flags)
	}
	for _, section := range p.Sections {
		fmt.Fprintf(&m, ".SH %s\n", strings.ToUpper(section.Title))
		for _, term := range section.Terms {
			m.term(term)
		}
	}
	return m.String()
}

type manPage struct{ strings.Builder }

func (m *manPage) command(c *Command) {
	fmt.Fprintf(m, ".SS %s\n", roff(c.synopsis()))
	m.paragraphs(c.About)
	m.flags(c.Flags)
	var titles []string
	for _, group := range c.Groups {
		titles = append(titles, group.Title)
	}
	if len(titles) > 0 {
		m.paragraphs("It also takes the options under: " + strings.Join(titles, "; ") + ".")
	}
	m.WriteString(".PP\n.RS\n.nf\n")
	for _, example := range c.Examples {
		fmt.Fprintln(m, roff(example))
	}
	m.WriteString(".fi\n.RE\n")
}

func (m *manPage) paragraphs(text string) {
	for paragraph := range strings.SplitSeq(text, "\n\n") {
		fmt.Fprintf(m, ".PP\n%s\n", roff(paragraph))
	}
}

func (m *manPage) flags(flags []Flag) {
	for _, f := range flags {
		m.term(f.term())
	}
}

func (m *manPage) term(t Term) { fmt.Fprintf(m, ".TP\n\\fB%s\\fR\n%s\n", roff(t.Name), roff(t.Text)) }

// roff makes one line of text that roff prints as it is.
func roff(text string) string {
	text = strings.Join(strings.Fields(text), " ")
	text = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, `"`, `\(dq`, "~", `\(ti`).Replace(text)
	if strings.HasPrefix(text, ".") {
		return `\&` + text
	}
	return text
}
