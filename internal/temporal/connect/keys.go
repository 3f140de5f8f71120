package connect

import (
	"bytes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"slices"

	commonpb "go.temporal.io/api/common/v1"
	"go.temporal.io/sdk/converter"
	"golang.org/x/crypto/chacha20poly1305"
	"google.golang.org/protobuf/proto"
)

// Stored histories hold these, so they cannot change.
const (
	encrypted     = "binary/assay-encrypted"
	metadataKeyID = "key-id"
	keyPurpose    = "assay payload key"
)

const shortestKey = 32

// ErrMissingKey ends the error for a payload whose key this process lacks.
var ErrMissingKey = errors.New("which is not among --temporal-key-files")

// Keys is a Temporal payload codec. The first key encrypts, all of them decrypt, and a payload
// that was never encrypted is read as it is. With no key, nothing is encrypted.
type Keys []key

type key struct {
	id     string
	cipher cipher.AEAD
}

// LoadKeys reads one key from each file: any text of 32 characters or more.
func LoadKeys(files []string) (Keys, error) {
	var keys Keys
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			return nil, fmt.Errorf("payload key: %w", err)
		}
		text = bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\ufeff")))
		if len(text) < shortestKey {
			return nil, fmt.Errorf("payload key %s has fewer than %d characters; make one with 'openssl rand -base64 32'", file, shortestKey)
		}
		derived, err := hkdf.Key(sha256.New, text, nil, keyPurpose, chacha20poly1305.KeySize+4)
		if err != nil {
			return nil, fmt.Errorf("payload key %s: %w", file, err)
		}
		// XChaCha's nonce is long enough to be drawn at random for any number of payloads.
		aead, err := chacha20poly1305.NewX(derived[:chacha20poly1305.KeySize])
		if err != nil {
			return nil, fmt.Errorf("payload key %s: %w", file, err)
		}
		keys = append(keys, key{id: hex.EncodeToString(derived[chacha20poly1305.KeySize:]), cipher: aead})
	}
	return keys, nil
}

// Encode encrypts payloads with the first key.
func (k Keys) Encode(payloads []*commonpb.Payload) ([]*commonpb.Payload, error) {
	if len(k) == 0 {
		return payloads, nil
	}
	sealed := make([]*commonpb.Payload, len(payloads))
	for i, payload := range payloads {
		plain, err := proto.Marshal(payload)
		if err != nil {
			return nil, err
		}
		nonce := make([]byte, chacha20poly1305.NonceSizeX)
		_, _ = rand.Read(nonce) // it never fails
		sealed[i] = &commonpb.Payload{
			Metadata: map[string][]byte{converter.MetadataEncoding: []byte(encrypted), metadataKeyID: []byte(k[0].id)},
			Data:     k[0].cipher.Seal(nonce, nonce, plain, nil),
		}
	}
	return sealed, nil
}

// Decode decrypts each payload with the key that encrypted it.
func (k Keys) Decode(payloads []*commonpb.Payload) ([]*commonpb.Payload, error) {
	opened := slices.Clone(payloads)
	for i, payload := range payloads {
		if string(payload.GetMetadata()[converter.MetadataEncoding]) != encrypted {
			continue
		}
		var err error
		if opened[i], err = k.open(payload); err != nil {
			return nil, err
		}
	}
	return opened, nil
}

func (k Keys) open(payload *commonpb.Payload) (*commonpb.Payload, error) {
	id := string(payload.GetMetadata()[metadataKeyID])
	found := slices.IndexFunc(k, func(candidate key) bool { return candidate.id == id })
	if found < 0 {
		return nil, fmt.Errorf("a payload is encrypted with the key %q, %w", id, ErrMissingKey)
	}
	data := payload.GetData()
	if len(data) < chacha20poly1305.NonceSizeX {
		return nil, fmt.Errorf("a payload encrypted with the key %q is cut short", id)
	}
	plain, err := k[found].cipher.Open(nil, data[:chacha20poly1305.NonceSizeX], data[chacha20poly1305.NonceSizeX:], nil)
	if err != nil {
		return nil, fmt.Errorf("a payload encrypted with the key %q is damaged: %w", id, err)
	}
	opened := &commonpb.Payload{}
	return opened, proto.Unmarshal(plain, opened)
}
