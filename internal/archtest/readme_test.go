package archtest

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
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
