package where

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/parquetfs/parquetfs/internal/setting"
)

type tokenKind int

const (
	end        tokenKind = iota
	word                 // a keyword or a name
	quotedName           // "a name"
	quotedText           // 'a value'
	number
	symbol
)

type token struct {
	kind tokenKind
	text string // without its quotes
	at   int    // counted in characters, from 1
}

// Error is a mistake in a condition.
type Error struct {
	rest string // of the sentence, after what the condition is called
}

func (e *Error) Error() string { return e.Calling(setting.Where.String()) }

// Calling words the error for a reader who knows the condition by another name than the setting's.
func (e *Error) Calling(name string) string { return name + e.rest }

func errorAt(at int, format string, args ...any) error {
	return &Error{fmt.Sprintf(", at character %d: %s", at, fmt.Sprintf(format, args...))}
}

const numberPattern = `(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?`

// tokenPattern has a group for each kind of token, in their order.
var tokenPattern = regexp.MustCompile(`^(?:([\pL_][\pL\pM\pN_]*)|("(?:[^"]|"")*")|('(?:[^']|'')*')|(` + numberPattern + `)|(<=|>=|<>|!=|==|[=<>(),.+-]))`)

func scan(text string) (tokens []token, err error) {
	for at := 1; ; {
		rest := strings.TrimLeftFunc(text, unicode.IsSpace)
		if rest == "" {
			return append(tokens, token{kind: end, at: at}), nil
		}
		at += utf8.RuneCountInString(text[:len(text)-len(rest)])
		groups := tokenPattern.FindStringSubmatch(rest)
		if groups == nil {
			return nil, badCharacter(rest, at)
		}
		t := token{kind: word, text: groups[0], at: at}
		for groups[t.kind] == "" {
			t.kind++
		}
		if quote := t.text[:1]; t.kind == quotedName || t.kind == quotedText {
			t.text = strings.ReplaceAll(t.text[1:len(t.text)-1], quote+quote, quote)
		}
		tokens, text, at = append(tokens, t), rest[len(groups[0]):], at+utf8.RuneCountInString(groups[0])
	}
}

func badCharacter(rest string, at int) error {
	switch r, _ := utf8.DecodeRuneInString(rest); r {
	case '\'', '"':
		return errorAt(at, "this %c is never closed; inside quotes, write it twice", r)
	case '&', '|', '!':
		return errorAt(at, "%q is not understood; write AND, OR or NOT", r)
	default:
		return errorAt(at, `%q is not understood; write 'a value' and "a column" in plain quotes`, r)
	}
}
