package softtpm

import (
	"bytes"
	"io"
	"testing"
)

// The agent's own driver is run against these commands in agent/simulator.
func FuzzEveryResponseHasItsStatedSize(f *testing.F) {
	for code := range commands {
		f.Add(uint32(code), make([]byte, 32))
		f.Add(uint32(code), []byte{0x80})
	}
	tpm, err := Simulated("node-1")
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, code uint32, body []byte) {
		command := append(be.AppendUint32(be.AppendUint32([]byte{0x80, 1}, uint32(headerSize+len(body))), code), body...)
		var response bytes.Buffer
		err := tpm.Serve(struct {
			io.Reader
			io.Writer
		}{bytes.NewReader(command), &response})
		if (err != nil) != (len(command) > maxCommand) || err == nil && int(be.Uint32(response.Bytes()[2:])) != response.Len() {
			t.Errorf("the response is %x (%v)", response.Bytes(), err)
		}
	})
}
