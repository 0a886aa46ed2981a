package job_test

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/parquetfs/parquetfs/internal/job"
	"github.com/parquetfs/parquetfs/internal/parquet"
	"github.com/parquetfs/parquetfs/internal/source/packed"
	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/sourcetest"
	"github.com/parquetfs/parquetfs/option"
)

const convertSecret = "a line that nobody may see"

// convertDir has every kind of entry.
func convertDir(t *testing.T) string {
	files := map[string][]byte{"empty": nil, "caf\xe9/\xff": []byte("Latin-1"), "-": packNoise(1, 9000), "secret-name": []byte(convertSecret)}
	for i := range 30 {
		files[fmt.Sprintf("d%d/%d.png", i%3, i)] = packNoise(i, i*i*5)
	}
	dir := packDir(t, files)
	testutil.Check(t, errors.Join(os.Mkdir(filepath.Join(dir, "void"), 0o500), os.Symlink("d0/\xfe", filepath.Join(dir, "link")),
		os.Chmod(filepath.Join(dir, "empty"), 0o401), unix.Setxattr(filepath.Join(dir, "d1"), "user.\xff", []byte{0, 1}, 0)))
	return dir
}

func runConvert(t *testing.T, source string, read option.Read, w option.Write) string {
	t.Helper()
	out := filepath.Join(t.TempDir(), "out")
	read.CacheDir = t.TempDir()
	_, err := job.Convert(t.Context(), []string{source}, out, job.Options{Read: read, Write: w})
	testutil.Check(t, err)
	return out
}

func TestConvertBetweenAllLayoutsKeepsTheTree(t *testing.T) {
	dir, read := convertDir(t), option.Read{KeyFile: sourcetest.WriteKeyFile(t)}
	layouts := map[string]option.Write{
		"portable": {Format: "portable", Codec: "zstd", Chunking: "files"},
		"file":     {Format: "file", Codec: "snappy", PageSize: 2048, PageVersion: 2},
		"arrow":    {Format: "portable", Codec: "gzip", Level: new(9), Chunking: "arrow", SelfRefThreshold: new(int64(0))},
		"shards":   {Format: "portable", Codec: "brotli", Chunking: "off", ShardSize: 30 << 10},
		"gcm":      {Format: "file", Codec: "lz4_raw", PageSize: 2048, FooterKey: "kf", Cipher: "gcm", ColumnKeys: map[string]string{"file": "kc"}},
		"ctr":      {Format: "portable", Codec: "none", FooterKey: "kc", Cipher: "ctr", PlaintextFooter: true},
	}
	for fromName, from := range layouts {
		source := runPack(t, dir, job.Options{Read: read, Write: from}).out
		want := packedTree(t, source, read)
		for toName, to := range layouts {
			t.Run(fromName+" to "+toName, func(t *testing.T) {
				out := runConvert(t, source, read, to)
				sourcetest.RequireSameTree(t, packedTree(t, out, read), want)
				reports := testutil.Must(job.Inspect(out, read, false))
				if r := reports[0]; r.Format != to.Format || r.Chunks[0].Codec != to.Codec || (len(reports) > 1) != (to.ShardSize > 0) ||
					(r.Encryption != nil) != (from.FooterKey+to.FooterKey != "") {
					t.Errorf("%d files of the %s format, under %s and %+v", len(reports), r.Format, r.Chunks[0].Codec, r.Encryption)
				}
			})
		}
	}
}

func TestConvertGivesTheBytesThatPackWould(t *testing.T) {
	dir := convertDir(t)
	testutil.Check(t, os.WriteFile(filepath.Join(dir, "streamed"), packNoise(1, packed.MaxLoaded+1), 0o644))
	source := runPack(t, dir, job.Options{Write: option.Write{Format: "file", Codec: "snappy"}}).out
	w := option.Write{Format: "portable", Codec: "zstd"}
	if !bytes.Equal(testutil.Must(os.ReadFile(runConvert(t, source, option.Read{}, w))), testutil.Must(os.ReadFile(runPack(t, dir, job.Options{Write: w}).out))) {
		t.Error("they differ")
	}
}

