// Package selection parses the options that say which columns and rows of a table are shown,
// under which names, and with which sidecars. It knows no table.
package selection

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/source/where"
	"github.com/parquetfs/parquetfs/option"
)

// Selection is the options that decide a table's tree. Each is zero if it was not given.
type Selection struct {
	// Columns holds the payload columns, and NameColumn their names.
	Columns    []string
	NameColumn string

	Name     *naming.Template
	Where    *where.Condition
	Sidecars []Sidecar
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

// Parse reports all that is wrong with the options, whatever the table.
func Parse(o option.Read) (*Selection, error) {
	s := &Selection{Columns: o.Columns, NameColumn: o.NameColumn}
	var nameErr, whereErr, sidecarErr error
	if o.Name != "" {
		s.Name, nameErr = parseName(o.Name)
	}
	if o.Where != "" {
		s.Where, whereErr = where.Parse(o.Where)
	}
	s.Sidecars, sidecarErr = parseSidecars(o.Sidecars)
	if err := errors.Join(nameErr, whereErr, sidecarErr); err != nil {
		return nil, err
	}
	return s, nil
}

// parseName gives the extension its dot in "{row}{ext}", since {ext} has none.
func parseName(text string) (*naming.Template, error) {
	if _, err := naming.ParseTemplate(text); err != nil {
		return nil, err
	}
	if stem, ends := strings.CutSuffix(text, "{ext}"); ends && stem != "" && !strings.ContainsAny(stem[len(stem)-1:], "./{") {
		text = stem + ".{ext}"
	}
	return naming.ParseTemplate(text)
}

func parseSidecars(flags []string) ([]Sidecar, error) {
	if len(flags) > maxSidecars {
		return nil, fmt.Errorf("%v is given %d times, over the limit of %d; %v holds every column", setting.Sidecars, len(flags), maxSidecars, setting.Sidecars.To("json"))
	}
	var sidecars []Sidecar
	for _, flag := range flags {
		extension, column, hasColumn := strings.Cut(flag, "=")
		s := Sidecar{strings.TrimPrefix(extension, "."), column}
		switch {
		case column == "" && (hasColumn || s.Extension != "json"):
			return nil, fmt.Errorf("%v %q must be json or EXTENSION=COLUMN, as in txt=caption", setting.Sidecars, flag)
		case slices.Contains(strings.Split(s.Extension, "."), "") || strings.ContainsAny(s.Extension, "/\\\x00") || len(s.Extension) > maxSidecarExtension:
			return nil, fmt.Errorf("%v %q must start with an extension such as txt or mask.png, of at most %d bytes", setting.Sidecars, flag, maxSidecarExtension)
		case slices.ContainsFunc(sidecars, func(other Sidecar) bool { return other.Extension == s.Extension }):
			return nil, fmt.Errorf("%v gives the extension %s twice; give each its own", setting.Sidecars, s.Extension)
		}
		sidecars = append(sidecars, s)
	}
	return sidecars, nil
}
