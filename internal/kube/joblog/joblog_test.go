package joblog

import (
	"encoding/hex"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestALogIsKeptWholeOrLosesItsStartAndSaysSo(t *testing.T) {
	whole := strings.Repeat("GET /cart 200\n", MaxText/14)
	assert.Equal(t, whole, Unpack(Pack(whole, Budget(1))))
	assert.Equal(t, CutNote+(whole + whole)[2*len(whole)-MaxText:], Unpack(Pack(whole+whole, Budget(1))))
	assert.Nil(t, Pack("", Budget(1)))

	noise := make([]byte, MaxText/2)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	for _, metrics := range []int{1, 200} {
		packed := Pack(hex.EncodeToString(noise)+"the cause", Budget(metrics))
		assert.LessOrEqual(t, metrics*len(packed), maxPackedPerRound)
		text := Unpack(packed)
		assert.True(t, strings.HasPrefix(text, CutNote) && strings.HasSuffix(text, "the cause"))
		assert.Greater(t, len(text), Budget(metrics))
	}
}
