package view

import (
	"errors"
	"sync"
)

// Loss is the fault that ends a listing after it has given all that damage has left.
type Loss struct {
	Err error
	// Nameless lists entries whose names are lost, any of which may belong here.
	Nameless []Rows
	// IsTableWide says that damage may have changed any listing of the table, so each ends
	// with this same Loss. The files concerned are listed somewhere, and fail by themselves.
	IsTableWide bool
	// Bare lists entries that are shown, but with stand-ins for their attributes.
	Bare []Bare
	// Salvaged says that the nameless files are shown in lost+found.
	Salvaged bool
}

// Rows is a run of a table's entries. Several listings may report the same one.
type Rows struct {
	Table        uint64
	First, Count int64
}

// Bare is an entry whose attributes are lost.
type Bare struct {
	Ino uint64
	// Nameless marks a directory that is also among some Rows, and is known only
	// from the paths of what it holds.
	Nameless bool
}

func (l *Loss) Error() string { return l.Err.Error() }
func (l *Loss) Unwrap() error { return l.Err }

// IsComplete reports whether a listing that ended so gave every entry.
func IsComplete(err error) bool {
	loss, ok := errors.AsType[*Loss](err)
	return err == nil || ok && len(loss.Nameless) == 0 && !loss.IsTableWide
}

// Tally counts what the faults of a walk have cost, each entry once. It is safe for
// concurrent use.
type Tally struct {
	mu       sync.Mutex
	failed   int64
	nameless map[Rows]bool // whether they are salvaged
	bare     map[Bare]bool
}

// Add takes a Loss, or the fault of one entry.
func (t *Tally) Add(err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	loss, ok := errors.AsType[*Loss](err)
	if !ok {
		t.failed++
		return
	}
	if t.bare == nil {
		t.nameless, t.bare = map[Rows]bool{}, map[Bare]bool{}
	}
	for _, rows := range loss.Nameless {
		t.nameless[rows] = loss.Salvaged
	}
	for _, entry := range loss.Bare {
		t.bare[entry] = true
	}
}

// HasNameless reports whether any names are lost.
func (t *Tally) HasNameless() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.nameless) > 0
}

// Count returns how many entries are missing, how many are salvaged without their
// names, and how many are shown without their attributes.
func (t *Tally) Count() (missing, salvaged, bare int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for rows, isSalvaged := range t.nameless {
		if isSalvaged {
			salvaged += rows.Count
		} else {
			missing += rows.Count
		}
	}
	var named int64
	for entry := range t.bare {
		if entry.Nameless {
			named++
		}
	}
	return t.failed + max(missing-named, 0), max(salvaged-named, 0), int64(len(t.bare))
}
