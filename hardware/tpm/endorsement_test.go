package tpm

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/binary"
	"encoding/hex"
	"log/slog"
	"math/big"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-tpm/tpm2"

	"plinth.dev/plinth/hardware/tpm/tpmtest"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/ekcert"
	"plinth.dev/plinth/pkg/reason"
	"plinth.dev/plinth/pkg/wire"
)

func hashOf(t *testing.T, public []byte) v1alpha1.KeyHash { return must(ekcert.KeyHash(public))(t) }

func derive(t *testing.T, chip *tpmtest.Chip, template tpm2.TPMTPublic) []byte {
	t.Helper()
	key := must(tpm2.CreatePrimary{PrimaryHandle: tpm2.TPMRHEndorsement, InPublic: tpm2.New2B(template)}.Execute(chip))(t)
	must(tpm2.FlushContext{FlushHandle: key.ObjectHandle}.Execute(chip))(t)
	return key.OutPublic.Bytes()
}

func persistent(t *testing.T, chip *tpmtest.Chip, handle tpm2.TPMHandle) []byte {
	t.Helper()
	return must(tpm2.ReadPublic{ObjectHandle: handle}.Execute(chip))(t).OutPublic.Bytes()
}

func persist(t *testing.T, chip *tpmtest.Chip, hierarchy tpm2.TPMHandle, template tpm2.TPMTPublic, at tpm2.TPMHandle) []byte {
	t.Helper()
	key := must(tpm2.CreatePrimary{PrimaryHandle: hierarchy, InPublic: tpm2.New2B(template)}.Execute(chip))(t)
	must(tpm2.EvictControl{Auth: tpm2.TPMRHOwner, ObjectHandle: tpm2.NamedHandle{Handle: key.ObjectHandle, Name: key.Name}, PersistentHandle: at}.Execute(chip))(t)
	must(tpm2.FlushContext{FlushHandle: key.ObjectHandle}.Execute(chip))(t)
	return key.OutPublic.Bytes()
}

func evict(t *testing.T, chip *tpmtest.Chip, handle tpm2.TPMHandle) {
	t.Helper()
	name := must(tpm2.ReadPublic{ObjectHandle: handle}.Execute(chip))(t).Name
	must(tpm2.EvictControl{Auth: tpm2.TPMRHOwner, ObjectHandle: tpm2.NamedHandle{Handle: handle, Name: name}, PersistentHandle: handle}.Execute(chip))(t)
}

// store defines an index as a maker does, and writes data to it unless that is nil.
func store(t *testing.T, chip *tpmtest.Chip, index tpm2.TPMHandle, data []byte, amend ...func(*tpm2.TPMANV)) {
	t.Helper()
	public := tpm2.TPMSNVPublic{NVIndex: index, NameAlg: tpm2.TPMAlgSHA256, DataSize: uint16(max(len(data), 1)), Attributes: tpm2.TPMANV{
		PPWrite: true, PPRead: true, OwnerRead: true, AuthRead: true, NoDA: true, PlatformCreate: true,
	}}
	for _, amend := range amend {
		amend(&public.Attributes)
	}
	must(tpm2.NVDefineSpace{AuthHandle: tpm2.TPMRHPlatform, PublicInfo: tpm2.New2B(public)}.Execute(chip))(t)
	named := tpm2.NamedHandle{Handle: index, Name: *must(tpm2.NVName(&public))(t)}
	offset := 0
	for chunk := range slices.Chunk(data, 512) {
		must(tpm2.NVWrite{AuthHandle: tpm2.TPMRHPlatform, NVIndex: named, Data: tpm2.TPM2BMaxNVBuffer{Buffer: chunk}, Offset: uint16(offset)}.Execute(chip))(t)
		offset += len(chunk)
	}
}

func certify(t *testing.T, tpmtPublic []byte) []byte {
	t.Helper()
	key := must(tpm2.Pub(*must(tpm2.Unmarshal[tpm2.TPMTPublic](tpmtPublic))(t)))(t)
	template := &x509.Certificate{SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour)}
	return must(x509.CreateCertificate(rand.Reader, template, &x509.Certificate{}, key, must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(t)))(t)
}

// wrap does the verifier's part of an activation.
func wrap(t *testing.T, ek, ak, secret []byte) (credential, seed []byte) {
	t.Helper()
	name := must(tpm2.ObjectName(must(tpm2.Unmarshal[tpm2.TPMTPublic](ak))(t)))(t)
	key := must(tpm2.ImportEncapsulationKey(must(tpm2.Unmarshal[tpm2.TPMTPublic](ek))(t)))(t)
	credential, seed, err := tpm2.CreateCredential(rand.Reader, key, name.Buffer, secret)
	if err != nil {
		t.Fatal(err)
	}
	return credential, seed
}

