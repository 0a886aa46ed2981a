package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"unicode"
	"unicode/utf8"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/parquetfs/parquetfs/internal/view"
)

// console is standard output, for data, and standard error, for messages. Data
// comes from one goroutine, and messages from any.
type console struct {
	stdout         *bufio.Writer
	stdoutTerminal bool
	problems       atomic.Int64
	tableLosses    sync.Map // the set of *view.Loss that have been reported

	mu             sync.Mutex
	stderr         *os.File
	stderrTerminal bool
	bar            *progressbar.ProgressBar // if one is showing
}

func newConsole(stdout, stderr *os.File) *console {
	return &console{
		stdout: bufio.NewWriterSize(stdout, 64<<10), stdoutTerminal: term.IsTerminal(int(stdout.Fd())),
		stderr: stderr, stderrTerminal: term.IsTerminal(int(stderr.Fd())),
	}
}

// printf writes data. A failure sticks, so the last flush reports it too.
func (c *console) printf(format string, args ...any) error {
	_, err := fmt.Fprintf(c.stdout, format, args...)
	if err == nil && c.stdoutTerminal {
		return c.flush()
	}
	return err
}

func (c *console) flush() error { return c.stdout.Flush() }

// shown makes text from a table fit for standard output.
func (c *console) shown(text string) string {
	if c.stdoutTerminal {
		return escape(text)
	}
	return text
}

// say writes a line to standard error.
func (c *console) say(line string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stderrTerminal {
		line = escape(line)
	}
	if c.bar != nil {
		_ = c.bar.Clear()
	}
	_, _ = c.stderr.WriteString(line + "\n")
}

// notice writes a message. Each of its lines is marked as ours, so a name with
// a newline cannot pass for other output.
func (c *console) notice(message string) {
	for line := range strings.SplitSeq(message, "\n") {
		c.say("parquetfs: " + line)
	}
}

func (c *console) noticef(format string, args ...any) { c.notice(fmt.Sprintf(format, args...)) }

// problem reports a failure that the command goes on past, and then fails for.
func (c *console) problem(err error) {
	if loss, ok := errors.AsType[*view.Loss](err); ok && loss.IsTableWide {
		if _, isRepeat := c.tableLosses.LoadOrStore(loss, true); isRepeat {
			return
		}
	}
	c.problems.Add(1)
	c.notice(err.Error())
}

// escape spells out what a terminal would obey or garble.
func escape(text string) string {
	var b strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		piece := text[:size]
		if r == utf8.RuneError && size == 1 || unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			piece = strings.Trim(strconv.QuoteToASCII(piece), `"`)
		}
		b.WriteString(piece)
		text = text[size:]
	}
	return b.String()
}

// counted gives "1 file" or "2 files".
func counted(n int64, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprint(n, " ", many)
}
