package serve

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/parquetfs/parquetfs/internal/cache"
	"github.com/parquetfs/parquetfs/internal/thumbnail"
	"github.com/parquetfs/parquetfs/internal/view"
)

// previewSize is how much of a file a page shows.
type previewSize struct {
	name   string
	pixels int // of a picture's longer side
	text   int // bytes
}

var (
	smallSize = previewSize{"small", 480, 600}
	largeSize = previewSize{"large", 2000, 256 << 10}
)

var thumbnailOwner = cache.NewOwner()

// sendThumbnail keeps what it makes in memory only, so that of an encrypted table never reaches a disk.
func (x *exchange) sendThumbnail(e entry) error {
	query := x.request.URL.Query()
	side := map[string]int{smallSize.name: smallSize.pixels, largeSize.name: largeSize.pixels}[query.Get("thumbnail")]
	mask, err := strconv.ParseUint(cmp.Or(query.Get("mask"), "0"), 10, 16)
	if side == 0 || err != nil {
		return refusal{http.StatusBadRequest, "thumbnail must be small or large, and mask a number"}
	}
	attr, err := x.tree.Stat(x.ctx, e.id)
	if err != nil {
		return err
	}
	x.Header().Set("ETag", x.etag(attr))
	if x.request.Header.Get("If-None-Match") == x.etag(attr) {
		x.WriteHeader(http.StatusNotModified)
		return nil
	}
	key := cache.Key{Owner: thumbnailOwner, Kind: uint32(mask), A: int64(e.id), B: int64(side)}
	picture, err := cache.Load(x.thumbnails, key, func() (thumbnail.Picture, int64, error) {
		picture, err := x.makeThumbnail(e.id, attr.Size, thumbnail.Options{Side: side, Mask: int(mask)})
		return picture, int64(cap(picture.Data)), err
	})
	if err != nil {
		return err
	}
	x.Header().Set("Content-Type", picture.MediaType)
	http.ServeContent(x, x.request, "", time.Time{}, bytes.NewReader(picture.Data))
	return nil
}

// makeThumbnail tells a table that cannot be read, which is a fault, from a file that is no picture.
func (x *exchange) makeThumbnail(id view.ID, size int64, o thumbnail.Options) (thumbnail.Picture, error) {
	ctx := context.WithoutCancel(x.ctx) // other requests may be waiting for it
	content := &watched{content: view.Content(ctx, x.tree, id, size)}
	picture, err := thumbnail.Make(ctx, io.NewSectionReader(content, 0, size), o)
	if failure := content.failure.Load(); failure != nil {
		return picture, fmt.Errorf("%w", *failure) // wrapped, so that an errno is not taken for a missing file
	}
	if err != nil {
		return picture, refusal{http.StatusUnprocessableEntity, err.Error()}
	}
	return picture, nil
}
