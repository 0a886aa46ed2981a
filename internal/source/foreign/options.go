package foreign

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/source/where"
	"github.com/parquetfs/parquetfs/option"
)

// CheckOptions finds what is wrong with --where, --sidecar and --decode, whatever
// the table.
func CheckOptions(o option.Read) error {
	var whereErr, decodeErr error
	if o.Where != "" {
		_, whereErr = where.Parse(o.Where)
	}
	if o.Decode != "" && o.Decode != "base64" {
		decodeErr = fmt.Errorf("--decode is %q, but must be base64", o.Decode)
	}
	_, sidecarErr := ParseSidecars(o.Sidecars)
	return errors.Join(whereErr, sidecarErr, decodeErr)
}

// CheckEditable refuses the options that edits cannot follow.
func CheckEditable(o option.Read) error {
	if o.Decode != "" {
		return errors.New("decoded files cannot be edited; leave out --rw, or `parquetfs convert --decode base64` the table first")
	}
	return nil
}

// StandsForColumns reports whether options make a tree whose names or sidecars
// stand for columns, or that leaves out rows, so that it is edited as a Dataset.
func StandsForColumns(o option.Read) bool {
	if t, err := naming.ParseTemplate(o.Name); err == nil && slices.ContainsFunc(t.Fields(), func(field string) bool { return !new(shard).isBuiltIn(field) }) {
		return true
	}
	return o.Where != "" || len(o.Sidecars) > 0
}

// Sidecar is one --sidecar: a file beside each payload, with the same stem.
type Sidecar struct {
	Extension string // without its first dot, as "txt" or "mask.png"
	Column    string // "" for all the columns as JSON
}

const (
	maxSidecars         = 16
	maxSidecarExtension = 64
)

// ParseSidecars reads the values of --sidecar.
func ParseSidecars(flags []string) (sidecars []Sidecar, err error) {
	if len(flags) > maxSidecars {
		return nil, fmt.Errorf("--sidecar is given %d times, over the limit of %d; --sidecar json holds every column", len(flags), maxSidecars)
	}
	for _, flag := range flags {
		extension, column, hasColumn := strings.Cut(flag, "=")
		s := Sidecar{strings.TrimPrefix(extension, "."), column}
		switch {
		case column == "" && (hasColumn || s.Extension != "json"):
			return nil, fmt.Errorf("--sidecar %q must be json or EXTENSION=COLUMN, as in txt=caption", flag)
		case slices.Contains(strings.Split(s.Extension, "."), "") || strings.ContainsAny(s.Extension, "/\\\x00") || len(s.Extension) > maxSidecarExtension:
			return nil, fmt.Errorf("--sidecar %q must start with an extension such as txt or mask.png, of at most %d bytes", flag, maxSidecarExtension)
		case slices.ContainsFunc(sidecars, func(other Sidecar) bool { return other.Extension == s.Extension }):
			return nil, fmt.Errorf("--sidecar gives the extension %s twice; give each its own", s.Extension)
		}
		sidecars = append(sidecars, s)
	}
	return sidecars, nil
}
