package foreign

import (
	"encoding/binary"
	"slices"
	"sort"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/parquetfs/parquetfs/internal/cache"
	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
	"github.com/parquetfs/parquetfs/internal/source/layout"
	"github.com/parquetfs/parquetfs/internal/source/names"
	"github.com/parquetfs/parquetfs/internal/store"
)

const (
	metadataName = "metadata.jsonl"
	// metadataKey is where Hugging Face's loaders look for a line's file.
	metadataKey       = "file_name"
	metadataBlockSize = 256 << 10
)

// metadata is a file with a line of JSON for each file of a table. It is written
// once to find its length, and again, block by block, as it is read.
type metadata struct {
	table *Table
	owner uint64 // of its blocks in the cache
	limit int64
	mtime time.Time

	mu     sync.Mutex
	blocks []metadataBlock // nil until measured; the last is empty and marks the end
	fault  error           // a lasting one
}

type metadataBlock struct {
	offset int64
	first  uint32 // the entry that it starts with
}

func newMetadata(t *Table) *metadata {
	return &metadata{table: t, owner: cache.NewOwner(), limit: metadataLimit(t.size()), mtime: t.modTimeOfAll()}
}

// modTimeOfAll is a time that changes whenever some shard does. That is the newest,
// unless a server's times only stand for versions, and so have no order.
func (t *Table) modTimeOfAll() time.Time {
	var times []time.Time
	for _, s := range t.sources {
		times = append(times, s.Info.ModTime)
	}
	if !slices.ContainsFunc(times, store.IsDerivedTime) {
		return t.mtime
	}
	const year = 365 * 24 * time.Hour
	var all []byte
	for _, mtime := range times {
		all = binary.LittleEndian.AppendUint64(all, uint64(mtime.UnixNano()))
	}
	return t.mtime.Add(-time.Duration(xxhash.Sum64(all) % uint64(year)))
}

func (m *metadata) measure() ([]metadataBlock, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.blocks != nil || m.fault != nil {
		return m.blocks, m.fault
	}
	blocks := []metadataBlock{{}}
	var text []byte
	for last := blocks[0]; last.first < m.table.names.Len(); blocks = append(blocks, last) {
		var err error
		text, last.first, err = m.appendBlock(text[:0], last.first)
		last.offset += int64(len(text))
		if last.offset > m.limit {
			err = corrupt.Errorf("%s: its %s would be over the limit of %d MiB; leave out %v", m.table.name, metadataName, m.limit>>20, setting.Metadata)
		}
		if isLasting(err) {
			m.fault = err
		}
		if err != nil {
			return nil, err
		}
	}
	m.blocks = blocks
	return blocks, nil
}

func (m *metadata) size() (int64, error) {
	blocks, err := m.measure()
	if err != nil {
		return 0, err
	}
	return blocks[len(blocks)-1].offset, nil
}

func (m *metadata) readAt(p []byte, off int64) (n int, err error) {
	blocks, err := m.measure()
	if err != nil {
		return 0, err
	}
	for i := sort.Search(len(blocks), func(i int) bool { return blocks[i].offset > off }); i < len(blocks) && n < len(p); i++ {
		block := blocks[i-1]
		text, err := cache.Load(m.table.env.Cache(), cache.Key{Owner: m.owner, A: int64(i)}, func() ([]byte, int64, error) {
			size := blocks[i].offset - block.offset
			text, _, err := m.appendBlock(make([]byte, 0, size), block.first)
			if err == nil && int64(len(text)) != size {
				err = corrupt.Errorf("%s: its columns have changed since %s was measured; mount it again", m.table.name, metadataName)
			}
			return text, size, err
		})
		if err != nil {
			return 0, err
		}
		n += copy(p[n:], text[off+int64(n)-block.offset:])
	}
	return n, nil
}

// lineWriter writes the lines of one file after another.
type lineWriter struct {
	payload *payload
	reader  *celltext.Reader
	fields  []metadataField
}

type metadataField struct {
	key  []byte // with the comma before it and the colon after
	node *parquet.Node
}

// appendBlock writes a block's worth of lines, and returns the next entry.
func (m *metadata) appendBlock(text []byte, number uint32) (_ []byte, next uint32, _ error) {
	var w lineWriter
	for t := m.table; number < t.names.Len() && len(text) < metadataBlockSize; number++ {
		n, err := t.node(idOf(number, -1))
		if err == nil && n.Kind == names.File && t.isShown(number, &n.Entry) {
			text, err = w.appendFile(text, t, &n)
		}
		if err != nil {
			return nil, 0, err
		}
	}
	return text, number, nil
}

func (w *lineWriter) appendFile(text []byte, t *Table, n *node) ([]byte, error) {
	p, row, err := t.findRow(&n.Entry)
	if p == nil {
		return text, err
	}
	path, err := t.names.Path(n.number)
	if err != nil {
		return nil, err
	}
	return w.appendLine(text, path, p, row)
}

func (w *lineWriter) appendLine(text []byte, path string, p *payload, row int64) (_ []byte, err error) {
	if w.payload != p {
		w.turnTo(p)
	}
	text = celltext.AppendString(append(text, `{"`+metadataKey+`":`...), []byte(path))
	for _, field := range w.fields {
		text, err = w.reader.AppendJSON(append(text, field.key...), field.node, row)
		if err != nil {
			return nil, err
		}
	}
	return append(text, "}\n"...), nil
}

func (w *lineWriter) turnTo(p *payload) {
	var omit []*parquet.Node
	for _, column := range layout.GroupsByShape(p.file.Schema()) {
		omit = append(omit, column.Node)
	}
	for _, shown := range p.file.payloads {
		omit = append(omit, shown.Node)
	}
	for _, sidecar := range p.file.layout.Sidecars {
		if sidecar.Payload != nil {
			omit = append(omit, sidecar.Node)
		}
	}
	w.payload, w.reader, w.fields = p, celltext.NewReader(p.file.File.File, p.file.Classes(), omit), nil
	top := p.file.Schema().Root()
	for _, n := range top.Children {
		key := n.Name
		if !w.reader.Shows(n) || key == metadataKey && len(p.Names) > 0 && p.Names[0] == n {
			continue
		}
		for key == metadataKey || key != n.Name && top.Child(key) != nil {
			key += "_"
		}
		w.fields = append(w.fields, metadataField{append(celltext.AppendString([]byte{','}, []byte(key)), ':'), n})
	}
}
