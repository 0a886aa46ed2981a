package filevalue_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/parquetfs/parquetfs/internal/filevalue"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/testutil"
)

// fixture is a file that parquet-java wrote, with the right answers.
type fixture struct {
	File      string
	Keys      map[string]string
	AADPrefix string `json:"aad_prefix"`
	Values    []struct {
		Column, Placement, SHA256 string
		Row, Length               int64
		Element                   int
	}
}

func fixtures(t *testing.T) map[string]fixture {
	var manifest struct{ Files []fixture }
	testutil.Check(t, json.Unmarshal(testutil.Must(os.ReadFile(testutil.Testdata("file-values", "manifest.json"))), &manifest))
	byName := map[string]fixture{}
	for _, f := range manifest.Files {
		byName[f.File] = f
	}
	return byName
}

func (f fixture) bytes() []byte {
	return testutil.Must(os.ReadFile(testutil.Testdata("file-values", f.File)))
}

func (f fixture) options() parquet.ReaderOptions {
	return parquet.ReaderOptions{Name: f.File, AADPrefix: []byte(f.AADPrefix), Keys: func(id []byte) ([][]byte, error) {
		if f.Keys[string(id)] == "" {
			return nil, fmt.Errorf("the key %s is missing", id)
		}
		return [][]byte{testutil.Must(hex.DecodeString(f.Keys[string(id)]))}, nil
	}}
}

func sidecar(reference string, _ bool) (filevalue.Target, error) {
	data, err := os.ReadFile(testutil.Testdata("file-values", reference))
	return filevalue.Target{Data: bytes.NewReader(data), Size: int64(len(data)), ETag: `"v1"`}, err
}

type resolved struct {
	filevalue.Value
	column string
	bytes  []byte
	err    error
}

func resolveAll(data []byte, reading parquet.ReaderOptions, options filevalue.Options) (all []resolved, err error) {
	file, err := parquet.Open(bytes.NewReader(data), int64(len(data)), reading)
	if err != nil {
		return nil, err
	}
	options.External = sidecar
	resolver := filevalue.NewResolver(file, options)
	for _, column := range testutil.Must(filevalue.Find(file.Schema())) {
		cursor := resolver.Cursor(column)
		for row := range file.Rows() {
			for _, v := range testutil.Must(cursor.Row(row)) {
				r := resolved{Value: v, column: column.Node.Path()}
				var content *filevalue.Content
				content, r.err = cursor.Open(v)
				if r.err == nil {
					r.bytes, r.err = io.ReadAll(io.NewSectionReader(content, 0, content.Size()))
				}
				all = append(all, r)
			}
		}
	}
	return all, nil
}

func TestParquetJavasValuesResolve(t *testing.T) {
	for name, f := range fixtures(t) {
		got, want := map[string]string{}, map[string]string{}
		for _, r := range testutil.Must(resolveAll(f.bytes(), f.options(), filevalue.Options{})) {
			column, _, _ := strings.Cut(r.column, ".")
			got[fmt.Sprint(column, r.Row, " ", r.Entry)] = fmt.Sprintf("%.4v %d %x %v", r.Placement, len(r.bytes), sha256.Sum256(r.bytes), r.err)
		}
		for _, v := range f.Values {
			if v.SHA256 != "" {
				want[fmt.Sprint(v.Column, v.Row, " ", v.Element)] = fmt.Sprintf("%.4s %d %s <nil>", v.Placement, v.Length, v.SHA256)
			}
		}
		for key := range want {
			if got[key] != want[key] {
				t.Errorf("%s, %s: got %q, want %q", name, key, got[key], want[key])
			}
		}
		if len(got) != len(want) {
			t.Errorf("%s: %d values, want %d", name, len(got), len(want))
		}
	}
}

// fields is one value, field by field. A number is its decimal text.
type fields map[string]string

// craft writes values as no Writer would. ahead may store ranges first.
func craft(t *testing.T, options parquet.WriterOptions, ahead func(*parquet.Writer, *parquet.ColumnWriter) []fields) []byte {
	schema := testutil.Must(parquet.NewSchema(filevalue.Group("file", true)))
	var out bytes.Buffer
	w := testutil.Must(parquet.NewWriter(&out, schema, options))
	for _, value := range ahead(w, w.Column(schema.Find("file.inline"))) {
		for _, column := range schema.Columns() {
			e := parquet.Entry{Def: 1}
			if text, set := value[column.Name]; set && column.Type == parquet.Int64 {
				var n int64
				testutil.Must(fmt.Sscan(text, &n))
				e = parquet.Entry{Def: 2, Value: binary.LittleEndian.AppendUint64(nil, uint64(n))}
			} else if set {
				e = parquet.Entry{Def: 2, Value: []byte(text)}
			}
			testutil.Check(t, w.Column(column).Append(e))
		}
	}
	testutil.Check(t, w.Close())
	return out.Bytes()
}