func TestTheHuggingFaceFormatKeepsTheFiles(t *testing.T) {
	dir, read := convertDir(t), option.Read{KeyFile: sourcetest.WriteKeyFile(t)}
	for _, w := range []option.Write{{}, {Format: "file", PageSize: 2048, FooterKey: "kf", ColumnKeys: map[string]string{"file": "kc"}}} {
		source, want := runPack(t, dir, job.Options{Read: read, Write: w}).out, map[string][]byte{}
		for name, s := range packedTree(t, source, read) {
			if s.Attr.Mode&syscall.S_IFMT == syscall.S_IFREG {
				want[strings.NewReplacer("\xe9", "%E9", "\xff", "%FF").Replace(name)] = []byte(s.Content)
			}
		}
		for _, to := range []option.Write{{Format: "huggingface"}, {Codec: "gzip", ShardSize: 20 << 10}, {Format: "portable"}} {
			source = runConvert(t, source, read, to)
			requirePackedFiles(t, packedTree(t, source, read), want)
		}
	}
}

func TestConvertStaysEncryptedUnlessToldToDecrypt(t *testing.T) {
	read := option.Read{KeyFile: sourcetest.WriteKeyFile(t), AADPrefix: "prefix"}
	source := runPack(t, convertDir(t), job.Options{Read: read, Write: option.Write{
		Codec: "none", FooterKey: "kf", Cipher: "ctr", ColumnKeys: map[string]string{"file.inline": "kc"}, PlaintextFooter: true, NoStoreAADPrefix: true,
	}}).out
	encryptionOf := func(location string) *job.EncryptionReport {
		return testutil.Must(job.Inspect(location, read, false))[0].Encryption
	}
	old := encryptionOf(source)
	for name, c := range map[string]struct {
		option.Write
		isRight func(e *job.EncryptionReport) bool
	}{
		"no flags":       {option.Write{}, func(e *job.EncryptionReport) bool { return reflect.DeepEqual(e, old) }},
		"another format": {option.Write{Format: "file", PageSize: 16}, func(e *job.EncryptionReport) bool { return reflect.DeepEqual(e, old) }},
		"huggingface": {option.Write{Format: "huggingface"}, func(e *job.EncryptionReport) bool {
			return maps.Equal(e.ColumnKeys, map[string]string{"image.bytes": old.ColumnKeys["file.inline"]})
		}},
		"another cipher": {option.Write{Cipher: "gcm"}, func(e *job.EncryptionReport) bool { return e.Cipher != old.Cipher && e.FooterKey == old.FooterKey }},
		"another key":    {option.Write{FooterKey: "kc"}, func(e *job.EncryptionReport) bool { return e.FooterKey != old.FooterKey && len(e.ColumnKeys) == 0 }},
		"decrypt":        {option.Write{Decrypt: true}, func(e *job.EncryptionReport) bool { return e == nil }},
	} {
		out := runConvert(t, source, read, c.Write)
		if e := encryptionOf(out); (e == nil) != c.Decrypt || !c.isRight(e) {
			t.Errorf("%s: %+v became %+v", name, old, e)
		}
		for _, secret := range []string{convertSecret, "secret-name"} {
			if visible := bytes.Contains(testutil.Must(os.ReadFile(out)), []byte(secret)); visible != c.Decrypt {
				t.Errorf("%s: %q is visible: %v", name, secret, visible)
			}
		}
	}
}

func TestConvertOfADamagedTableWritesNothing(t *testing.T) {
	source := runPack(t, convertDir(t), job.Options{Write: option.Write{Codec: "none"}}).out
	testutil.Check(t, os.WriteFile(source, bytes.Replace(testutil.Must(os.ReadFile(source)), []byte("nobody"), []byte("anyone"), 1), 0o644))
	outDir := t.TempDir()
	_, err := job.Convert(t.Context(), []string{source}, filepath.Join(outDir, "out"), job.Options{})
	if left := testutil.Must(os.ReadDir(outDir)); err == nil || !strings.Contains(err.Error(), "was not written") || len(left) > 0 {
		t.Errorf("got %v, and %v is left", err, left)
	}
}

