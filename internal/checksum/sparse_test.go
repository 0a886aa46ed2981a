package checksum

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/sparsetest"
	"github.com/parquetfs/parquetfs/internal/view"
)

// byTheManual follows docs/reference/format.md.
func byTheManual(content []byte) string {
	var hashed []byte
	var index, zeros uint64
	for block := range slices.Chunk(content, 4096) {
		if bytes.Count(block, []byte{0}) == len(block) {
			zeros += uint64(len(block))
		} else {
			hashed = binary.BigEndian.AppendUint64(append(hashed, block...), index)
		}
		index++
	}
	return fmt.Sprintf("SPARSE-SHA-256:%x%016x", sha256.Sum256(binary.BigEndian.AppendUint64(hashed, uint64(len(content)))), zeros)
}

func TestASparseChecksumDependsOnTheContentAlone(t *testing.T) {
	sparse := 0
	for seed := range uint64(40) {
		content := sparsetest.Random(seed)
		plain := content.Bytes(0, content.Size)
		want, got := byTheManual(plain), testutil.Must(Of(content, content.Size))
		if strings.HasPrefix(got, "SPARSE") {
			sparse++
		} else if got == string(Append(nil, sha256.Sum256(plain))) {
			got = want
		}
		if got != want {
			t.Errorf("seed %d: %s, want %s", seed, got, want)
		}
		testutil.Check(t, Verify(content, content.Size, want))
		testutil.Check(t, Verify(bytes.NewReader(plain), content.Size, want))
		plain[len(plain)/2] ^= 0x80
		if !errors.Is(Verify(bytes.NewReader(plain), content.Size, want), ErrMismatch) {
			t.Errorf("seed %d: a changed byte passes", seed)
		}
	}
	if sparse < 5 || sparse > 35 {
		t.Errorf("%d of 40 are mostly holes", sparse)
	}
}

func TestASparseChecksumCostsOnlyTheData(t *testing.T) {
	content := &sparsetest.Content{Size: 1 << 50, Stretches: []view.Range{{Off: 1 << 40, Size: 5000}}}
	sum := testutil.Must(Of(content, content.Size))
	if holes := Holes([]byte(sum)); content.Read.Load() != 5000 || holes != 1<<50-8192 {
		t.Errorf("read %d bytes, and found %d of holes", content.Read.Load(), holes)
	}
	if anchor := fmt.Sprintf(":%x", SHA256([]byte(sum))); !strings.Contains(sum, anchor) {
		t.Errorf("%s does not start with %s", sum, anchor)
	}
}
