package keys

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/parquetfs/parquetfs/internal/corrupt"
	"github.com/parquetfs/parquetfs/internal/setting"
)

const materialType = "PKMT1"

// keyMaterial is the JSON of Parquet's key tools, as key metadata or as an
// entry of an external file.
type keyMaterial struct {
	Type            string `json:"keyMaterialType"`
	InternalStorage *bool  `json:"internalStorage"` // absent in an external file
	KeyReference    string `json:"keyReference"`
	MasterKeyID     string `json:"masterKeyID"`
	WrappedDEK      string `json:"wrappedDEK"`
	DoubleWrapping  bool   `json:"doubleWrapping"`
	KEKID           string `json:"keyEncryptionKeyID"`
	WrappedKEK      string `json:"wrappedKEK"`
}

func (m keyMaterial) external() bool { return m.InternalStorage != nil && !*m.InternalStorage }

func isKeyTools(metadata []byte) bool {
	return bytes.HasPrefix(bytes.TrimSpace(metadata), []byte("{")) && bytes.Contains(metadata, []byte(`"keyMaterialType"`))
}

func parseMaterial(text []byte) (keyMaterial, error) {
	var m keyMaterial
	if json.Unmarshal(text, &m) != nil {
		return m, corrupt.Errorf("the key material is not the JSON that Parquet's key tools write")
	}
	if m.Type != materialType {
		return m, corrupt.Errorf("the key material has type %s, and only %s is supported", quote(m.Type), materialType)
	}
	return m, nil
}

// resolveMaterial returns the material that metadata holds or points to.
func resolveMaterial(metadata []byte, externalFile func() ([]byte, error)) (keyMaterial, error) {
	m, err := parseMaterial(metadata)
	if err != nil || !m.external() {
		return m, err
	}
	const file = "_KEY_MATERIAL_FOR_<file name>.json"
	if externalFile == nil {
		return m, fmt.Errorf("%w: it is kept in %s, so open the table by its path", ErrMissing, file)
	}
	data, err := externalFile()
	if err != nil {
		return m, fmt.Errorf("the keys are kept in %s, which must be beside the table: %w", file, err)
	}
	var entries map[string]string
	if json.Unmarshal([]byte(strings.TrimFunc(decodeText(data), isBlank)), &entries) != nil {
		return m, corrupt.Errorf("%s is not a JSON object of strings", file)
	}
	text, ok := entries[m.KeyReference]
	if !ok {
		return m, corrupt.Errorf("%s has no entry %s; it may belong to another file", file, quote(m.KeyReference))
	}
	return parseMaterial([]byte(text))
}

func (r *Ring) dataKey(m keyMaterial) ([]byte, error) {
	if m.MasterKeyID == "" || m.WrappedDEK == "" || m.DoubleWrapping && m.WrappedKEK == "" {
		return nil, corrupt.Errorf("the key material lacks its master key id or its wrapped key")
	}
	if !m.DoubleWrapping {
		return r.unwrapWithMaster(m.MasterKeyID, m.WrappedDEK)
	}
	aad, err := base64.StdEncoding.DecodeString(m.KEKID)
	if err != nil {
		return nil, corrupt.Errorf("the key material's keyEncryptionKeyID is not base64")
	}
	kek, err := r.unwrapWithMaster(m.MasterKeyID, m.WrappedKEK)
	if err != nil {
		return nil, err
	}
	key, ok := unwrapLocally(kek, m.WrappedDEK, aad)
	if !ok {
		return nil, fmt.Errorf("the key that master key %s unwrapped does not open the data key: it is the wrong key, or the key material is damaged", quote(m.MasterKeyID))
	}
	return key, nil
}

func (r *Ring) unwrapWithMaster(id, wrapped string) ([]byte, error) {
	master, err := r.find(id)
	if master != nil {
		if key, ok := unwrapLocally(master, wrapped, []byte(id)); ok {
			return key, nil
		}
	}
	switch {
	case r.command != nil:
		return r.command.unwrap(id, wrapped)
	case err != nil:
		return nil, err
	case master == nil:
		return nil, fmt.Errorf("%w; if a KMS holds this master key, pass %v", r.missing(id), setting.UnwrapCommand)
	}
	origin := "in " + r.file
	if r.inFile(id) == nil {
		origin = "from the Keys function"
	}
	return nil, fmt.Errorf("master key %s %s does not unwrap the file's key: it is the wrong key, the key material is damaged, "+
		"or a KMS wrapped it and %v is needed", quote(id), origin, setting.UnwrapCommand)
}

// unwrapLocally opens base64 of nonce, AES-GCM ciphertext and tag. The local
// KMS clients of Arrow and parquet-java put that in a JSON envelope.
func unwrapLocally(wrapping []byte, wrapped string, aad []byte) (key []byte, ok bool) {
	var envelope struct {
		EncryptedKey string `json:"encryptedKey"`
	}
	if json.Unmarshal([]byte(wrapped), &envelope) == nil {
		wrapped = envelope.EncryptedKey
	}
	encrypted, err := base64.StdEncoding.DecodeString(wrapped)
	if err != nil {
		return nil, false
	}
	block, err := aes.NewCipher(wrapping)
	if err != nil {
		return nil, false
	}
	gcm, err := cipher.NewGCMWithRandomNonce(block)
	if err != nil {
		return nil, false
	}
	key, err = gcm.Open(nil, nil, encrypted, aad)
	return key, err == nil && validSize(key)
}
