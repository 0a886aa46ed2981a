package chunk

import "github.com/parquetfs/parquetfs/internal/gear"

// MaxFrame is the length of the longest frame.
const MaxFrame = 128 << 10

// Most of a frame lies under the minimum and is never hashed, which is what
// makes cutting cheap. A cut then comes once in 1<<frameBits bytes.
const (
	minFrame  = 48 << 10
	frameBits = 14
)

// Frame returns the length of the compression frame that starts data, chosen
// by a gear hash of its last bytes. Pass at least MaxFrame bytes, or all that
// are left.
func Frame(data []byte) int {
	if len(data) <= minFrame {
		return len(data)
	}
	t := &gearTables()[0]
	hash := t.Roll(0, data[minFrame-gear.Window:minFrame])
	_, n, _ := t.Find(hash, 1<<(64-frameBits), data[minFrame:min(len(data), MaxFrame)])
	return minFrame + n
}
