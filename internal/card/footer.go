package card

import (
	"fmt"

	"github.com/parquetfs/parquetfs/internal/codec/arrow"
)

// The footer keys of a shard that hold its features. The second has them inside
// an Arrow schema, and is the one that pyarrow believes.
const (
	FooterKey = "huggingface"
	ArrowKey  = "ARROW:schema"
)

// EditFooter returns the new value of each footer key that describes a shard's columns,
// and that the shard has. value returns the old ones. The edits' Shard is not used.
func EditFooter(value func(key string) string, classes []ClassEdit, columns []ColumnEdit) (map[string]string, error) {
	values := map[string]string{}
	if footer := value(FooterKey); footer != "" {
		edited, err := editFeatures(footer, classes, columns)
		if err != nil {
			return nil, fmt.Errorf("its footer key %s: %w", FooterKey, err)
		}
		values[FooterKey] = edited
	}
	if notes := value(PandasKey); notes != "" && len(columns) > 0 {
		edited, err := editPandas(notes, columns)
		if err != nil {
			return nil, fmt.Errorf("its footer key %s: %w", PandasKey, err)
		}
		values[PandasKey] = edited
	}
	if schema := value(ArrowKey); schema != "" {
		edited, err := editArrow(schema, classes, columns)
		if err != nil {
			return nil, fmt.Errorf("its footer key %s: %w", ArrowKey, err)
		}
		values[ArrowKey] = edited
	}
	return values, nil
}

func editFeatures(footer string, classes []ClassEdit, columns []ColumnEdit) (string, error) {
	if len(classes)+len(columns) == 0 {
		return footer, nil
	}
	old, err := parse(FooterKey, footer)
	if err != nil {
		return "", err
	}
	draft := old.draft()
	features := child(draft.get("info"), "features")
	for _, column := range columns {
		if err := column.apply(features); err != nil {
			return "", err
		}
	}
	for _, class := range classes {
		if err := class.apply(features); err != nil {
			return "", err
		}
	}
	return old.patched(draft.top)
}

func editArrow(encoded string, classes []ClassEdit, columns []ColumnEdit) (string, error) {
	if len(classes)+len(columns) == 0 {
		return encoded, nil
	}
	schema, err := arrow.Decode(encoded)
	if err != nil {
		return "", err
	}
	if footer := schema.Value(FooterKey); footer != "" {
		edited, err := editFeatures(footer, classes, columns)
		if err != nil {
			return "", err
		}
		schema.SetValue(FooterKey, edited)
	}
	notes, err := editPandas(schema.Value(PandasKey), columns)
	if err != nil {
		return "", err
	}
	schema.SetValue(PandasKey, notes)
	for _, column := range columns {
		switch {
		case column.New == "":
			schema.Drop(column.Old)
		case column.Old != "":
			schema.Rename(column.Old, column.New)
		default:
			field, err := column.arrowField()
			if err != nil {
				return "", err
			}
			schema.Add(field)
		}
	}
	return schema.Encode(), nil
}

func (e ColumnEdit) arrowField() (arrow.Field, error) {
	list := sequence()
	if err := e.add(list); err != nil {
		return arrow.Field{}, err
	}
	return arrowField(e.New, unwrap(list.Content[0], nil))
}

func arrowField(name string, f field) (arrow.Field, error) {
	if len(f.lengths) > 0 {
		f.lengths = f.lengths[1:]
		item, err := arrowField("element", f)
		return arrow.List(name, item), err
	}
	if f.children == nil {
		return arrow.Scalar(name, textOf(f.dtype))
	}
	var children []arrow.Field
	for _, feature := range items(f.children) {
		inner, err := arrowField(textOf(child(feature, "name")), unwrap(feature, f.inherited))
		if err != nil {
			return arrow.Field{}, err
		}
		children = append(children, inner)
	}
	return arrow.Struct(name, children), nil
}
