package pagelink

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func signerOf(t *testing.T, key string) (*Signer, error) {
	file := filepath.Join(t.TempDir(), "key")
	require.NoError(t, os.WriteFile(file, []byte(key), 0o600))
	return New("https://assay.example/", file)
}

func TestALinkOpensItsOwnRunAndNoOther(t *testing.T) {
	key := strings.Repeat("k", 32)
	signer, err := signerOf(t, key)
	require.NoError(t, err)
	path, found := strings.CutPrefix(signer.Link("shop/cart/1"), "https://assay.example/runs/")
	require.True(t, found)

	sameKey, _ := signerOf(t, "\ufeff"+key+"\r\n")
	id, valid := sameKey.Verify(path)
	assert.True(t, valid)
	assert.Equal(t, "shop/cart/1", id)

	otherKey, _ := signerOf(t, key+"2")
	_, valid = otherKey.Verify(path)
	assert.False(t, valid)
	for _, changed := range []string{"", "shop/cart/1", "shop/cart/1/", path[:len(path)-1], strings.Replace(path, "shop", "bank", 1)} {
		_, valid = signer.Verify(changed)
		assert.False(t, valid, changed)
	}
}

func TestPagesAreOffWithoutAURLAndRefuseAWeakKey(t *testing.T) {
	off, err := New("", "")
	require.NoError(t, err)
	assert.Empty(t, off.Link("shop/cart/1"))
	_, err = New("https://assay.example", "")
	require.ErrorContains(t, err, "--pages-key-file")
	_, err = signerOf(t, "short")
	require.ErrorContains(t, err, "fewer than 32")
}

func TestACreatedKeyIsKept(t *testing.T) {
	file := filepath.Join(t.TempDir(), "key")
	var links [2]string
	for i := range links {
		require.NoError(t, CreateKey(file))
		signer, err := New("https://assay.example", file)
		require.NoError(t, err)
		links[i] = signer.Link("shop/cart/1")
	}
	assert.Equal(t, links[0], links[1])
}
