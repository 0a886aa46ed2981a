package celltext

import (
	"encoding/binary"
	"math"
	"strings"
	"time"

	"github.com/parquetfs/parquetfs/internal/parquet"
)

const (
	secondsPerDay  = 24 * 60 * 60
	julianDayEpoch = 2440588 // 1 January 1970, as INT96 counts days
)

func isTimestamp(n *parquet.Node) bool {
	return n.Type == parquet.Int96 || n.Type == parquet.Int64 && n.Annotation == parquet.AsTimestamp
}

// HoldsTime reports whether Time can read a column: a timestamp, or a plain
// number that counts from 1970.
func HoldsTime(n *parquet.Node) bool {
	return isTimestamp(n) || IsInteger(n) || n.Type == parquet.Double
}

// Time reads a value of a column that HoldsTime.
func Time(column *parquet.Node, value []byte) time.Time {
	number := parquet.Entry{Value: value}.Int()
	switch {
	case len(value) == 12:
		day := int64(int32(binary.LittleEndian.Uint32(value[8:])))
		return time.Unix((day-julianDayEpoch)*secondsPerDay, int64(binary.LittleEndian.Uint64(value)))
	case column.Type == parquet.Double:
		seconds, fraction := math.Modf(math.Float64frombits(uint64(number)))
		if !(math.Abs(seconds) < 1<<53) {
			return time.Unix(0, 0)
		}
		return time.Unix(int64(seconds), int64(math.Round(fraction*1e6))*1e3)
	}
	return sinceEpoch(number, unitOf(column, number))
}

// unitOf takes a plain number to be in the coarsest unit that puts it before the
// year 5000 or so.
func unitOf(column *parquet.Node, number int64) time.Duration {
	if column.Annotation == parquet.AsTimestamp {
		return column.Unit
	}
	unit := time.Second
	for limit := int64(1e11); unit > time.Nanosecond && (number >= limit || number <= -limit); limit *= 1000 {
		unit /= 1000
	}
	return unit
}

func sinceEpoch(count int64, unit time.Duration) time.Time {
	perSecond := int64(time.Second / max(unit, 1))
	return time.Unix(count/perSecond, count%perSecond*int64(unit))
}

// TimeValue is the inverse of Time, rounded down. A plain number gets the unit
// of like, another value of the column, or seconds if that is empty.
func TimeValue(column *parquet.Node, t time.Time, like []byte) []byte {
	switch column.Type {
	case parquet.Int96:
		second := (t.Unix()%secondsPerDay + secondsPerDay) % secondsPerDay
		value := binary.LittleEndian.AppendUint64(nil, uint64(second*1e9+int64(t.Nanosecond())))
		return binary.LittleEndian.AppendUint32(value, uint32((t.Unix()-second)/secondsPerDay+julianDayEpoch))
	case parquet.Double:
		return binary.LittleEndian.AppendUint64(nil, math.Float64bits(float64(t.Unix())+float64(t.Nanosecond())/1e9))
	}
	unit := unitOf(column, parquet.Entry{Value: like}.Int())
	return IntValue(column, t.Unix()*int64(time.Second/unit)+int64(t.Nanosecond())/int64(unit))
}

// IntValue is a number as a value of an Int32 or Int64 column.
func IntValue(column *parquet.Node, number int64) []byte {
	if column.Type == parquet.Int32 {
		return binary.LittleEndian.AppendUint32(nil, uint32(number))
	}
	return binary.LittleEndian.AppendUint64(nil, uint64(number))
}

// ParseTime reads a date, or a date and a time, in ISO 8601. One without a zone is in UTC.
func ParseTime(text string) (time.Time, error) {
	text = strings.Replace(text, " ", "T", 1)
	for _, clock := range []string{"15:04:05", "15:04", "15"} {
		for _, zone := range []string{"Z07:00", "", "Z0700", "Z07"} {
			if when, err := time.Parse(time.DateOnly+"T"+clock+zone, text); err == nil {
				return when, nil
			}
		}
	}
	return time.Parse(time.DateOnly, text)
}
