package hubtest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	maxPreupload   = 256
	maxLargeFiles  = 25_000
	maxRegularSize = 10 << 20
	sampleSize     = 512
)

func (c *call) decode(contentType string, into any) *refusal {
	if got := c.Header.Get("Content-Type"); got != contentType {
		return badRequest("Unexpected Content-Type: " + got)
	}
	if err := json.Unmarshal(c.body, into); err != nil {
		return badRequest(err.Error())
	}
	return nil
}

func (h *Hub) createRepo(c *call) *refusal {
	var asked struct{ Name, Organization, Type, Visibility string }
	if refused := c.decode("application/json", &asked); refused != nil {
		return refused
	}
	id := asked.Organization + "/" + asked.Name
	switch {
	case !c.hasValidToken():
		return errBadToken
	case c.token == "":
		return errNoToken
	case c.token != Token || asked.Organization != "owner":
		return &refusal{http.StatusForbidden, "", fmt.Sprintf("You don't have the rights to create a dataset under the namespace %q", asked.Organization)}
	case asked.Type != "dataset" || asked.Name == "" || !slices.Contains([]string{"", "public", "private"}, asked.Visibility):
		return badRequest("Invalid name, type or visibility")
	}
	page := h.URL + "/datasets/" + id
	if h.repos[id] != nil {
		c.w.WriteHeader(http.StatusConflict)
		reply(c.w, object{"error": "You already created this dataset repo", "url": page})
		return nil
	}
	r := newRepo(id)
	if asked.Visibility == "private" {
		r.access = Private
	}
	first := r.draft(nil, "initial commit", "")
	first.files[".gitattributes"] = gitFile([]byte("*.parquet filter=lfs diff=lfs merge=lfs -text\n"))
	r.add("main", first)
	h.repos[id] = r
	reply(c.w, object{"url": page, "name": id})
	return nil
}

func createBranch(c *call) *refusal {
	var asked struct{ StartingPoint string }
	if refused := c.decode("application/json", &asked); refused != nil {
		return refused
	}
	start := c.repo.find(cmp.Or(asked.StartingPoint, "main"))
	switch {
	case start == nil:
		return &refusal{http.StatusNotFound, "RevisionNotFound", "Invalid rev id: " + asked.StartingPoint}
	case c.repo.revisions[c.PathValue("branch")] != nil:
		return &refusal{http.StatusConflict, "", "Reference already exists"}
	}
	c.repo.revisions[c.PathValue("branch")] = start
	return nil
}

// cardFault is what is wrong with a card's metadata, or "". Of the Hub's many rules it
// has two: the YAML must parse, and the license must be a known one.
func cardFault(card string) string {
	rest, hasMetadata := strings.CutPrefix(strings.ReplaceAll(card, "\r\n", "\n"), "---\n")
	front, _, _ := strings.Cut(rest, "\n---")
	if !hasMetadata {
		return ""
	}
	var metadata struct{ License yaml.Node }
	if err := yaml.Unmarshal([]byte(front), &metadata); err != nil {
		return "Invalid YAML in README.md: " + strings.ReplaceAll(err.Error(), "\n", " ")
	}
	known := []string{"apache-2.0", "mit", "cc0-1.0", "cc-by-4.0", "other", "unknown"}
	if license := metadata.License.Value; license != "" && !slices.Contains(known, license) {
		return `"license" must be one of [` + strings.Join(known, ", ") + "]"
	}
	return ""
}

func validateCard(c *call) *refusal {
	var asked struct{ Content, RepoType string }
	if refused := c.decode("application/json", &asked); refused != nil {
		return refused
	}
	if asked.RepoType != "dataset" {
		return badRequest("Invalid repoType")
	}
	errors := []object{}
	if fault := cardFault(asked.Content); fault != "" {
		errors = append(errors, object{"message": fault})
		c.w.WriteHeader(http.StatusBadRequest)
	}
	reply(c.w, object{"errors": errors, "warnings": []object{}})
	return nil
}

// isIgnored knows the lines of a .gitignore that match a whole path or a name.
func (c *commit) isIgnored(name string) bool {
	return slices.ContainsFunc(strings.Fields(string(c.files[".gitignore"].data)), func(pattern string) bool {
		whole, _ := path.Match(pattern, name)
		base, _ := path.Match(pattern, path.Base(name))
		return whole || base
	})
}

