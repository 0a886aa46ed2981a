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

// hubEndpoint is the Hub, or the mirror that stands in for it.
func hubEndpoint() string { return strings.TrimRight(cmp.Or(os.Getenv("HF_ENDPOINT"), hubOrigin), "/") }

// isHubOrigin reports whether an origin is one that the Hub's token is for.
func isHubOrigin(origin string) bool {
	return origin == hubOrigin || IsRemote(hubEndpoint()) && origin == splitURL(hubEndpoint()).origin()
}

// hubRepo is a repository on a Hub.
type hubRepo struct {
	endpoint    string
	kind        string // "datasets", "models" or "spaces"
	owner, name string
}

// hubPath is a file or folder in a revision of a repository.
type hubPath struct {
	hubRepo
	revision string // "" if none was named, which means main
	path     string // "" for the top
}

var (
	hubName     = regexp.MustCompile(`^\w[\w.-]*$`)
	hubRevision = regexp.MustCompile(`^(refs/pr/\d+|refs/convert/[\w.-]+|[^/]*)(?:/|$)`)
	hubCommit   = regexp.MustCompile(`^[0-9a-f]{40}$`)

	errHubURI = errors.New("write hf://datasets/OWNER/NAME[@REVISION][/PATH]")
)

// cutHubKind takes the kind off a path, where a model needs none.
func cutHubKind(path string) (kind, rest string) {
	if kind, rest, _ = strings.Cut(path, "/"); slices.Contains([]string{"datasets", "models", "spaces", "buckets"}, kind) {
		return kind, rest
	}
	return "models", path
}

// cutHubRevision splits "REVISION/PATH", and decodes the revision.
func cutHubRevision(text string) (revision, path string) {
	match := hubRevision.FindStringSubmatch(text)
	return unescape(match[1]), text[len(match[0]):]
}

// splitHubURI reads an hf:// URI, or the start of one.
func splitHubURI(uri string) (p hubPath) {
	var rest string
	p.kind, rest = cutHubKind(uri[len("hf://"):])
	p.owner, rest, _ = strings.Cut(rest, "/")
	p.name, p.path, _ = strings.Cut(rest, "/")
	if name, _, ok := strings.Cut(p.name, "@"); ok {
		p.name = name
		p.revision, p.path = cutHubRevision(rest[len(name)+1:])
		p.revision = cmp.Or(p.revision, ".") // which is refused
	}
	p.endpoint = hubEndpoint()
	return p
}

func (p hubPath) checked() (hubPath, error) {
	segments := slices.DeleteFunc(strings.Split(p.path, "/"), func(s string) bool { return s == "" || s == "." })
	p.path = strings.Join(segments, "/")
	switch {
	case p.kind == "buckets":
		return p, errors.New("a Hub bucket is read as s3://BUCKET/KEY, with $AWS_ENDPOINT_URL set to https://s3.hf.co/OWNER")
	case !hubName.MatchString(p.owner), !hubName.MatchString(p.name), p.revision == ".", p.revision == "..", slices.Contains(segments, ".."):
		return p, errHubURI
	}
	return p, nil
}

// splitHubURL reads a URL on the Hub. view is what follows the repository's name:
// "resolve" for a download, and "", "tree", "blob" and so on for a page.
func splitHubURL(location string) (p hubPath, view string, ok bool) {
	if !isHTTP(schemeOf(location)) {
		return p, "", false
	}
	u := splitURL(location)
	var rest string
	for _, site := range []string{hubEndpoint(), hubOrigin, "https://www.huggingface.co", "https://hf.co"} {
		if !ok && IsRemote(site) {
			s := splitURL(site)
			rest, ok = strings.CutPrefix(u.origin()+u.path, s.origin()+s.path+"/")
			p.endpoint = site
		}
	}
	if !ok {
		return p, "", false
	}
	p.kind, rest = cutHubKind(rest)
	parts := append(strings.SplitN(rest, "/", 4), "", "", "")
	p.owner, p.name, view = parts[0], parts[1], parts[2]
	p.revision, p.path = cutHubRevision(parts[3])
	p.path = unescape(p.path)
	if view != "resolve" {
		p.endpoint = hubEndpoint()
	}
	p, err := p.checked()
	return p, view, err == nil
}

// hubPage reads the URL of a page that shows a repository, a folder or a file.
func hubPage(location string) (hubPath, bool) {
	p, view, ok := splitHubURL(location)
	switch view {
	case "tree", "blob", "commit":
		return p, ok
	case "viewer":
		return hubPath{hubRepo: p.hubRepo}, ok
	}
	return p, ok && view == "" && p.kind == "datasets"
}

// hubDownload reads a resolve URL.
func hubDownload(location string) (hubPath, bool) {
	p, view, ok := splitHubURL(location)
	return p, ok && view == "resolve" && p.revision != "" && p.path != ""
}

// parseHub reads an hf:// URI, a page's URL or a resolve URL.
func parseHub(location string) (hubPath, error) {
	if location = canonical(location); schemeOf(location) == "hf" {
		return splitHubURI(location).checked()
	}
	if p, ok := hubDownload(location); ok {
		return p, nil
	}
	return hubPath{}, errHubURI
}

// canonical turns the URL of a page on the Hub into an hf:// URI.
func canonical(location string) string {
	if p, ok := hubPage(location); ok {
		return p.uri()
	}
	return location
}

func (p hubPath) uri() string {
	uri := "hf://" + p.kind + "/" + p.owner + "/" + p.name
	if p.revision != "" {
		uri += "@" + url.PathEscape(p.revision)
	}
	return strings.TrimRight(uri+"/"+p.path, "/")
}

// address leaves the revision out of the segments, so that a prefix covers them all.
func (p hubPath) address() address {
	return address{origin: "hf://" + p.kind, revision: p.revision}.join(strings.Split(p.owner+"/"+p.name+"/"+p.path, "/"))
}

func (r hubRepo) id() string { return r.owner + "/" + r.name }

// page is the repository's own URL.
func (r hubRepo) page() string {
	if r.kind == "models" {
		return r.endpoint + "/" + r.id()
	}
	return r.endpoint + "/" + r.kind + "/" + r.id()
}

func (r hubRepo) api() string { return r.endpoint + "/api/" + r.kind + "/" + r.id() }

func (r hubRepo) resolveURL(commit, path string) string {
	return r.page() + "/resolve/" + commit + "/" + escapePath(path)
}

func escapePath(path string) string { return (&url.URL{Path: path}).EscapedPath() }

// inOneRepository reports whether two locations are in the same repository on a Hub.
func inOneRepository(a, b string) bool {
	p, errA := parseHub(a)
	q, errB := parseHub(b)
	return errA == nil && errB == nil && p.endpoint == q.endpoint && p.kind == q.kind && strings.EqualFold(p.id(), q.id())
}