func TestTheResolutionTable(t *testing.T) {
	const uri, null, refused = "external.side.txt", "(null)", "(refused)"
	side := string(testutil.Must(os.ReadFile(testutil.Testdata("file-values", uri))))
	for _, test := range []struct {
		value fields
		want  string
	}{
		{fields{"inline": "abc"}, "abc"},
		{fields{"inline": ""}, ""},
		{fields{"inline": "abc", "uri": uri, "offset": "-1", "size": "2"}, "abc"},
		{fields{"uri": uri}, side},
		{fields{"uri": uri, "size": "5"}, side[:5]},
		{fields{"uri": uri, "offset": "2", "size": "5"}, side[2:7]},
		{fields{"offset": "5", "size": "3"}, "ang"},
		{fields{"uri": "", "offset": "4", "size": "0"}, ""},
		{fields{}, null},
		{fields{"uri": "", "checksum": ""}, null},
		{fields{"uri": uri, "offset": "2"}, refused},
		{fields{"uri": uri, "size": "99999"}, refused},
		{fields{"uri": "missing"}, refused},
		{fields{"offset": "4"}, refused},
		{fields{"size": "4"}, refused},
		{fields{"content_type": "text/plain"}, refused},
		{fields{"offset": "-4", "size": "3"}, refused},
		{fields{"offset": "4", "size": "9223372036854775807"}, refused},
		{fields{"inline": "abc", "checksum": "MD5:900150983cd24fb0d6963f7d28e17f72"}, "abc"},
		{fields{"inline": "abc", "checksum": "CRC32:352441c2"}, "abc"},
		{fields{"inline": "abc", "checksum": "CRC32C:364b3fb7"}, "abc"},
		{fields{"inline": "abc", "checksum": "BLAKE9:00"}, "abc"},
		{fields{"inline": "abd", "checksum": "MD5:900150983cd24fb0d6963f7d28e17f72"}, refused},
		{fields{"inline": "abd", "checksum": "CRC32:352441c2"}, refused},
		{fields{"inline": "abd", "checksum": "CRC32C:364b3fb7"}, refused},
		{fields{"inline": "", "checksum": "SHA-256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"}, refused},
		{fields{"uri": uri, "checksum": "ETAG:v1"}, side},
		{fields{"uri": uri, "checksum": "ETAG:v2"}, refused},
	} {
		data := craft(t, parquet.WriterOptions{Codec: "none"}, func(w *parquet.Writer, _ *parquet.ColumnWriter) []fields {
			testutil.Must(w.WriteRange(strings.NewReader("range"), 5))
			return []fields{test.value}
		})
		got := null
		for _, r := range testutil.Must(resolveAll(data, parquet.ReaderOptions{Name: "t.parquet"}, filevalue.Options{})) {
			got = string(r.bytes)
			if r.err != nil && len(r.bytes) == 0 && strings.HasPrefix(r.err.Error(), "row 0 of t.parquet: ") {
				got = refused
			}
		}
		if got != test.want {
			t.Errorf("%v: got %.40q, want %.40q", test.value, got, test.want)
		}
	}
}

// anonymous hides that parquetfs wrote a file, which would settle its dialect.
func anonymous(data []byte) []byte {
	return bytes.Replace(data, []byte("parquetfs version"), []byte("somebody1 version"), 1)
}

func rangeOf(offset, size int64) fields {
	return fields{"offset": fmt.Sprint(offset), "size": fmt.Sprint(size)}
}

func TestTheDialectIsDecidedOncePerFile(t *testing.T) {
	const text = "neither zstd nor short"
	for kinds, want := range map[string][]string{
		"r":  {"option SelfRefs"},
		"rr": {text, text},
		"R":  {text},
		"i":  {text},
		"ri": {"self-reference at byte", text}, // never raw bytes in an inherited file
	} {
		data := anonymous(craft(t, parquet.WriterOptions{}, func(w *parquet.Writer, inline *parquet.ColumnWriter) (values []fields) {
			for _, kind := range kinds {
				var value fields
				if kind == 'i' {
					offset, size, err := inline.WriteSelfReference(strings.NewReader(text), int64(len(text)), nil)
					testutil.Check(t, err)
					value = rangeOf(offset, size)
				} else {
					value = rangeOf(testutil.Must(w.WriteRange(strings.NewReader(text), int64(len(text)))), int64(len(text)))
				}
				if kind == 'R' {
					value["checksum"] = fmt.Sprintf("SHA-256:%x", sha256.Sum256([]byte(text)))
				}
				values = append(values, value)
			}
			return values
		}))
		for i, r := range testutil.Must(resolveAll(data, parquet.ReaderOptions{}, filevalue.Options{})) {
			if got := fmt.Sprint(string(r.bytes), r.err); !strings.Contains(got, want[i]) || (r.err == nil) != (want[i] == text) {
				t.Errorf("%s, value %d: got %q, want %q", kinds, i, got, want[i])
			}
		}
		if r := testutil.Must(resolveAll(data, parquet.ReaderOptions{}, filevalue.Options{SelfRefs: filevalue.Raw}))[0]; kinds[0] == 'r' && string(r.bytes) != text {
			t.Errorf("%s, forced raw: got %q, %v", kinds, r.bytes, r.err)
		}
	}
}

