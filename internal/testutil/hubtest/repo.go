package hubtest

import (
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"
)

type repo struct {
	id        string
	access    Access
	revisions map[string]*commit // by branch, pull request and id
	authors   []string           // the token that opened each pull request
	commits   int
}

type commit struct {
	id             string
	parent         *commit
	title, message string
	date           time.Time
	files          map[string]file
}

type file struct {
	data []byte
	oid  string // git's, of the file or of its pointer
	blob *blob  // nil for a file that git holds itself
}

// blob is a file that was uploaded through LFS or Xet.
type blob struct {
	data            []byte
	sha256, xetHash string // xetHash is "" after LFS
}

func newRepo(id string) *repo { return &repo{id: id, revisions: map[string]*commit{}} }

// draft starts a commit, whose parent may be nil.
func (r *repo) draft(parent *commit, title, message string) *commit {
	c := &commit{parent: parent, title: title, message: message, date: time.Now(), files: map[string]file{}}
	if parent != nil {
		maps.Copy(c.files, parent.files)
	}
	return c
}

func (r *repo) add(branch string, c *commit) {
	c.id = fmt.Sprintf("%x", sha1.Sum(fmt.Append(nil, "commit ", r.id, r.commits)))
	r.commits++
	r.revisions[branch], r.revisions[c.id] = c, c
}

// find takes a branch, a pull request, or at least the first 7 digits of a commit's hash.
// huggingface_hub's guide asks for all 40, but the Hub itself accepts 7.
func (r *repo) find(revision string) *commit {
	if c := r.revisions[revision]; c != nil || len(revision) < 7 {
		return c
	}
	for _, c := range r.revisions {
		if strings.HasPrefix(c.id, revision) {
			return c
		}
	}
	return nil
}

func pullRequestRef(number int) string { return fmt.Sprint("refs/pr/", number) }

func sha256Of(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

func isLarge(name string) bool {
	return !slices.Contains([]string{".md", ".json", ".txt", ".yaml"}, path.Ext(name)) && !strings.HasPrefix(path.Base(name), ".git")
}

func gitFile(data []byte) file {
	return file{data: data, oid: fmt.Sprintf("%x", sha1.Sum(append(fmt.Appendf(nil, "blob %d\x00", len(data)), data...)))}
}

func largeFile(b *blob) file {
	pointer := fmt.Appendf(nil, "version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize %d\n", b.sha256, len(b.data))
	return file{b.data, gitFile(pointer).oid, b}
}
