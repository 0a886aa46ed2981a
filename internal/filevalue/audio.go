package filevalue

import (
	"encoding/binary"
	"math"

	"github.com/parquetfs/parquetfs/internal/parquet"
)

// IsAudio reports whether each value is decoded audio, as older releases of Hugging
// Face's datasets store it: a group of array, sampling_rate and perhaps path. Its bytes
// are those of a WAV file.
func (c *Column) IsAudio() bool { return c.SamplingRate != nil }

// audioGroups finds the groups of decoded samples at or below a node.
func audioGroups(n *parquet.Node) (found []*Column) {
	if column := asAudio(n); column != nil {
		return []*Column{column}
	}
	for _, child := range n.Children {
		found = append(found, audioGroups(child)...)
	}
	return found
}

func asAudio(n *parquet.Node) *Column {
	array, rate := n.Child("array"), n.Child("sampling_rate")
	if n.Parent() == nil || array == nil || rate == nil || len(array.Columns()) != 1 {
		return nil
	}
	sample := array.Columns()[0]
	hasSamples := listOf(sample) == array && sample.MaxRep() == n.MaxRep()+1 && (sample.Type == parquet.Float || sample.Type == parquet.Double)
	hasRate := rate.Repetition != parquet.Repeated && (rate.Type == parquet.Int32 || rate.Type == parquet.Int64)
	if !hasSamples || !hasRate {
		return nil
	}
	column := &Column{Node: n, Inline: sample, SamplingRate: rate}
	if path := n.Child("path"); path != nil && path.Type == parquet.ByteArray && path.Repetition != parquet.Repeated {
		column.Path = path
	}
	return column
}

// wave makes the file of one value's samples.
func (c *Cursor) wave(v Value, elements []parquet.Entry) ([]byte, error) {
	rates, err := c.resolver.file.Cursor(c.column.SamplingRate).Row(v.Row)
	if err != nil {
		return nil, err
	}
	const highestRate = math.MaxUint32 / 4 // the header also has the bytes in a second
	if v.Entry >= len(rates) || rates[v.Entry].Int() <= 0 || rates[v.Entry].Int() > highestRate {
		return nil, c.invalid("its sampling_rate is null, or out of range")
	}
	samples := make([]float64, len(elements))
	for i, e := range elements {
		switch len(e.Value) {
		case 4:
			samples[i] = float64(math.Float32frombits(binary.LittleEndian.Uint32(e.Value)))
		case 8:
			samples[i] = math.Float64frombits(binary.LittleEndian.Uint64(e.Value))
		default:
			return nil, c.invalid("one of its samples is null")
		}
	}
	return encodeWave(samples, uint32(rates[v.Entry].Int())), nil
}

// encodeWave writes one channel. It takes 16-bit integers if the samples came from those,
// and otherwise 32-bit ones, which more programs read than floats. Only samples that
// integers would clip make it take floats.
func encodeWave(samples []float64, rate uint32) []byte {
	const integers, floats = 1, 3
	encoding, width := uint16(integers), uint16(2)
	for _, sample := range samples {
		if !(math.Abs(sample) <= 1) { // NaN too
			encoding, width = floats, 4
			break
		}
		if scaled := sample * (1 << 15); scaled != math.Trunc(scaled) || sample == 1 {
			width = 4
		}
	}
	size := uint32(len(samples)) * uint32(width)
	data, _ := binary.Append(make([]byte, 0, 44+size), binary.LittleEndian, waveHeader{
		RIFF: [4]byte([]byte("RIFF")), Rest: 36 + size, Format: [8]byte([]byte("WAVEfmt ")), FormatSize: 16,
		Encoding: encoding, Channels: 1, Rate: rate, BytesPerSecond: rate * uint32(width), Width: width, Bits: 8 * width,
		Data: [4]byte([]byte("data")), Size: size,
	})
	for _, sample := range samples {
		switch {
		case encoding == floats:
			data = binary.LittleEndian.AppendUint32(data, math.Float32bits(float32(sample)))
		case width == 2:
			data = binary.LittleEndian.AppendUint16(data, uint16(int16(sample*(1<<15))))
		default:
			data = binary.LittleEndian.AppendUint32(data, uint32(int32(min(math.Round(sample*(1<<31)), math.MaxInt32))))
		}
	}
	return data
}

type waveHeader struct {
	RIFF                 [4]byte
	Rest                 uint32
	Format               [8]byte
	FormatSize           uint32
	Encoding, Channels   uint16
	Rate, BytesPerSecond uint32
	Width, Bits          uint16
	Data                 [4]byte
	Size                 uint32
}
