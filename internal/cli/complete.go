package cli

import (
	"fmt"
	"strings"
)

func (f Flag) takesFile() bool { return f.Value == "FILE" || f.Value == "PROGRAM" }
func (f Flag) takesDir() bool  { return f.Value == "DIR" }

// Bash returns a completion script for bash.
func (p *Program) Bash() string {
	var b strings.Builder
	var names []string
	fmt.Fprintf(&b, `_%s() {
  local cur=${COMP_WORDS[COMP_CWORD]} prev=${COMP_WORDS[COMP_CWORD-1]} flags= words=
  # bash makes three words of --flag=value.
  if [[ $cur == = ]]; then cur=; elif [[ $prev == = ]]; then prev=${COMP_WORDS[COMP_CWORD-2]}; fi
  case ${COMP_WORDS[1]} in
`, p.Name)
	for _, c := range p.Commands {
		names = append(names, c.Name)
		flags := []string{"--help"}
		fmt.Fprintf(&b, "  %s)\n    words='%s'\n    case $prev in\n", c.Name, strings.Join(c.Choices, " "))
		for _, f := range c.AllFlags() {
			flags = append(flags, f.spellings()...)
			pattern := strings.Join(f.spellings(), "|")
			switch {
			case len(f.Choices) > 0:
				fmt.Fprintf(&b, "    %s) words='%s' ;;\n", pattern, strings.Join(f.Choices, " "))
			case f.Value != "" && !f.takesFile() && !f.takesDir():
				fmt.Fprintf(&b, "    %s) compopt +o default 2>/dev/null; return ;;\n", pattern)
			}
		}
		fmt.Fprintf(&b, "    esac\n    flags='%s' ;;\n", strings.Join(flags, " "))
	}
	fmt.Fprintf(&b, `  esac
  if ((COMP_CWORD == 1)); then words='%s' flags='--help --version'; fi
  if [[ $cur == -* ]]; then words=$flags; fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$cur")
}
complete -o default -F _%s %[2]s
`, strings.Join(names, " "), p.Name)
	return b.String()
}

// Zsh returns a completion function for zsh, to be saved in $fpath.
func (p *Program) Zsh() string {
	quote := strings.NewReplacer("'", `'\''`, "[", `\[`, "]", `\]`, ":", `\:`).Replace
	var b strings.Builder
	fmt.Fprintf(&b, "#compdef %s\n\nif ((CURRENT == 2)); then\n  local -a verbs=(\n", p.Name)
	for _, c := range p.Commands {
		fmt.Fprintf(&b, "    '%s:%s'\n", c.Name, quote(c.Summary))
	}
	b.WriteString("  )\n  _describe command verbs || _files\n  return\nfi\n\nshift words\n((CURRENT--))\ncase $words[1] in\n")
	for _, c := range p.Commands {
		fmt.Fprintf(&b, "%s)\n  _arguments -s -S '--help[show help]' \\\n", c.Name)
		for _, f := range c.AllFlags() {
			for _, spelling := range f.spellings() {
				if f.Value == "" {
					fmt.Fprintf(&b, "    '%s[%s]' \\\n", spelling, quote(f.Help))
					continue
				}
				joint := "+"
				if strings.HasPrefix(spelling, "--") {
					joint = "="
				}
				fmt.Fprintf(&b, "    '*%s%s[%s]:%s:%s' \\\n", spelling, joint, quote(f.Help), f.Value, f.zshAction())
			}
		}
		fmt.Fprintf(&b, "    '*:argument:%s' ;;\n", Flag{Value: "FILE", Choices: c.Choices}.zshAction())
	}
	b.WriteString("*) _files ;;\nesac\n")
	return b.String()
}

func (f Flag) zshAction() string {
	switch {
	case len(f.Choices) > 0:
		return "(" + strings.Join(f.Choices, " ") + ")"
	case f.takesFile():
		return "_files"
	case f.takesDir():
		return "_files -/"
	}
	return " "
}

// Fish returns a completion script for fish.
func (p *Program) Fish() string {
	quote := strings.NewReplacer(`\`, `\\`, "'", `\'`).Replace
	var b strings.Builder
	fmt.Fprintf(&b, "complete -c %s -l help -d 'show help'\n", p.Name)
	fmt.Fprintf(&b, "complete -c %s -n __fish_use_subcommand -l version -d 'show the version'\n", p.Name)
	for _, c := range p.Commands {
		fmt.Fprintf(&b, "complete -c %s -n __fish_use_subcommand -f -a %s -d '%s'\n", p.Name, c.Name, quote(c.Summary))
		within := fmt.Sprintf("complete -c %s -n '__fish_seen_subcommand_from %s'", p.Name, c.Name)
		if len(c.Choices) > 0 {
			fmt.Fprintf(&b, "%s -f -a '%s'\n", within, strings.Join(c.Choices, " "))
		}
		for _, f := range c.AllFlags() {
			fmt.Fprintf(&b, "%s -l %s", within, f.Name)
			if f.Short != "" {
				fmt.Fprintf(&b, " -s %s", f.Short)
			}
			switch {
			case f.takesFile() || f.takesDir():
				b.WriteString(" -r")
			case f.Value != "":
				fmt.Fprintf(&b, " -x -a '%s'", strings.Join(f.Choices, " "))
			}
			fmt.Fprintf(&b, " -d '%s'\n", quote(f.Help))
		}
	}
	return b.String()
}
