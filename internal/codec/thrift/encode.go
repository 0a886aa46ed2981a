package thrift

import (
	"encoding/binary"
	"reflect"
)

// Marshal encodes a struct, with its unknown fields in their places.
func Marshal[T any](from *T) []byte {
	return appendStruct(nil, reflect.ValueOf(from).Elem())
}

func appendStruct(out []byte, v reflect.Value) []byte {
	l := layoutOf(v.Type())
	unknown := *l.unknownOf(v)
	var last int16
	header := func(id int16, wire wireType) {
		if delta := int(id) - int(last); delta > 0 && delta <= 15 {
			out = append(out, byte(delta<<4)|byte(wire))
		} else {
			out = binary.AppendVarint(append(out, byte(wire)), int64(id))
		}
		last = id
	}
	keep := func(raw rawField) {
		header(raw.id, raw.wire)
		out = append(out, raw.value...)
	}
	for at, f := range l.fields {
		for ; len(unknown) > 0 && unknown[0].id < f.id; unknown = unknown[1:] {
			keep(unknown[0])
		}
		member := v.Field(f.index)
		if l.required&(1<<at) == 0 && member.IsNil() {
			continue
		}
		member = reflect.Indirect(member)
		if f.wire.isBool() {
			header(f.id, boolWire(member.Bool()))
			continue
		}
		header(f.id, f.wire)
		out = appendValue(out, member)
	}
	for _, raw := range unknown {
		keep(raw)
	}
	return append(out, byte(wireStop))
}

func boolWire(b bool) wireType {
	if b {
		return wireTrue
	}
	return wireFalse
}

func appendValue(out []byte, v reflect.Value) []byte {
	switch wireOf(v.Type()) {
	case wireTrue:
		return append(out, byte(boolWire(v.Bool())))
	case wireByte:
		return append(out, byte(v.Int()))
	case wireBinary:
		out = binary.AppendUvarint(out, uint64(v.Len()))
		if v.Kind() == reflect.String {
			return append(out, v.String()...)
		}
		return append(out, v.Bytes()...)
	case wireStruct:
		return appendStruct(out, v)
	case wireList:
		out = append(out, byte(min(v.Len(), 15)<<4)|byte(wireOf(v.Type().Elem())))
		if v.Len() >= 15 {
			out = binary.AppendUvarint(out, uint64(v.Len()))
		}
		for i := range v.Len() {
			out = appendValue(out, v.Index(i))
		}
		return out
	default:
		return binary.AppendVarint(out, v.Int())
	}
}
