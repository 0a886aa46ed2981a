package keys

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/testutil"
)

const (
	hexA      = "00112233445566778899aabbccddeeff"
	hexB      = "f0e1d2c3b4a5968778695a4b3c2d1e0f0f1e2d3c4b5a6978"
	cleanFile = "kf=" + hexA + "\nkc=" + hexB + "\n"
)

func write(t testing.TB, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "keys")
	if err := os.WriteFile(path, []byte(content), 0o700); err != nil {
		t.Fatal(err)
	}
	return path
}

func load(t testing.TB, keyFile, script string) *Ring {
	t.Helper()
	if script != "" {
		script = write(t, "#!/bin/sh\n"+script)
	}
	ring, err := Load(write(t, keyFile), script, nil)
	if err != nil {
		t.Fatal(err)
	}
	return ring
}

// wantErrorWithoutKeys also checks that the error gives no key away.
func wantErrorWithoutKeys(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatal("no error")
	}
	testutil.WantError(t, err, parts...)
	for _, secret := range []string{hexA[4:16], hexB[4:16]} {
		if strings.Contains(strings.ToLower(err.Error()), secret) {
			t.Errorf("error %q holds a key", err)
		}
	}
}

func wide(text string, order binary.AppendByteOrder) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

var untidyFiles = map[string]string{
	"clean":            cleanFile,
	"BOM":              "\ufeff" + cleanFile,
	"joined with BOMs": "\ufeffkf=" + hexA + "\n\ufeffkc=" + hexB,
	"CRLF":             strings.ReplaceAll(cleanFile, "\n", "\r\n"),
	"CR":               strings.ReplaceAll(cleanFile, "\n", "\r"),
	"blanks":           "\n \n\tkf =\u00a0" + hexA[:8] + " " + hexA[8:] + " \n\n kc= " + hexB,
	"comments":         "# a=b\nkf=" + hexA + " # x=y\nkc=" + hexB + "#\n",
	"upper case":       "kf=" + strings.ToUpper(hexA) + "\nkc=0X" + strings.ToUpper(hexB),
	"repeated":         cleanFile + cleanFile,
	"UTF-16LE":         wide("\ufeff"+strings.ReplaceAll(cleanFile, "\n", "\r\n"), binary.LittleEndian),
	"UTF-16BE":         wide("\ufeff"+cleanFile, binary.BigEndian),
	"UTF-16, no BOM":   wide(cleanFile, binary.LittleEndian),
}

func TestUntidyKeyFileReadsLikeACleanOne(t *testing.T) {
	for name, content := range untidyFiles {
		t.Run(name, func(t *testing.T) {
			ring := load(t, content, "")
			for id, want := range map[string]string{"kf": hexA, "kc": hexB} {
				if key, err := ring.ByID(id); hex.EncodeToString(key) != want {
					t.Errorf("%s = %x, %v", id, key, err)
				}
			}
			if all, err := ring.Candidates(nil, nil); len(all) != 2 {
				t.Errorf("%d candidates, %v", len(all), err)
			}
		})
	}
}

func TestBadKeyFileNamesTheLineButNoKey(t *testing.T) {
	for line, want := range map[string]string{
		hexA:                        "no =",
		"kc: " + hexA:               "no =",
		"=" + hexA:                  "no id",
		hexA + "=kc":                "before the =",
		hexA + "=":                  "before the =",
		"a=" + hexA + " b=" + hexB:  "one ID=HEX",
		"kc=" + hexA[1:]:            "31 hexadecimal digits",
		"kc=":                       "0 hexadecimal digits",
		"kc=" + hexA[:20] + "g1234": "not hexadecimal",
		`kc="` + hexA + `"`:         "without quotes",
		"kf=" + hexB:                "line 1 gives the same id",
	} {
		path := write(t, "kf="+hexA+"\r\n\r\n"+line)
		_, err := Load(path, "", nil)
		wantErrorWithoutKeys(t, err, path, "line 3", want)
	}
	_, err := Load("kf="+hexA, "", nil)
	wantErrorWithoutKeys(t, err, "take the path")
	_, err = Load(write(t, strings.Repeat("#", maxKeyFile+1)), "", nil)
	wantErrorWithoutKeys(t, err, "1 MiB")
	_, err = Load(filepath.Join(t.TempDir(), "absent"), "", nil)
	if !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("missing file: %v", err)
	}
}

