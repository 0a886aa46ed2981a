package parquet

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/parquetfs/parquetfs/chunk"
	engine "github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/testutil"
)

// The names come from the engine, so this fails if its numbers and ours part.
func TestConstantsHaveTheirNames(t *testing.T) {
	got := fmt.Sprint(Group, Boolean, Int32, Int64, Int96, Float, Double, ByteArray, FixedLenByteArray, Required, Optional, Repeated,
		Unannotated, AsString, AsList, AsMap, AsFile, AsTimestamp, AsEnum, AsJSON, AsDecimal, AsDate, AsTime, AsUnsigned, AsUUID, AsFloat16, AsOther,
		DataPageV1, IndexPage, DictionaryPage, DataPageV2)
	want := "group boolean int32 int64 int96 float double binary fixed_len_byte_array required optional repeated " +
		" STRING LIST MAP FILE TIMESTAMP ENUM JSON DECIMAL DATE TIME UNSIGNED UUID FLOAT16 OTHER " +
		"DATA_PAGE INDEX_PAGE DICTIONARY_PAGE DATA_PAGE_V2"
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

// sameFields fails unless each exported field of ours is set, and prints as the engine's does.
func sameFields[Ours, Engines any](t *testing.T, ours Ours, engines Engines) {
	t.Helper()
	for field, value := range reflect.ValueOf(ours).Fields() {
		other := reflect.ValueOf(engines).FieldByName(field.Name)
		if value.IsZero() || fmt.Sprint(value) != fmt.Sprint(other) {
			t.Errorf("%T.%s is %v, and the engine's is %v", ours, field.Name, value, other)
		}
	}
}

func TestEveryFieldIsCarriedOver(t *testing.T) {
	encryption := Encryption{
		FooterKey: Key{[]byte{1}, []byte{2}}, ColumnKeys: map[string]Key{"a": {[]byte{3}, []byte{4}}},
		CTR: true, PlaintextFooter: true, AADPrefix: []byte{5}, SupplyAADPrefix: true,
	}
	options := WriterOptions{
		Codec: "gzip", Level: new(1), PageSize: 2, PageRowLimit: 3, PageVersion: 4, Chunking: chunk.Options{Min: 5}, NoChunking: true,
		Encryption: &encryption, Columns: map[string]ColumnOptions{"a": {Anchors: true}}, TempDir: "b", Context: context.TODO(),
	}
	sameFields(t, options, options.forEngine())

	header := engine.PageHeader{Type: 1, Encoding: 2, Entries: 3, Offset: 4, HeaderSize: 5, BodySize: 6, PlainSize: 7, HasCRC: true, CRC: 8}
	sameFields(t, copyHeader(header), header)
}

func open(t *testing.T, stored []byte, options ReaderOptions) *File {
	t.Helper()
	file, err := Open(bytes.NewReader(stored), int64(len(stored)), options)
	testutil.Check(t, err)
	return file
}

func TestAFileOfAnotherWriterIsCopiedWithItsSchema(t *testing.T) {
	old := open(t, testutil.Must(os.ReadFile(testutil.Testdata("tables", "hf_list_of_images.parquet"))), ReaderOptions{})
	schema := testutil.Must(NewSchema(old.Schema().Root().Children...))
	var stored bytes.Buffer
	writer := testutil.Must(NewWriter(&stored, schema, WriterOptions{}))
	for i, column := range schema.Columns() {
		testutil.Check(t, writer.Column(column).CopyRows(old.Cursor(old.Schema().Columns()[i]), 0, old.Rows()))
	}
	testutil.Check(t, writer.Close())

	describe := func(file *File) (text string) {
		for _, vector := range testutil.Must(file.Decoder().Next()).Columns {
			c := vector.Column
			text += fmt.Sprintln(c.Path(), c.Type, c.Repetition, c.Annotation, c.MaxDef(), c.MaxRep(), slices.Collect(vector.Entries()))
		}
		return text
	}
	got, want := describe(open(t, stored.Bytes(), ReaderOptions{})), describe(old)
	if got != want || !strings.Contains(want, ".bytes binary optional  4 1 [{4 0 [") {
		t.Errorf("got\n%.500s\nwant\n%.500s", got, want)
	}
}

func TestLongValuesAndDamage(t *testing.T) {
	const inPage, ahead = "a value in a page", "a value ahead of the row group"
	described := &Node{Name: "a", Type: ByteArray}
	schema := testutil.Must(NewSchema(described))
	var stored bytes.Buffer
	writer := testutil.Must(NewWriter(&stored, schema, WriterOptions{Codec: "none", Columns: map[string]ColumnOptions{"a": {Payload: true}}}))
	for _, node := range []*Node{nil, described} {
		if err := writer.Append(node, Entry{}); err == nil || writer.Err() != nil {
			t.Errorf("a node that is in no schema: got %v, and then %v", err, writer.Err())
		}
	}
	offset, size, err := writer.Column(schema.Find("a")).WriteSelfReference(strings.NewReader(ahead), int64(len(ahead)), nil)
	testutil.Check(t, errors.Join(err, writer.Append(schema.Find("a"), Entry{Value: []byte(inPage)}), writer.Close()))

	file := open(t, stored.Bytes(), ReaderOptions{})
	column := file.Schema().Find("a")
	chunk := testutil.Must(file.Chunk(0, column))
	for want, blob := range map[string]Blob{
		inPage: testutil.Must(file.Cursor(column).Blob(0, 0)),
		ahead:  testutil.Must(chunk.SelfReference(offset, size, UnknownSize)),
	} {
		if got, err := io.ReadAll(io.NewSectionReader(blob, 0, blob.Size())); string(got) != want || err != nil {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
	if info := chunk.Info(); info.Codec != "none" || info.Entries != 1 {
		t.Errorf("got %+v", info)
	}
	if _, err := file.Cursor(described).Row(0); err == nil {
		t.Error("a node that is in no schema was read")
	}

	damaged := bytes.Replace(stored.Bytes(), []byte(inPage), []byte(strings.ToUpper(inPage)), 1)
	file = open(t, damaged, ReaderOptions{Name: "t.parquet"})
	if _, err := file.Cursor(column).Row(0); !errors.Is(err, ErrCorrupt) || !strings.Contains(err.Error(), "t.parquet") {
		t.Errorf("reading a damaged page: %v", err)
	}
	if err := testutil.Must(testutil.Must(file.Pages(0, column)).Next()).CheckCRC(); !errors.Is(err, ErrCorrupt) {
		t.Errorf("checking a damaged page: %v", err)
	}
	if _, err := open(t, damaged, ReaderOptions{NoVerify: true}).Cursor(column).Row(0); err != nil {
		t.Errorf("under NoVerify: %v", err)
	}
}