// mustActivate returns the endorsement key that the TPM shows, having checked that it can use it.
func mustActivate(t *testing.T, tpm *TPM, prefer v1alpha1.KeyHash) *wire.Endorsement {
	t.Helper()
	endorsement := must(tpm.Endorsement(prefer))(t)
	credential, seed := wrap(t, endorsement.Public, must(tpm.Key())(t).Public, something)
	if secret := must(tpm.Activate(prefer, credential, seed))(t); !bytes.Equal(secret, something) {
		t.Fatalf("the secret is %x", secret)
	}
	return endorsement
}

func wantEndorsement(t *testing.T, got *wire.Endorsement, public, certificate []byte) {
	t.Helper()
	if !bytes.Equal(got.Public, public) {
		t.Errorf("the key is %s, want %s", hashOf(t, got.Public).Short(), hashOf(t, public).Short())
	}
	if !bytes.Equal(got.Certificate, certificate) {
		t.Errorf("the certificate has %d bytes, and is not the stored one of %d", len(got.Certificate), len(certificate))
	}
}

func TestPoliciesAreTheProfiles(t *testing.T) {
	if !bytes.Equal(policySHA256.a, tpm2.RSAEKTemplate.AuthPolicy.Buffer) {
		t.Errorf("policy A is %x", policySHA256.a)
	}
	for want, policy := range map[string]ekPolicy{"ca3d0a99a2b93906": policySHA256, "b26e7d28d11a50bc": policySHA384, "b8221ca69e8550a4": policySHA512} {
		if got := hex.EncodeToString(policy.b); !strings.HasPrefix(got, want) {
			t.Errorf("policy B is %s, want %s...", got, want)
		}
	}
}

// swtpm_setup has templates of its own, and so checks those of this package.
func TestTemplatesGiveTheKeysOfAnotherMaker(t *testing.T) {
	for _, c := range []struct {
		bits          string
		handle, index tpm2.TPMHandle
	}{{"2048", 0x81010001, 0x01c00002}, {"2048", 0x81010016, 0x01c00016}, {"3072", 0x8101001c, 0x01c0001c}} {
		t.Run(hexHandle(c.handle), func(t *testing.T) {
			t.Parallel()
			chip := tpmtest.New(t, "--createek", "--rsa-keysize", c.bits)
			public := persistent(t, chip, c.handle)
			certificate := certify(t, public)
			store(t, chip, c.index, certificate)
			tap := chip.Tap()
			tpm := use(t, tap.Socket)
			wantEndorsement(t, mustActivate(t, tpm, ""), public, certificate)
			if made := tap.Count(tpm2.TPMCCCreatePrimary); made != 1 {
				t.Errorf("%d keys were made, though the endorsement key is persistent", made)
			}

			// As after TPM2_Clear, and between the two halves of an activation.
			evict(t, chip, c.handle)
			credential, seed := wrap(t, public, must(tpm.Key())(t).Public, something)
			must(tpm.Activate(hashOf(t, public), credential, seed))(t)
			wantEndorsement(t, must(tpm.Endorsement(""))(t), public, certificate)
			wantLoaded(t, chip, 1, 0)
		})
	}
}

func TestEveryQuickSlotIsFoundByItsCertificate(t *testing.T) {
	for _, slot := range slots {
		if slot.slow {
			continue
		}
		t.Run(hexHandle(slot.certificate), func(t *testing.T) {
			t.Parallel()
			chip := tpmtest.New(t)
			public := derive(t, chip, slot.standard)
			certificate := certify(t, public)
			store(t, chip, slot.certificate, certificate)
			wantEndorsement(t, mustActivate(t, use(t, chip.Socket), ""), public, certificate)
			wantLoaded(t, chip, 1, 0)
			if stored := chip.Handles(tpm2.TPMHTPersistent); len(stored) > 0 {
				t.Errorf("keys were made persistent: %x", stored)
			}
		})
	}
}