func TestMissingKeySaysWhatToDo(t *testing.T) {
	none, _ := Load("", "", nil)
	_, err := none.Candidates([]byte("kf"), nil)
	wantErrorWithoutKeys(t, err, `"kf"`, "option KeyFile")
	_, err = none.Candidates(nil, nil)
	wantErrorWithoutKeys(t, err, "option KeyFile")

	ring := load(t, "kf="+hexA+"\n"+hexA+"="+hexB, "")
	_, err = ring.ByID("fk")
	wantErrorWithoutKeys(t, err, `"fk"`, `has "kf"`)
	_, err = ring.ByID(hexB)
	wantErrorWithoutKeys(t, err, "looks like a key")
	if !errors.Is(err, ErrMissing) {
		t.Errorf("%v is not ErrMissing", err)
	}
}

func TestPyarrowMaterial(t *testing.T) {
	var manifest struct {
		Files []struct {
			File string
			Keys map[string]string
		}
	}
	data, _ := os.ReadFile(testutil.Testdata("keytools", "manifest.json"))
	if err := json.Unmarshal(data, &manifest); err != nil || len(manifest.Files) == 0 {
		t.Fatal("no manifest: ", err)
	}
	for _, file := range manifest.Files {
		var good, wrong string
		for id, key := range file.Keys {
			good, wrong = good+id+"="+key+"\n", wrong+id+"="+hexA+"\n"
		}
		data, _ := os.ReadFile(testutil.Testdata("keytools", file.File))
		found := regexp.MustCompile(`\{"keyMaterialType"[^}]*\}`).FindAll(data, -1)
		if len(found) == 0 {
			t.Errorf("%s has no key material", file.File)
		}
		for _, metadata := range found {
			// The GCM tag vouches for the key.
			if keys, err := load(t, good, "").Candidates(metadata, nil); len(keys) != 1 {
				t.Errorf("%s: %v", file.File, err)
			}
			_, err := load(t, wrong, "").Candidates(metadata, nil)
			wantErrorWithoutKeys(t, err, "wrong key")
			_, err = load(t, "", "").Candidates(metadata, nil)
			wantErrorWithoutKeys(t, err, "missing key", "option UnwrapCommand")
			if got := Describe(metadata); !regexp.MustCompile(`^master key "k[fc]", (single|double) wrapped$`).MatchString(got) {
				t.Errorf("described as %s", got)
			}
		}
	}
}

func externalMetadata(reference string) []byte {
	return fmt.Appendf(nil, `{"keyMaterialType":"PKMT1","internalStorage":false,"keyReference":%q}`, reference)
}

func TestJavaExternalMaterial(t *testing.T) {
	dir := testutil.ParquetTesting(t)
	const name = "_KEY_MATERIAL_FOR_external_key_material_java.parquet.encrypted.json"
	material := func() ([]byte, error) { return os.ReadFile(filepath.Join(dir, name)) }
	ring := load(t, fmt.Sprintf("kf=%x\nkc1=%x\nkc2=%x", "0123456789012345", "1234567890123450", "1234567890123451"), "")
	for _, reference := range []string{"footerKey", "columnKey0", "columnKey1"} {
		if keys, err := ring.Candidates(externalMetadata(reference), material); len(keys) != 1 {
			t.Errorf("%s: %v", reference, err)
		}
	}
	_, err := ring.Candidates(externalMetadata("columnKey9"), material)
	wantErrorWithoutKeys(t, err, "no entry")
	_, err = ring.Candidates(externalMetadata("footerKey"), func() ([]byte, error) { return nil, fs.ErrNotExist })
	wantErrorWithoutKeys(t, err, "beside the table")
}

func wrap(wrappingHex, keyHex, aad string) string {
	wrapping, _ := hex.DecodeString(wrappingHex)
	key, _ := hex.DecodeString(keyHex)
	block, _ := aes.NewCipher(wrapping)
	gcm, _ := cipher.NewGCM(block)
	nonce := make([]byte, gcm.NonceSize())
	return base64.StdEncoding.EncodeToString(gcm.Seal(nonce, nonce, key, []byte(aad)))
}

func singleWrapped(master, wrapped string) []byte {
	data, _ := json.Marshal(keyMaterial{Type: materialType, MasterKeyID: master, WrappedDEK: wrapped})
	return data
}

func doubleWrapped(master, wrappedKEK string) []byte {
	data, _ := json.Marshal(keyMaterial{
		Type: materialType, MasterKeyID: master, DoubleWrapping: true,
		WrappedKEK: wrappedKEK, KEKID: "aWQ=", WrappedDEK: wrap(hexA, hexB, "id"),
	})
	return data
}

