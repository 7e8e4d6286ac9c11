package tpm

import (
	"bytes"
	"slices"

	"github.com/google/go-tpm/tpm2"
)

// The ranges of handles that a process which was killed can leave behind.
const (
	firstTransient, lastTransient tpm2.TPMHandle = 0x80000000, 0x80ffffff
	// Asked for these, a TPM lists loaded sessions of both kinds, and gives policy sessions the type 0x03.
	firstSession, lastSession tpm2.TPMHandle = 0x02000000, 0x03ffffff
)

// object is a key that the TPM holds.
type object struct {
	handle tpm2.TPMHandle
	name   tpm2.TPM2BName
	// public is area, marshalled.
	public []byte
	area   *tpm2.TPMTPublic
	// qualified is the name that covers its ancestors. Only readObject sets it.
	qualified []byte
}

func (o *object) with(session tpm2.Session) tpm2.AuthHandle {
	return tpm2.AuthHandle{Handle: o.handle, Name: o.name, Auth: session}
}

func (t *TPM) endorsementHierarchy() tpm2.AuthHandle {
	return tpm2.AuthHandle{Handle: tpm2.TPMRHEndorsement, Auth: tpm2.PasswordAuth(t.options.EndorsementAuth)}
}

// derive loads the primary key that the endorsement seed gives for a template. The caller flushes it.
func (t *TPM) derive(template tpm2.TPMTPublic) (*object, error) {
	response, err := tpm2.CreatePrimary{PrimaryHandle: t.endorsementHierarchy(), InPublic: tpm2.New2B(template)}.Execute(t.keys)
	if err != nil {
		return nil, err
	}
	area, err := response.OutPublic.Contents()
	if err != nil {
		t.flush(response.ObjectHandle)
		return nil, err
	}
	return &object{handle: response.ObjectHandle, name: response.Name, public: response.OutPublic.Bytes(), area: area}, nil
}

func (t *TPM) readObject(handle tpm2.TPMHandle) (*object, error) {
	response, err := tpm2.ReadPublic{ObjectHandle: handle}.Execute(t.keys)
	if err != nil {
		return nil, err
	}
	area, err := response.OutPublic.Contents()
	if err != nil {
		return nil, err
	}
	return &object{handle: handle, name: response.Name, public: response.OutPublic.Bytes(), area: area, qualified: response.QualifiedName.Buffer}, nil
}

// holds reports whether o is still at its handle. After a reset the handle is free, or another's.
func (t *TPM) holds(o *object) bool {
	now, err := t.readObject(o.handle)
	return err == nil && bytes.Equal(now.name.Buffer, o.name.Buffer)
}

// flush unloads an object or a session. If that fails, the channel is given up, so that the kernel or
// the next sweep does it.
func (t *TPM) flush(handle tpm2.TPMHandle) {
	if _, err := (tpm2.FlushContext{FlushHandle: handle}).Execute(t.keys); err != nil {
		t.keys.broken = true
	}
}

// sweep flushes what an earlier agent left in an emulator, which has no resource manager and room for
// only three objects and three sessions. It goes by what Plinth loads, and leaves the rest.
func (t *TPM) sweep() error {
	objects, err := t.handles(firstTransient, lastTransient)
	if err != nil {
		return err
	}
	for _, handle := range objects {
		// What cannot be read, such as a hash sequence, is not Plinth's.
		if o, err := t.readObject(handle); err == nil && (isAttestationKey(o.area) || isEndorsementKey(o.area)) {
			t.flush(handle)
		}
	}
	sessions, err := t.handles(firstSession, lastSession)
	if err != nil {
		return err
	}
	for _, handle := range sessions {
		response, err := tpm2.PolicyGetDigest{PolicySession: handle}.Execute(t.keys)
		if err != nil {
			continue
		}
		digest := response.PolicyDigest.Buffer
		untouched := !slices.ContainsFunc(digest, func(b byte) bool { return b != 0 })
		if _, known := findPolicy(digest); known || untouched {
			t.flush(handle)
		}
	}
	return nil
}
