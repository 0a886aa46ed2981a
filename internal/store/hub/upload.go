package hub

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/store/hub/xet"
	"github.com/parquetfs/parquetfs/internal/task"
)

const (
	sampleSize    = 512
	preuploadSize = 256 // files in one request
	// maxInline bounds a file that travels in the commit's own request. The Hub's limit is 10 MB.
	maxInline = 32 << 20

	fullOrForbidden = "if the account's storage is full, free some or raise its limit; otherwise check that the token may write"
)

// content is the bytes of a file that is to be committed.
type content struct {
	// read calls use with the bytes. A commit may have more files than can be open at once.
	read   func(use func(*io.SectionReader) error) error
	size   int64
	sample []byte
	sha256 [sha256.Size]byte
}

func newContent(ctx context.Context, read func(use func(*io.SectionReader) error) error) (*content, error) {
	c := &content{read: read}
	return c, read(func(file *io.SectionReader) error {
		c.size, c.sample = file.Size(), make([]byte, min(file.Size(), sampleSize))
		if _, err := io.ReadFull(file, c.sample); err != nil {
			return err
		}
		hash := sha256.New()
		hash.Write(c.sample)
		for left := c.size - int64(len(c.sample)); left > 0 && ctx.Err() == nil; {
			n, err := io.CopyN(hash, file, min(left, 16<<20))
			if err != nil {
				return err
			}
			left -= n
		}
		hash.Sum(c.sha256[:0])
		return ctx.Err()
	})
}

func contentOf(ctx context.Context, data []byte) (*content, error) {
	return newContent(ctx, func(use func(*io.SectionReader) error) error {
		return use(io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))))
	})
}

func (c *content) oid() string { return hex.EncodeToString(c.sha256[:]) }

func (c *content) bytes() (data []byte, err error) {
	if c.size > maxInline {
		return nil, fmt.Errorf("at %d MiB it is too large to be kept in git itself; have the repository's .gitattributes send it to LFS", c.size>>20)
	}
	data = make([]byte, c.size)
	return data, c.read(func(file *io.SectionReader) error {
		_, err := io.ReadFull(file, data)
		return err
	})
}

// uploader sends the large files of one commit.
type uploader struct {
	*client
	to     destination
	xet    *xet.Uploader   // nil once it has failed
	xetErr error           // why, until the user is told
	stored map[string]bool // by oid
	sent   atomic.Int64
}

func (c *client) newUploader(to destination) *uploader {
	u := &uploader{client: c, to: to, stored: map[string]bool{}}
	u.xet = xet.NewUploader(u.sendToXet, func(ctx context.Context) (xet.Token, error) {
		return sendFor[xet.Token](ctx, c, request{method: http.MethodGet, url: to.url(c, "xet-write-token")})
	})
	return u
}

func (u *uploader) sendToXet(ctx context.Context, r xet.Request) ([]byte, error) {
	out := request{method: r.Method, url: r.URL, bearer: r.Bearer, signed: true, size: r.Size}
	if r.Body != nil {
		out.contentType, out.body = "application/octet-stream", u.counted(r.Body)
	}
	a, err := u.send(ctx, out)
	return a.body, err
}

type counter struct{ *atomic.Int64 }

func (c counter) Write(p []byte) (int, error) {
	c.Add(int64(len(p)))
	return len(p), nil
}

func (u *uploader) counted(open func() io.Reader) func() io.Reader {
	return func() io.Reader { return io.TeeReader(open(), counter{&u.sent}) }
}