func TestConvertOntoItsOwnSource(t *testing.T) {
	for _, shardSize := range []int64{0, 20 << 10} {
		source := runPack(t, convertDir(t), job.Options{Write: option.Write{ShardSize: shardSize}}).out
		want := packedTree(t, source, option.Read{})
		options := job.Options{Write: option.Write{Codec: "snappy", ShardSize: shardSize * 2}}
		if _, err := job.Convert(t.Context(), []string{source}, source, options); err == nil || !strings.Contains(err.Error(), "option Force") {
			t.Errorf("without Force: %v", err)
		}
		options.Force = true
		_, err := job.Convert(t.Context(), []string{source}, source, options)
		testutil.Check(t, err)
		sourcetest.RequireSameTree(t, packedTree(t, source, option.Read{}), want)
	}
}

// convertSource writes a table of one file, in which the nth other column holds n.
func convertSource(t *testing.T, location string, others ...*parquet.Node) {
	schema := testutil.Must(parquet.NewSchema(append(others, &parquet.Node{Name: "data", Type: parquet.ByteArray})...))
	var out bytes.Buffer
	w := testutil.Must(parquet.NewWriter(&out, schema, parquet.WriterOptions{}))
	for i, column := range schema.Columns() {
		testutil.Check(t, w.Column(column).Append(parquet.Entry{Value: []byte{byte(i), 0, 0, 0}}))
	}
	testutil.Check(t, errors.Join(w.Close(), os.WriteFile(location, out.Bytes(), 0o644)))
}

func TestConvertKeepsLookalikeColumnsApartOrRefuses(t *testing.T) {
	number := func(name string) *parquet.Node { return &parquet.Node{Name: name, Type: parquet.Int32} }
	for name, c := range map[string]struct {
		fields    []*parquet.Node
		mayRefuse bool
	}{
		"the tree's names": {[]*parquet.Node{number("uid"), number("source_uid"), number("Mode"), number("FILE")}, false},
		"one dotted path":  {[]*parquet.Node{number("a.b"), {Name: "a", Children: []*parquet.Node{number("b")}}}, true},
		"one name":         {[]*parquet.Node{number("x"), number("x")}, true},
	} {
		source, out := filepath.Join(t.TempDir(), "t.parquet"), filepath.Join(t.TempDir(), "out")
		convertSource(t, source, c.fields...)
		if _, err := job.Convert(t.Context(), []string{source}, out, job.Options{Read: option.Read{CacheDir: t.TempDir()}}); err != nil {
			if !c.mayRefuse {
				t.Errorf("%s: %v", name, err)
			}
			continue
		}
		data := testutil.Must(os.ReadFile(out))
		f := testutil.Must(parquet.Open(bytes.NewReader(data), int64(len(data)), parquet.ReaderOptions{}))
		fields, folded := f.Schema().Root().Children, map[string]bool{}
		for _, field := range fields {
			folded[strings.ToLower(field.Name)] = true
		}
		if len(folded) != len(fields) && !c.mayRefuse {
			t.Errorf("%s: some names differ only in case, which Spark and DuckDB ignore", name)
		}
		for i, field := range fields[len(fields)-len(c.fields):] {
			if got := testutil.Must(f.Cursor(field.Columns()[0]).Row(1))[0].Value; !bytes.Equal(got, []byte{byte(i), 0, 0, 0}) {
				t.Errorf("%s: %s holds %v, not %d", name, field.Name, got, i)
			}
		}
	}
}

func TestConvertRefusesAColumnWhoseMeaningDiffersBetweenFiles(t *testing.T) {
	dir := t.TempDir()
	convertSource(t, filepath.Join(dir, "1.parquet"), &parquet.Node{Name: "tag", Type: parquet.ByteArray, Annotation: parquet.AsString})
	convertSource(t, filepath.Join(dir, "2.parquet"), &parquet.Node{Name: "tag", Type: parquet.ByteArray})
	read := option.Read{Columns: []string{"data"}, CacheDir: t.TempDir()}
	_, err := job.Convert(t.Context(), []string{dir}, filepath.Join(t.TempDir(), "out"), job.Options{Read: read})
	if err == nil || !strings.Contains(err.Error(), "tag has another type") {
		t.Errorf("got %v", err)
	}
}
