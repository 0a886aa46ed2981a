package datafile

import (
	"github.com/parquetfs/parquetfs/internal/card"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
)

// Features says what the file's columns mean to `datasets`, which believes the
// dataset's card over the footer.
func (f *File) Features() card.Features {
	own, _ := card.FooterFeatures(f.Value(card.FooterKey)) // most writers leave it out
	return f.Card.Over(own)
}

// Classes returns the class names that `datasets` would use. They must not be changed.
func (f *File) Classes() celltext.Labels { return f.rules().Labels }

// Rules says what may be stored in the file's cells.
func (f *File) Rules() celltext.Rules { return f.rules() }

// WithClasses returns the file with other class names. The two share their Object.
func (f *File) WithClasses(classes celltext.Labels) *File {
	other, rules := *f, f.rules()
	rules.Labels = classes
	other.rules = func() celltext.Rules { return rules }
	return &other
}

// FeaturesKey returns the value of card.FooterKey for a copy that leaves its card behind.
func (f *File) FeaturesKey() string {
	if f.Card.Columns() == nil {
		return f.Value(card.FooterKey)
	}
	return f.Features().Footer()
}
