package card

import (
	"encoding/json"
	"slices"
)

// GeoKey is the footer key in which GeoParquet describes a file's geometries.
const GeoKey = "geo"

// GeoColumns names the top-level columns that such notes describe: the geometries, and
// those that hold each row's bounding box.
func GeoColumns(notes string) (names []string) {
	var parsed struct {
		Columns map[string]struct {
			Covering struct{ BBox struct{ XMin []string } }
		}
	}
	_ = json.Unmarshal([]byte(notes), &parsed) // most writers leave them out
	for name, column := range parsed.Columns {
		names = append(names, name)
		if path := column.Covering.BBox.XMin; len(path) > 0 {
			names = append(names, path[0])
		}
	}
	slices.Sort(names)
	return names
}
