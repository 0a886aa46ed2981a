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

// parseFeatures takes a key that is not valid for one that says nothing.
func parseFeatures(key string) map[string]json.RawMessage {
	var parsed huggingFaceInfo
	if json.Unmarshal([]byte(key), &parsed) != nil || parsed.Info.Features == nil {
		return map[string]json.RawMessage{}
	}
	return parsed.Info.Features
}

func formatFeatures(features map[string]json.RawMessage) string {
	var info huggingFaceInfo
	info.Info.Features = features
	text, _ := json.Marshal(info) // each part has been parsed
	return string(text)
}

// declare adds the payload column to a value of HuggingFaceKey.
func (f Feature) declare(key string) string {
	features := parseFeatures(key)
	if features[f.Column()] == nil {
		features[f.Column()] = json.RawMessage(`{"_type":"` + f.name() + `"}`)
	}
	return formatFeatures(features)
}

// KeepFeatures returns a value of HuggingFaceKey with only the columns in
// renamed, under their new names, or "" if it says nothing of any.
func KeepFeatures(key string, renamed map[string]string) string {
	kept := map[string]json.RawMessage{}
	for column, feature := range parseFeatures(key) {
		if name, ok := renamed[column]; ok {
			kept[name] = feature
		}
	}
	if len(kept) == 0 {
		return ""
	}
	return formatFeatures(kept)
}
