package archtest

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/parquetfs/parquetfs/internal/testutil"
)

const repository = "../.."

func readFile(t *testing.T, elem ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(append([]string{repository}, elem...)...))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestTheREADMEsCommandsWork(t *testing.T) {
	testutil.NeedFUSE(t)
	scratch := t.TempDir()
	script := `trap 'for dir in /tmp/sample /tmp/edit; do fusermount3 -uq $dir || true; done' EXIT` + "\n"
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(readFile(t, "README.md"), -1) {
		// That one is what runs this test.
		script += strings.ReplaceAll(block[1], "go test ./...", "")
	}
	goCache, err := exec.Command("go", "env", "GOCACHE").Output()
	if err != nil {
		t.Fatal(err)
	}
	shell := exec.Command("bash", "-euo", "pipefail", "-c", strings.ReplaceAll(script, "/tmp/", scratch+"/"))
	shell.Dir = repository
	shell.Env = append(os.Environ(), "GOBIN="+scratch, "PATH="+scratch+":"+os.Getenv("PATH"),
		"GOCACHE="+strings.TrimSpace(string(goCache)), "XDG_CACHE_HOME="+t.TempDir())
	out, err := shell.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for _, want := range []string{"Hello from inside a Parquet file", "added", "README", "ok: 10 files"} {
		if !strings.Contains(string(out), want) {
			t.Errorf("the output lacks %q:\n%s", want, out)
		}
	}
}

// docPages returns the pages under docs/, relative to the repository.
func docPages(t *testing.T) []string {
	t.Helper()
	top, _ := fs.Glob(os.DirFS(repository), "docs/*.md")
	below, _ := fs.Glob(os.DirFS(repository), "docs/*/*.md")
	if len(top) == 0 || len(below) == 0 {
		t.Fatal("docs/ has no pages")
	}
	return append(top, below...)
}

func TestTheReadmeListsEveryPage(t *testing.T) {
	readme := readFile(t, "README.md")
	for _, page := range docPages(t) {
		if !strings.Contains(readme, "("+page+")") {
			t.Errorf("the README does not list %s", page)
		}
	}
}

func TestLinksInTheDocsLeadSomewhere(t *testing.T) {
	links := regexp.MustCompile(`\]\(([\w./-]*)(?:#([\w-]+))?\)`)
	top, _ := fs.Glob(os.DirFS(repository), "*.md")
	for _, page := range append(top, docPages(t)...) {
		for _, link := range links.FindAllStringSubmatch(readFile(t, page), -1) {
			target, anchor := page, link[2]
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			_, err := os.Stat(filepath.Join(repository, target))
			if err != nil || anchor != "" && !slices.Contains(anchors(readFile(t, target)), anchor) {
				t.Errorf("%s: %s leads nowhere", page, link[0])
			}
		}
	}
}

// anchors returns the names that GitHub gives to a page's headings.
func anchors(page string) (names []string) {
	punctuation := regexp.MustCompile(`[^\w -]`)
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(page, -1) {
		words := punctuation.ReplaceAllString(strings.ToLower(heading[1]), "")
		names = append(names, strings.ReplaceAll(words, " ", "-"))
	}
	return names
}