func wantKeyB(t *testing.T, ring *Ring, metadata []byte) {
	t.Helper()
	if keys, err := ring.Candidates(metadata, nil); fmt.Sprintf("%x", keys) != "["+hexB+"]" {
		t.Errorf("%s gives %x, %v", metadata, keys, err)
	}
}

func TestLocalWrapping(t *testing.T) {
	ring := load(t, cleanFile, "exit 1")
	wantKeyB(t, ring, singleWrapped("kf", wrap(hexA, hexB, "kf")))
	wantKeyB(t, ring, singleWrapped("kf", `{"masterKeyVersion":"NO_VERSION","encryptedKey":"`+wrap(hexA, hexB, "kf")+`"}`))
	wantKeyB(t, ring, doubleWrapped("kc", wrap(hexB, hexA, "kc")))
	for _, bad := range []string{`{"keyMaterialType":"PKMT2"}`, `{"keyMaterialType":"PKMT1"}`, `{"keyMaterialType":`} {
		if _, err := ring.Candidates([]byte(bad), nil); !errors.Is(err, corrupt.Err) {
			t.Errorf("%s: %v", bad, err)
		}
	}
}

func TestUnwrapCommandRunsOncePerWrappedKey(t *testing.T) {
	log := filepath.Join(t.TempDir(), "log")
	ring := load(t, "", "cat >>'"+log+"'; echo "+strings.ToUpper(hexA))
	var readers sync.WaitGroup
	for range 8 {
		readers.Go(func() { wantKeyB(t, ring, doubleWrapped("arn:$(x) y", "vault:v1:abc")) })
	}
	readers.Wait()
	if input, _ := os.ReadFile(log); string(input) != "arn:$(x) y\nvault:v1:abc\n" {
		t.Errorf("the command read %q", input)
	}
}

func TestUnwrapCommandFaults(t *testing.T) {
	for script, want := range map[string]string{
		"echo denied for " + hexA + " >&2; exit 3": `exit status 3: "denied for ..."`,
		"echo key is " + hexA:                      "not hexadecimal",
		"exec yes " + hexA:                         "too much",
		"exec sleep 60":                            "no answer",
	} {
		ring := load(t, "", script)
		if want == "no answer" {
			ring.command.timeout = 50 * time.Millisecond
		}
		_, err := ring.Candidates(singleWrapped("kf", "abc"), nil)
		wantErrorWithoutKeys(t, err, `master key "kf"`, want)
	}
	_, err := load(t, "", "echo "+hexA).Candidates(singleWrapped("kf\nother", "abc"), nil)
	wantErrorWithoutKeys(t, err, "line break")
	_, err = Load("", "sh -c true", nil)
	wantErrorWithoutKeys(t, err, "no arguments")
}

func FuzzKeyFile(f *testing.F) {
	for _, content := range untidyFiles {
		f.Add([]byte(content))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		entries, err := parseKeyFile(data)
		if err != nil && regexp.MustCompile(`[0-9a-fA-F]{8}`).MatchString(err.Error()) {
			t.Fatalf("error %q quotes the file", err)
		}
		tidy := "\n\n"
		for _, e := range entries {
			tidy += fmt.Sprintf("%s=%x\n", e.id, e.key)
		}
		again, err := parseKeyFile([]byte(tidy))
		if err != nil || len(again) != len(entries) {
			t.Fatalf("%q does not read back: %v", tidy, err)
		}
		for i, e := range entries {
			if !validSize(e.key) || again[i].id != e.id || !bytes.Equal(again[i].key, e.key) {
				t.Fatalf("entry %d changed", i)
			}
		}
	})
}

func FuzzKeyMaterial(f *testing.F) {
	double := doubleWrapped("kc", wrap(hexB, hexA, "kc"))
	file, _ := json.Marshal(map[string]string{"footerKey": string(double)})
	f.Add(singleWrapped("kf", wrap(hexA, hexB, "kf")), []byte{})
	f.Add(double, []byte{})
	f.Add(externalMetadata("footerKey"), file)
	ring := load(f, cleanFile, "")
	f.Fuzz(func(t *testing.T, metadata, external []byte) {
		keys, err := ring.Candidates(metadata, func() ([]byte, error) { return external, nil })
		if (err == nil) == (len(keys) == 0) {
			t.Fatalf("%d keys, %v", len(keys), err)
		}
		for _, key := range keys {
			if got := hex.EncodeToString(key); got != hexA && got != hexB {
				t.Fatalf("forged key %s", got)
			}
		}
		if text := Describe(metadata) + fmt.Sprint(err); strings.ContainsAny(text, "\n\x1b") {
			t.Fatalf("%q is not fit to print", text)
		}
	})
}
