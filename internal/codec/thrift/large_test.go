package thrift_test

import (
	"reflect"
	"testing"

	"github.com/parquetfs/parquetfs/internal/codec/format"
	"github.com/parquetfs/parquetfs/internal/codec/thrift"
)

// manyGroups has lists of every length up to past the decoder's first guess, and no two values alike.
func manyGroups(groups int) *format.FileMetaData {
	footer := &format.FileMetaData{Schema: []format.SchemaElement{{Name: "schema"}}}
	for g := range groups {
		group := format.RowGroup{NumRows: int64(g), Ordinal: new(int16(g))}
		for c := range 4 {
			n := int64(4*g + c)
			levels := make([]int64, n%3)
			if c == 0 && g < 130 {
				levels = make([]int64, g)
			}
			for i := range levels {
				levels[i] = n<<8 + int64(i)
			}
			group.Columns = append(group.Columns, format.ColumnChunk{FileOffset: new(n), MetaData: &format.ColumnMetaData{
				Encodings: []format.Encoding{format.Plain, format.RLE, format.Encoding(n)}, Path: []string{"image", "bytes"},
				NumValues: 100, DataPageOffset: n << 12, DictionaryPageOffset: new(n << 11),
				Statistics:     &format.Statistics{NullCount: new(-n), Min: []byte{byte(n)}, Max: []byte("00012345.jpg")},
				EncodingStats:  []format.PageEncodingStats{{Count: int32(n)}, {Count: 1}},
				SizeStatistics: &format.SizeStatistics{DefinitionLevels: levels},
			}})
		}
		footer.RowGroups = append(footer.RowGroups, group)
	}
	return footer
}

func TestALargeFooterRoundTrips(t *testing.T) {
	want := manyGroups(300)
	data := thrift.Marshal(want)
	var got format.FileMetaData
	if n, err := thrift.Unmarshal(data, &got); err != nil || n != len(data) || !reflect.DeepEqual(&got, want) {
		t.Fatalf("read %d of %d bytes, with error %v, or other values", n, len(data), err)
	}
}

func BenchmarkLargeFooter(b *testing.B) {
	data := thrift.Marshal(manyGroups(4000))
	b.SetBytes(int64(len(data)))
	b.ReportAllocs()
	for b.Loop() {
		if _, err := thrift.Unmarshal(data, new(format.FileMetaData)); err != nil {
			b.Fatal(err)
		}
	}
}
