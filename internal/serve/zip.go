package serve

import (
	"archive/zip"
	"bufio"
	"io"
	"mime"
	"net/http"
	"time"

	"github.com/parquetfs/parquetfs/internal/browse"
	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/view"
)

const metadataName = "metadata.jsonl"

// sendZip streams a selection's files, and then a line about each.
func (x *exchange) sendZip(dir entry) error {
	selection, err := x.selected(dir)
	if err != nil {
		return err
	}
	x.Header().Set("Content-Type", "application/zip")
	x.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": x.frameFor(dir.path).Title + ".zip"}))
	if x.request.Method == http.MethodHead {
		return nil
	}
	archive := zip.NewWriter(bufio.NewWriterSize(x, 64<<10))
	err = x.eachSelected(selection, func(e entry) error { return x.addFile(archive, e, dir.relative(e.path)) })
	if err != nil {
		return err
	}
	if err := x.addMetadata(archive, dir, selection); err != nil {
		return err
	}
	return archive.Close()
}

// addFile passes over a table's generated metadata.jsonl, which has lines for files that were not selected.
func (x *exchange) addFile(archive *zip.Writer, e entry, name string) error {
	origin, err := x.tree.Origin(x.ctx, e.id)
	if err != nil || origin.File == nil {
		return err
	}
	attr, err := x.tree.Stat(x.ctx, e.id)
	if err != nil {
		return err
	}
	header := &zip.FileHeader{Name: name, Method: zip.Store, Modified: attr.Mtime}
	header.SetMode(0o644 | view.FileMode(attr.Mode)&0o111)
	out, err := archive.CreateHeader(header)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, view.Content(x.ctx, x.tree, e.id, attr.Size))
	return err
}

func (x *exchange) addMetadata(archive *zip.Writer, dir entry, selection *browse.Selection) error {
	name := metadataName
	for attempt := 0; x.isStored(dir, name); attempt++ {
		name = naming.WithRow(metadataName, 0, attempt)
	}
	header := &zip.FileHeader{Name: name, Method: zip.Deflate, Modified: time.Now()}
	header.SetMode(0o644)
	out, err := archive.CreateHeader(header)
	if err != nil {
		return err
	}
	reader := x.rows.NewReader()
	var line []byte
	return x.eachSelected(selection, func(e entry) (err error) {
		line, err = reader.AppendMetadata(x.ctx, line[:0], e.id, dir.relative(e.path))
		if err != nil {
			return err
		}
		_, err = out.Write(line)
		return err
	})
}

// isStored reports whether a name in a folder is that of a row's file.
func (x *exchange) isStored(dir entry, name string) bool {
	id, err := x.tree.Lookup(x.ctx, dir.id, name)
	if err != nil {
		return false
	}
	origin, _ := x.tree.Origin(x.ctx, id)
	return origin.File != nil
}
