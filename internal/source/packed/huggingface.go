package packed

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/parquetfs/parquetfs/internal/parquet"
)

// HuggingFaceKey is the footer key in which `datasets` looks for the meaning of
// each column.
const HuggingFaceKey = "huggingface"

// Feature is a kind of media that `datasets` can decode. The zero value is Image.
type Feature string

// FeatureOf returns the Feature for a media type, and false if there is none.
func FeatureOf(mediaType string) (Feature, bool) {
	family, _, _ := strings.Cut(mediaType, "/")
	switch {
	case family == "image":
		return "Image", true
	case family == "audio":
		return "Audio", true
	case family == "video":
		return "Video", true
	case mediaType == "application/pdf":
		return "Pdf", true
	}
	return "", false
}

func (f Feature) name() string { return cmp.Or(string(f), "Image") }

// Column is the name that `datasets` gives such a column.
func (f Feature) Column() string { return strings.ToLower(f.name()) }

func (f Feature) field() *parquet.Node {
	return &parquet.Node{Name: f.Column(), Repetition: parquet.Optional, Children: []*parquet.Node{
		{Name: "bytes", Type: parquet.ByteArray, Repetition: parquet.Optional},
		{Name: "path", Type: parquet.ByteArray, Repetition: parquet.Optional, Annotation: parquet.AsString},
	}}
}

type huggingFaceInfo struct {
	Info struct {
		Features map[string]json.RawMessage `json:"features"`
	} `json:"info"`
}

// ParseFeatures returns each column's feature from a value of HuggingFaceKey. A value that
// is not valid gives none.
func ParseFeatures(key string) map[string]json.RawMessage {
	var parsed huggingFaceInfo
	if json.Unmarshal([]byte(key), &parsed) != nil || parsed.Info.Features == nil {
		return map[string]json.RawMessage{}
	}
	return parsed.Info.Features
}

// FormatFeatures is the reverse of ParseFeatures.
func FormatFeatures(features map[string]json.RawMessage) string {
	var info huggingFaceInfo
	info.Info.Features = features
	text, _ := json.Marshal(info) // each part has been parsed
	return string(text)
}

// declare adds the payload column to a value of HuggingFaceKey.
func (f Feature) declare(key string) string {
	features := ParseFeatures(key)
	if features[f.Column()] == nil {
		features[f.Column()] = json.RawMessage(`{"_type":"` + f.name() + `"}`)
	}
	return FormatFeatures(features)
}

// KeepFeatures returns a value of HuggingFaceKey with only the columns in
// renamed, under their new names, or "" if it says nothing of any.
func KeepFeatures(key string, renamed map[string]string) string {
	kept := map[string]json.RawMessage{}
	for column, feature := range ParseFeatures(key) {
		if name, ok := renamed[column]; ok {
			kept[name] = feature
		}
	}
	if len(kept) == 0 {
		return ""
	}
	return FormatFeatures(kept)
}
