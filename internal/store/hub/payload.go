package hub

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"unicode"

	"github.com/parquetfs/parquetfs/internal/card"
	"github.com/parquetfs/parquetfs/internal/store/remote"
)

// maxLargeFiles is the Hub's limit for one commit.
const maxLargeFiles = 25_000

// operations are what one commit does, by paths from the top of the repository.
type operations struct {
	writes  []write
	copies  []hubFile // large files that the Hub has, each under its new path
	deletes []string
}

type write struct {
	path    string
	content *content
	like    hubFile // a stored file that probably shares bytes with it, if there is one
}

// addCopy puts a stored file at a path. A large one is only named by its hash.
func (c *client) addCopy(ctx context.Context, ops *operations, from hubFile, to string) error {
	if from.isLarge() {
		from.Path = to
		ops.copies = append(ops.copies, from)
		return nil
	}
	data, err := c.download(from)
	if err != nil {
		return err
	}
	return ops.addBytes(ctx, to, data)
}

func (ops *operations) addBytes(ctx context.Context, path string, data []byte) error {
	content, err := contentOf(ctx, data)
	ops.writes = append(ops.writes, write{path: path, content: content})
	return err
}

// line is a line of a commit's request.
type line struct {
	Key   string    `json:"key"`
	Value lineValue `json:"value"`
}

type lineValue struct {
	Summary      string `json:"summary,omitzero"`
	Description  string `json:"description,omitzero"`
	ParentCommit string `json:"parentCommit,omitzero"`
	Path         string `json:"path,omitzero"`
	Content      []byte `json:"content,omitzero"`
	Encoding     string `json:"encoding,omitzero"`
	Algo         string `json:"algo,omitzero"`
	OID          string `json:"oid,omitzero"`
	Size         int64  `json:"size,omitzero"`
}

func largeFileLine(path, oid string, size int64) line {
	return line{"lfsFile", lineValue{Path: path, Algo: "sha256", OID: oid, Size: size}}
}

// stage uploads the large files, and returns the lines that commit the operations.
func (u *uploader) stage(ctx context.Context, ops operations) (lines []line, err error) {
	if count := len(ops.writes) + len(ops.copies); count > maxLargeFiles {
		return nil, fmt.Errorf("one commit takes at most %d files, and this has %d; write larger shards", maxLargeFiles, count)
	}
	if err := u.checkCard(ctx, ops); err != nil {
		return nil, err
	}
	isLarge, err := u.preupload(ctx, u.to, ops.writes)
	if err != nil {
		return nil, explain(err, http.StatusForbidden, howToGetWriteAccess())
	}
	for _, path := range ops.deletes {
		lines = append(lines, line{"deletedFile", lineValue{Path: path}})
	}
	for _, f := range ops.copies {
		lines = append(lines, largeFileLine(f.Path, f.Hash, f.Size))
	}
	var uploads []write
	for _, w := range ops.writes {
		if isLarge[w.path] && w.content.size > 0 {
			uploads = append(uploads, w)
			lines = append(lines, largeFileLine(w.path, w.content.oid(), w.content.size))
			continue
		}
		data, err := w.content.bytes()
		if err != nil {
			return nil, fmt.Errorf("%s: %w", w.path, err)
		}
		lines = append(lines, line{"file", lineValue{Path: w.path, Content: data, Encoding: "base64"}})
	}
	return lines, u.uploadAll(ctx, uploads)
}

func encodeLines(lines []line) []byte {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	for _, l := range lines {
		_ = encoder.Encode(l) // it holds only text and numbers
	}
	return out.Bytes()
}

// checkCard finds a card that the commit would be refused for, before anything is uploaded.
func (c *client) checkCard(ctx context.Context, ops operations) error {
	for _, w := range ops.writes {
		if w.path != card.Name {
			continue
		}
		text, err := w.content.bytes()
		if err != nil {
			return err
		}
		a, err := c.send(ctx, postJSON(c.Endpoint+"/api/validate-yaml", map[string]string{"content": string(text), "repoType": "dataset"}))
		if !remote.HasStatus(err, http.StatusBadRequest) {
			return ctx.Err() // the commit is checked too
		}
		var verdict struct{ Errors []struct{ Message string } }
		_ = json.Unmarshal(a.body, &verdict)
		var reasons []string
		for _, e := range verdict.Errors {
			reasons = append(reasons, printable(e.Message))
		}
		return fmt.Errorf("the Hub rejects the metadata in %s: %s. Correct that in the dataset's card, and try again", card.Name, strings.Join(reasons, "; "))
	}
	return nil
}

// printable makes a server's words fit for one line of a terminal.
func printable(text string) string {
	words := strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) })
	return fmt.Sprintf("%.300s", strings.Join(words, " "))
}
