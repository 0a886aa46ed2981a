package s3test

import (
	"bytes"
	"crypto/md5"
	"crypto/rand"
	"encoding/base64"
	"encoding/binary"
	"encoding/xml"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// Object is what a Fake stores.
type Object struct {
	Data []byte
	// Header has what the upload set, such as the KMS key, and the ETag.
	Header http.Header
}

// Fake is an S3 server in memory, for what SeaweedFS cannot do or refuse. Like Amazon's,
// it gives a new object only what its upload names. It has one bucket, under any name.
type Fake struct {
	Endpoint string

	mu       sync.Mutex
	quirk    Quirk
	objects  map[string]Object
	uploads  map[string]*fakeUpload
	received int
}

// Quirk may change a request, and reports whether it has answered it.
type Quirk func(w http.ResponseWriter, r *http.Request) bool

type fakeUpload struct {
	header http.Header
	parts  map[int][]byte
}

// StartFake runs a Fake until the test ends, and points the AWS SDK at it. quirk may be nil.
func StartFake(t testing.TB, quirk Quirk) *Fake {
	f := &Fake{quirk: quirk, objects: map[string]Object{}, uploads: map[string]*fakeUpload{}}
	server := httptest.NewServer(http.HandlerFunc(f.serve))
	t.Cleanup(server.Close)
	f.Endpoint = server.URL
	Setenv(t, f.Endpoint)
	return f
}

// Refuse answers with one of S3's errors, and returns true.
func Refuse(w http.ResponseWriter, status int, code string) bool {
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code></Error>", code)
	return true
}

func etagOf(data []byte) string { return fmt.Sprintf(`"%x"`, md5.Sum(data)) }

// Put stores an object, and returns its ETag.
func (f *Fake) Put(key string, data []byte, header http.Header) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.put(key, data, header)
}

func (f *Fake) put(key string, data []byte, header http.Header) string {
	o := Object{data, http.Header{}}
	maps.Copy(o.Header, header)
	o.Header.Set("ETag", etagOf(data))
	f.objects[key] = o
	return etagOf(data)
}

// Clear removes every object.
func (f *Fake) Clear() {
	f.mu.Lock()
	defer f.mu.Unlock()
	clear(f.objects)
}

// State returns the objects, the number of unfinished uploads, and the bytes of all the parts and objects that were sent.
func (f *Fake) State() (objects map[string]Object, uploads, received int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return maps.Clone(f.objects), len(f.uploads), f.received
}

// fakeTime is the time of every object, as if all were written within a second.
var fakeTime = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)

