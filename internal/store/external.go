package store

import (
	"crypto/sha256"
	"encoding/hex"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// A table's external files are named by their SHA-256. Those of one file are in a
// folder beside it. Those of a folder of shards are inside it, so that the table
// moves and is replaced as one, under a name that Parquet readers pass over.
const (
	externalEnding = ".external"
	// ExternalOfShards is the name of the folder inside a folder of shards.
	ExternalOfShards = "_external"
)

// ExternalFolder returns the folder for the external files of the Parquet file at
// a path, which is a whole source or one of a source's shards.
func ExternalFolder(file string, isShard bool) string {
	if isShard {
		return filepath.Join(filepath.Dir(file), ExternalOfShards)
	}
	return file + externalEnding
}

// IsExternalFolder reports whether a folder is named as ExternalFolder names one.
func IsExternalFolder(folder string) bool {
	name := filepath.Base(folder)
	return name == ExternalOfShards || strings.HasSuffix(name, externalEnding)
}

// TableOfExternal reverses ExternalFolder for a whole source, and gives "" for any
// other folder.
func TableOfExternal(folder string) string {
	if table, found := strings.CutSuffix(folder, externalEnding); found && filepath.Base(folder) != externalEnding {
		return table
	}
	return ""
}

// ExternalURI is how a table refers to a file of the folder beside it.
func ExternalURI(folder string, sum [sha256.Size]byte) string {
	// This escapes more than a path must: a colon would start a scheme, and some
	// readers take a plus for a space.
	return strings.ReplaceAll(url.QueryEscape(filepath.Base(folder)), "+", "%20") + "/" + hex.EncodeToString(sum[:])
}

// ParseExternal returns the last two parts of a reference, decoded, if the last is
// a SHA-256.
func ParseExternal(reference string) (folder string, sum [sha256.Size]byte, ok bool) {
	segments := append([]string{""}, parseAddress(reference, true).segments...)
	sum, ok = ParseSum(strings.ToLower(segments[len(segments)-1]))
	if ok {
		folder = segments[len(segments)-2]
	}
	return folder, sum, ok
}

// ParseSum reads an external file's name.
func ParseSum(name string) (sum [sha256.Size]byte, ok bool) {
	if len(name) != hex.EncodedLen(len(sum)) || name != strings.ToLower(name) {
		return sum, false
	}
	_, err := hex.Decode(sum[:], []byte(name))
	return sum, err == nil
}

// isExternalFile takes a slash-separated path.
func isExternalFile(name string) bool {
	_, isSum := ParseSum(path.Base(name))
	return isSum && IsExternalFolder(path.Dir(name))
}

// behindLink returns the reference as it is from the file that a source is a
// symbolic link to, since the folder of external files lies beside that one.
func (key referenceKey) behindLink() (referenceKey, bool) {
	if IsRemote(key.from) || strings.Count(key.ref, "/") != 1 || !isExternalFile(key.ref) {
		return key, false
	}
	if info, err := os.Lstat(key.from); err != nil || info.Mode().Type() != fs.ModeSymlink {
		return key, false
	}
	target, err := filepath.EvalSymlinks(key.from)
	key.from, key.root = target, filepath.Dir(target)
	return key, err == nil
}
