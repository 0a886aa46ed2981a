package archtest

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/moby/sys/mountinfo"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
	"github.com/parquetfs/parquetfs/internal/testutil/hubtest"
)

var update = flag.Bool("update", false, "write what the commands print into the README and the guides")

// TestGuides follows each page as a reader would: in one shell, from the top of the clone.
//
//   - In a "console" block, a line that starts with "$ " is a command, and the lines below it
//     are what it must print. There, a word in angle brackets, such as <pid>, matches any text.
//   - A command must succeed, unless the next one is "echo $?".
//   - A "go" or "python" block whose first line is a comment with a file's name is saved as that file.
//   - No other block is run here. The backup recipes have their own test, in cmd/parquetfs.
//
// /tmp stands for a scratch folder, and the Hub is a stand-in that starts empty.
func TestGuides(t *testing.T) {
	guides, err := filepath.Glob(filepath.Join(repository, "docs", "guides", "*.md"))
	if err != nil || len(guides) == 0 {
		t.Fatal("no guides were found", err)
	}
	for _, path := range append(guides, filepath.Join(repository, "README.md")) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			page := string(testutil.Must(os.ReadFile(path)))
			steps := parseSteps(page)
			if len(steps) == 0 {
				t.Fatal("the page has no commands")
			}
			// Going backwards keeps the offsets of the earlier steps right.
			for i, printed := range slices.Backward(runSteps(t, steps)) {
				s := steps[i]
				shown := page[s.outputStart:s.outputEnd]
				printed = keepPlaceholders(shown, printed)
				if printed != shown && !*update {
					t.Errorf("$ %s\nprints\n%sbut the page shows\n%sIf the page is out of date, run this test with -update.", s.command, printed, shown)
				}
				page = page[:s.outputStart] + printed + page[s.outputEnd:]
			}
			if *update {
				testutil.Check(t, os.WriteFile(path, []byte(page), 0o644))
			}
		})
	}
}

// A step is one command of a page, and the offsets between which the page shows its output.
type step struct {
	command                string
	outputStart, outputEnd int
}

var (
	codeBlock = regexp.MustCompile("(?sm)^```(\\w+)\n(.*?)^```")
	prompt    = regexp.MustCompile(`(?m)^\$ (.*)\n`)
	fileName  = regexp.MustCompile(`^(?://|#) (\w+\.(?:go|py))\n`)
)

func parseSteps(page string) (steps []step) {
	for _, block := range codeBlock.FindAllStringSubmatchIndex(page, -1) {
		language, start, end := page[block[2]:block[3]], block[4], block[5]
		text := page[start:end]
		if name := fileName.FindStringSubmatch(text); name != nil {
			steps = append(steps, step{"cat > " + name[1] + " <<'END'\n" + text + "END", end, end})
		}
		if language != "console" {
			continue
		}
		for i, line := range prompt.FindAllStringSubmatchIndex(text, -1) {
			if i > 0 {
				steps[len(steps)-1].outputEnd = start + line[0]
			}
			steps = append(steps, step{text[line[2]:line[3]], start + line[1], end})
		}
	}
	return steps
}

