package tally

import (
	"hash/crc32"
	"math/bits"
)

// ActivityKinds is how many kinds of routine line are told apart. Those that share a hash count as one.
const ActivityKinds = 256

// sampledPerSecond is how many routine lines of one second have their kind worked out.
const sampledPerSecond = 8

// Activities is a set of kinds of routine line. They stand for the kinds of work that a program does.
type Activities [ActivityKinds / 32]uint32

func (a *Activities) add(message string) {
	kind := crc32.ChecksumIEEE([]byte(kindOf(message))) % ActivityKinds
	a[kind/32] |= 1 << (kind % 32)
}

// Has reports whether a kind, from 0 to below ActivityKinds, is in the set.
func (a *Activities) Has(kind int) bool { return a[kind/32]&(1<<(kind%32)) != 0 }

// Join adds another set to this one.
func (a *Activities) Join(other *Activities) {
	for i := range a {
		a[i] |= other[i]
	}
}

// All yields the kinds in the set.
func (a *Activities) All(yield func(int) bool) {
	for i, word := range a {
		for ; word != 0; word &= word - 1 {
			if !yield(32*i + bits.TrailingZeros32(word)) {
				return
			}
		}
	}
}
