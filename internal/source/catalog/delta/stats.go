package delta

import (
	"bytes"
	"cmp"
	"encoding/json"
	"math"
	"time"
	"unicode/utf8"

	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
)

const (
	// maxStatsColumns is how many columns engines summarize by default.
	maxStatsColumns = 32
	longestBound    = 64
)

// statistics describes a data file, so that engines can pass over it. They believe a
// bound, and read the file where there is none. So a column is summarized only if
// every engine orders and spells its values alike.
func statistics(file *parquet.File) (unread, error) {
	stats := struct {
		NumRecords int64                      `json:"numRecords"`
		MinValues  map[string]json.RawMessage `json:"minValues"`
		MaxValues  map[string]json.RawMessage `json:"maxValues"`
		NullCount  map[string]int64           `json:"nullCount"`
	}{file.Rows(), map[string]json.RawMessage{}, map[string]json.RawMessage{}, map[string]int64{}}
	columns := file.Schema().Root().Children
	for _, column := range columns[:min(len(columns), maxStatsColumns)] {
		s, err := summarize(file, column)
		if err != nil {
			return "", err
		}
		if s == nil {
			continue
		}
		stats.NullCount[column.Name] = s.nulls
		if s.nulls < file.Rows() {
			stats.MinValues[column.Name] = spellBound(column, s.least, 0)
			stats.MaxValues[column.Name] = spellBound(column, s.greatest, time.Millisecond-1)
		}
	}
	text, err := json.Marshal(stats)
	return unread(text), err
}

type summary struct {
	least, greatest []byte
	nulls           int64
}

// summarize returns nil for a column that gets no statistics.
func summarize(file *parquet.File, column *parquet.Node) (*summary, error) {
	compare := orderOf(column)
	if compare == nil || column.MaxRep() > 0 {
		return nil, nil
	}
	s, cursor := new(summary), file.Cursor(column)
	for row := range file.Rows() {
		entries, err := cursor.Row(row)
		if err != nil {
			return nil, err
		}
		value, isFirst := entries[0].Value, s.nulls == row
		if entries[0].Def < column.MaxDef() {
			s.nulls++
			continue
		}
		if !canBound(column, value) {
			return nil, nil
		}
		if isFirst || compare(value, s.least) < 0 {
			s.least = value
		}
		if isFirst || compare(value, s.greatest) > 0 {
			s.greatest = value
		}
	}
	return s, nil
}

func orderOf(column *parquet.Node) func(a, b []byte) int {
	switch {
	case column.Annotation == parquet.AsString:
		return bytes.Compare
	case celltext.IsInteger(column), column.Annotation == parquet.AsDate, column.Annotation == parquet.AsTimestamp:
		return func(a, b []byte) int {
			return cmp.Compare(parquet.Entry{Value: a}.Int(), parquet.Entry{Value: b}.Int())
		}
	case column.Type == parquet.Double:
		return func(a, b []byte) int { return cmp.Compare(celltext.Float(column, a), celltext.Float(column, b)) }
	}
	return nil
}

func canBound(column *parquet.Node, value []byte) bool {
	hasUsualYear := func(t time.Time) bool { return t.Year() > 1600 && t.Year() < 9999 }
	switch {
	case column.Annotation == parquet.AsString:
		return len(value) <= longestBound && utf8.Valid(value)
	case column.Annotation == parquet.AsDate:
		return hasUsualYear(time.Unix(0, 0).AddDate(0, 0, int(parquet.Entry{Value: value}.Int())))
	case column.Annotation == parquet.AsTimestamp:
		return hasUsualYear(celltext.Time(column, value))
	case column.Type == parquet.Double: // engines differ on where NaN and -0 go
		number := celltext.Float(column, value)
		return !math.IsNaN(number) && !math.IsInf(number, 0) && (number != 0 || !math.Signbit(number))
	}
	return true
}

// spellBound adds roundUp to a timestamp, of which a bound has only the milliseconds.
func spellBound(column *parquet.Node, value []byte, roundUp time.Duration) json.RawMessage {
	text := celltext.Labels(nil).AppendText(nil, column, value)
	switch column.Annotation {
	case parquet.AsTimestamp:
		text = celltext.Time(column, value).Add(roundUp).UTC().AppendFormat(nil, "2006-01-02T15:04:05.000")
		if primitiveOf(column) == "timestamp" {
			text = append(text, 'Z')
		}
	case parquet.Unannotated:
		return text
	}
	return celltext.AppendString(nil, text)
}
