package store

import (
	"cmp"
	"errors"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
)

const hubOrigin = "https://huggingface.co"

// hubOrigins are the Hub's names. The others redirect to the first.
var hubOrigins = []string{hubOrigin, "https://www.huggingface.co", "https://hf.co"}

// hubEndpoint is the Hub, or the mirror that stands in for it.
func hubEndpoint() string { return strings.TrimRight(cmp.Or(os.Getenv("HF_ENDPOINT"), hubOrigin), "/") }

// IsHubOrigin reports whether an origin is one that the Hub's token is for.
func IsHubOrigin(origin string) bool {
	return SameServer(origin, hubOrigin) || IsRemote(hubEndpoint()) && origin == splitURL(hubEndpoint()).origin()
}

// SameServer reports whether two origins are equal, or are both names of the Hub.
func SameServer(a, b string) bool {
	return a == b || slices.Contains(hubOrigins, a) && slices.Contains(hubOrigins, b)
}

// HubRepo is a repository on a Hub.
type HubRepo struct {
	Endpoint    string
	Kind        string // "datasets", "models" or "spaces"
	Owner, Name string
}

// HubPath is a file or folder in a revision of a repository.
type HubPath struct {
	HubRepo
	Revision string // "" if none was named, which means main
	Path     string // "" for the top
}

var (
	hubName     = regexp.MustCompile(`^\w[\w.-]*$`)
	hubRevision = regexp.MustCompile(`^(refs/pr/\d+|refs/convert/[\w.-]+|[^/]*)(?:/|$)`)

	errHubURI = errors.New("write hf://datasets/OWNER/NAME[@REVISION][/PATH]")
)

// cutHubKind takes the kind off a path, where a model needs none.
func cutHubKind(path string) (kind, rest string) {
	kind, rest, _ = strings.Cut(path, "/")
	if slices.Contains([]string{"datasets", "models", "spaces", "buckets"}, kind) {
		return kind, rest
	}
	return "models", path
}

// cutHubRevision splits "REVISION/PATH", and decodes the revision.
func cutHubRevision(text string) (revision, path string) {
	match := hubRevision.FindStringSubmatch(text)
	return Unescape(match[1]), text[len(match[0]):]
}

// splitHubURI reads an hf:// URI, or the start of one.
func splitHubURI(uri string) (p HubPath) {
	var rest string
	p.Kind, rest = cutHubKind(uri[len("hf://"):])
	p.Owner, rest, _ = strings.Cut(rest, "/")
	p.Name, p.Path, _ = strings.Cut(rest, "/")
	if name, _, ok := strings.Cut(p.Name, "@"); ok {
		p.Name = name
		p.Revision, p.Path = cutHubRevision(rest[len(name)+1:])
		p.Revision = cmp.Or(p.Revision, ".") // which is refused
	}
	p.Endpoint = hubEndpoint()
	return p
}

func (p HubPath) checked() (HubPath, error) {
	segments := slices.DeleteFunc(strings.Split(p.Path, "/"), func(s string) bool { return s == "" || s == "." })
	p.Path = strings.Join(segments, "/")
	switch {
	case p.Kind == "buckets":
		return p, errors.New("a Hub bucket is read as s3://BUCKET/KEY, with $AWS_ENDPOINT_URL set to https://s3.hf.co/OWNER")
	case !hubName.MatchString(p.Owner), !hubName.MatchString(p.Name), p.Revision == ".", p.Revision == "..", slices.Contains(segments, ".."):
		return p, errHubURI
	}
	return p, nil
}

// splitHubURL reads a URL on the Hub. view is what follows the repository's name:
// "resolve" for a download, and "", "tree", "blob" and so on for a page.
func splitHubURL(location string) (p HubPath, view string, ok bool) {
	if !IsHTTP(Scheme(location)) {
		return p, "", false
	}
	u := splitURL(location)
	var rest string
	for _, site := range append([]string{hubEndpoint()}, hubOrigins...) {
		if !ok && IsRemote(site) {
			s := splitURL(site)
			rest, ok = strings.CutPrefix(u.origin()+u.path, s.origin()+s.path+"/")
			p.Endpoint = site
		}
	}
	if !ok {
		return p, "", false
	}
	p.Kind, rest = cutHubKind(rest)
	parts := append(strings.SplitN(rest, "/", 4), "", "", "")
	p.Owner, p.Name, view = parts[0], parts[1], parts[2]
	p.Revision, p.Path = cutHubRevision(parts[3])
	p.Path = Unescape(p.Path)
	if view != "resolve" {
		p.Endpoint = hubEndpoint()
	}
	p, err := p.checked()
	return p, view, err == nil
}

// hubPage reads the URL of a page that shows a repository, a folder or a file.
func hubPage(location string) (HubPath, bool) {
	p, view, ok := splitHubURL(location)
	switch view {
	case "tree", "blob", "commit":
		return p, ok
	case "viewer":
		return HubPath{HubRepo: p.HubRepo}, ok
	}
	return p, ok && view == "" && p.Kind == "datasets"
}

// HubDownload reads a resolve URL.
func HubDownload(location string) (HubPath, bool) {
	p, view, ok := splitHubURL(location)
	return p, ok && view == "resolve" && p.Revision != "" && p.Path != ""
}

// ParseHub reads an hf:// URI, a page's URL or a resolve URL.
func ParseHub(location string) (HubPath, error) {
	location = Canonical(location)
	if Scheme(location) == "hf" {
		return splitHubURI(location).checked()
	}
	if p, ok := HubDownload(location); ok {
		return p, nil
	}
	return HubPath{}, errHubURI
}

// Canonical turns the URL of a page on the Hub into an hf:// URI.
func Canonical(location string) string {
	if p, ok := hubPage(location); ok {
		return p.URI()
	}
	return location
}

// URI spells it with hf://.
func (p HubPath) URI() string {
	uri := "hf://" + p.Kind + "/" + p.Owner + "/" + p.Name
	if p.Revision != "" {
		uri += "@" + url.PathEscape(p.Revision)
	}
	return strings.TrimRight(uri+"/"+p.Path, "/")
}

// address leaves the revision out of the segments, so that a prefix covers them all.
func (p HubPath) address() address {
	return address{origin: "hf://" + p.Kind, revision: p.Revision}.join(strings.Split(p.Owner+"/"+p.Name+"/"+p.Path, "/"))
}

// ID is OWNER/NAME.
func (r HubRepo) ID() string { return r.Owner + "/" + r.Name }

// Page is the repository's own URL.
func (r HubRepo) Page() string {
	if r.Kind == "models" {
		return r.Endpoint + "/" + r.ID()
	}
	return r.Endpoint + "/" + r.Kind + "/" + r.ID()
}

// API is the URL under which the repository's calls are.
func (r HubRepo) API() string { return r.Endpoint + "/api/" + r.Kind + "/" + r.ID() }

// ResolveURL is where a file of a commit is downloaded.
func (r HubRepo) ResolveURL(commit, path string) string {
	return r.Page() + "/resolve/" + commit + "/" + EscapePath(path)
}

// EscapePath percent-encodes all but the slashes.
func EscapePath(path string) string { return (&url.URL{Path: path}).EscapedPath() }

// inOneRepository reports whether two locations are in the same repository on a Hub.
func inOneRepository(a, b string) bool {
	p, errA := ParseHub(a)
	q, errB := ParseHub(b)
	return errA == nil && errB == nil && p.Endpoint == q.Endpoint && p.Kind == q.Kind && strings.EqualFold(p.ID(), q.ID())
}