func wantAuthenticationFailure(t *testing.T, what string, got []byte, err error, otherCauses ...string) {
	t.Helper()
	if err == nil || len(got) > 0 {
		t.Fatalf("%s: got %d bytes and %v", what, len(got), err)
	}
	for _, cause := range append(otherCauses, "key", "AAD prefix", "altered") {
		if !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: %q does not name %q", what, err, cause)
		}
	}
}

func TestGCMGivesNoBytesUnlessAllIsRight(t *testing.T) {
	all := fixtures(t)
	f := all["enc-gcm-aad-supplied.parquet"]
	f.AADPrefix = "another"
	_, err := resolveAll(f.bytes(), f.options(), filevalue.Options{})
	wantAuthenticationFailure(t, "a wrong prefix", nil, err)

	f = all["enc-gcm-colkey.parquet"]
	f.Keys["kc"] = f.Keys["kf"]
	for _, r := range testutil.Must(resolveAll(f.bytes(), f.options(), filevalue.Options{})) {
		wantAuthenticationFailure(t, "a wrong column key", r.bytes, r.err)
	}
	delete(f.Keys, "kc")
	for _, r := range testutil.Must(resolveAll(f.bytes(), f.options(), filevalue.Options{})) {
		if r.err == nil || !strings.Contains(r.err.Error(), "kc is missing") {
			t.Fatalf("a missing column key: got %v", r.err)
		}
	}

	f = all["enc-gcm.parquet"]
	key := parquet.Key{Bytes: testutil.Must(hex.DecodeString(f.Keys["kf"])), Metadata: []byte("kf")}
	data := craft(t, parquet.WriterOptions{Encryption: &parquet.Encryption{FooterKey: key}}, func(_ *parquet.Writer, inline *parquet.ColumnWriter) (values []fields) {
		for _, shift := range []int64{0, 0, 1} {
			offset, size, err := inline.WriteSelfReference(strings.NewReader("secret"), 6, nil)
			testutil.Check(t, err)
			values = append(values, rangeOf(offset+shift, size))
		}
		return values
	})
	values := testutil.Must(resolveAll(data, f.options(), filevalue.Options{}))
	if string(values[0].bytes) != "secret" || string(values[1].bytes) != "secret" {
		t.Fatal(values)
	}
	wantAuthenticationFailure(t, "an altered offset", values[2].bytes, values[2].err, "moved", "swapped")

	// Only the AAD can tell two modules of equal payloads apart.
	swapped, a, b := bytes.Clone(data), values[0], values[1]
	copy(swapped[a.Offset:], data[b.Offset:][:b.Size])
	copy(swapped[b.Offset:], data[a.Offset:][:a.Size])
	for _, r := range testutil.Must(resolveAll(swapped, f.options(), filevalue.Options{})) {
		wantAuthenticationFailure(t, "a swap", r.bytes, r.err, "moved", "swapped")
	}
}

// tracer records the ranges that are read.
type tracer struct {
	io.ReaderAt
	ranges [][2]int64
}

func (r *tracer) ReadAt(p []byte, offset int64) (int, error) {
	r.ranges = append(r.ranges, [2]int64{offset, offset + int64(len(p))})
	return r.ReaderAt.ReadAt(p, offset)
}

// The page that holds the row may be needed, to see that its inline is null.
func TestASelfReferenceReadsNoOtherInlinePage(t *testing.T) {
	for _, name := range []string{"enc-gcm.parquet", "enc-ctr.parquet", "uncompressed.parquet", "snappy.parquet"} {
		f, checked := fixtures(t)[name], 0
		data := f.bytes()
		for _, v := range f.Values {
			if !strings.HasPrefix(v.Placement, "self") {
				continue
			}
			source := &tracer{ReaderAt: bytes.NewReader(data)}
			file := testutil.Must(parquet.Open(source, int64(len(data)), f.options()))
			column := testutil.Must(filevalue.Find(file.Schema()))[0]
			cursor := filevalue.NewResolver(file, filevalue.Options{SelfRefs: filevalue.Inherited}).Cursor(column)
			content := testutil.Must(cursor.Open(testutil.Must(cursor.Row(v.Row))[0]))
			testutil.Must(io.Copy(io.Discard, io.NewSectionReader(content, 0, content.Size())))
			reads := slices.Clone(source.ranges)
			for group, rows := range file.RowGroups() {
				row := rows.FirstRow
				for stream := testutil.Must(file.Chunk(group, column.Inline)).Pages(); ; {
					h, err := stream.NextHeader()
					if errors.Is(err, io.EOF) {
						break
					}
					testutil.Check(t, err)
					first := row
					if h.Type != parquet.DictionaryPage {
						row += int64(h.Entries)
					}
					last := h.Offset + h.HeaderSize + h.BodySize - 1
					touched := slices.ContainsFunc(reads, func(r [2]int64) bool { return r[0] >= h.Offset && r[0] <= last })
					if needed := first <= v.Row && v.Row < row; touched && !needed {
						t.Errorf("%s, row %d: the page at %d was read", name, v.Row, h.Offset)
					}
					checked++
				}
			}
		}
		if checked < 20 {
			t.Errorf("%s: only %d pages were looked at", name, checked)
		}
	}
}
