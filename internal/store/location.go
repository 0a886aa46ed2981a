package store

import (
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"strings"
)

var urlStart = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]+://`)

// Scheme returns a URL's scheme in lower case, and "" for a path.
func Scheme(location string) string {
	return strings.ToLower(strings.TrimSuffix(urlStart.FindString(location), "://"))
}

// IsHTTP reports whether a scheme is http or https.
func IsHTTP(scheme string) bool { return scheme == "http" || scheme == "https" }

// IsRemote reports whether a location is a URL.
func IsRemote(location string) bool { return urlStart.MatchString(location) }

// urlParts is a URL cut up with no decoding, which works on a malformed one too.
type urlParts struct {
	scheme string
	user   string // with its @
	host   string
	path   string
	query  string // with its ?
}

// splitURL takes an S3 key or a path on the Hub literally, as their own tools do:
// ? and # are part of it.
func splitURL(location string) urlParts {
	u := urlParts{scheme: Scheme(location)}
	rest := location[len(u.scheme)+len("://"):]
	if u.scheme != "s3" && u.scheme != "hf" {
		rest, _, _ = strings.Cut(rest, "#")
		if i := strings.IndexByte(rest, '?'); i >= 0 {
			rest, u.query = rest[:i], rest[i:]
		}
	}
	if i := strings.IndexByte(rest, '/'); i >= 0 {
		rest, u.path = rest[:i], rest[i:]
	}
	at := strings.LastIndexByte(rest, '@') + 1
	u.user, u.host = rest[:at], rest[at:]
	return u
}

func (u urlParts) String() string { return u.scheme + "://" + u.user + u.host + u.path + u.query }

// origin is the scheme, host and port, spelled one way.
func (u urlParts) origin() string {
	host := u.host
	switch u.scheme {
	case "http":
		host = strings.TrimSuffix(strings.ToLower(host), ":80")
	case "https":
		host = strings.TrimSuffix(strings.ToLower(host), ":443")
	}
	return u.scheme + "://" + host
}

// Origin returns a URL's scheme, host and port, spelled one way.
func Origin(u *url.URL) string { return urlParts{scheme: u.Scheme, host: u.Host}.origin() }

// Display returns a location without credentials or query.
func Display(location string) string {
	if !IsRemote(location) {
		return location
	}
	u := splitURL(location)
	// A password with a bare slash in it ends the host too soon.
	if _, port, ok := strings.Cut(u.host, ":"); ok && strings.Trim(port, "0123456789") != "" && !strings.HasPrefix(u.host, "[") {
		u.host, u.path = "...", u.path[max(strings.LastIndexByte(u.path, '@'), 0):]
	}
	// A key may have a ? in it. But some programs take credentials there, as ?NAME=VALUE.
	if path, query, _ := strings.Cut(u.path, "?"); strings.Contains(query, "=") {
		u.path = path
	}
	return u.scheme + "://" + u.host + u.path
}

// Base returns the last element of a location, decoded.
func Base(location string) string {
	if !IsRemote(location) {
		return filepath.Base(location)
	}
	if p, err := ParseHub(location); err == nil {
		return path.Base(p.Name + "/" + p.Path)
	}
	u := splitURL(location)
	name := strings.TrimRight(u.host+u.path, "/")
	name = name[strings.LastIndexByte(name, '/')+1:]
	if IsHTTP(u.scheme) {
		return Unescape(name)
	}
	return name
}

// Join returns the location of a slash-separated path, which is not escaped, in a folder.
// A URL keeps its query, which may grant access to the whole folder.
func Join(folder, path string) string {
	if !IsRemote(folder) {
		return filepath.Join(folder, path)
	}
	u := splitURL(Canonical(folder))
	return u.in(strings.TrimSuffix(u.path, "/"), path)
}

// Sibling is Join for the folder that holds a location. The name "" or "." gives that folder.
func Sibling(location, name string) string {
	if !IsRemote(location) {
		return filepath.Join(filepath.Dir(location), name)
	}
	u := splitURL(Canonical(location))
	return u.in(withoutLast(u.path), name)
}

// Parent returns the folder that holds a folder. The top is its own parent.
func Parent(folder string) string {
	if !IsRemote(folder) {
		return filepath.Join(folder, "..")
	}
	if p, err := ParseHub(folder); err == nil && p.Path == "" { // what is beside it is another repository
		return folder
	}
	u := splitURL(folder)
	return u.in(withoutLast(strings.TrimRight(u.path, "/")), "")
}

// in returns the URL of a name in another folder of the same server.
func (u urlParts) in(folder, name string) string {
	name = strings.TrimPrefix(name, "./")
	if name == "." {
		name = ""
	}
	if IsHTTP(u.scheme) {
		name = EscapePath(name)
	}
	u.path = folder + "/" + name
	return u.String()
}

func withoutLast(path string) string { return path[:max(strings.LastIndexByte(path, '/'), 0)] }

// Unescape decodes %XX. Text with a stray % was never encoded, and stays as it is.
func Unescape(text string) string {
	if decoded, err := url.PathUnescape(text); err == nil {
		return decoded
	}
	return text
}
