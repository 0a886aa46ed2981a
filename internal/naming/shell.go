package naming

import "strings"

// ShellWord makes text fit for a command that the user is invited to paste.
func ShellWord(text string) string {
	if strings.ContainsAny(text, " \t\n'\"\\$`&;|<>()*?[]{}#~!") {
		return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
	}
	return text
}
