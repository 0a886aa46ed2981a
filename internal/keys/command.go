package keys

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/setting"
)

const (
	unwrapTimeout = time.Minute
	// A failure stands this long, so that a walk over a column that the KMS
	// denies does not ask it once for every file.
	failureLifetime = 10 * time.Second
	maxOutput       = 4096
)

// unwrapCommand is the user's program that asks a KMS to unwrap a key.
type unwrapCommand struct {
	path    string
	timeout time.Duration

	mu      sync.Mutex
	answers map[string]*answer // by the program's input
}

type answer struct {
	mu       sync.Mutex
	key      []byte
	err      error
	failedAt time.Time
}

func findUnwrapCommand(program string) (*unwrapCommand, error) {
	path, err := exec.LookPath(program)
	if err != nil {
		if name, _, hasArguments := strings.Cut(program, " "); hasArguments {
			return nil, fmt.Errorf("%v takes one program, with no arguments and no shell: put the call to %s in a script", setting.UnwrapCommand, name)
		}
		return nil, fmt.Errorf("%v: %w", setting.UnwrapCommand, err)
	}
	// A mount in the background leaves its working directory.
	path, err = filepath.Abs(path)
	if err != nil {
		return nil, fmt.Errorf("%v: %w", setting.UnwrapCommand, err)
	}
	return &unwrapCommand{path: path, timeout: unwrapTimeout, answers: map[string]*answer{}}, nil
}

func (c *unwrapCommand) unwrap(masterID, wrapped string) ([]byte, error) {
	if strings.ContainsAny(masterID+wrapped, "\r\n\x00") {
		return nil, corrupt.Errorf("the key material has a line break or a NUL in its master key id or wrapped key, so it cannot go to %v", setting.UnwrapCommand)
	}
	input := masterID + "\n" + wrapped + "\n"
	c.mu.Lock()
	a := c.answers[input]
	if a == nil {
		a = &answer{}
		c.answers[input] = a
	}
	c.mu.Unlock()

	a.mu.Lock()
	defer a.mu.Unlock()
	if a.key == nil && time.Since(a.failedAt) > failureLifetime {
		a.key, a.err = c.run(input)
		if a.err != nil {
			a.err = fmt.Errorf("%v %s, for master key %s: %w", setting.UnwrapCommand, c.path, quote(masterID), a.err)
			a.failedAt = time.Now()
		}
	}
	return a.key, a.err
}

func (c *unwrapCommand) run(input string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(context.Background(), c.timeout)
	defer cancel()
	stdout, stderr := &boundedOutput{overflow: cancel}, &boundedOutput{overflow: func() {}}
	cmd := exec.CommandContext(ctx, c.path)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(input), stdout, stderr
	cmd.WaitDelay = time.Second // a child of the program may keep the pipes open
	err := cmd.Run()
	switch {
	case len(stdout.data) > maxOutput:
		return nil, errors.New("it printed too much; it must print only the key, in hex")
	case ctx.Err() != nil:
		return nil, fmt.Errorf("no answer in %v", c.timeout)
	case err != nil && !errors.Is(err, exec.ErrWaitDelay):
		return nil, fmt.Errorf("%w%s", err, lastWords(string(stderr.data)))
	}
	key, err := parseHexKey(string(stdout.data))
	if err != nil {
		return nil, fmt.Errorf("in what it printed, %w", err)
	}
	return key, nil
}

// encodedKey matches 16 bytes or more in base64 or hex, or as escapes.
var encodedKey = regexp.MustCompile(`[A-Za-z0-9+/=_-]{22,}|(?:[0-9A-Fa-f]{2}[ :]){8,}[0-9A-Fa-f]*|\S*\\x[0-9A-Fa-f]{2}.*`)

// lastWords is the last line of a program's complaint, less anything that may
// be a key.
func lastWords(stderr string) string {
	stderr = strings.TrimSpace(stderr)
	if stderr == "" {
		return ""
	}
	return ": " + quote(encodedKey.ReplaceAllString(stderr[strings.LastIndexByte(stderr, '\n')+1:], "..."))
}

// boundedOutput keeps one byte more than maxOutput, and drops the rest.
type boundedOutput struct {
	data     []byte
	overflow func()
}

func (b *boundedOutput) Write(p []byte) (int, error) {
	b.data = append(b.data, p[:min(len(p), maxOutput+1-len(b.data))]...)
	if len(b.data) > maxOutput {
		b.overflow()
	}
	return len(p), nil
}
