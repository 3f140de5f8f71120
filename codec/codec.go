// Package codec gives a team's own Temporal client or worker the payload encryption that assay uses
// when temporal.key-files is set. Without it, they cannot read what assay sends them.
package codec

import (
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"

	"github.com/assay/assay/internal/temporal/connect"
)

// New returns assay's payload codec. Each file holds one key, as in temporal.key-files. The first
// key encrypts and all of them decrypt. A payload that was never encrypted is read as it is, and
// with no file nothing is encrypted.
func New(keyFiles ...string) (converter.PayloadCodec, error) {
	keys, err := connect.LoadKeys(keyFiles)
	if err != nil {
		return nil, err
	}
	return keys, nil
}

// Configure makes a client use the codec of New for payloads and for the messages of failures, as
// assay's own clients do. It wraps the options' data converter, and replaces their failure converter.
func Configure(options *client.Options, keyFiles ...string) error {
	keys, err := connect.LoadKeys(keyFiles)
	if err != nil {
		return err
	}
	keys.Configure(options)
	return nil
}
