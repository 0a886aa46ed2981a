package publish

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"strings"

	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/store/remote"
)

func (b *bucketCommitter) headObject(ctx context.Context) (found Identity, tag string, err error) {
	etag, tag, err := b.bucket.Head(ctx, b.Location)
	// Without the right to list, a missing object is a 403. The upload's own condition still holds.
	if errors.Is(err, fs.ErrNotExist) || b.Output && errors.Is(err, fs.ErrPermission) {
		return Identity{}, "", nil
	}
	return Identity{"": etag}, tag, err
}

// identifyObject gives store.ErrIsDir for a prefix.
func (b *bucketCommitter) identifyObject(ctx context.Context) (Identity, error) {
	if strings.HasSuffix(b.Location, "/") || strings.Count(b.Location, "/") < len("///") {
		return nil, fmt.Errorf("%w; name an object, as in s3://BUCKET/table.parquet, or pass %v", store.ErrIsDir, setting.ShardSize)
	}
	if !b.Output && !isParquet(b.Location) {
		if _, err := b.bucket.Open(b.Location, nil); errors.Is(err, store.ErrIsDir) {
			return nil, err
		}
	}
	found, _, err := b.headObject(ctx)
	if len(found) == 0 && !b.Output {
		if _, err := b.bucket.List(b.Location); err == nil {
			return nil, store.ErrIsDir
		}
	}
	return found, err
}

// checkNameIsFree fails if an output would make an object and a prefix of one name. S3
// allows that, but a reader then finds only the object.
func (b *bucketCommitter) checkNameIsFree() error {
	object, err := b.bucket.Open(strings.TrimRight(b.Location, "/"), nil)
	if errors.Is(err, store.ErrIsDir) && !b.Folder {
		return fmt.Errorf("%w; name an object in it, or %s", store.ErrIsDir, HowToWriteAFolder())
	}
	if err != nil {
		return nil //nolint:nilerr // it is absent, or the writer has no right to read
	}
	defer object.Close()
	// Some servers show an empty folder as an empty object.
	if b.Folder && object.Info().Size > 0 {
		return errNeedsFolder
	}
	return nil
}

func (b *bucketCommitter) checkObject(ctx context.Context, current Identity) error {
	if len(current) == 0 {
		if _, err := b.bucket.List(b.Location); remote.HasStatus(err, http.StatusNotFound) {
			return err // a misspelt bucket
		}
	}
	return b.bucket.CheckWritable(ctx, b.Location, len(current) > 0)
}

// lineage is the tag of an object that is committed alone. One conditional upload needs no
// claim, but its writer may lose the answer, and others may commit before it looks again.
// So the tag lists the last uploads, newest first, each as "DRAFT:REPLACED": hashes of its
// draft's name and of the ETag that it replaced.
type lineage string

// maxLineage uploads take a fifth of the 2 KB that S3 allows for an object's metadata.
const maxLineage = 16

func draftHash(draft string) string { return fmt.Sprintf("%.8x:", sha256.Sum256([]byte(draft))) }

func replacedHash(etag string) string {
	return fmt.Sprintf(":%.4x", sha256.Sum256([]byte(store.BareETag(etag))))
}

// with returns the lineage of a draft that replaces this object.
func (l lineage) with(draft, replacedETag string) lineage {
	newest := strings.TrimSuffix(draftHash(draft), ":") + replacedHash(replacedETag)
	uploads := append([]string{newest}, strings.Fields(string(l))...)
	return lineage(strings.Join(uploads[:min(len(uploads), maxLineage)], " "))
}

// endsWith reports whether the object is this draft. A release tagged it with the bare name.
func (l lineage) endsWith(draft string) bool {
	return strings.HasPrefix(string(l), draftHash(draft)) || string(l) == draft
}

func (l lineage) has(draft string) bool { return strings.Contains(string(l), draftHash(draft)) }

// reaches reports whether it lists the upload that replaced a version.
func (l lineage) reaches(etag string) bool { return strings.Contains(string(l), replacedHash(etag)) }

// overtaken stands for the ETag of an upload that landed and has been replaced since.
const overtaken = "replaced since"

func (b *bucketCommitter) publishObject(ctx context.Context, base Identity, draft NewFile) (Identity, error) {
	if etag, hasLanded := strings.CutPrefix(b.readNote(landedNote), draft.Draft+" "); hasLanded && etag != "" {
		return Identity{"": etag}, nil
	}
	if err := finishAround(ctx, b.Store, b.Location, nil); err != nil {
		return nil, err
	}
	etag, earlier, err := b.findUpload(ctx, base, draft)
	if err == nil && etag == "" {
		etag, err = b.putObject(ctx, base, draft, earlier)
	}
	if err != nil {
		return nil, err
	}
	_ = b.writeNote(landedNote, draft.Draft+" "+etag) // without it the tag tells, or the commit is in doubt
	return Identity{"": etag}, nil
}

// findUpload returns the ETag of a draft that has landed, or else the lineage of base,
// which is still in place. Anything else is an error.
func (b *bucketCommitter) findUpload(ctx context.Context, base Identity, draft NewFile) (etag string, _ lineage, err error) {
	found, tag, err := b.headObject(ctx)
	uploads := lineage(tag)
	switch {
	case err != nil:
		return "", "", err
	case uploads.endsWith(draft.Draft):
		return found[""], "", nil
	case uploads.has(draft.Draft):
		return overtaken, "", nil
	case found[""] == base[""]:
		return "", uploads, nil
	case uploads.reaches(base[""]):
		return "", "", store.ErrConflict
	}
	return "", "", b.conflictOrDoubt(draft.Draft)
}

func (b *bucketCommitter) putObject(ctx context.Context, base Identity, draft NewFile, earlier lineage) (etag string, err error) {
	f, size, err := b.OpenDraft(draft)
	if err != nil {
		return "", err
	}
	defer f.Close()
	etag, err = b.bucket.Put(ctx, b.Location, store.Upload{
		Body: f, Size: size, IfETag: base[""], Tag: string(earlier.with(draft.Draft, base[""])),
		Guard: func(context.Context) error { return b.NoteSent(draft.Draft) },
	})
	if errors.Is(err, fs.ErrPermission) {
		return "", Untouched(err)
	}
	if !errors.Is(err, store.ErrConflict) {
		return etag, err
	}
	// The request that was refused may have been the repetition of one that landed.
	etag, _, err = b.findUpload(ctx, base, draft)
	if err == nil && etag == "" {
		err = store.ErrConflict
	}
	return etag, err
}
