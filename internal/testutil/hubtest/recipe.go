package hubtest

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"net/http"
	"time"

	"github.com/parquetfs/parquetfs/internal/store/hub/xet"
)

// record is the unit of a recipe, which Xet calls a shard.
type record struct {
	Hash    xet.Hash
	Numbers [4]uint32
}

var (
	recipeTag    = xet.Hash([]byte("HFRepoMetaData\x00\x55\x69\x67\x45\x6a\x7b\x81\x57\x83\xa5\xbd\xd9\x5c\xcd\xd1\x4a\xa9"))
	endOfSection = record{Hash: xet.Hash(bytes.Repeat([]byte{0xff}, 32))}
)

// records is what is left of a recipe.
type records []record

// take gives zeros past the end, which no check accepts.
func (r *records) take() (first record) {
	if len(*r) > 0 {
		first, *r = (*r)[0], (*r)[1:]
	}
	return first
}

type uploadedFile struct {
	hash  xet.Hash
	data  []byte
	terms []term
}

func (h *Hub) putRecipe(c *call) *refusal {
	rest := make(records, len(c.body)/binary.Size(record{}))
	n, err := binary.Decode(c.body, binary.LittleEndian, []record(rest))
	if err != nil || n != len(c.body) || rest.take() != (record{recipeTag, [4]uint32{2}}) {
		return badRequest("The shard's header is wrong")
	}
	var files []uploadedFile
	for heading := rest.take(); heading != endOfSection; heading = rest.take() {
		f, refused := h.checkFile(heading, &rest)
		if refused != nil {
			return refused
		}
		files = append(files, f)
	}
	var xorbs []*xorb
	for heading := rest.take(); heading != endOfSection; heading = rest.take() {
		x := h.xet.xorbs[heading.Hash]
		if x == nil || !x.isListedIn(heading, &rest) {
			return badRequest("The shard lists a xorb that was not uploaded, or has other chunks")
		}
		xorbs = append(xorbs, x)
	}
	if len(rest) > 0 {
		return badRequest("The shard goes on after its end")
	}
	for _, f := range files {
		h.register(f.hash, f.data, f.terms, xorbs)
	}
	reply(c.w, object{"result": 1})
	return nil
}

func (h *Hub) checkFile(heading record, rest *records) (f uploadedFile, refused *refusal) {
	if heading.Numbers[0] != 0xC0000000 {
		return f, badRequest("A file lacks its verification hashes or its SHA-256")
	}
	for range heading.Numbers[1] {
		r := rest.take()
		t := term{h.xet.xorbs[r.Hash], int(r.Numbers[2]), int(r.Numbers[3])}
		if t.xorb == nil || t.start >= t.end || t.end > len(t.xorb.chunks) || t.size() != int(r.Numbers[1]) {
			return f, badRequest("A term is not in a xorb that was uploaded")
		}
		f.terms = append(f.terms, t)
	}
	var chunks []xet.Chunk
	var pieces [][]byte
	for _, t := range f.terms {
		if rest.take() != (record{Hash: xet.VerificationHash(t.xorb.chunks[t.start:t.end])}) {
			return f, badRequest("A verification hash is wrong")
		}
		chunks = append(chunks, t.xorb.chunks[t.start:t.end]...)
		pieces = append(pieces, t.xorb.plain[t.start:t.end]...)
	}
	f.hash, f.data = xet.FileHash(chunks), bytes.Join(pieces, nil)
	// The SHA-256 is stored so that it reads right as a Xet hash.
	if f.hash != heading.Hash || rest.take().Hash.String() != sha256Of(f.data) {
		return f, badRequest("A file's hash or SHA-256 is wrong")
	}
	return f, nil
}

// listing is the xorb's records, with its chunks' hashes passed through a function.
func (x *xorb) listing(conceal func(xet.Hash) xet.Hash) records {
	listed := records{{x.hash, [4]uint32{0, uint32(len(x.chunks))}}}
	for _, c := range x.chunks {
		offset := listed[0].Numbers[2]
		listed = append(listed, record{conceal(c.Hash), [4]uint32{offset, uint32(c.Size)}})
		listed[0].Numbers[2] += uint32(c.Size)
	}
	return listed
}

// isListedIn ignores a xorb's stored length and a chunk's flags, which are only hints.
func (x *xorb) isListedIn(heading record, rest *records) bool {
	want := x.listing(func(h xet.Hash) xet.Hash { return h })
	heading.Numbers[3] = 0
	if heading != want.take() {
		return false
	}
	for _, chunk := range want {
		got := rest.take()
		got.Numbers[2] = 0
		if got != chunk {
			return false
		}
	}
	return true
}

func (h *Hub) findChunk(c *call) *refusal {
	xorbs := h.xet.indexed[c.hash()]
	if xorbs == nil || h.settings.NoChunkIndex {
		return &refusal{http.StatusNotFound, "", "No such chunk"}
	}
	var footer struct {
		Version, FilesAt, XorbsAt uint64
		Lookups                   [3]struct{ At, Entries uint64 }
		Key                       xet.Hash
		Created, Expires          int64
		_                         [72]byte
		FooterAt                  uint64
	}
	_, _ = rand.Read(footer.Key[:])
	all := records{{recipeTag, [4]uint32{2, 0, uint32(binary.Size(footer))}}, endOfSection}
	for _, x := range xorbs {
		all = append(all, x.listing(func(h xet.Hash) xet.Hash { return xet.Keyed(footer.Key, h[:]) })...)
	}
	all = append(all, endOfSection)
	footer.Version, footer.FilesAt, footer.XorbsAt, footer.FooterAt = 1, 48, 96, uint64(binary.Size(all))
	for i := range footer.Lookups {
		footer.Lookups[i].At = footer.FooterAt
	}
	footer.Created, footer.Expires = time.Now().Unix(), time.Now().Add(24*time.Hour).Unix()
	_ = binary.Write(c.w, binary.LittleEndian, all)
	_ = binary.Write(c.w, binary.LittleEndian, footer)
	return nil
}
