package block

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/parquetfs/parquetfs/internal/testutil"
)

// A change here means that new files no longer share bytes with old ones.
func TestZstdOutputIsFixed(t *testing.T) {
	plain := mixed(3 << 20)
	for contentDefined, want := range map[bool]string{
		true:  "cc457242f7aa06a8079ecd169cd9137ba8e5aac5896d34eaf063a7b57a86948b",
		false: "7a460fda6f84761c205db9bad55aa7168dace222a8e067fdddce458d99ac3ca8",
	} {
		if got := fmt.Sprintf("%x", sha256.Sum256(testutil.Must(NewCompressor(Zstd, nil, contentDefined)).Append(nil, plain))); got != want {
			t.Errorf("content-defined %v: the output's hash is %s", contentDefined, got)
		}
	}
}

func TestStreamEqualsAppendOnAnyCores(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	inputs := [][]byte{nil, text(1, 100), mixed(batchSize), mixed(2*batchSize + 77)}
	for _, codec := range append([]Codec{Uncompressed}, compressing...) {
		for _, plain := range inputs {
			want := compress(codec, plain)
			for _, cores := range []int{1, 8} {
				runtime.GOMAXPROCS(cores)
				c := testutil.Must(NewCompressor(codec, nil, true))
				c.Append(nil, plain[len(plain)/8:len(plain)/4]) // must leave nothing behind
				var got bytes.Buffer
				head, body, sum := plain[:len(plain)/2], plain[len(plain)/2:], sha256.New()
				n, err := c.Stream(&got, Input{Head: head, Body: iotest.HalfReader(bytes.NewReader(body)), Size: int64(len(body)), Hash: sum})
				if [sha256.Size]byte(sum.Sum(nil)) != sha256.Sum256(body) {
					t.Errorf("%d bytes: the hash is not that of the body", len(plain))
				}
				if err != nil || n != int64(len(want)) || !bytes.Equal(got.Bytes(), want) {
					t.Errorf("%v of %d bytes on %d cores: wrote %d, want %d: %v", codec, len(plain), cores, n, len(want), err)
				}
			}
		}
		if got := testutil.Must(NewCompressor(codec, nil, true)).Append([]byte("kept"), inputs[1]); string(got) != "kept"+string(compress(codec, inputs[1])) {
			t.Errorf("%v: Append does not append", codec)
		}
	}
}

type failingWriter struct{ room int }

func (w *failingWriter) Write(p []byte) (int, error) {
	w.room -= len(p)
	if w.room < 0 {
		return 0, errDisk
	}
	return len(p), nil
}

func TestStreamFailures(t *testing.T) {
	plain := noise(1, batchSize+10)
	size := int64(len(plain))
	for _, codec := range append([]Codec{Uncompressed}, compressing...) {
		c := testutil.Must(NewCompressor(codec, nil, true))
		for _, wrong := range []int64{0, size - 1, size + 1, -1} {
			if _, err := c.Stream(io.Discard, Input{Body: bytes.NewReader(plain), Size: wrong}); err == nil {
				t.Errorf("%v took %d bytes for %d", codec, size, wrong)
			}
		}
		if _, err := c.Stream(io.Discard, Input{Body: io.MultiReader(bytes.NewReader(plain), iotest.ErrReader(errDisk)), Size: size}); !errors.Is(err, errDisk) {
			t.Errorf("%v, input that fails at its end: %v", codec, err)
		}
		if _, err := c.Stream(&failingWriter{1000}, Input{Body: bytes.NewReader(plain), Size: size}); !errors.Is(err, errDisk) {
			t.Errorf("%v, output that fails: %v", codec, err)
		}
	}
	if _, err := testutil.Must(NewCompressor(Snappy, nil, true)).Stream(io.Discard, Input{Size: 1 << 32}); err == nil || !strings.Contains(err.Error(), "choose zstd") {
		t.Errorf("got %v", err)
	}
}

