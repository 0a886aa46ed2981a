package hub

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"

	"golang.org/x/sync/errgroup"

	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/store/remote"
	"github.com/parquetfs/parquetfs/internal/store/web"
)

const (
	lfsType       = "application/vnd.git-lfs+json"
	lfsAttempts   = 3
	parallelParts = 4
)

type lfsObject struct {
	OID  string `json:"oid"`
	Size int64  `json:"size"`
}

// lfsActions says how to upload an object. Upload is nil if the Hub has it already.
type lfsActions struct{ Upload, Verify *lfsAction }

type lfsAction struct {
	Href   string
	Header map[string]string
}

// askLFS asks about one object, just before it is sent, since the URLs expire.
func (u *uploader) askLFS(ctx context.Context, object lfsObject) (lfsActions, error) {
	type ref struct {
		Name string `json:"name"`
	}
	question := struct {
		Operation string      `json:"operation"`
		Transfers []string    `json:"transfers"`
		HashAlgo  string      `json:"hash_algo"`
		Ref       ref         `json:"ref,omitzero"`
		Objects   []lfsObject `json:"objects"`
	}{Operation: "upload", Transfers: []string{"basic", "multipart"}, HashAlgo: "sha256", Objects: []lfsObject{object}}
	if !u.to.NewPullRequest { // whose author may have no right to the branch
		question.Ref.Name = u.to.Branch
	}
	r := postJSON(u.Page()+".git/info/lfs/objects/batch", question)
	r.contentType = lfsType
	batch, err := sendFor[struct {
		Objects []struct {
			OID     string
			Actions lfsActions
			Error   *struct{ Message string }
		}
	}](ctx, u.client, r)
	switch {
	case err != nil:
		return lfsActions{}, explain(err, http.StatusForbidden, fullOrForbidden)
	case len(batch.Objects) != 1 || batch.Objects[0].OID != object.OID:
		return lfsActions{}, errNotHub
	case batch.Objects[0].Error != nil:
		return lfsActions{}, fmt.Errorf("the Hub refuses it, and says %.300q", batch.Objects[0].Error.Message)
	}
	return batch.Objects[0].Actions, nil
}

// sendByLFS uploads a whole file. After a refusal it asks again: a URL may have expired,
// or the upload may be complete although its answer was lost.
func (u *uploader) sendByLFS(ctx context.Context, oid string, file *io.SectionReader) error {
	object := lfsObject{oid, file.Size()}
	for attempt := 1; ; attempt++ {
		actions, err := u.askLFS(ctx, object)
		if err != nil {
			return err
		}
		u.announceFallback()
		if actions.Upload == nil {
			return nil
		}
		err = u.carryOut(ctx, actions, object, file)
		if _, refused := errors.AsType[*remote.StatusError](err); !refused || attempt == lfsAttempts {
			return err
		}
	}
}

func (u *uploader) carryOut(ctx context.Context, actions lfsActions, object lfsObject, file *io.SectionReader) (err error) {
	if _, inParts := actions.Upload.Header["chunk_size"]; inParts {
		err = u.putParts(ctx, actions.Upload, object, file)
	} else {
		_, err = u.put(ctx, actions.Upload.Href, file, 0, file.Size())
	}
	if err == nil && actions.Verify != nil {
		_, err = u.send(ctx, postJSON(u.throughMirror(actions.Verify.Href), object))
	}
	return err
}

// throughMirror moves a URL onto the endpoint if it is on the Hub itself.
func (u *uploader) throughMirror(location string) string {
	if at, err := web.Parse(location); err == nil && store.IsHubOrigin(store.Origin(at)) {
		return u.onEndpoint(at)
	}
	return location
}

func (u *uploader) put(ctx context.Context, location string, file io.ReaderAt, offset, size int64) (etag string, err error) {
	open := func() io.Reader { return io.NewSectionReader(file, offset, size) }
	a, err := u.send(ctx, request{method: http.MethodPut, url: u.throughMirror(location), signed: true, body: u.counted(open), size: size})
	return a.header.Get("ETag"), err
}

func (u *uploader) putParts(ctx context.Context, upload *lfsAction, object lfsObject, file io.ReaderAt) error {
	urls := map[int]string{}
	for key, location := range upload.Header {
		if number, err := strconv.Atoi(key); err == nil {
			urls[number] = location
		}
	}
	size, err := strconv.ParseInt(upload.Header["chunk_size"], 10, 64)
	if err != nil || size <= 0 || (object.Size-1)/size+1 != int64(len(urls)) {
		return errNotHub
	}
	type part struct {
		Number int    `json:"partNumber"`
		ETag   string `json:"etag"`
	}
	parts := make([]part, len(urls))
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(parallelParts)
	for i, number := range slices.Sorted(maps.Keys(urls)) {
		group.Go(func() error {
			offset := int64(i) * size
			etag, err := u.put(groupCtx, urls[number], file, offset, min(size, object.Size-offset))
			parts[i] = part{i + 1, etag}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	complete := postJSON(u.throughMirror(upload.Href), struct {
		OID   string `json:"oid"`
		Parts []part `json:"parts"`
	}{object.OID, parts})
	complete.contentType, complete.signed = lfsType, true
	_, err = u.send(ctx, complete)
	return err
}