func preupload(c *call) *refusal {
	var asked struct {
		Files []struct {
			Path   string
			Size   *int
			Sample *[]byte
		}
	}
	if refused := c.decode("application/json", &asked); refused != nil {
		return refused
	}
	if len(asked.Files) > maxPreupload {
		return &refusal{http.StatusRequestEntityTooLarge, "", "Too many files"}
	}
	answers := []object{}
	for _, f := range asked.Files {
		if !isValidPath(f.Path) || f.Size == nil || f.Sample == nil || len(*f.Sample) != min(*f.Size, sampleSize) {
			return badRequest("Invalid path, size or sample")
		}
		answer := object{"path": f.Path, "uploadMode": "regular", "shouldIgnore": c.commit.isIgnored(f.Path)}
		if isLarge(f.Path) || *f.Size > maxRegularSize {
			answer["uploadMode"] = "lfs"
		}
		answers = append(answers, answer)
	}
	reply(c.w, object{"files": answers})
	return nil
}

func isValidPath(name string) bool {
	return fs.ValidPath(name) && name != "." && !slices.Contains(strings.Split(name, "/"), ".git")
}

// operation is a line of a commit.
type operation struct {
	Key   string
	Value struct {
		Summary, Description, ParentCommit string
		Path, Encoding, Algo, OID          string
		Content                            *[]byte
		Size                               *int
	}
}

func decodeCommit(c *call) ([]operation, *refusal) {
	if c.Header.Get("Content-Type") != "application/x-ndjson" {
		return nil, badRequest("Unexpected Content-Type")
	}
	var operations []operation
	large := 0
	for line := range bytes.Lines(c.body) {
		var o operation
		decoder := json.NewDecoder(bytes.NewReader(line))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&o); err != nil {
			return nil, badRequest(err.Error())
		}
		if o.Key == "lfsFile" {
			large++
		}
		operations = append(operations, o)
	}
	if len(operations) == 0 || operations[0].Key != "header" || operations[0].Value.Summary == "" {
		return nil, badRequest("The first line must be a header with a summary")
	}
	if large > maxLargeFiles {
		return nil, &refusal{http.StatusRequestEntityTooLarge, "", "Too many LFS files in one commit"}
	}
	return operations, nil
}

func (h *Hub) commit(c *call) *refusal {
	if h.settings.NoCommitsLeft {
		return &refusal{http.StatusTooManyRequests, "", "You have exceeded the rate limit for repository commits (128 per hour). You can retry this action in about 1 hour."}
	}
	operations, refused := decodeCommit(c)
	if refused != nil {
		return refused
	}
	header, parent := operations[0].Value, c.commit
	if header.ParentCommit != "" {
		parent = c.repo.find(header.ParentCommit)
	}
	// A pull request starts from the parent, wherever the branch is.
	if parent == nil || parent != c.commit && !c.createsPullRequest() {
		return &refusal{http.StatusPreconditionFailed, "", "A commit has happened since. Please refresh and try again."}
	}
	next := c.repo.draft(parent, header.Summary, header.Description)
	for _, o := range operations[1:] {
		if refused := h.apply(next, o); refused != nil {
			return refused
		}
	}
	page, branch, answer := h.URL+"/datasets/"+c.repo.id, c.revision, object{"success": true}
	if c.createsPullRequest() {
		c.repo.authors = append(c.repo.authors, c.token)
		branch = pullRequestRef(len(c.repo.authors))
		answer["pullRequestUrl"] = fmt.Sprint(page, "/discussions/", len(c.repo.authors))
	}
	c.repo.add(branch, next)
	answer["commitOid"], answer["commitUrl"] = next.id, page+"/commit/"+next.id
	reply(c.w, answer)
	return nil
}

func (h *Hub) apply(next *commit, o operation) *refusal {
	v := o.Value
	if !isValidPath(v.Path) {
		return badRequest("Invalid path: " + v.Path)
	}
	switch o.Key {
	case "file":
		if v.Encoding != "base64" || v.Content == nil {
			return badRequest("A file needs content in base64")
		}
		if len(*v.Content) > maxRegularSize || isLarge(v.Path) && len(*v.Content) > 0 {
			return badRequest("Your push was rejected because it contains binary files. Offending files: " + v.Path)
		}
		if fault := cardFault(string(*v.Content)); v.Path == "README.md" && fault != "" {
			return badRequest(fault)
		}
		next.files[v.Path] = gitFile(*v.Content)
	case "lfsFile":
		b := h.blobs[v.OID]
		if v.Algo != "sha256" || b == nil || v.Size != nil && *v.Size != len(b.data) {
			return badRequest("Your push was rejected because an LFS pointer pointed to a file that does not exist. Offending file: " + v.Path)
		}
		next.files[v.Path] = largeFile(b)
	case "deletedFile":
		if _, found := next.files[v.Path]; !found {
			return &refusal{http.StatusNotFound, "EntryNotFound", "A file with this name doesn't exist"}
		}
		delete(next.files, v.Path)
	default:
		return badRequest("Invalid key: " + o.Key)
	}
	return nil
}
