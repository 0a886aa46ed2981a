package store

import "errors"

// UsePullRequest makes the commits to a location go to a new pull request.
func (s *Store) UsePullRequest(location string) error {
	b, err := s.Backend(location)
	if err != nil {
		return err
	}
	hub, ok := b.(interface{ UsePullRequest(location string) error })
	if !ok {
		return Failure(location, errors.New("only a dataset on the Hub, as in hf://datasets/OWNER/NAME, takes pull requests"))
	}
	return hub.UsePullRequest(location)
}
