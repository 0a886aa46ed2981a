package store

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/parquetfs/parquetfs/internal/setting"
)

// Policy says where external references may point, besides the source's own
// folder. A nil Policy adds nothing to that.
type Policy struct {
	allowed  []address
	mappings []mapping // the longest prefix first
}

type mapping struct{ from, to address }

// ForbiddenError is the error for a reference that the Policy does not allow.
// It matches fs.ErrPermission.
type ForbiddenError struct {
	Target string // where the reference, a link or a redirect leads
	Prefix string // what to allow
}

func (e *ForbiddenError) Error() string {
	return fmt.Sprintf("the external reference to %q is not allowed; if you trust the table, pass %v %q", e.Target, setting.AllowExternal, e.Prefix)
}

func (e *ForbiddenError) Unwrap() error { return fs.ErrPermission }

func forbidden(t address) error {
	prefix := t.parent()
	if t.isHub() {
		prefix = address{origin: t.origin, segments: t.segments[:min(len(t.segments), 2)]} // the repository
	}
	if t.isLocal() && len(prefix.segments) == 0 {
		prefix = t // never suggest the whole filesystem
	}
	return &ForbiddenError{Target: Display(t.String()), Prefix: Display(prefix.String())}
}

// NewPolicy reads the options AllowExternal and MapExternal.
func NewPolicy(allow, mappings []string) (*Policy, error) {
	p := &Policy{}
	for _, text := range allow {
		prefix, err := parsePrefix(text)
		if err != nil {
			return nil, fmt.Errorf("%v %q: %w", setting.AllowExternal, Display(text), err)
		}
		p.allowed = append(p.allowed, prefix)
	}
	for _, text := range mappings {
		from, to, ok := strings.Cut(text, "=")
		if !ok || from == "" {
			return nil, fmt.Errorf("%v %q: write FROM=TO, as in /home/author/images=/data/images", setting.MapExternal, Display(text))
		}
		m := mapping{from: parseAddress(from, false), to: address{relative: true}}
		if to != "" {
			var err error
			m.to, err = parsePrefix(to)
			if err != nil {
				return nil, fmt.Errorf("%v to %q: %w", setting.MapExternal, Display(to), err)
			}
		}
		p.mappings = append(p.mappings, m)
	}
	slices.SortStableFunc(p.mappings, func(a, b mapping) int { return len(b.from.segments) - len(a.from.segments) })
	return p, nil
}

func parsePrefix(text string) (address, error) {
	t, err := parseLocation(text)
	if err == nil && (text == "" || !t.reachable()) {
		err = errors.New("give a path, or an http://, https://, s3:// or hf:// URL with its host")
	}
	return t, err
}

func (t address) reachable() bool {
	scheme := Scheme(t.origin)
	return t.isLocal() || (IsHTTP(scheme) || scheme == "s3" || scheme == "hf") && !strings.HasSuffix(t.origin, "://")
}

// resolve returns where a reference in the table at from points. It touches nothing.
func (p *Policy) resolve(from address, ref string, encoded bool) address {
	t := parseAddress(ref, encoded)
	if path, query, ok := strings.Cut(ref, "?"); ok && t.relative && encoded && IsHTTP(Scheme(from.origin)) {
		t = parseAddress(path, true)
		t.query = "?" + query
	}
	for _, m := range p.mappings {
		if rest, ok := t.below(m.from); ok {
			revision := t.revision
			t = m.to.extend(rest, t.query)
			if m.to.isHub() && len(m.to.segments) < 2 {
				t.revision = revision // it goes with the repository's name
			}
			break
		}
	}
	if t.relative {
		t = from.parent().extend(t.segments, t.query)
	}
	return t
}

// prefixes returns what the references of a source in the folder root must stay under.
func (p *Policy) prefixes(root address) []address {
	own := []address{root}
	// The table's writer may have known the folder by its real name.
	for _, dir := range allowedFoldersOf(own) {
		own = append(own, dir.real)
	}
	return append(own, p.allowed...)
}

// extend puts the rest of a reference, and its query if it has one, on a prefix.
func (t address) extend(rest []string, query string) address {
	if query != "" {
		t.query = query
	}
	if !IsHTTP(Scheme(t.origin)) {
		rest = strings.Split(strings.Join(rest, "/"), "/") // a URL's segment may hold a slash
	}
	return t.join(rest)
}

// permit checks a target against prefixes, by its spelling alone.
func permit(t address, prefixes []address) error {
	for _, prefix := range prefixes {
		if _, ok := t.below(prefix); ok {
			return nil
		}
	}
	return forbidden(t)
}