func (f *Fake) serve(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	if f.quirk != nil && f.quirk(w, r) {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	_, key, _ := strings.Cut(r.URL.Path[1:], "/")
	query := r.URL.Query()
	o, exists := f.objects[key]
	switch u := f.uploads[query.Get("uploadId")]; {
	case query.Has("uploads"):
		id := rand.Text()
		f.uploads[id] = &fakeUpload{storedOf(r.Header), map[int][]byte{}}
		fmt.Fprintf(w, "<InitiateMultipartUploadResult><UploadId>%s</UploadId></InitiateMultipartUploadResult>", id)
	case query.Has("uploadId") && u == nil:
		Refuse(w, http.StatusNotFound, "NoSuchUpload")
	case u != nil && r.Method == http.MethodPut:
		f.takePart(w, r, u, body)
	case u != nil && r.Method == http.MethodPost:
		f.complete(w, r, key, body)
	case u != nil && r.Method == http.MethodDelete:
		delete(f.uploads, query.Get("uploadId"))
		w.WriteHeader(http.StatusNoContent)
	case r.Method == http.MethodDelete:
		if f.meetsCondition(w, r, key) {
			delete(f.objects, key)
			w.WriteHeader(http.StatusNoContent)
		}
	case r.Method == http.MethodPut:
		f.received += len(body)
		if hasDigest(w, r, body) && f.meetsCondition(w, r, key) {
			w.Header().Set("ETag", f.put(key, body, storedOf(r.Header)))
		}
	case query.Has("list-type"):
		fmt.Fprint(w, "<ListBucketResult>")
		for _, key := range slices.Sorted(maps.Keys(f.objects)) {
			if o := f.objects[key]; strings.HasPrefix(key, query.Get("prefix")) {
				fmt.Fprintf(w, "<Contents><Key>%s</Key><ETag>%s</ETag><Size>%d</Size><LastModified>%s</LastModified></Contents>",
					url.QueryEscape(key), o.Header.Get("ETag"), len(o.Data), fakeTime.Format(time.RFC3339))
			}
		}
		fmt.Fprint(w, "<EncodingType>url</EncodingType></ListBucketResult>")
	case !exists:
		Refuse(w, http.StatusNotFound, "NoSuchKey")
	case query.Has("tagging"):
		tags, _ := url.ParseQuery(o.Header.Get("X-Amz-Tagging"))
		fmt.Fprint(w, "<Tagging><TagSet>")
		for name := range tags {
			fmt.Fprintf(w, "<Tag><Key>%s</Key><Value>%s</Value></Tag>", name, tags.Get(name))
		}
		fmt.Fprint(w, "</TagSet></Tagging>")
	case query.Has("acl"):
		fmt.Fprint(w, `<AccessControlPolicy><Owner><ID>owner</ID></Owner><AccessControlList>`)
		fmt.Fprint(w, `<Grant><Grantee><ID>owner</ID></Grantee><Permission>FULL_CONTROL</Permission></Grant>`)
		if uri, ok := strings.CutPrefix(o.Header.Get("X-Amz-Grant-Read"), "uri="); ok {
			fmt.Fprintf(w, `<Grant><Grantee><URI>%s</URI></Grantee><Permission>READ</Permission></Grant>`, strings.Trim(uri, `"`))
		}
		fmt.Fprint(w, `</AccessControlList></AccessControlPolicy>`)
	default:
		maps.Copy(w.Header(), o.Header)
		maps.DeleteFunc(w.Header(), func(name string, _ []string) bool {
			return strings.HasPrefix(name, "X-Amz-Grant-") || strings.HasPrefix(name, "X-Amz-Checksum-") && r.Header.Get("X-Amz-Checksum-Mode") == ""
		})
		w.Header().Del("X-Amz-Tagging")
		http.ServeContent(w, r, "", fakeTime, bytes.NewReader(o.Data))
	}
}

func storedOf(header http.Header) http.Header {
	stored := header.Clone()
	maps.DeleteFunc(stored, func(name string, _ []string) bool { return !isStored(name) })
	return stored
}

func isStored(header string) bool {
	return slices.ContainsFunc([]string{"X-Amz-Meta-", "X-Amz-Server-Side-", "X-Amz-Storage-", "X-Amz-Tagging", "X-Amz-Grant-",
		"X-Amz-Object-Lock-", "X-Amz-Checksum-", "Cache-Control", "Content-Type", "Content-Disp", "Content-Encoding"},
		func(prefix string) bool { return strings.HasPrefix(header, prefix) })
}

func (f *Fake) takePart(w http.ResponseWriter, r *http.Request, u *fakeUpload, body []byte) {
	number, _ := strconv.Atoi(r.URL.Query().Get("partNumber"))
	f.received += len(body)
	if source := r.Header.Get("X-Amz-Copy-Source"); source != "" {
		source, _ = url.QueryUnescape(source)
		_, key, _ := strings.Cut(source, "/")
		o := f.objects[key]
		start, last := 0, len(o.Data)-1
		_, _ = fmt.Sscanf(r.Header.Get("X-Amz-Copy-Source-Range"), "bytes=%d-%d", &start, &last)
		if r.Header.Get("X-Amz-Copy-Source-If-Match") != o.Header.Get("ETag") || last >= len(o.Data) {
			Refuse(w, http.StatusPreconditionFailed, "PreconditionFailed")
			return
		}
		u.parts[number] = o.Data[start : last+1]
		fmt.Fprintf(w, "<CopyPartResult><ETag>%s</ETag></CopyPartResult>", etagOf(u.parts[number]))
		return
	}
	if hasDigest(w, r, body) {
		u.parts[number] = body
		w.Header().Set("ETag", etagOf(body))
	}
}

// hasDigest and meetsCondition answer a request that they refuse.
func hasDigest(w http.ResponseWriter, r *http.Request, body []byte) bool {
	digest, crc := md5.Sum(body), binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE(body))
	return r.Header.Get("Content-Md5") == base64.StdEncoding.EncodeToString(digest[:]) ||
		r.Header.Get("X-Amz-Checksum-Crc32") == base64.StdEncoding.EncodeToString(crc) || !Refuse(w, http.StatusBadRequest, "BadDigest")
}

func (f *Fake) meetsCondition(w http.ResponseWriter, r *http.Request, key string) bool {
	old, exists := f.objects[key]
	switch want := r.Header.Get("If-Match"); {
	case want != "" && !exists:
		return !Refuse(w, http.StatusNotFound, "NoSuchKey")
	case want != "" && want != old.Header.Get("ETag"), exists && r.Header.Get("If-None-Match") == "*":
		return !Refuse(w, http.StatusPreconditionFailed, "PreconditionFailed")
	}
	return true
}

func (f *Fake) complete(w http.ResponseWriter, r *http.Request, key string, body []byte) {
	id := r.URL.Query().Get("uploadId")
	var list struct {
		Part []struct {
			PartNumber int
			ETag       string
		}
	}
	_ = xml.Unmarshal(body, &list)
	var data []byte
	for i, part := range list.Part {
		sent := f.uploads[id].parts[part.PartNumber]
		if part.ETag != etagOf(sent) || i < len(list.Part)-1 && len(sent) < 5<<20 {
			Refuse(w, http.StatusBadRequest, "InvalidPart")
			return
		}
		data = append(data, sent...)
	}
	if f.meetsCondition(w, r, key) {
		fmt.Fprintf(w, "<CompleteMultipartUploadResult><ETag>%s</ETag></CompleteMultipartUploadResult>", f.put(key, data, f.uploads[id].header))
		delete(f.uploads, id)
	}
}
