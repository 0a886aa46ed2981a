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
	"github.com/parquetfs/parquetfs/internal/source/celltext"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/parquet"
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
	table   *table
	entries int    // of the table
	owner   uint64 // of its blocks in the cache
	limit   int64
	mtime   time.Time

	mu     sync.Mutex
	blocks []metadataBlock // nil until measured; the last is empty and marks the end
	fault  error           // a lasting one
}

type metadataBlock struct {
	offset int64
	first  int // the entry that it starts with
}

// newMetadata takes the size of all the shards, and the time of each.
func (t *table) newMetadata(size int64, times []time.Time) *metadata {
	return &metadata{table: t, owner: cache.NewOwner(), limit: metadataLimit(size), mtime: t.modTimeOfAll(times)}
}

// modTimeOfAll is a time that changes whenever some shard does. That is the newest,
// unless a server's times only stand for versions, and so have no order.
func (t *table) modTimeOfAll(times []time.Time) time.Time {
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
	w := lineWriter{table: m.table}
	blocks := []metadataBlock{{}}
	var text []byte
	for last := blocks[0]; last.first < m.entries; blocks = append(blocks, last) {
		var err error
		text, last.first, err = w.appendBlock(text[:0], last.first)
		if last.offset += int64(len(text)); last.offset > m.limit {
			err = corrupt.Errorf("%s: its %s would be over the limit of %d MiB; leave out --metadata", m.table.name, metadataName, m.limit>>20)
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
			w := lineWriter{table: m.table}
			size := blocks[i].offset - block.offset
			text, _, err := w.appendBlock(make([]byte, 0, size), block.first)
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
	table   *table
	payload *payload
	reader  *celltext.Reader
	fields  []metadataField
}

type metadataField struct {
	key  []byte // with the comma before it and the colon after
	node *parquet.Node
}

// appendBlock writes a block's worth of lines, and returns the next entry.
func (w *lineWriter) appendBlock(text []byte, i int) (_ []byte, next int, err error) {
	for ; i < w.table.metadata.entries && len(text) < metadataBlockSize; i++ {
		e, _, err := w.table.locate(idOf(uint32(i)))
		if err == nil && e.kind == regular && e.flags&hidden == 0 {
			text, err = w.appendLine(text, uint32(i))
		}
		if err != nil {
			return nil, 0, err
		}
	}
	return text, i, nil
}

func (w *lineWriter) appendLine(text []byte, i uint32) ([]byte, error) {
	e, g, err := w.table.locate(idOf(i))
	if err != nil {
		return nil, err
	}
	path, err := w.table.Path(idOf(i))
	if err != nil {
		return nil, err
	}
	if w.payload != g.payload {
		w.turnTo(g.payload)
	}
	text = celltext.AppendString(append(text, `{"`+metadataKey+`":`...), []byte(path))
	for _, field := range w.fields {
		if text, err = w.reader.AppendJSON(append(text, field.key...), field.node, g.rowOf(int(e.slot))); err != nil {
			return nil, err
		}
	}
	return append(text, "}\n"...), nil
}

func (w *lineWriter) turnTo(p *payload) {
	var omit []*parquet.Node
	for _, column := range slices.Concat(p.file.columns, groupsByShape(p.file.Schema())) {
		omit = append(omit, column.Node)
	}
	for _, sidecar := range p.file.sidecars {
		if sidecar.payload != nil {
			omit = append(omit, sidecar.node)
		}
	}
	w.payload, w.reader, w.fields = p, celltext.NewReader(p.file.File.File, p.file.classes(), omit), nil
	top := p.file.Schema().Root()
	for _, n := range top.Children {
		key := n.Name
		if !w.reader.Shows(n) || key == metadataKey && len(p.names) > 0 && p.names[0] == n {
			continue
		}
		for key == metadataKey || key != n.Name && top.Child(key) != nil {
			key += "_"
		}
		w.fields = append(w.fields, metadataField{append(celltext.AppendString([]byte{','}, []byte(key)), ':'), n})
	}
}
