package tpm

import (
	"cmp"
	"errors"

	"github.com/google/go-tpm/tpm2"
)

// fallbackChunk is read at a time from a TPM that is too old to have TPM_PT_NV_BUFFER_MAX.
const fallbackChunk = 512

// readNV returns the content of an index that is defined. It returns nothing for one that has not been
// written, or that takes a password or a risk of lockout to read.
func (t *TPM) readNV(index tpm2.TPMHandle) ([]byte, error) {
	response, err := tpm2.NVReadPublic{NVIndex: index}.Execute(t.plain)
	if err != nil {
		return nil, err
	}
	public, err := response.NVPublic.Contents()
	if err != nil || !public.Attributes.Written {
		return nil, err
	}
	// The index's own password comes first, since the owner's is set on many machines. A wrong one
	// counts towards a lockout unless the index is exempt; the owner's never does.
	var readers []tpm2.AuthHandle
	if public.Attributes.AuthRead && public.Attributes.NoDA {
		readers = append(readers, tpm2.AuthHandle{Handle: index, Name: response.NVName, Auth: tpm2.PasswordAuth(nil)})
	}
	if public.Attributes.OwnerRead {
		readers = append(readers, tpm2.AuthHandle{Handle: tpm2.TPMRHOwner, Auth: tpm2.PasswordAuth(nil)})
	}
	for _, reader := range readers {
		data, err := t.readChunks(reader, tpm2.NamedHandle{Handle: index, Name: response.NVName}, int(public.DataSize))
		if !isAny(err, tpm2.TPMRCBadAuth, tpm2.TPMRCNVLocked, tpm2.TPMRCHierarchy) {
			return data, err
		}
	}
	t.options.Log.Warn("an NV index that describes an endorsement key cannot be read without a password; leaving it out", "index", hexHandle(index))
	return nil, nil
}

func (t *TPM) readChunks(reader tpm2.AuthHandle, index tpm2.NamedHandle, size int) ([]byte, error) {
	chunk, err := t.property(tpm2.TPMPTNVBufferMax)
	if err != nil {
		return nil, err
	}
	chunk = min(cmp.Or(chunk, fallbackChunk), maxResponse/2)
	data := make([]byte, 0, size)
	for len(data) < size {
		response, err := tpm2.NVRead{
			AuthHandle: reader, NVIndex: index, Offset: uint16(len(data)), Size: uint16(min(int(chunk), size-len(data))),
		}.Execute(t.plain)
		if err != nil {
			return nil, err
		} else if len(response.Data.Buffer) == 0 {
			return nil, errors.New("a read of NV returned nothing")
		}
		data = append(data, response.Data.Buffer...)
	}
	return data, nil
}
