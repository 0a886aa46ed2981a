package archtest

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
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

func TestLinksInTheDocsLeadSomewhere(t *testing.T) {
	pages, err := filepath.Glob(filepath.Join(repository, "docs", "*.md"))
	if err != nil || len(pages) == 0 {
		t.Fatal(pages, err)
	}
	readme := readFile(t, "README.md")
	for _, page := range pages {
		name := filepath.Base(page)
		if !strings.Contains(readme, "(docs/"+name+")") {
			t.Errorf("the README does not list %s", name)
		}
		for _, link := range regexp.MustCompile(`\]\((\w+\.md)(?:#([\w-]+))?\)`).FindAllStringSubmatch(readFile(t, "docs", name), -1) {
			heading := "# " + strings.ReplaceAll(link[2], "-", " ")
			if !strings.Contains(strings.ToLower(strings.ReplaceAll(readFile(t, "docs", link[1]), "'", "")), heading) {
				t.Errorf("%s: %s leads nowhere", name, link[0])
			}
		}
	}
}
