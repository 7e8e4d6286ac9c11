package machine

import (
	"crypto"
	"crypto/sha256"

	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/eventlog"
	"plinth.dev/plinth/pkg/ima"
	"plinth.dev/plinth/pkg/sampleboot"
)

// replay extends the PCRs as the firmware and the kernel did.
func (m *Machine) replay(boot sampleboot.Boot) error {
	log, err := eventlog.Parse(boot.EventLog())
	if err != nil {
		return err
	}
	var extensions []extension
	for event := range log.Measurements() {
		extensions = append(extensions, extension{int(event.PCR), event.Digest(v1alpha1.SHA256)})
	}
	for entry, err := range ima.Entries(boot.IMA()) {
		if err != nil {
			return err
		}
		extensions = append(extensions, imaExtension(entry))
	}
	return m.extend(extensions...)
}

// imaEntry logs an unsigned file as Debian's kernel does.
func imaEntry(path string, digest [sha256.Size]byte) ([]byte, extension) {
	entry := ima.NewEntry(ima.Sig, path, "sha256", digest[:], nil)
	return entry.Append(nil), imaExtension(entry)
}

func imaExtension(entry *ima.Entry) extension {
	return extension{int(entry.PCR), entry.Extend(crypto.SHA256)}
}
