package store

// Intercept has another backend stand in for the one of a scheme, which it is given and
// must close. That one must have been used already.
func (s *Store) Intercept(scheme string, wrap func(Backend) Backend) {
	b, _ := s.backends.Load(scheme)
	s.backends.Store(scheme, wrap(b.(Backend)))
}
