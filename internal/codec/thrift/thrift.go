// Package thrift reads and writes Thrift's compact protocol, for structs whose
// fields are tagged `thrift:"3"` or `thrift:"3,required"`.
//
// A field that is not required is a pointer or a slice, and nil when absent.
// Every struct has a field of type Unknown, which keeps what the struct does not
// model as raw bytes, so that metadata from a newer writer survives a rewrite.
//
// Input is never trusted: each length is checked against the bytes that are
// left, and depth and decoded size are limited.
package thrift

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"sync"
)

// wireType is the compact protocol's code for a type.
type wireType byte

const (
	wireStop wireType = iota
	wireTrue
	wireFalse
	wireByte
	wireI16
	wireI32
	wireI64
	wireDouble
	wireBinary
	wireList
	wireSet
	wireMap
	wireStruct
	wireUUID
)

func (w wireType) isBool() bool { return w == wireTrue || w == wireFalse }

// Unknown holds the fields that a struct does not model.
type Unknown []rawField

type rawField struct {
	id    int16
	wire  wireType
	value []byte
}

// layout is how one Go type is stored.
type layout struct {
	of   reflect.Type
	kind reflect.Kind
	size uintptr
	wire wireType
	// element is what a pointer or a list holds.
	element *layout

	// The rest is for a struct.
	fields   []field // by id
	required uint64  // a bit for each position in fields
	unknown  reflect.StructField
}

type field struct {
	*layout
	id    int16
	index int
	name  string
}

var layouts sync.Map // reflect.Type to *layout

func layoutOf(t reflect.Type) *layout {
	if known, ok := layouts.Load(t); ok {
		return known.(*layout)
	}
	l := &layout{of: t, kind: t.Kind(), size: t.Size(), wire: wireOf(t)}
	if l.kind == reflect.Pointer || l.wire == wireList {
		l.element = layoutOf(t.Elem())
	} else if l.kind == reflect.Struct {
		l.addFields()
	}
	layouts.Store(t, l)
	return l
}

func (l *layout) addFields() {
	for i := range l.of.NumField() {
		f := l.of.Field(i)
		if f.Type == reflect.TypeFor[Unknown]() {
			l.unknown = f
			continue
		}
		number, flag, _ := strings.Cut(f.Tag.Get("thrift"), ",")
		id, err := strconv.ParseInt(number, 10, 16)
		if err != nil || len(l.fields) > 0 && l.fields[len(l.fields)-1].id >= int16(id) {
			panic(fmt.Sprintf("thrift: %s.%s needs a tag with an id above the one before", l.of.Name(), f.Name))
		}
		if flag == "required" {
			l.required |= 1 << len(l.fields)
		}
		l.fields = append(l.fields, field{layout: layoutOf(f.Type), id: int16(id), index: i, name: f.Name})
	}
	if l.unknown.Type == nil {
		panic(fmt.Sprintf("thrift: %s needs a field of type Unknown", l.of.Name()))
	}
}

// unknownOf returns the Unknown of a struct that has this layout.
func (l *layout) unknownOf(v reflect.Value) *Unknown {
	return v.FieldByIndex(l.unknown.Index).Addr().Interface().(*Unknown)
}

// find returns the position of the field with this id and type, or -1. As in Thrift
// itself, a known id with another type is an unknown field. Fields mostly come in
// order, so likely is tried first.
func (l *layout) find(id int16, wire wireType, likely int) int {
	if likely >= len(l.fields) || l.fields[likely].id > id {
		likely = 0
	}
	for at := likely; at < len(l.fields) && l.fields[at].id <= id; at++ {
		if f := &l.fields[at]; f.id == id && f.wire.accepts(wire) {
			return at
		}
	}
	return -1
}

func (w wireType) accepts(found wireType) bool {
	return w == found || w.isBool() && found.isBool()
}

func wireOf(t reflect.Type) wireType {
	switch t.Kind() {
	case reflect.Pointer:
		return wireOf(t.Elem())
	case reflect.Bool:
		return wireTrue
	case reflect.Int8:
		return wireByte
	case reflect.Int16:
		return wireI16
	case reflect.Int32:
		return wireI32
	case reflect.Int64:
		return wireI64
	case reflect.String:
		return wireBinary
	case reflect.Struct:
		return wireStruct
	case reflect.Slice:
		if t.Elem().Kind() == reflect.Uint8 {
			return wireBinary
		}
		return wireList
	}
	panic("thrift: no wire type for " + t.String())
}
