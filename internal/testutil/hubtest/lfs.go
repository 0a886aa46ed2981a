package hubtest

import (
	"crypto/md5"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
)

const lfsType = "application/vnd.git-lfs+json"

type lfsObject struct {
	OID  string
	Size int
}

func (h *Hub) batch(c *call) *refusal {
	var asked struct {
		Operation string
		Transfers []string
		HashAlgo  string `json:"hash_algo"`
		Ref       *struct{ Name string }
		Objects   []lfsObject
	}
	if refused := c.decode(lfsType, &asked); refused != nil {
		return refused
	}
	if asked.Operation != "upload" || asked.HashAlgo != "sha256" || !slices.Contains(asked.Transfers, "basic") || c.Header.Get("Accept") != lfsType {
		return badRequest("Invalid operation, transfers, hash_algo or Accept")
	}
	// With no ref, the files are for a pull request that is yet to be opened.
	if asked.Ref == nil {
		c.URL.RawQuery = "create_pr=1"
	} else {
		c.revision = asked.Ref.Name
	}
	if refused := mayWrite(c); refused != nil {
		return refused
	}
	objects := []object{}
	for _, o := range asked.Objects {
		answer := object{"oid": o.OID, "size": o.Size}
		if h.blobs[o.OID] == nil {
			if refused := h.hasRoom(c); refused != nil {
				return refused
			}
			verify := object{"href": h.URL + "/datasets/" + c.repo.id + ".git/info/lfs/objects/verify"}
			answer["actions"] = object{"upload": h.uploadAction(o, slices.Contains(asked.Transfers, "multipart")), "verify": verify}
		}
		objects = append(objects, answer)
	}
	reply(c.w, object{"objects": objects})
	return nil
}

func (h *Hub) uploadAction(o lfsObject, multipart bool) object {
	size := h.settings.PartSize
	if !multipart || size == 0 || o.Size <= size {
		return object{"href": h.signedURL("PUT", "/"+o.OID, "")}
	}
	header := object{"chunk_size": strconv.Itoa(size)}
	for part := 1; (part-1)*size < o.Size; part++ {
		header[strconv.Itoa(part)] = h.signedURL("PUT", fmt.Sprint("/", o.OID, "/", part), "")
	}
	return object{"href": h.URL + "/api/complete_multipart?signature=" + url.QueryEscape(sign("POST", o.OID, nil)), "header": header}
}

func (h *Hub) putBlob(c *call) *refusal {
	if c.ContentLength < 0 {
		return &refusal{http.StatusNotImplemented, "", "Transfer-Encoding is not implemented"}
	}
	return h.keepBlob(c.PathValue("hash"), c.body)
}

func (h *Hub) keepBlob(oid string, data []byte) *refusal {
	if sha256Of(data) != oid {
		return badRequest("The SHA-256 does not match")
	}
	if h.blobs[oid] == nil {
		h.blobs[oid] = &blob{data: data, sha256: oid}
	}
	return nil
}

func partETag(data []byte) string { return fmt.Sprintf(`"%x"`, md5.Sum(data)) }

func (h *Hub) putPart(c *call) *refusal {
	if c.ContentLength < 0 {
		return &refusal{http.StatusNotImplemented, "", "Transfer-Encoding is not implemented"}
	}
	h.parts[c.URL.Path] = c.body
	c.w.Header().Set("ETag", partETag(c.body))
	return nil
}

// completeParts can be called once for an upload.
func (h *Hub) completeParts(c *call) *refusal {
	var asked struct {
		OID   string
		Parts []struct {
			PartNumber int
			ETag       string
		}
	}
	if refused := c.decode(lfsType, &asked); refused != nil {
		return refused
	}
	if c.URL.Query().Get("signature") != sign("POST", asked.OID, nil) {
		return &refusal{http.StatusForbidden, "", "Invalid signature"}
	}
	var whole []byte
	for i, part := range asked.Parts {
		key := fmt.Sprint("/", asked.OID, "/", part.PartNumber)
		data, found := h.parts[key]
		if !found {
			return &refusal{http.StatusNotFound, "", "The specified upload does not exist"}
		}
		if part.PartNumber != i+1 || part.ETag != partETag(data) {
			return badRequest("Invalid part")
		}
		whole = append(whole, data...)
		delete(h.parts, key)
	}
	return h.keepBlob(asked.OID, whole)
}

func (h *Hub) verify(c *call) *refusal {
	var asked lfsObject
	if refused := c.decode("application/json", &asked); refused != nil {
		return refused
	}
	if c.token == "" {
		return errNoToken
	}
	if b := h.blobs[asked.OID]; b == nil || len(b.data) != asked.Size {
		return &refusal{http.StatusNotFound, "", "The object was not uploaded"}
	}
	return nil
}
