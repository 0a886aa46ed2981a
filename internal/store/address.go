package store

import (
	"cmp"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// address is a reference or a prefix, normalised so that prefixes can be compared
// segment by segment.
type address struct {
	origin   string   // "https://host", "s3://bucket", "C:" and so on; "" for a path
	segments []string // decoded; only a relative path has "..", at its start
	relative bool
	user     string // as in urlParts
	query    string
	revision string // of a repository on the Hub, whose owner and name are the first segments
	// verbatim is an HTTP URL that normalising did not move. It is requested as
	// written, since a signature may cover its exact spelling.
	verbatim string
}

var (
	windowsDrive = regexp.MustCompile(`^[A-Za-z]:[\\/]`)
	hadoopScheme = regexp.MustCompile(`^(?i:file|dbfs|hdfs):/`)
)

// parseAddress reads a path or URL. encoded says whether a path or an S3 key is
// percent-encoded; HTTP URLs and file: URIs always are.
func parseAddress(text string, encoded bool) address {
	if scheme := hadoopScheme.FindString(text); scheme != "" && !IsRemote(text) {
		text = scheme + "//" + text[len(scheme):]
	}
	var t address
	path := text
	switch {
	case windowsDrive.MatchString(text):
		t.origin, path = strings.ToUpper(text[:2]), strings.ReplaceAll(text[2:], `\`, "/")
	case Scheme(text) == "hf":
		return splitHubURI(text).address()
	case IsRemote(text):
		u := splitURL(text)
		t.origin, path = u.origin(), u.path
		if IsHTTP(u.scheme) {
			return httpAddress(u)
		}
		if u.scheme == "s3" && encoded {
			path, _, _ = strings.Cut(path, "?")
		}
		encoded = encoded || u.scheme == "file"
		if t.origin == "file://" || t.origin == "file://localhost" {
			t.origin = ""
		}
	default:
		t.relative = !strings.HasPrefix(text, "/")
	}
	if encoded {
		path = Unescape(path)
	}
	return t.join(strings.Split(path, "/"))
}

// httpAddress decodes after splitting, since %2F is not a slash to a server.
func httpAddress(u urlParts) address {
	segments := strings.Split(u.path, "/")
	for i, segment := range segments {
		segments[i] = Unescape(segment)
	}
	t := address{origin: u.origin(), user: u.user, query: u.query}.join(segments)
	if len(segments) > 0 && slices.Equal(t.segments, segments[1:]) {
		t.verbatim = u.String()
	}
	return t
}

// parseLocation reads what the user typed, where a path starts at the working
// directory.
func parseLocation(text string) (address, error) {
	t := parseAddress(text, false)
	if !t.relative {
		return t, nil
	}
	absolute, err := filepath.Abs(text)
	return parseAddress(absolute, false), err
}

// join appends segments, and resolves dots in them.
func (t address) join(segments []string) address {
	t.segments, t.verbatim = slices.Clone(t.segments), ""
	for _, segment := range segments {
		last := len(t.segments) - 1
		switch {
		case segment == "" || segment == ".":
		case segment != "..":
			t.segments = append(t.segments, segment)
		case last >= 0 && t.segments[last] != "..":
			t.segments = t.segments[:last]
		case t.relative:
			t.segments = append(t.segments, segment)
		}
	}
	return t
}

func (t address) parent() address { return t.join([]string{".."}) }

func (t address) isLocal() bool { return t.origin == "" }

func (t address) isHub() bool { return strings.HasPrefix(t.origin, "hf://") }

// below returns the segments of t after a prefix, if it has that prefix.
func (t address) below(prefix address) (rest []string, ok bool) {
	n := len(prefix.segments)
	if t.origin != prefix.origin || t.relative != prefix.relative || len(t.segments) < n || !slices.Equal(t.segments[:n], prefix.segments) {
		return nil, false
	}
	if prefix.revision != "" && prefix.revision != cmp.Or(t.revision, "main") {
		return nil, false
	}
	// Some servers decode a slash, take a backslash for one, or drop ";x", and
	// only then resolve dots.
	for _, segment := range t.segments[n:] {
		for part := range strings.FieldsFuncSeq(segment, func(r rune) bool { return r == '/' || r == '\\' || r == ';' }) {
			if part == ".." && !t.isLocal() {
				return nil, false
			}
		}
	}
	return t.segments[n:], true
}

// String returns the location of an absolute target.
func (t address) String() string {
	scheme := Scheme(t.origin)
	switch {
	case t.verbatim != "":
		return t.verbatim
	case t.isHub() && len(t.segments) >= 2:
		repo := HubRepo{Kind: splitURL(t.origin).host, Owner: t.segments[0], Name: t.segments[1]}
		return HubPath{repo, t.revision, strings.Join(t.segments[2:], "/")}.URI()
	case !IsHTTP(scheme):
		return t.origin + "/" + strings.Join(t.segments, "/")
	}
	escaped := make([]string, len(t.segments))
	for i, segment := range t.segments {
		escaped[i] = url.PathEscape(segment)
	}
	return urlParts{scheme, t.user, splitURL(t.origin).host, "/" + strings.Join(escaped, "/"), t.query}.String()
}