// runSteps returns what each step printed, on both of its streams.
func runSteps(t *testing.T, steps []step) (outputs []string) {
	// Each step's output is followed by a NUL, its exit status, and another NUL.
	script := "exec 2>&1\n"
	for _, s := range steps {
		script += s.command + "\n" + `status=$?; printf '\0%d\0' $status; (exit $status)` + "\n"
	}
	cli := newReader(t, script)
	hub := hubtest.New(t.Errorf)
	t.Cleanup(hub.Close)
	cli.Env = append(cli.Env, "HF_ENDPOINT="+hub.URL, "HF_TOKEN="+hubtest.Token)

	shell := cli.Program("bash", "-c", strings.ReplaceAll(script, "/tmp/", cli.Dir+"/"))
	shell.Dir = repository
	printed := cli.Finish(shell).Stdout
	printed = strings.NewReplacer(cli.Dir+"/", "/tmp/", hub.URL, "<hub>", testutil.Testdata(".."), "<clone>").Replace(printed)
	parts := strings.Split(printed, "\x00")
	if len(parts) != 2*len(steps)+1 {
		t.Fatalf("the shell did not run all %d commands:\n%s", len(steps), printed)
	}
	for i, s := range steps {
		output, status := parts[2*i], parts[2*i+1]
		mayFail := i+1 < len(steps) && steps[i+1].command == "echo $?"
		if status != "0" && !mayFail {
			t.Fatalf("$ %s\n%sexit status %s", s.command, output, status)
		}
		if output != "" && !strings.HasSuffix(output, "\n") {
			output += "\n"
		}
		outputs = append(outputs, output)
	}
	return outputs
}

// newReader prepares the environment of someone who has the tools that a script uses.
func newReader(t *testing.T, script string) *clitest.CLI {
	cli := clitest.New(t)
	tools := t.TempDir()
	if strings.Contains(script, " mount ") {
		testutil.NeedFUSE(t)
	}
	for _, program := range []string{"getfattr", "setfattr", "rsync"} {
		if strings.Contains(script, "\n"+program+" ") {
			testutil.Need(t, program)
		}
	}
	if strings.Contains(script, "\npython ") {
		tools = filepath.Dir(testutil.Python(t))
	}
	cli.Env = append(cli.Env,
		"PATH="+strings.Join([]string{filepath.Dir(clitest.Binary(t)), tools, os.Getenv("PATH")}, ":"),
		"LC_ALL=C", "TZ=UTC", "GOBIN="+t.TempDir(), "HF_HOME="+t.TempDir(),
		"HF_HUB_DISABLE_TELEMETRY=1", "HF_XET_TELEMETRY_ENABLED=false", "HF_DATASETS_DISABLE_PROGRESS_BARS=1")

	// The home folder is new, so Go must be told where its settings and caches are.
	cli.Env = append(cli.Env, "XDG_CONFIG_HOME="+testutil.Must(os.UserConfigDir()))
	for _, name := range []string{"GOCACHE", "GOMODCACHE"} {
		value := testutil.Must(exec.Command("go", "env", name).Output())
		cli.Env = append(cli.Env, fmt.Sprint(name, "=", strings.TrimSpace(string(value))))
	}

	t.Cleanup(func() {
		for _, left := range testutil.Must(mountinfo.GetMounts(mountinfo.PrefixFilter(cli.Dir))) {
			t.Errorf("%s was left mounted", left.Mountpoint)
			cli.Run("unmount", "--discard", left.Mountpoint)
		}
	})
	return cli
}

var placeholder = regexp.MustCompile(`<[a-z]+>`)

// varying has the parts of a line that differ on every run, so that -update need not be
// followed by editing.
var varying = map[string]*regexp.Regexp{
	"(pid <pid>, log <file>)": regexp.MustCompile(`\(pid \d+, log .*\)`),
	"<date> <time>":           regexp.MustCompile(`\d{4}-\d\d-\d\d \d\d:\d\d:\d\d`),
}

// keepPlaceholders spells each printed line as the page does, if the page's line in the
// same place matches it.
func keepPlaceholders(shown, printed string) string {
	shownLines, lines := strings.Split(shown, "\n"), strings.Split(printed, "\n")
	for i, line := range lines {
		if i < len(shownLines) {
			pattern := placeholder.ReplaceAllString(regexp.QuoteMeta(shownLines[i]), ".+")
			if regexp.MustCompile("^" + pattern + "$").MatchString(line) {
				lines[i] = shownLines[i]
				continue
			}
		}
		for text, pattern := range varying {
			lines[i] = pattern.ReplaceAllString(lines[i], text)
		}
	}
	return strings.Join(lines, "\n")
}
