package table

// Inspect is the function of that name, for an open source.
func (s *Source) Inspect(pages bool) ([]FileReport, error) {
	return Inspect(s.layout.members()[0].location, s.env.Options, pages)
}
