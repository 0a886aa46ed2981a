package overlay

import (
	"encoding/binary"
	"errors"
	"math"
	"time"

	"github.com/parquetfs/parquetfs/internal/view"
)

// op is a kind of record. The numbers are part of the format.
type op uint8

const (
	// opBind gives a number to the entry called name in dir. Numbers hold for one
	// segment, where the root is 1. So a segment depends on the tree as it was
	// when the segment began, and not on which version of the table holds that.
	opBind   op = 1
	opCreate op = 2 // name in dir, with mode, uid and gid; value is a link's target
	opDetach op = 3 // take out of its directory; for good, unless opAttach follows
	opAttach op = 4 // put a detached entry at name in dir
	opAttr   op = 5 // set mode, uid, gid, the modification time, and the length to offset
	opXattrs op = 6 // value holds all the extended attributes
	opWrite  op = 7 // the frame's data goes at offset

	// These came with format 2. A number stands for a file, whichever of its names it
	// was bound by, so one of several names is only ever linked and unlinked.
	opLink   op = 8  // give it the further name in dir; offset is its view.Attr.Link
	opUnlink op = 9  // take the name in dir from it, which is not its last
	opPunch  op = 10 // make a hole at offset; value is its length, as a varint

	// This came with format 3. It gives the number to the entry that the table has as name
	// in dir, which has been detached, and puts it back as the table has it.
	opRestore op = 11
)

// record is one step of an edit. Every kind has the same fields, stored in this
// order as varints and as strings with a varint length. Unused ones are zero.
type record struct {
	op             op
	node, dir      view.ID
	mode, uid, gid uint32
	offset         int64
	time           time.Time // seconds and nanoseconds
	name, value    string
}

var errRecord = errors.New("a record is malformed")

func appendString(b []byte, s string) []byte {
	return append(binary.AppendUvarint(b, uint64(len(s))), s...)
}

func (r record) append(b []byte) []byte {
	var sec, nsec uint64
	if r.op != opBind && r.op != opXattrs {
		sec, nsec = uint64(r.time.Unix()), uint64(r.time.Nanosecond())
	}
	for _, field := range [...]uint64{
		uint64(r.op), uint64(r.node), uint64(r.dir), uint64(r.mode), uint64(r.uid), uint64(r.gid), uint64(r.offset), sec, nsec,
	} {
		b = binary.AppendUvarint(b, field)
	}
	return appendString(appendString(b, r.name), r.value)
}

// parser reads fields until one is bad, and zeros from then on.
type parser struct {
	rest []byte
	err  error
}

func (p *parser) number(limit uint64) uint64 {
	v, n := binary.Uvarint(p.rest)
	if n <= 0 || v > limit {
		p.rest, p.err = nil, errRecord
		return 0
	}
	p.rest = p.rest[n:]
	return v
}

func (p *parser) text() string {
	n := p.number(math.MaxInt32)
	if n > uint64(len(p.rest)) {
		p.rest, p.err = nil, errRecord
		return ""
	}
	s := string(p.rest[:n])
	p.rest = p.rest[n:]
	return s
}

func (p *parser) record() record {
	return record{
		op:     op(p.number(uint64(opRestore))),
		node:   view.ID(p.number(math.MaxInt64)),
		dir:    view.ID(p.number(math.MaxInt64)),
		mode:   uint32(p.number(math.MaxUint16)),
		uid:    uint32(p.number(math.MaxUint32)),
		gid:    uint32(p.number(math.MaxUint32)),
		offset: int64(p.number(math.MaxInt64)),
		time:   storable(time.Unix(int64(p.number(math.MaxUint64)), int64(p.number(1e9-1)))),
		name:   p.text(),
		value:  p.text(),
	}
}

func encodeXattrs(xattrs []view.Xattr) string {
	var b []byte
	for _, x := range xattrs {
		b = appendString(appendString(b, x.Name), string(x.Value))
	}
	return string(b)
}

func decodeXattrs(encoded string) ([]view.Xattr, error) {
	var xattrs []view.Xattr
	p := parser{rest: []byte(encoded)}
	for len(p.rest) > 0 {
		xattrs = append(xattrs, view.Xattr{Name: p.text(), Value: []byte(p.text())})
	}
	return xattrs, p.err
}
