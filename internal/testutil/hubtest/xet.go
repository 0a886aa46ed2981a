package hubtest

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/pierrec/lz4/v4"

	"github.com/parquetfs/parquetfs/internal/store/hub/xet"
	"github.com/parquetfs/parquetfs/internal/testutil"
)

const (
	maxXetBody    = 64 << 20
	maxXorbChunks = 8192
	maxChunkSize  = 128 << 10
)

type xetState struct {
	xorbs   map[xet.Hash]*xorb
	files   map[xet.Hash][]term
	indexed map[xet.Hash][]*xorb // by a chunk that may be asked about
}

func newXetState() xetState {
	return xetState{map[xet.Hash]*xorb{}, map[xet.Hash][]term{}, map[xet.Hash][]*xorb{}}
}

type xorb struct {
	hash   xet.Hash
	chunks []xet.Chunk
	plain  [][]byte
	stored []byte
	ends   []int // of each chunk in stored, after a first 0
}

type term struct {
	xorb       *xorb
	start, end int
}

func (t term) size() (size int) {
	for _, data := range t.xorb.plain[t.start:t.end] {
		size += len(data)
	}
	return size
}

func (h *Hub) xetRoutes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST /v1/xorbs/default/{hash}", h.handle(h.admitXet, h.putXorb))
	mux.Handle("POST /v1/shards", h.handle(h.admitXet, h.putRecipe))
	mux.Handle("GET /v1/chunks/default/{hash}", h.handle(h.admitXet, h.findChunk))
	mux.Handle("GET /v1/reconstructions/{hash}", h.handle(h.admitXet, h.reconstruct))
	return mux
}

func (h *Hub) xetToken(scope string) string { return fmt.Sprint("xet_secret_", scope, h.era) }

func (h *Hub) grantXet(scope string) step {
	return func(c *call) *refusal {
		if h.settings.NoXet && scope == "write" {
			return &refusal{http.StatusNotFound, "", "Xet is not enabled for this repository"}
		}
		expires := time.Now().Add(15 * time.Minute).Unix()
		c.w.Header().Set("X-Xet-Cas-Url", h.cas)
		c.w.Header().Set("X-Xet-Access-Token", h.xetToken(scope))
		c.w.Header().Set("X-Xet-Token-Expiration", strconv.FormatInt(expires, 10))
		reply(c.w, object{"casUrl": h.cas, "accessToken": h.xetToken(scope), "exp": expires})
		return nil
	}
}

func (h *Hub) admitXet(c *call) *refusal {
	h.countUpload(c)
	switch {
	case c.token != h.xetToken("write") && c.token != h.xetToken("read"):
		return &refusal{http.StatusUnauthorized, "", "The token has expired"}
	case c.Method == http.MethodPost && c.token != h.xetToken("write"):
		return &refusal{http.StatusForbidden, "", "The token may only read"}
	case len(c.body) > maxXetBody:
		return badRequest("The body is too large")
	}
	return nil
}

// hash is the one in the call's path, or zero.
func (c *call) hash() xet.Hash {
	hash, _ := xet.ParseHash(c.PathValue("hash"))
	return hash
}

func (h *Hub) putXorb(c *call) *refusal {
	x := decodeXorb(c.body)
	if x == nil || x.hash != c.hash() {
		return badRequest("The xorb is malformed, or has another hash")
	}
	isNew := h.xet.xorbs[x.hash] == nil
	if isNew {
		h.xet.xorbs[x.hash] = x
	}
	reply(c.w, object{"was_inserted": isNew})
	return nil
}

// decodeXorb returns nil for one that is malformed.
func decodeXorb(stored []byte) *xorb {
	x := &xorb{stored: stored, ends: []int{0}}
	for rest := stored; len(rest) > 0; {
		if len(rest) < 8 || rest[0] != 0 {
			return nil
		}
		storedSize, plainSize := int(binary.LittleEndian.Uint32(rest)>>8), int(binary.LittleEndian.Uint32(rest[4:])>>8)
		if storedSize > len(rest)-8 || plainSize == 0 || plainSize > maxChunkSize {
			return nil
		}
		plain := expand(rest[4], rest[8:8+storedSize])
		if len(plain) != plainSize {
			return nil
		}
		rest = rest[8+storedSize:]
		x.chunks = append(x.chunks, xet.NewChunk(plain))
		x.plain = append(x.plain, plain)
		x.ends = append(x.ends, len(stored)-len(rest))
	}
	if len(x.chunks) == 0 || len(x.chunks) > maxXorbChunks {
		return nil
	}
	x.hash = xet.XorbHash(x.chunks)
	return x
}

