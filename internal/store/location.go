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
	path, _, _ := strings.Cut(u.path, "?")
	return u.scheme + "://" + u.host + path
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
		return unescape(name)
	}
	return name
}

// Sibling returns the location of a slash-separated name in the folder of
// another location; "" or "." gives that folder. A URL keeps its query, which
// may grant access to the whole folder.
func Sibling(location, name string) string {
	if !IsRemote(location) {
		return filepath.Join(filepath.Dir(location), name)
	}
	if name == "." {
		name = ""
	}
	u := splitURL(Canonical(location))
	if IsHTTP(u.scheme) {
		name = EscapePath(name)
	}
	u.path = u.path[:max(strings.LastIndexByte(u.path, '/'), 0)] + "/" + name
	return u.String()
}

// Join returns the location of a Listed path in a folder.
func Join(folder, path string) string {
	if !IsRemote(folder) {
		return filepath.Join(folder, path)
	}
	return strings.TrimSuffix(Canonical(folder), "/") + "/" + path
}

// unescape decodes %XX. Text with a stray % was never encoded, and stays as it is.
func unescape(text string) string {
	if decoded, err := url.PathUnescape(text); err == nil {
		return decoded
	}
	return text
}
