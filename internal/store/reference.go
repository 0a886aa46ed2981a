package store

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"sync"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sync/singleflight"

	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/setting"
)

const (
	maxReference     = 16 << 10 // signed URLs reach a few KiB
	pooledReferences = 4096
)

// Referral is how an external reference led to a location.
type Referral struct {
	from, to address
	prefixes []address // that it must stay under, through links and redirects too
}

// From returns the location of the file that holds the reference.
func (r *Referral) From() string { return r.from.String() }

// SameOrigin reports whether the target is on that file's own server.
func (r *Referral) SameOrigin() bool { return r.to.origin == r.from.origin }

// Redirect checks a URL that the target's server sends us to, and returns the
// spelling that was checked.
func (r *Referral) Redirect(url string) (string, error) {
	to := parseAddress(url, true)
	return to.String(), permit(to, r.prefixes)
}

type referenceKey struct {
	policy          *Policy
	root, from, ref string
	literalPath     bool
}

func (key referenceKey) String() string {
	return fmt.Sprintf("%p %q %q %q %t", key.policy, key.root, key.from, key.ref, key.literalPath)
}

// referencePool keeps the targets that were used lately, in two generations.
// One that drops out needs no closing: its descriptor is the descriptor pool's.
type referencePool struct {
	opening singleflight.Group

	mu            sync.Mutex
	recent, older map[referenceKey]Object
	// versions has a hash for every target ever opened, by a hash of its key, so
	// that a file is never read half from one version and half from the next.
	versions map[uint64]uint64
}

// Reference opens the target of an external reference in the Parquet file at
// from, whose source has the folder root. literalPath says that a path is not
// percent-encoded. A target that the policy forbids is not touched, and gives a
// *ForbiddenError. Calls after the first are cheap. Do not close the object.
func (s *Store) Reference(p *Policy, root, from, ref string, literalPath bool) (Object, error) {
	key := referenceKey{p, root, from, ref, literalPath}
	if o := s.references.get(key); o != nil {
		return o, nil
	}
	if len(ref) > maxReference {
		return nil, corrupt.Errorf("an external reference is %d bytes long, and the limit is %d", len(ref), maxReference)
	}
	name := key.String()
	o, err, _ := s.references.opening.Do(name, func() (any, error) {
		o, err := s.openReference(key)
		if errors.Is(err, fs.ErrNotExist) {
			if other, isLink := key.behindLink(); isLink {
				o, err = s.openReference(other)
			}
		}
		if err != nil {
			return nil, err
		}
		if !s.references.add(key, xxhash.Sum64String(name), o) {
			_ = o.Close()
			return nil, Failure(o.Info().Location, ErrChanged)
		}
		return o, nil
	})
	if err != nil {
		return nil, err
	}
	return o.(Object), nil
}

func (s *Store) openReference(key referenceKey) (Object, error) {
	from, err := parseLocation(Canonical(key.from))
	if err != nil {
		return nil, err
	}
	root, err := parseLocation(Canonical(key.root))
	if err != nil {
		return nil, err
	}
	policy := cmp.Or(key.policy, &Policy{})
	via := Referral{from, policy.resolve(from, key.ref, !key.literalPath), policy.prefixes(root)}
	o, err := s.follow(via)
	if key.literalPath || !errors.Is(err, fs.ErrNotExist) || !parseAddress(key.ref, false).relative {
		return o, err
	}
	// Many writers put a file's name in a URI without encoding it.
	decoded := via.to
	via.to = policy.resolve(from, key.ref, false)
	if via.to.String() != decoded.String() {
		if o, literalErr := s.follow(via); !errors.Is(literalErr, fs.ErrNotExist) {
			return o, literalErr
		}
	}
	return nil, err
}

func (s *Store) follow(via Referral) (Object, error) {
	location := via.to.String()
	if !via.to.reachable() {
		return nil, fmt.Errorf("the external reference to %q cannot be opened here; say where its files are with %v", Display(location), setting.MapExternal.To("FROM=TO"))
	}
	if err := permit(via.to, via.prefixes); err != nil && !inOneRepository(via.from.String(), location) {
		return nil, err
	}
	return s.open(location, &via)
}

func (p *referencePool) get(key referenceKey) Object {
	p.mu.Lock()
	defer p.mu.Unlock()
	o := p.recent[key]
	if o == nil {
		o = p.older[key]
		if o != nil {
			p.keep(key, o)
		}
	}
	return o
}

// add reports false if the target had another version before.
func (p *referencePool) add(key referenceKey, name uint64, o Object) bool {
	// Version is too strict here: it counts a chmod, and every opening on a
	// server that names no version.
	info := o.Info()
	version := xxhash.Sum64String(fmt.Sprintln(info.Size, info.ETag, info.ModTime.UTC()))

	p.mu.Lock()
	defer p.mu.Unlock()
	if earlier, ok := p.versions[name]; ok && earlier != version {
		return false
	}
	if p.versions == nil {
		p.versions = map[uint64]uint64{}
	}
	p.versions[name] = version
	p.keep(key, o)
	return true
}

func (p *referencePool) keep(key referenceKey, o Object) {
	if p.recent == nil || len(p.recent) >= pooledReferences {
		p.recent, p.older = map[referenceKey]Object{}, p.recent
	}
	p.recent[key] = o
}

// ForgetReferences lets targets be opened anew, which this process has just written.
func (s *Store) ForgetReferences(isWritten func(reference string) bool) {
	p := &s.references
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, generation := range []map[referenceKey]Object{p.recent, p.older} {
		for key := range generation {
			if isWritten(key.ref) {
				delete(generation, key)
				delete(p.versions, xxhash.Sum64String(key.String()))
			}
		}
	}
}
