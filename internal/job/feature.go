package job

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/parquetfs/parquetfs/internal/card"
	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/source/datafile"
	"github.com/parquetfs/parquetfs/internal/source/layout"
	"github.com/parquetfs/parquetfs/internal/source/packed"
	"github.com/parquetfs/parquetfs/option"
)

// commonFeature goes by the extensions of the first files.
func commonFeature(names iter.Seq[string]) (common packed.Feature) {
	const enough = 1000
	counts, seen := map[packed.Feature]int{}, 0
	for name := range names {
		if feature, ok := packed.FeatureOf(naming.TypeByName(name)); ok {
			counts[feature]++
			if counts[feature] > counts[common] {
				common = feature
			}
		}
		seen++
		if seen == enough {
			break
		}
	}
	return common
}

// featureAt returns what a file's features say of a node, or nil.
func featureAt(f *datafile.File, n *parquet.Node) json.RawMessage {
	parent := n.Parent()
	if parent.Parent() == nil {
		return packed.ParseFeatures(f.Value(packed.HuggingFaceKey))[n.Name]
	}
	outer := featureAt(f, parent)
	if parent.Annotation == parquet.AsList {
		return outer
	}
	key := n.Name
	if parent.Repetition == parquet.Repeated {
		key = "feature"
	}
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(outer, &fields) // what is not valid says nothing
	return fields[key]
}

// sourceFeature returns the feature that the source gives all its files, and its
// settings, if there is one such.
func sourceFeature(files []*datafile.File, o option.Read) (name packed.Feature, settings json.RawMessage) {
	for _, f := range files {
		payloads, _ := layout.Columns(f, o) // findOtherColumns reports a file without any
		for _, payload := range payloads {
			feature := featureAt(f, payload.Node)
			if feature == nil || payload.Path == nil || settings != nil && !bytes.Equal(feature, settings) {
				return "", nil
			}
			settings = feature
		}
	}
	var feature struct {
		Type packed.Feature `json:"_type"`
	}
	_ = json.Unmarshal(settings, &feature) // a plain struct has no type
	return feature.Type, settings
}

// withFeature adds a column to a value of packed.HuggingFaceKey.
func withFeature(key, column string, settings json.RawMessage) string {
	features := packed.ParseFeatures(key)
	features[column] = settings
	return packed.FormatFeatures(features)
}

// formatWarnings collects what the huggingface format does to a tree that its user may not expect.
type formatWarnings struct {
	nonImages     int
	firstNonImage string          // the first
	splits        map[string]bool // that the files' folders are named for
	folder        string          // of the last file
}

func (m *formatWarnings) add(e *packed.Entry, feature packed.Feature) {
	if own, _ := packed.FeatureOf(e.Payload.ContentType); cmp.Or(feature, "Image") == "Image" && own != "Image" {
		m.nonImages++
		m.firstNonImage = cmp.Or(m.firstNonImage, e.Path)
	}
	if folder := path.Dir(e.Path); folder != m.folder {
		m.folder = folder
		if card.IsSplitFolder(folder) {
			for _, split := range card.DefaultSplits([]string{folder + "/file"}) {
				m.addSplit(split.Name)
			}
		}
	}
}

func (m *formatWarnings) addSplit(name string) {
	if m.splits == nil {
		m.splits = map[string]bool{}
	}
	m.splits[name] = true
}

func (m *formatWarnings) notify(user *datafile.Notifier) {
	if m.nonImages > 0 {
		user.Notify(fmt.Sprintf("files that are not images, but are stored under an Image feature, which datasets cannot decode: %d, such as %q; "+
			"%v makes columns of metadata and sidecars", m.nonImages, m.firstNonImage, setting.Format.To("hub")))
	}
	if len(m.splits) > 1 {
		notifyOfMerge(user, slices.Sorted(maps.Keys(m.splits)))
	}
}

func notifyOfMerge(user *datafile.Notifier, splits []string) {
	user.NotifyOnce("merged splits", fmt.Sprintf("the splits %s are merged into one table; %v keeps them apart", strings.Join(splits, ", "), setting.Format.To("hub")))
}
