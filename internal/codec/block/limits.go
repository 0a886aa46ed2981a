package block

// Limits on what a block may ask of a reader. A block past one is corrupt.
const (
	// MaxInMemory is the most that Decompress returns: Parquet's largest page.
	MaxInMemory int64 = 1<<31 - 1

	// MaxStreamed is the most plain bytes in a block with nothing to seek by,
	// all of which must fit in the spill.
	MaxStreamed int64 = 256 << 30

	// MaxExpansion is the most plain bytes for each stored byte in a block
	// larger than ExpansionFloor. It is the best that zstd can do; only brotli
	// can do better.
	MaxExpansion int64 = 1 << 15

	// ExpansionFloor is the size that any block may expand to. Real brotli
	// pages of a gigabyte expand a million times.
	ExpansionFloor int64 = 8 << 30

	// MaxWindow is how far back a stream may refer. It is the reference zstd
	// decoder's default limit.
	MaxWindow = 128 << 20
)

// Limits on a Pool's own use of memory and disk.
const (
	maxPiece       = 2 << 20 // a larger zstd frame is decoded as a stream
	maxCachedWhole = 4 << 20 // a larger block goes to the spill
	spillLimit     = 4 << 30

	// Each stream being decoded takes decoderCost, plus its window, from
	// decoderBudget. One that needs more than the budget runs alone.
	decoderBudget = 48 << 20
	decoderCost   = 8 << 20
)

// streamLimit returns the most that stored bytes may expand to as a stream.
func streamLimit(stored int64) int64 {
	return max(ExpansionFloor, min(stored, MaxStreamed/MaxExpansion)*MaxExpansion)
}
