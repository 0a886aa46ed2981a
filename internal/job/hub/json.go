package hub

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/parquetfs/parquetfs/internal/source/celltext"
)

// maxNesting leaves room below Parquet's limit, where each list takes two levels.
const maxNesting = 24

// readJSONLines gives visit the object on each line.
func readJSONLines(path string, visit func(line int, row value) error) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	lines := bufio.NewScanner(newLineReader(f))
	lines.Buffer(nil, maxText)
	number := 1
	for ; lines.Scan(); number++ {
		if strings.TrimSpace(lines.Text()) == "" {
			continue
		}
		v, err := parseJSON(lines.Text(), true)
		switch {
		case err != nil:
			err = fmt.Errorf("%w (JSON Lines has one whole object on each line)", err)
		case v.kind != record:
			err = fmt.Errorf("it holds %s; put one JSON object on each line", v.kind)
		default:
			err = visit(number, v)
		}
		if err != nil {
			return atLine(path, number, err)
		}
	}
	err = lines.Err()
	if errors.Is(err, bufio.ErrTooLong) {
		return atLine(path, number, errTooLong)
	}
	return err
}

func atLine(path string, line int, err error) error {
	return fmt.Errorf("%s, line %d: %w", path, line, err)
}

// Python writes NaN and Infinity, and Arrow reads them, though they are not JSON.
// They are parsed as numbers that nobody would write.
var (
	stringOrNotFinite = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|NaN|Infinity`)
	asNumbers         = map[string]string{"NaN": "0e99999", "Infinity": "1e99999"}
)

// parseJSON keeps the order of keys. With dates, it reads a string as Arrow does.
func parseJSON(source string, dates bool) (value, error) {
	if !utf8.ValidString(source) {
		return value{}, errNotUTF8
	}
	if strings.Contains(source, "NaN") || strings.Contains(source, "Infinity") {
		source = stringOrNotFinite.ReplaceAllStringFunc(source, func(token string) string { return cmp.Or(asNumbers[token], token) })
	}
	if err := json.Unmarshal([]byte(source), new(json.RawMessage)); err != nil {
		return value{}, fmt.Errorf("it is not JSON: %w; correct it", err)
	}
	decoder := json.NewDecoder(strings.NewReader(source))
	decoder.UseNumber()
	return decodeJSON(decoder, dates, 0)
}

func decodeJSON(decoder *json.Decoder, dates bool, depth int) (v value, err error) {
	token, err := decoder.Token()
	switch token := token.(type) {
	case bool:
		return truth(token), nil
	case string:
		if when, isDate := parseDate(token); dates && isDate {
			return value{kind: timestamp, whole: when.UnixMilli(), text: token}, nil
		}
		return value{kind: text, text: token}, nil
	case json.Number:
		if whole, err := token.Int64(); err == nil {
			return value{kind: integer, whole: whole, text: token.String()}, nil
		}
		if !strings.ContainsAny(token.String(), ".eE") {
			return value{kind: longInteger, text: token.String()}, nil
		}
		v.kind, v.real = float, math.NaN()
		if token.String() != asNumbers["NaN"] {
			v.real, _ = token.Float64() // too large a one is infinite
		}
	case json.Delim:
		if depth == maxNesting {
			return v, fmt.Errorf("it is nested deeper than the limit of %d; flatten it", maxNesting)
		}
		return decodeItems(decoder, token == '{', dates, depth+1)
	}
	return v, err
}

func decodeItems(decoder *json.Decoder, keyed, dates bool, depth int) (v value, err error) {
	v.kind = list
	if keyed {
		v.kind = record
	}
	for decoder.More() {
		var key value
		if keyed {
			key, err = decodeJSON(decoder, false, depth)
			if err != nil {
				return v, err
			}
		}
		item, err := decodeJSON(decoder, dates, depth)
		if err != nil {
			return v, err
		}
		v.items = append(v.items, item.named(key.text))
	}
	_, err = decoder.Token()
	return v, err
}

func truth(is bool) value {
	if is {
		return value{kind: boolean, whole: 1}
	}
	return value{kind: boolean}
}

// parseDate takes ISO 8601 down to whole seconds.
func parseDate(s string) (time.Time, bool) {
	if len(s) < len(time.DateOnly) || len(s) > len(time.RFC3339) || s[4] != '-' || strings.ContainsAny(s, ".,") {
		return time.Time{}, false
	}
	when, err := celltext.ParseTime(s)
	return when, err == nil
}
