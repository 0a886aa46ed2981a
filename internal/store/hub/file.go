package hub

import (
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
)

const maxFileSize = 1 << 60

// hubFile is a file in a commit.
type hubFile struct {
	Path string
	Size int64
	// Hash is a SHA-256 for a large file, and git's hash for any other. It is "" if the
	// Hub withholds it, as it does from those who may list a gated repository but not read it.
	Hash    string
	XetHash string `json:",omitempty"`
	Commit  string `json:",omitempty"`
	// Text is set in place of Commit for a file that is in none: see view.
	Text []byte `json:",omitempty"`
}

func (f hubFile) isLarge() bool { return len(f.Hash) == 2*sha256.Size }

func (f hubFile) lacksHash() bool { return f.Hash == "" }

// version names the file's bytes, and no others in its repository.
func (f hubFile) version() string {
	if f.lacksHash() {
		return fmt.Sprintf("%x", sha256.Sum256([]byte(f.Commit+"/"+f.Path)))
	}
	return f.Hash
}

var hexHash = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)

// wellFormed returns a hash, or "" for a mask or a placeholder.
func wellFormed(hash string) string {
	if !hexHash.MatchString(hash) || strings.Trim(hash, hash[:1]) == "" {
		return ""
	}
	return hash
}

func gitHash(content []byte) string {
	return fmt.Sprintf("%x", sha1.Sum(append(fmt.Appendf(nil, "blob %d\x00", len(content)), content...)))
}
