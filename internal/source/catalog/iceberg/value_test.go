package iceberg

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source/catalog/lake"
	"github.com/parquetfs/parquetfs/internal/source/celltext"
	"github.com/parquetfs/parquetfs/internal/testutil"
)

// threeLists has a column of lists of structs: null, [] and [null, {"old":true}, {"old":true}].
func threeLists(t *testing.T) *parquet.File {
	element := lake.Field{Type: lake.Struct, Fields: []lake.Field{{Name: "old", Type: "boolean"}}}
	schema := testutil.Must(parquet.NewSchema(lake.Field{Name: "items", Type: lake.List, Fields: []lake.Field{element}}.Node()))
	var out bytes.Buffer
	w := testutil.Must(parquet.NewWriter(&out, schema, parquet.WriterOptions{}))
	yes := parquet.Entry{Def: 4, Rep: 1, Value: []byte{1}}
	for _, e := range []parquet.Entry{{Def: 0}, {Def: 1}, {Def: 2}, yes, yes} {
		testutil.Check(t, w.Append(schema.Columns()[0], e))
	}
	testutil.Check(t, w.Close())
	return testutil.Must(parquet.Open(bytes.NewReader(out.Bytes()), int64(out.Len()), parquet.ReaderOptions{}))
}

func TestADefaultOfAnyShapeShowsAtAnyDepth(t *testing.T) {
	const point = `{"type":"struct","fields":[{"id":8,"name":"x","type":"int","initial-default":1},{"id":9,"name":"y","type":"string"}]}`
	stored := threeLists(t)
	for _, c := range []struct{ kind, given, want string }{
		{`"string"`, `"cat"`, `"cat"`},
		{`"decimal(20, 2)"`, `"-1.50"`, `-1.50`},
		{`"timestamptz"`, `"2017-11-16T22:31:08.123456+00:00"`, `"2017-11-16T22:31:08.123456Z"`},
		{`"binary"`, `"6869"`, `"aGk="`},
		{point, `null`, `null`},
		{point, `{}`, `{"x":1,"y":null}`},
		{point, `{"8":null,"9":"b"}`, `{"x":null,"y":"b"}`},
		{`{"type":"list","element":"long"}`, `[]`, `[]`},
		{`{"type":"list","element":` + point + `}`, `[{},null,{"8":2}]`, `[{"x":1,"y":null},null,{"x":2,"y":null}]`},
		{`{"type":"map","key":"string","value":{"type":"list","element":"int"}}`, `{"keys":["a","b","c"],"values":[[1,2],null,[]]}`, `{"a":[1,2],"b":null,"c":[]}`},
	} {
		added := `{"id":4,"name":"new","type":` + c.kind + `,"initial-default":` + c.given + `}`
		var parts []structField
		testutil.Check(t, json.Unmarshal([]byte(`[`+added+`,
			{"id":1,"name":"items","type":{"type":"list","element":{"type":"struct","fields":[`+added+`]}}}]`), &parts))
		fields := testutil.Must(nameMapping{1: {"items"}}.fields(parts, 0))
		columns, _, err := new(lake.File).Project(fields, stored)
		testutil.Check(t, err)
		file := testutil.Must(stored.Project(columns...))
		reader, inner := celltext.NewReader(file, nil, nil), `{"new":`+c.want+`}`
		for row, items := range []string{`null`, `[]`, `[null,` + inner + `,` + inner + `]`} {
			for name, want := range map[string]string{"new": c.want, "items": items} {
				if got, err := reader.AppendJSON(nil, file.Schema().Find(name), int64(row)); string(got) != want {
					t.Errorf("%s in row %d: got %s (%v), want %s", name, row, got, err, want)
				}
			}
		}
	}
}
