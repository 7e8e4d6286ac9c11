package wire

import (
	"crypto/hmac"
	"crypto/sha256"
	"crypto/tls"
	"fmt"
	"slices"
)

// NonceSize is the length of a Challenge's nonce. With a Binding it makes 32 bytes, which fit in the
// qualifying data of every TPM that has SHA-256.
const NonceSize = 16

// Binding ties evidence to one node's name on one TLS connection. Both ends derive it, and it is
// never sent, so an agent does not answer for another node or for a connection that it is not on.
type Binding [16]byte

// Bind derives the Binding of a connection whose handshake is complete (RFC 8446, section 7.5).
func Bind(state tls.ConnectionState, node string) (Binding, error) {
	material, err := state.ExportKeyingMaterial("EXPORTER-plinth-evidence", []byte(node), len(Binding{}))
	if err != nil {
		return Binding{}, fmt.Errorf("binding to the connection: %w", err)
	}
	return Binding(material), nil
}

// Qualify returns the qualifying data of a quote. The two halves stand side by side, so that the
// verifier can tell a relayed quote from a wrong nonce.
func (b Binding) Qualify(nonce []byte) []byte { return slices.Concat(nonce, b[:]) }

// Prove shows that the secret of an Activation is known without giving it away. An agent that sent
// the secret itself would decrypt, for whoever it talks to, anything wrapped to its TPM.
func (b Binding) Prove(secret []byte) []byte {
	mac := hmac.New(sha256.New, secret)
	mac.Write([]byte("plinth activation"))
	mac.Write(b[:])
	return mac.Sum(nil)
}