func TestNoncesAndTemplatesInNV(t *testing.T) {
	nonce := []byte("a maker's nonce")
	nonced := func(template tpm2.TPMTPublic) tpm2.TPMTPublic {
		x, modulus := make([]byte, 32), make([]byte, 256)
		copy(x, nonce)
		copy(modulus, nonce)
		template.Unique = tpm2.NewTPMUPublicID(tpm2.TPMAlgRSA, &tpm2.TPM2BPublicKeyRSA{Buffer: modulus})
		if template.Type == tpm2.TPMAlgECC {
			template.Unique = tpm2.NewTPMUPublicID(tpm2.TPMAlgECC, &tpm2.TPMSECCPoint{
				X: tpm2.TPM2BECCParameter{Buffer: x}, Y: tpm2.TPM2BECCParameter{Buffer: make([]byte, 32)},
			})
		}
		return template
	}
	custom := tpm2.ECCEKTemplate
	custom.ObjectAttributes.NoDA = true
	high := highECC(tpm2.TPMECCNistP384, policySHA384, 128)
	password := custom
	password.AuthPolicy, password.ObjectAttributes.UserWithAuth = tpm2.TPM2BDigest{}, true
	for name, c := range map[string]struct {
		key         tpm2.TPMTPublic
		certificate tpm2.TPMHandle
		nv          map[tpm2.TPMHandle][]byte
	}{
		"RSA nonce":          {nonced(tpm2.RSAEKTemplate), 0x01c00002, map[tpm2.TPMHandle][]byte{0x01c00003: nonce}},
		"ECC nonce":          {nonced(tpm2.ECCEKTemplate), 0x01c0000a, map[tpm2.TPMHandle][]byte{0x01c0000b: nonce}},
		"padded template":    {custom, 0x01c0000a, map[tpm2.TPMHandle][]byte{0x01c0000c: append(tpm2.Marshal(custom), 0xff, 0xff)}},
		"template and nonce": {nonced(custom), 0x01c0000a, map[tpm2.TPMHandle][]byte{0x01c0000b: nonce, 0x01c0000c: tpm2.Marshal(custom)}},
		"high template":      {high, 0x01c00016, map[tpm2.TPMHandle][]byte{0x01c00017: tpm2.Marshal(high)}},
		"no policy":          {password, 0x01c0000a, map[tpm2.TPMHandle][]byte{0x01c0000c: tpm2.Marshal(password)}},
		"never written":      {tpm2.ECCEKTemplate, 0x01c0000a, map[tpm2.TPMHandle][]byte{0x01c00002: nil, 0x01c0000b: nil, 0x01c0000c: nil}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			chip := tpmtest.New(t)
			public := derive(t, chip, c.key)
			certificate := certify(t, public)
			store(t, chip, c.certificate, certificate)
			for index, data := range c.nv {
				store(t, chip, index, data)
			}
			wantEndorsement(t, mustActivate(t, use(t, chip.Socket), ""), public, certificate)
		})
	}
}

func TestPaddedCertificateAndChainComeWhole(t *testing.T) {
	chip := tpmtest.New(t)
	public := derive(t, chip, tpm2.ECCEKTemplate)
	der := certify(t, public)
	header := binary.BigEndian.AppendUint16([]byte{0x10, 0x01, 0x00}, uint16(len(der)+2))
	// This is more than the 1024 bytes that one command can read.
	stored := slices.Concat(header, []byte{0x10, 0x02}, der, bytes.Repeat([]byte{0xff}, 1600-len(der)))
	store(t, chip, 0x01c0000a, stored)
	chain := make([]byte, 3000)
	rand.Read(chain)
	store(t, chip, 0x01c00101, chain[2048:])
	store(t, chip, 0x01c00100, chain[:2048])
	store(t, chip, 0x01c00200, []byte("not of the chain"))
	chip.SetPassword(tpm2.TPMRHOwner, "the owner's")

	endorsement := mustActivate(t, use(t, chip.Socket), "")
	wantEndorsement(t, endorsement, public, stored)
	if !bytes.Equal(endorsement.Intermediates, chain) {
		t.Errorf("the chain has %d bytes, and is not the stored one", len(endorsement.Intermediates))
	}
}

func TestPersistentKeyMustBeTheCertifiedOne(t *testing.T) {
	chip := tpmtest.New(t)
	other := withNonce(tpm2.ECCEKTemplate, []byte("other"))
	persist(t, chip, tpm2.TPMRHEndorsement, other, 0x81010002)
	public := derive(t, chip, tpm2.ECCEKTemplate)
	certificate := certify(t, public)
	store(t, chip, 0x01c0000a, certificate)
	wantEndorsement(t, mustActivate(t, use(t, chip.Socket), ""), public, certificate)
	if len(chip.Handles(tpm2.TPMHTPersistent)) != 1 {
		t.Error("the other key is gone")
	}
}

