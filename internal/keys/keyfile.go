package keys

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/parquetfs/parquetfs/internal/setting"
)

const maxKeyFile = 1 << 20

// entry is one line of a key file.
type entry struct {
	id   string
	key  []byte
	line int
}

func readKeyFile(path string) ([]entry, error) {
	file, err := os.Open(path)
	if err != nil {
		if cause, ok := errors.AsType[*fs.PathError](err); ok && looksLikeKey(path) {
			return nil, fmt.Errorf("cannot open the key file (%w); its name looks like a key, but %v and $PARQUETFS_KEYS take the path of a file with lines of ID=HEX", cause.Err, setting.KeyFile)
		}
		return nil, fmt.Errorf("key file: %w; check the path in %v or $PARQUETFS_KEYS", err, setting.KeyFile)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxKeyFile+1))
	if err != nil {
		return nil, fmt.Errorf("key file: %w", err)
	}
	if len(data) > maxKeyFile {
		return nil, fmt.Errorf("key file %s is over 1 MiB; it should be text with lines of ID=HEX", path)
	}
	entries, err := parseKeyFile(data)
	if err != nil {
		return nil, fmt.Errorf("key file %s, %w", path, err)
	}
	return entries, nil
}

// parseKeyFile never quotes its input: any part of a bad line may be a key.
func parseKeyFile(data []byte) ([]entry, error) {
	var entries []entry
	byID := map[string]entry{}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(decodeText(data))
	for i, line := range strings.Split(text, "\n") {
		line, _, _ = strings.Cut(line, "#")
		line = strings.TrimFunc(line, isBlank)
		if line == "" {
			continue
		}
		id, key, err := parseLine(line)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
		earlier, seen := byID[id]
		if !seen {
			byID[id] = entry{id, key, i + 1}
			entries = append(entries, byID[id])
		} else if !bytes.Equal(earlier.key, key) {
			return nil, fmt.Errorf("line %d: line %d gives the same id another key; remove one of them", i+1, earlier.line)
		}
	}
	return entries, nil
}

func parseLine(line string) (id string, key []byte, err error) {
	// The last = divides, since an id in base64 may end in some.
	cut := strings.LastIndexByte(line, '=')
	if cut < 0 {
		return "", nil, errors.New("there is no =; write ID=HEX")
	}
	id = strings.TrimFunc(line[:cut], isBlank)
	if id == "" {
		return "", nil, errors.New("there is no id before the =; write ID=HEX")
	}
	key, err = parseHexKey(line[cut+1:])
	if looksLikeKey(id) && (err != nil || strings.Contains(strings.TrimRight(id, "="), "=")) {
		return "", nil, errors.New("a key seems to stand before the =; write one ID=HEX on each line, the id first")
	}
	return id, key, err
}

func parseHexKey(text string) ([]byte, error) {
	digits := strings.Join(strings.FieldsFunc(text, isBlank), "")
	digits = strings.TrimPrefix(strings.ToLower(digits), "0x")
	if strings.Trim(digits, "0123456789abcdef") != "" {
		return nil, errors.New("the key is not hexadecimal; write it as 32, 48 or 64 digits of 0-9 and a-f, without quotes")
	}
	key, err := hex.DecodeString(digits)
	if err != nil || !validSize(key) {
		return nil, fmt.Errorf("the key has %d hexadecimal digits; it needs 32, 48 or 64", len(digits))
	}
	return key, nil
}

// isBlank includes the byte order mark, which joining files leaves on any line,
// and the zero-width space that comes with text from a web page.
func isBlank(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' || r == '\u200b' }

// decodeText reads UTF-8, or the UTF-16 of Notepad and PowerShell.
func decodeText(data []byte) string {
	var order binary.ByteOrder
	switch {
	case len(data) < 2:
		return string(data)
	case data[0] == 0xff && data[1] == 0xfe, data[0] != 0 && data[1] == 0:
		order = binary.LittleEndian
	case data[0] == 0xfe && data[1] == 0xff, data[0] == 0 && data[1] != 0:
		order = binary.BigEndian
	default:
		return string(data)
	}
	units := make([]uint16, len(data)/2)
	for i := range units {
		units[i] = order.Uint16(data[2*i:])
	}
	return string(utf16.Decode(units))
}
