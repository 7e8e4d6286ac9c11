package policy

import (
	"crypto/sha1"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"plinth.dev/plinth/pkg/allowlist"
	"plinth.dev/plinth/pkg/api/v1alpha1"
	"plinth.dev/plinth/pkg/ima"
)

// Runtime is a compiled RuntimePolicy, shared by all the nodes that it applies to.
type Runtime struct {
	// lists is from the ConfigMaps, and may be shared with other Runtimes. own is from the spec.
	lists *allowlist.List
	own   allowlist.List
	keys  map[ima.KeyID][]allowlist.PublicKey
	// exclude is nil if nothing is excluded.
	exclude                    *regexp.Regexp
	allowViolations, allowSHA1 bool
	// signatures spares each node the cost of checking the files that all of them run.
	signatures memo[bool]
}

func (c *Compiler) compileRuntime(spec *v1alpha1.RuntimePolicy, configMaps ConfigMaps) (*Runtime, error) {
	if len(spec.Lists)+len(spec.Digests)+len(spec.Exclude) == 0 && spec.SigningKeys == nil {
		return nil, fmt.Errorf("lists: this would allow no file at all: give lists, digests or signingKeys")
	}
	lists, listsKey, err := c.compileLists(spec.Lists, configMaps)
	if err != nil {
		return nil, err
	}
	var keyFiles []allowlist.File
	if spec.SigningKeys != nil {
		if keyFiles, err = allowlist.Files(spec.SigningKeys.ConfigMap, configMaps); err != nil {
			return nil, fmt.Errorf("signingKeys: %w", err)
		}
	}
	terms, err := json.Marshal(spec)
	if err != nil {
		return nil, err
	}
	key := fingerprintOf(append(contents(keyFiles), string(terms), string(listsKey[:]))...)
	return c.runtimes.get(key, func() (*Runtime, error) { return newRuntime(spec, lists, keyFiles) })
}

// compileLists goes by content, so that a new label on a ConfigMap makes no node send its log again.
func (c *Compiler) compileLists(refs []v1alpha1.ConfigMapRef, configMaps ConfigMaps) (*allowlist.List, fingerprint, error) {
	files := make([][]allowlist.File, len(refs))
	for i, ref := range refs {
		var err error
		if files[i], err = allowlist.Files(ref.ConfigMap, configMaps); err != nil {
			return nil, fingerprint{}, fmt.Errorf("lists[%d]: %w", i, err)
		}
	}
	key := fingerprintOf(contents(slices.Concat(files...))...)
	list, err := c.lists.get(key, func() (*allowlist.List, error) {
		list := &allowlist.List{}
		for i := range files {
			if err := list.ReadFiles(files[i]); err != nil {
				return nil, fmt.Errorf("lists[%d]: %w", i, err)
			}
		}
		// A command that failed and left an empty file must not cost every node its trust.
		if len(refs) > 0 && list.Empty() {
			return nil, fmt.Errorf("lists: they hold no digests")
		}
		return list, nil
	})
	return list, key, err
}

func contents(files []allowlist.File) []string {
	all := make([]string, len(files))
	for i, file := range files {
		all[i] = file.Content
	}
	return all
}

func newRuntime(spec *v1alpha1.RuntimePolicy, lists *allowlist.List, keyFiles []allowlist.File) (*Runtime, error) {
	r := &Runtime{lists: lists, keys: map[ima.KeyID][]allowlist.PublicKey{}, allowViolations: spec.AllowViolations, allowSHA1: spec.AllowSHA1}
	for i, entry := range spec.Digests {
		if err := r.own.AddHex([]byte(entry.Digest)); err != nil {
			return nil, fmt.Errorf("digests[%d].digest: %w", i, err)
		}
	}
	for _, file := range keyFiles {
		if err := r.own.ReadKeys([]byte(file.Content)); err != nil {
			return nil, fmt.Errorf("signingKeys: %s: %w", file, err)
		}
	}
	for _, key := range slices.Concat(lists.Keys, r.own.Keys) {
		r.keys[key.ID] = append(r.keys[key.ID], key.Public)
	}

	var expressions []string
	for _, expression := range lists.Excludes {
		expressions = append(expressions, "(?:"+expression+")")
	}
	for _, glob := range spec.Exclude {
		expressions = append(expressions, globSyntax.Replace(regexp.QuoteMeta(glob))+"$")
	}
	if expressions != nil {
		var err error
		if r.exclude, err = regexp.Compile("^(?:" + strings.Join(expressions, "|") + ")"); err != nil {
			return nil, fmt.Errorf("exclude: %w", err)
		}
	}
	return r, nil
}

// globSyntax turns a quoted glob into a regular expression. The kernel logs each space as '_'.
var globSyntax = strings.NewReplacer(`\*\*`, `(?s:.*)`, `\*`, `[^/]*`, ` `, `_`)

// refusal says why a measurement is not allowed.
type refusal int

const (
	allowed refusal = iota
	unlisted
	unhashed
	weakDigest
	unknownSigner
	badSignature
)

// Allows reports whether the terms admit a measurement that is not a violation.
func (r *Runtime) Allows(e *ima.Entry) bool { return r.check(e) == allowed }

// check goes by the digest first: paths come from the mount namespace of whoever opened the file.
func (r *Runtime) check(e *ima.Entry) refusal {
	weak := len(e.Digest) < sha1.Size || len(e.Digest) == sha1.Size && !r.allowSHA1
	switch {
	case !weak && (r.lists.Has(e.Digest) || r.own.Has(e.Digest)):
		return allowed
	case r.exclude != nil && r.exclude.Match(e.Name), r.ignoresKey(e):
		return allowed
	case ima.IsZero(e.Digest):
		return unhashed
	case weak:
		return weakDigest
	}
	id, signed := e.Signer()
	switch {
	case !signed || len(r.keys) == 0:
		return unlisted
	case r.keys[id] == nil:
		return unknownSigner
	}
	good := r.signatures.get(fingerprintOf(string(e.Algorithm), string(e.Digest), string(e.Signature)), func() bool {
		return slices.ContainsFunc(r.keys[id], func(key allowlist.PublicKey) bool { return e.SignedBy(key) })
	})
	if !good {
		return badSignature
	}
	return allowed
}

// ignoresKey reports whether e is a certificate that was added to a keyring which the lists ignore.
func (r *Runtime) ignoresKey(e *ima.Entry) bool {
	const derSequence = 0x30
	ignored := r.lists.IgnoredKeyrings
	return len(e.Buffer) > 0 && e.Buffer[0] == derSequence &&
		(slices.Contains(ignored, "*") || slices.Contains(ignored, string(e.Name))) && e.HoldsBuffer()
}

func (why refusal) describe(e *ima.Entry) string {
	kind := "file"
	if e.HoldsBuffer() {
		kind = "buffer"
	}
	what := fmt.Sprintf("the %s %.400q (%.20s:%x)", kind, e.Name, e.Algorithm, e.Digest)
	signer, _ := e.Signer()
	switch why {
	case unhashed:
		return fmt.Sprintf("the kernel could not hash the %s %.400q", kind, e.Name)
	case weakDigest:
		return what + " has a weak digest: boot with ima_hash=sha256 and ima_template=ima-ng, or for SHA-1 set runtime.allowSHA1"
	case unknownSigner:
		return fmt.Sprintf("%s is in no allow list, and is signed by the key %08x, which is not in runtime.signingKeys", what, signer)
	case badSignature:
		return fmt.Sprintf("%s is in no allow list, and its signature by the key %08x does not verify", what, signer)
	}
	return what + " is in no allow list"
}
