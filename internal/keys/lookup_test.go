package keys

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"testing"
)

func TestKeysFromAFunction(t *testing.T) {
	given, data := bytes.Repeat([]byte{7}, 32), bytes.Repeat([]byte{9}, 16)
	denied := errors.New("denied")
	ring, err := Load(write(t, cleanFile), "", func(id string) ([]byte, error) {
		if id == "secret" {
			return nil, denied
		}
		return map[string][]byte{"": given, "main": given, "kf": given, "other": data, "short": given[:5]}[id], nil
	})
	if err != nil {
		t.Fatal(err)
	}
	block, _ := aes.NewCipher(given)
	gcm, _ := cipher.NewGCMWithRandomNonce(block)
	material := func(master string) string {
		wrapped := base64.StdEncoding.EncodeToString(gcm.Seal(nil, nil, data, []byte(master)))
		return fmt.Sprintf(`{"keyMaterialType":"PKMT1","masterKeyID":%q,"wrappedDEK":%q}`, master, wrapped)
	}
	for metadata, want := range map[string]string{
		"main": fmt.Sprintf("[%x]", given), "kf": "[" + hexA + "]", "": fmt.Sprintf("[%s %s %x]", hexA, hexB, given), material("main"): fmt.Sprintf("[%x]", data),
	} {
		if got, err := ring.Candidates([]byte(metadata), nil); err != nil || fmt.Sprintf("%x", got) != want {
			t.Errorf("%q: %x, %v; want %s", metadata, got, err, want)
		}
	}
	if got, err := ring.ByID("main"); err != nil || !bytes.Equal(got, given) {
		t.Errorf("ByID: %x, %v", got, err)
	}
	for id, want := range map[string]error{"secret": denied, "unknown": ErrMissing, hexA: ErrMissing, "short": nil} {
		_, writing := ring.ByID(id)
		_, reading := ring.Candidates([]byte(id), nil)
		_, unwrapping := ring.Candidates([]byte(material(id)), nil)
		for _, err := range []error{writing, reading, unwrapping} {
			wantErrorWithoutKeys(t, err, "Keys function")
			if want != nil && !errors.Is(err, want) || strings.Contains(err.Error(), "--") || strings.Contains(err.Error(), hexA) {
				t.Errorf("%s: %v", id, err)
			}
		}
	}
	_, err = ring.Candidates([]byte(material("other")), nil)
	wantErrorWithoutKeys(t, err, "from the Keys function does not unwrap")
}