func TestLevels(t *testing.T) {
	plain := testutil.Must(os.ReadFile(testutil.Testdata("tables", "manifest.json")))
	for codec, levels := range map[Codec][2]int{Zstd: {1, 22}, Gzip: {1, 9}, Brotli: {0, 11}} {
		fast := testutil.Must(NewCompressor(codec, &levels[0], true)).Append(nil, plain)
		small := testutil.Must(NewCompressor(codec, &levels[1], true)).Append(nil, plain)
		checkDecodes(t, codec, fast, plain)
		checkDecodes(t, codec, small, plain)
		if len(small) >= len(fast) {
			t.Errorf("%v: the highest level gives %d bytes, the lowest %d", codec, len(small), len(fast))
		}
		if _, err := NewCompressor(codec, new(levels[1]+1), true); err == nil || !strings.Contains(err.Error(), fmt.Sprintf("%d to %d", levels[0], levels[1])) {
			t.Errorf("got %v", err)
		}
	}
	if _, err := NewCompressor(Snappy, new(1), true); err == nil {
		t.Error("snappy took a level")
	}
}

func TestTheShortcutForNoiseLosesNoCompression(t *testing.T) {
	if !looksRandom(noise(1, 64<<10)) {
		t.Error("noise does not take the shortcut")
	}
	for name, plain := range map[string][]byte{
		"repeated noise": bytes.Repeat(noise(1, 8<<10), 32),
		"noise in hex":   hex.AppendEncode(nil, noise(1, 128<<10)),
	} {
		if n := len(compress(Zstd, plain)); n > len(plain)*55/100 {
			t.Errorf("%s: %d bytes became %d", name, len(plain), n)
		}
	}
}

func TestLZ4DoesNotHoldNoiseBack(t *testing.T) {
	plain := noise(1, 8*batchSize)
	var out bytes.Buffer
	w := newLZ4Writer(&out)
	testutil.Must(w.Write(plain))
	if held := len(plain) - out.Len(); held > 2*batchSize {
		t.Errorf("%d bytes are held back", held)
	}
	checkDecodes(t, LZ4Raw, compress(LZ4Raw, plain), plain)
}

const crossCheck = `
import pathlib, sys, zlib, pyarrow as pa
for ours in sorted(pathlib.Path(sys.argv[1]).glob("*.ours")):
    plain = ours.with_suffix(".plain").read_bytes()
    codec = ours.stem.split("-")[0]
    assert pa.decompress(ours.read_bytes(), len(plain), codec, asbytes=True) == plain, ours
    if codec == "gzip":
        member = zlib.decompressobj(31)
        assert member.decompress(ours.read_bytes()) == plain and member.eof and not member.unused_data, ours
    ours.with_suffix(".theirs").write_bytes(pa.compress(plain, codec, asbytes=True))
`

func TestAgainstPyarrow(t *testing.T) {
	python, dir := testutil.Python(t), t.TempDir()
	inputs := [][]byte{nil, text(1, 100), slices.Concat(mixed(1<<20), noise(2, 3<<20), text(3, 100_000))}
	codecs := []Codec{Snappy, Gzip, Brotli, Zstd, LZ4Raw}
	stem := func(codec Codec, i int) string { return filepath.Join(dir, fmt.Sprintf("%v-%d", codec, i)) }
	for _, codec := range codecs {
		for i, plain := range inputs {
			if err := errors.Join(os.WriteFile(stem(codec, i)+".plain", plain, 0o600), os.WriteFile(stem(codec, i)+".ours", compress(codec, plain), 0o600)); err != nil {
				t.Fatal(err)
			}
		}
	}
	if out, err := exec.Command(python, "-c", crossCheck, dir).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for _, codec := range codecs {
		for i, plain := range inputs {
			theirs := testutil.Must(os.ReadFile(stem(codec, i) + ".theirs"))
			checkDecodes(t, codec, theirs, plain)
			if codec == LZ4Raw {
				checkDecodes(t, LZ4, theirs, plain)
			}
			if codec == Snappy && testutil.Must(mapSnappy(describe(codec, theirs, Unknown), 0)).reach != 0 {
				t.Errorf("pyarrow's snappy of %d bytes is not seekable", len(plain))
			}
		}
	}
}

func BenchmarkAppend(b *testing.B) {
	for name, plain := range map[string][]byte{"media": noise(1, 1<<20), "text": text(1, 1<<20)} {
		for _, contentDefined := range []bool{true, false} {
			b.Run(fmt.Sprint(name, "/contentDefined=", contentDefined), func(b *testing.B) {
				c := testutil.Must(NewCompressor(Zstd, nil, contentDefined))
				var dst []byte
				b.SetBytes(int64(len(plain)))
				for b.Loop() {
					dst = c.Append(dst[:0], plain)
				}
			})
		}
	}
}