func TestWithoutACertificate(t *testing.T) {
	chip := tpmtest.New(t)
	// Neither of these is an endorsement key, though they sit where one would.
	persist(t, chip, tpm2.TPMRHEndorsement, tpm2.ECCSRKTemplate, 0x81010001)
	persist(t, chip, tpm2.TPMRHOwner, tpm2.ECCEKTemplate, 0x81010002)
	tpm := use(t, chip.Socket)
	wantEndorsement(t, mustActivate(t, tpm, ""), derive(t, chip, tpm2.RSAEKTemplate), nil)

	provisioned := persist(t, chip, tpm2.TPMRHEndorsement, withNonce(tpm2.ECCEKTemplate, []byte("cloud")), 0x81010003)
	wantEndorsement(t, mustActivate(t, tpm, ""), provisioned, nil)
}

func TestUselessCertificatesAreLeftOutWithAWarning(t *testing.T) {
	chip := tpmtest.New(t)
	public := persist(t, chip, tpm2.TPMRHEndorsement, tpm2.ECCEKTemplate, 0x81010002)
	store(t, chip, 0x01c00002, bytes.Repeat([]byte{0xff}, 900))
	store(t, chip, 0x01c0000a, certify(t, derive(t, tpmtest.New(t), tpm2.ECCEKTemplate)))
	store(t, chip, 0x01c00014, certify(t, public), func(a *tpm2.TPMANV) { a.AuthRead = false })
	store(t, chip, 0x01c00016, certify(t, derive(t, chip, slots[3].standard)))
	store(t, chip, 0x01c00017, []byte("no template"))
	chip.SetPassword(tpm2.TPMRHOwner, "the owner's")
	var log bytes.Buffer
	tpm := New(Options{Path: chip.Socket, Patience: time.Minute, Log: slog.New(slog.NewTextHandler(&log, nil))})
	wantEndorsement(t, mustActivate(t, tpm, ""), public, nil)
	for _, index := range []string{"0x01c00002", "0x01c0000a", "0x01c00014", "0x01c00017"} {
		if !strings.Contains(log.String(), index) {
			t.Errorf("no warning names %s:\n%s", index, &log)
		}
	}
}

func TestPreferredKey(t *testing.T) {
	chip := tpmtest.New(t, "--createek")
	rsa, p384, p256 := persistent(t, chip, 0x81010001), persistent(t, chip, 0x81010016), derive(t, chip, tpm2.ECCEKTemplate)
	rsaCertificate, p384Certificate := certify(t, rsa), certify(t, p384)
	store(t, chip, 0x01c00002, rsaCertificate)
	store(t, chip, 0x01c00016, p384Certificate)
	tap := chip.Tap()
	tpm := use(t, tap.Socket)
	wantEndorsement(t, mustActivate(t, tpm, ""), rsa, rsaCertificate)
	wantEndorsement(t, mustActivate(t, tpm, "0x"+v1alpha1.KeyHash(strings.ToUpper(string(hashOf(t, p384))))), p384, p384Certificate)
	wantEndorsement(t, mustActivate(t, tpm, hashOf(t, p256)), p256, nil)

	unknown := v1alpha1.KeyHash(strings.Repeat("0", 64))
	wantEndorsement(t, mustActivate(t, tpm, unknown), rsa, rsaCertificate)
	made := tap.Count(tpm2.TPMCCCreatePrimary)
	must(tpm.Endorsement(unknown))(t)
	if again := tap.Count(tpm2.TPMCCCreatePrimary) - made; again != 0 {
		t.Errorf("the same search made %d keys again", again)
	}

	// What was remembered must not be taken for another TPM's.
	other := tpmtest.New(t)
	tap.Connect(other)
	wantEndorsement(t, mustActivate(t, tpm, hashOf(t, p256)), derive(t, other, tpm2.RSAEKTemplate), nil)
	tpm.Close()
}

func TestSecretForOtherKeysIsNotRecovered(t *testing.T) {
	chip := tpmtest.New(t, "--createek")
	tpm, other := use(t, chip.Socket), use(t, tpmtest.New(t, "--createek").Socket)
	for _, handle := range []tpm2.TPMHandle{0x81010001, 0x81010016} {
		ek, ak := persistent(t, chip, handle), must(tpm.Key())(t).Public
		for _, keys := range [][2][]byte{{ek, must(other.Key())(t).Public}, {must(other.Endorsement(""))(t).Public, ak}} {
			credential, seed := wrap(t, keys[0], keys[1], something)
			_, err := tpm.Activate(hashOf(t, ek), credential, seed)
			wantReason(t, err, reason.ActivationFailed, "not wrapped for this TPM")
		}
	}
	_, err := tpm.Activate("", make([]byte, 1<<20), nil)
	wantReason(t, err, reason.ActivationFailed, "too large")
	wantLoaded(t, chip, 1, 0)
	mustActivate(t, tpm, "")
}
