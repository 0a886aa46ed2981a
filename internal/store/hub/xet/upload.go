// Package xet uploads files to the Hugging Face Hub's storage, and sends only the
// bytes that it does not have yet.
//
// A file is cut into chunks of about 64 KiB, at places that its content decides, so
// an edit changes only the chunks around it. New chunks are sent in batches called
// xorbs. A recipe then lists the file's terms: runs of chunks, in old xorbs and new.
//
//	old file   [ a b c d e ]    xorb X: a b c d e
//	new file   [ a b q d e ]    xorb Y: q           recipe: X[0:2] Y[0:1] X[3:5]
//
// An Uploader finds the chunks that are stored in three ways: from the recipe of the
// version that a file replaces, by asking the service about a sample of them, and from
// its own earlier uploads. It keeps hashes in memory, and never the files' bytes.
package xet

import (
	"bytes"
	"context"
	"encoding/json"
	"io"

	"golang.org/x/sync/errgroup"
)

const parallelXorbs = 4

// Uploader uploads files, one at a time.
type Uploader struct {
	service *service
	stored  index
}

// NewUploader makes its requests through send, with the tokens that authorize gives.
func NewUploader(send Send, authorize func(context.Context) (Token, error)) *Uploader {
	return &Uploader{&service{send: send, authorize: authorize}, index{}}
}

// File is what to upload.
type File struct {
	Content *io.SectionReader
	SHA256  [32]byte
	// Old is the stored file that it replaces, and OldHash its Xet hash. Old may be nil.
	Old     *io.SectionReader
	OldHash Hash
}

// Upload stores a file, so that a commit can name it by its SHA-256.
func (u *Uploader) Upload(ctx context.Context, f File) error {
	if u.stored.size() > maxRemembered {
		clear(u.stored)
	}
	if f.Old != nil {
		if err := u.learn(ctx, f.OldHash, f.Old); err != nil {
			return err
		}
	}
	chunks, err := Split(ctx, fromStart(f.Content))
	if err != nil {
		return err
	}
	if err := u.askAbout(ctx, chunks); err != nil {
		return err
	}
	r, added := plan(chunks, u.stored)
	r.sha256 = f.SHA256
	if err := u.sendXorbs(ctx, r.xorbs, f.Content); err != nil {
		return err
	}
	encoded := r.encode()
	open := func() io.Reader { return bytes.NewReader(encoded) }
	if err := u.service.post(ctx, "/v1/shards", open, int64(len(encoded))); err != nil {
		return err
	}
	u.stored.add(Hash{}, added)
	return nil
}

func fromStart(file *io.SectionReader) io.Reader { return io.NewSectionReader(file, 0, file.Size()) }

// learn notes where the chunks of a stored file are. The service tells only its terms,
// so the chunks' hashes come from its bytes.
func (u *Uploader) learn(ctx context.Context, hash Hash, file *io.SectionReader) error {
	answer, err := u.service.get(ctx, "/v1/reconstructions/"+hash.String())
	if err != nil {
		return err
	}
	var reconstruction struct{ Terms []storedTerm }
	if json.Unmarshal(answer, &reconstruction) != nil {
		return nil
	}
	chunks, err := Split(ctx, fromStart(file))
	// A file that cannot be read, or that its writer cut elsewhere, only makes the upload larger.
	if err == nil && FileHash(chunks) == hash {
		u.stored.add(Hash{}, placesOf(chunks, reconstruction.Terms))
	}
	return ctx.Err()
}

type storedTerm struct {
	Hash  string
	Size  int64 `json:"unpacked_length"`
	Range struct{ Start, End uint32 }
}

// placesOf deals a file's chunks out to its terms, as far as they agree.
func placesOf(chunks []Chunk, terms []storedTerm) map[Hash]place {
	places := map[Hash]place{}
	for _, t := range terms {
		hash, err := ParseHash(t.Hash)
		count := int64(t.Range.End) - int64(t.Range.Start)
		if err != nil || count < 0 || count > int64(len(chunks)) || sizeOf(chunks[:count]) != t.Size {
			break
		}
		x := &xorb{hash: hash}
		for i, c := range chunks[:count] {
			places[c.Hash] = place{x, t.Range.Start + uint32(i)}
		}
		chunks = chunks[count:]
	}
	return places
}

// askAbout asks the service about those chunks that it indexes. A hit tells of their
// neighbours too.
func (u *Uploader) askAbout(ctx context.Context, chunks []Chunk) error {
	asked := map[Hash]bool{}
	for i, c := range chunks {
		if i > 0 && !c.IsIndexed() || asked[c.Hash] {
			continue
		}
		if _, known := u.stored.find(c.Hash); known {
			continue
		}
		asked[c.Hash] = true
		answer, err := u.service.get(ctx, "/v1/chunks/default/"+c.Hash.String())
		if err != nil {
			return err
		}
		if key, places, err := decodeStored(answer); err == nil {
			u.stored.add(key, places)
		}
	}
	return nil
}

// plan puts each chunk that is not stored into a new xorb, and returns those places too.
func plan(chunks []Chunk, stored index) (*recipe, map[Hash]place) {
	r := &recipe{hash: FileHash(chunks)}
	added := map[Hash]place{}
	var offset int64
	for i, c := range chunks {
		at, found := added[c.Hash]
		if !found {
			at, found = stored.find(c.Hash)
		}
		if !found {
			at = r.xorbFor(c).add(c, offset)
			added[c.Hash] = at
		}
		if last := len(r.terms) - 1; last >= 0 && r.terms[last].end() == at {
			r.terms[last].chunks = chunks[i-len(r.terms[last].chunks) : i+1]
		} else {
			r.terms = append(r.terms, term{at, chunks[i : i+1]})
		}
		offset += c.Size
	}
	for _, x := range r.xorbs {
		x.hash = XorbHash(x.chunks)
	}
	return r, added
}

func (r *recipe) xorbFor(c Chunk) *xorb {
	if len(r.xorbs) == 0 || !r.xorbs[len(r.xorbs)-1].hasRoomFor(c) {
		r.xorbs = append(r.xorbs, &xorb{})
	}
	return r.xorbs[len(r.xorbs)-1]
}

func (u *Uploader) sendXorbs(ctx context.Context, xorbs []*xorb, file io.ReaderAt) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelXorbs)
	for _, x := range xorbs {
		open := func() io.Reader { return x.open(file) }
		group.Go(func() error { return u.service.post(ctx, "/v1/xorbs/default/"+x.hash.String(), open, x.size) })
	}
	return group.Wait()
}