// preupload returns the paths that the Hub wants uploaded before the commit, and not in it.
func (c *client) preupload(ctx context.Context, to destination, writes []write) (large map[string]bool, err error) {
	type question struct {
		Path   string `json:"path"`
		Size   int64  `json:"size"`
		Sample []byte `json:"sample"`
	}
	large = map[string]bool{}
	for batch := range slices.Chunk(writes, preuploadSize) {
		var questions []question
		for _, w := range batch {
			questions = append(questions, question{w.path, w.content.size, w.content.sample})
		}
		answers, err := sendFor[struct {
			Files []struct {
				Path, UploadMode string
				ShouldIgnore     bool
			}
		}](ctx, c, postJSON(to.url(c, "preupload"), map[string][]question{"files": questions}))
		if err != nil {
			return nil, err
		}
		for _, a := range answers.Files {
			if a.ShouldIgnore {
				return nil, fmt.Errorf("the repository's .gitignore would leave %s out; remove the line that matches it", a.Path)
			}
			large[a.Path] = a.UploadMode == "lfs"
		}
	}
	return large, nil
}

// uploadAll uploads what the Hub lacks, and tells of its progress meanwhile.
func (u *uploader) uploadAll(ctx context.Context, writes []write) error {
	var done atomic.Int64
	var telling sync.WaitGroup
	defer telling.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	telling.Go(func() {
		for pause := 3 * time.Second; task.Sleep(ctx, pause) == nil; pause = min(2*pause, time.Minute) {
			u.store.Config().Notify(fmt.Sprintf("uploading file %d of %d to %s: %s sent so far", done.Load()+1, len(writes), u.ID(), u.amountSent()))
		}
	})
	for i, w := range writes {
		done.Store(int64(i))
		if u.stored[w.content.oid()] {
			continue
		}
		if err := w.content.read(func(file *io.SectionReader) error { return u.upload(ctx, w, file) }); err != nil {
			return fmt.Errorf("uploading %s: %w", w.path, err)
		}
		u.stored[w.content.oid()] = true
	}
	return nil
}

// amountSent is for a notice.
func (u *uploader) amountSent() string {
	sent := float64(u.sent.Load())
	switch {
	case sent < 1<<10:
		return fmt.Sprintf("%.0f B", sent)
	case sent < 1<<20:
		return fmt.Sprintf("%.1f KiB", sent/(1<<10))
	}
	return fmt.Sprintf("%.1f MiB", sent/(1<<20))
}

func (u *uploader) upload(ctx context.Context, w write, file *io.SectionReader) error {
	if u.xet != nil {
		err := u.sendByXet(ctx, w, file)
		if err == nil || ctx.Err() != nil {
			return err
		}
		u.xet, u.xetErr = nil, err
	}
	return u.sendByLFS(ctx, w.content.oid(), file)
}

func (u *uploader) sendByXet(ctx context.Context, w write, file *io.SectionReader) error {
	f := xet.File{Content: file, SHA256: w.content.sha256}
	if hash, err := xet.ParseHash(w.like.XetHash); err == nil {
		old, err := u.openFile(u.locationOf(w.like), w.like)
		if err != nil {
			return err
		}
		defer old.Close()
		defer context.AfterFunc(ctx, func() { _ = old.Close() })() // which ends a read that waits
		f.Old, f.OldHash = io.NewSectionReader(old, 0, w.like.Size), hash
	}
	return u.xet.Upload(ctx, f)
}

// announceFallback waits until LFS has agreed, since a refusal by both is not about Xet.
func (u *uploader) announceFallback() {
	if u.xetErr != nil {
		u.store.Config().Notify(fmt.Sprintf("uploading whole files through LFS, since Xet failed: %v", u.xetErr))
		u.xetErr = nil
	}
}

func (c *client) locationOf(f hubFile) string {
	return store.HubPath{HubRepo: c.HubRepo, Revision: f.Commit, Path: f.Path}.URI()
}

// download returns the bytes of a small file.
func (c *client) download(f hubFile) ([]byte, error) {
	object, err := c.openFile(c.locationOf(f), f)
	if err != nil {
		return nil, err
	}
	defer object.Close()
	stored := content{size: f.Size, read: func(use func(*io.SectionReader) error) error { return use(io.NewSectionReader(object, 0, f.Size)) }}
	return stored.bytes()
}
