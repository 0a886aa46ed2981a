package card

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
)

// The footer keys of a shard that hold its features. The second has them inside
// an Arrow schema, and is the one that pyarrow believes.
const (
	FooterKey = "huggingface"
	ArrowKey  = "ARROW:schema"
)

// WithClasses gives a top-level ClassLabel other names in a value of FooterKey,
// and changes no other byte.
func WithClasses(footer, column string, names []string) (string, error) {
	start, end := span(footer, "info", "features", column, "names")
	if end == 0 {
		return "", errFeatures
	}
	list, _ := json.Marshal(names) // strings cannot fail
	footer = footer[:start] + string(list) + footer[end:]
	if start, end := span(footer, "info", "features", column, "num_classes"); end > 0 {
		footer = footer[:start] + strconv.Itoa(len(names)) + footer[end:]
	}
	return footer, nil
}

// span finds the value that some keys lead to in JSON. end is 0 if there is none.
func span(text string, keys ...string) (start, end int) {
	if len(keys) == 0 {
		return 0, len(text)
	}
	decoder := json.NewDecoder(bytes.NewReader([]byte(text)))
	if token, _ := decoder.Token(); token != json.Delim('{') {
		return 0, 0
	}
	for decoder.More() {
		var value json.RawMessage
		key, err := decoder.Token()
		if err != nil || decoder.Decode(&value) != nil {
			break
		}
		if key == keys[0] {
			if start, end = span(string(value), keys[1:]...); end == 0 {
				break
			}
			at := int(decoder.InputOffset()) - len(value)
			return at + start, at + end
		}
	}
	return 0, 0
}

var errArrow = errors.New("its " + ArrowKey + " is not valid")

// WithFooter replaces the copy of FooterKey in a value of ArrowKey, if it has one.
//
// That value is a length and a FlatBuffer, in Base64. An offset there may point
// any way ahead, so the new text goes at the end and the rest stays in place.
func WithFooter(arrow, footer string) (string, error) {
	const messageHeader, schemaMetadata, pairKey, pairValue = 2, 2, 0, 1
	data, err := base64.StdEncoding.DecodeString(arrow)
	if err != nil || len(data) < 8 {
		return "", errArrow
	}
	prefix := 4
	if binary.LittleEndian.Uint32(data) == 0xFFFFFFFF {
		prefix = 8
	}
	b := &flatBuffer{data: data[prefix:]}
	list := b.field(b.follow(b.field(b.follow(0), messageHeader)), schemaMetadata)
	if list != 0 {
		list = b.follow(list)
	}
	for i := int64(0); list != 0 && b.err == nil && i < b.number(list, 4); i++ {
		pair := b.follow(list + 4 + 4*i)
		key, value := b.follow(b.field(pair, pairKey)), b.field(pair, pairValue)
		if string(b.bytes(key+4, b.number(key, 4))) != FooterKey || value == 0 || b.bytes(value, 4) == nil {
			continue
		}
		padded := func(data []byte) []byte { return append(data, make([]byte, 8-len(data)%8)...) }
		out := padded(slices.Clone(b.data))
		binary.LittleEndian.PutUint32(out[value:], uint32(int64(len(out))-value))
		out = padded(append(binary.LittleEndian.AppendUint32(out, uint32(len(footer))), footer...))
		binary.LittleEndian.PutUint32(data[prefix-4:], uint32(len(out)))
		return base64.StdEncoding.EncodeToString(slices.Concat(data[:prefix], out)), nil
	}
	return arrow, b.err
}

// flatBuffer reads zeros, and sets err, outside its data.
type flatBuffer struct {
	data []byte
	err  error
}

func (b *flatBuffer) bytes(at, size int64) []byte {
	if at < 0 || at+size > int64(len(b.data)) {
		b.err = errArrow
		return nil
	}
	return b.data[at : at+size]
}

func (b *flatBuffer) number(at, size int64) (n int64) {
	for i, part := range b.bytes(at, size) {
		n |= int64(part) << (8 * i)
	}
	return n
}

func (b *flatBuffer) follow(at int64) int64 { return at + b.number(at, 4) }

// field returns where a field of a table is, or 0 if it is left out.
func (b *flatBuffer) field(table, index int64) int64 {
	layout, slot := table-int64(int32(b.number(table, 4))), 4+2*index
	if slot >= b.number(layout, 2) || b.number(layout+slot, 2) == 0 {
		return 0
	}
	return table + b.number(layout+slot, 2)
}
