package main

import (
	"encoding/json"
	"fmt"
	"syscall"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/parquetfs/parquetfs/internal/naming"
)

// jsonName spells a name as the table's own path and raw_path columns do: text
// has %XX for each byte that is not UTF-8, and then raw is the exact name.
func jsonName(name string) (text string, raw []byte) {
	if utf8.ValidString(name) {
		return name, nil
	}
	return naming.Escape(name), []byte(name)
}

// jsonEntry is how every command's JSON identifies an entry.
type jsonEntry struct {
	Path    string `json:"path"`
	RawPath []byte `json:"raw_path,omitempty"`
	Type    string `json:"type"`
}

func newJSONEntry(path string, kind uint32) jsonEntry {
	e := jsonEntry{Type: "file"}
	e.Path, e.RawPath = jsonName(path)
	switch kind {
	case syscall.S_IFDIR:
		e.Type = "directory"
	case syscall.S_IFLNK:
		e.Type = "symlink"
	}
	return e
}

// jsonArray prints an array as its elements come, one to a line.
type jsonArray[T any] struct {
	*console
	started bool
}

func (a *jsonArray[T]) add(element T) error {
	text, err := json.Marshal(element)
	if err != nil {
		return err
	}
	separator := "["
	if a.started {
		separator = ","
	}
	a.started = true
	if a.stdoutTerminal {
		text = asciiJSON(text)
	}
	return a.printf("%s\n%s", separator, text)
}

// end closes the array, and prints what follows it.
func (a *jsonArray[T]) end(then string) error {
	if !a.started {
		return a.printf("[]%s\n", then)
	}
	return a.printf("\n]%s\n", then)
}

// asciiJSON escapes the control characters that JSON itself lets through, along
// with all else outside ASCII.
func asciiJSON(text []byte) (ascii []byte) {
	for _, unit := range utf16.Encode([]rune(string(text))) {
		if unit < 0x7f {
			ascii = append(ascii, byte(unit))
		} else {
			ascii = fmt.Appendf(ascii, `\u%04x`, unit)
		}
	}
	return ascii
}

// printJSON prints a whole document, indented.
func printJSON[T any](c *console, document T) error {
	text, err := json.MarshalIndent(document, "", "  ")
	if err != nil {
		return err
	}
	if c.stdoutTerminal {
		text = asciiJSON(text)
	}
	return c.printf("%s\n", text)
}