// expand undoes a scheme: 0 for none, 1 for LZ4, and 2 for LZ4 of every fourth byte in turn.
func expand(scheme byte, stored []byte) []byte {
	if scheme == 0 {
		return stored
	}
	grouped, err := io.ReadAll(lz4.NewReader(bytes.NewReader(stored)))
	if err != nil || scheme > 2 {
		return nil
	}
	if scheme == 1 {
		return grouped
	}
	plain := make([]byte, len(grouped))
	for group := range 4 {
		for i := group; i < len(plain); i += 4 {
			plain[i], grouped = grouped[0], grouped[1:]
		}
	}
	return plain
}

// keepInXet stores a file as its first upload would.
func (h *Hub) keepInXet(data []byte) *blob {
	chunks := testutil.Must(xet.Split(context.Background(), bytes.NewReader(data)))
	var terms []term
	var xorbs []*xorb
	rest := data
	for batch := range slices.Chunk(chunks, maxXetBody/maxChunkSize-1) {
		var stored []byte
		for _, c := range batch {
			size := binary.LittleEndian.AppendUint32(nil, uint32(c.Size)<<8)
			stored = append(append(append(stored, size...), size...), rest[:c.Size]...)
			rest = rest[c.Size:]
		}
		x := decodeXorb(stored)
		h.xet.xorbs[x.hash] = x
		xorbs = append(xorbs, x)
		terms = append(terms, term{x, 0, len(batch)})
	}
	return h.register(xet.FileHash(chunks), data, terms, xorbs)
}

// register makes a file known, and lets its sample of chunks lead to the xorbs that came with it.
func (h *Hub) register(hash xet.Hash, data []byte, terms []term, xorbs []*xorb) *blob {
	h.xet.files[hash] = terms
	for _, x := range xorbs {
		for _, c := range x.chunks {
			if c.IsIndexed() || len(terms) > 0 && c == terms[0].xorb.chunks[terms[0].start] {
				h.xet.indexed[c.Hash] = xorbs
			}
		}
	}
	b := &blob{data, sha256Of(data), hash.String()}
	h.blobs[b.sha256] = b
	return b
}

func (h *Hub) reconstruct(c *call) *refusal {
	terms, found := h.xet.files[c.hash()]
	if !found {
		return &refusal{http.StatusNotFound, "", "No such file"}
	}
	first, last := 0, 1<<62
	if byteRange := c.Header.Get("Range"); byteRange != "" {
		if _, err := fmt.Sscanf(byteRange, "bytes=%d-%d", &first, &last); err != nil {
			return badRequest("Invalid range")
		}
	}
	listed, fetches, offset, skipped := []object{}, map[string][]object{}, 0, 0
	for _, t := range terms {
		start := offset
		offset += t.size()
		if offset <= first || start > last {
			continue
		}
		if len(listed) == 0 {
			skipped = first - start
		}
		hash, chunks := t.xorb.hash.String(), object{"start": t.start, "end": t.end}
		listed = append(listed, object{"hash": hash, "unpacked_length": t.size(), "range": chunks})
		fetches[hash] = append(fetches[hash], object{"range": chunks, "url": h.signedURL("GET", "/xorbs/"+hash, ""),
			"url_range": object{"start": t.xorb.ends[t.start], "end": t.xorb.ends[t.end] - 1}})
	}
	if first > 0 && first >= offset {
		return &refusal{http.StatusRequestedRangeNotSatisfiable, "", "The range starts past the file's end"}
	}
	reply(c.w, object{"offset_into_first_range": skipped, "terms": listed, "fetch_info": fetches})
	return nil
}

func (h *Hub) sendXorb(c *call) *refusal {
	h.send(c, h.xet.xorbs[c.hash()].stored)
	return nil
}
