package store

import (
	"errors"

	"github.com/parquetfs/parquetfs/option"
)

// PrepareToWrite applies the options that say how a location is to be written.
func (s *Store) PrepareToWrite(location string, w option.Write) error {
	if w.Unconditional {
		s.AllowUnconditional()
	}
	if w.CreatePR {
		return s.UsePullRequest(location)
	}
	return nil
}

// A proposer is a Backend whose commits can go to a pull request.
type proposer interface {
	UsePullRequest(location string) error
	UsesPullRequest(location string) bool
}

// UsePullRequest makes the next commit to a location open a pull request, and later ones go to it.
func (s *Store) UsePullRequest(location string) error {
	b, err := s.Backend(location)
	if err != nil {
		return err
	}
	p, ok := b.(proposer)
	if !ok {
		return Failure(location, errors.New("only a dataset on the Hub, as in hf://datasets/OWNER/NAME, takes pull requests"))
	}
	return p.UsePullRequest(location)
}

// UsesPullRequest reports whether UsePullRequest has been called for a location.
func (s *Store) UsesPullRequest(location string) bool {
	b, _ := s.Backend(location)
	p, ok := b.(proposer)
	return ok && p.UsesPullRequest(location)
}

// AllowUnconditional lets uploads go to a server that has no conditional writes,
// where one may overwrite another writer's version unnoticed.
func (s *Store) AllowUnconditional() { s.unconditional.Store(true) }

// AllowsUnconditional reports whether AllowUnconditional has been called.
func (s *Store) AllowsUnconditional() bool { return s.unconditional.Load() }
