package iceberg

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/parquetfs/parquetfs/internal/source/catalog/lake"
)

// parseValue reads a default, which is JSON.
func parseValue(f lake.Field, raw json.RawMessage) (lake.Value, error) {
	text := string(raw)
	switch {
	case text == "" || text == "null":
		return lake.Value{}, nil
	case f.Type == lake.Struct:
		return parseStruct(f, raw)
	case f.Type == lake.List:
		var elements []json.RawMessage
		if err := json.Unmarshal(raw, &elements); err != nil {
			return lake.Value{}, err
		}
		return parseParts(f, elements)
	case f.Type == lake.Map:
		return parseMap(f, raw)
	}
	_ = json.Unmarshal(raw, &text) // a number or a boolean is its own text
	if f.Type == "binary" || strings.HasPrefix(f.Type, "fixed") {
		data, err := hex.DecodeString(text)
		return lake.Value{Text: string(data), Valid: true}, err
	}
	return lake.Value{Text: text, Valid: true}, nil
}

// parseStruct gives each field that is left out its own default.
func parseStruct(f lake.Field, raw json.RawMessage) (lake.Value, error) {
	var byID map[string]json.RawMessage
	if err := json.Unmarshal(raw, &byID); err != nil {
		return lake.Value{}, err
	}
	v := lake.Value{Valid: len(f.Fields) > 0}
	for _, field := range f.Fields {
		given, isGiven := byID[fmt.Sprint(field.ID)]
		if !isGiven {
			v.Parts = append(v.Parts, field.Default)
			continue
		}
		part, err := parseValue(field, given)
		if err != nil {
			return v, err
		}
		v.Parts = append(v.Parts, part)
	}
	return v, nil
}

func parseMap(f lake.Field, raw json.RawMessage) (lake.Value, error) {
	var m struct{ Keys, Values []json.RawMessage }
	if err := json.Unmarshal(raw, &m); err != nil {
		return lake.Value{}, err
	}
	if len(m.Keys) != len(m.Values) {
		return lake.Value{}, errors.New("a map has not as many values as keys")
	}
	var inTurn []json.RawMessage
	for i := range m.Keys {
		inTurn = append(inTurn, m.Keys[i], m.Values[i])
	}
	return parseParts(f, inTurn)
}

func parseParts(f lake.Field, parts []json.RawMessage) (lake.Value, error) {
	v := lake.Value{Valid: true}
	for i, raw := range parts {
		part, err := parseValue(f.Fields[i%len(f.Fields)], raw)
		if err != nil {
			return v, err
		}
		v.Parts = append(v.Parts, part)
	}
	return v, nil
}
