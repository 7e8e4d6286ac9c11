package shares

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxSize bounds what is read, in bytes. It is all that a Secret holds.
const MaxSize = 1 << 20

// FieldPrefix starts the name of each field that holds one share.
const FieldPrefix = "unsealKey"

// maxName is the limit on a Secret's keys. A KV store has none, and each share and problem repeats its field's name.
const maxName = 253

// maxProblems keeps a file that is all problems from making a message as long as itself.
const maxProblems = 8

var (
	escape = regexp.MustCompile("\x1b\\[[0-9;?]*[A-Za-z]")
	// numbered is a line of the text that init and rekey print, or a field of a Secret written out.
	numbered = regexp.MustCompile(`(?i)\b(?:(unseal|recovery)[ _-]*)?key[ _-]*([0-9]{1,3})["']?\s*[:=](.*)`)
	// heading opens a list in YAML.
	heading = regexp.MustCompile(`^[A-Za-z_0-9]+:$`)
	// bare is what may be meant as a share when it has a line to itself.
	bare      = regexp.MustCompile(`^["']?[A-Za-z0-9+/]{32,}=*["']?,?$`)
	word      = regexp.MustCompile(`[A-Za-z0-9+/]{44,}`)
	object    = regexp.MustCompile(`(?m)^\s*\{`)
	threshold = regexp.MustCompile(`(?i)(?:key\s+threshold\s+of|unseal_threshold:)\s+([0-9]{1,3})\b`)
)

// Found is what a file or a Secret holds. A root token is never among it.
type Found struct {
	Shares Set
	// Threshold is how many shares it says that Vault needs, or 0.
	Threshold int
	// Problems describes what is meant as a share and is not one.
	Problems []string

	recovery bool
}

// Read finds the shares in what `vault operator init` or `rekey` printed (text, JSON or YAML), in the
// answer of the HTTP API, or in a list with one to a line. It fails if there is none.
func Read(data []byte) (*Found, error) {
	if len(data) > MaxSize {
		return nil, fmt.Errorf("it is past the limit of %d bytes", MaxSize)
	}
	var found Found
	found.scan("", clean(data))
	return found.finish()
}

// ReadFields is Read for the fields of a Secret or a KV entry. Those that start with FieldPrefix are one
// share each. If there is none, each field is read as a file.
func ReadFields(fields map[string][]byte) (*Found, error) {
	names := slices.SortedFunc(maps.Keys(fields), func(a, b string) int {
		return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) // 2 before 10
	})
	size := 0
	for name, value := range fields {
		if len(name) > maxName {
			return nil, fmt.Errorf("the name of a field is past the limit of %d bytes", maxName)
		}
		size += len(value)
	}
	if size > MaxSize {
		return nil, fmt.Errorf("it is past the limit of %d bytes", MaxSize)
	}
	single := slices.ContainsFunc(names, isShareField)
	var found Found
	for _, name := range names {
		switch value := fields[name]; {
		case single && !isShareField(name):
		case single && (len(value) == keySize || len(value) == shareSize) && !bare.Match(value):
			// Vault's base64 was pasted under a Secret's data, which has decoded it.
			found.addKey(name, bytes.Clone(value))
		case single:
			found.add(name, clean(value))
		case bytes.Contains(value, []byte("-----BEGIN ")): // a certificate or its key
		case mentionsRecovery(name):
			found.recovery = true
		default:
			found.scan(name+": ", clean(value))
		}
	}
	return found.finish()
}

// Fields lays the shares out as ReadFields reads them.
func (s Set) Fields() map[string][]byte {
	fields := map[string][]byte{}
	for i, share := range s {
		fields[fmt.Sprint(FieldPrefix, i+1)] = []byte(share.Encode())
	}
	return fields
}

func isShareField(name string) bool { return strings.HasPrefix(name, FieldPrefix) }

func mentionsRecovery(s string) bool { return strings.Contains(strings.ToLower(s), "recovery") }

func clean(data []byte) string {
	text, _, _ := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data) // it replaces what is invalid
	return string(escape.ReplaceAll(text, nil))
}

func (f *Found) scan(where, text string) {
	if at := object.FindStringIndex(text); at != nil {
		f.scanJSON(where, text[at[0]:])
		return
	}
	if match := threshold.FindStringSubmatch(text); match != nil {
		_, _ = fmt.Sscan(match[1], &f.Threshold) // they are digits
	}
	list, number := "", 0
	for line := range strings.Lines(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)) {
		number++
		line = strings.TrimSpace(line)
		item, listed := strings.CutPrefix(line, "- ")
		item = strings.TrimSpace(item)
		match := numbered.FindStringSubmatch(line)
		switch {
		case strings.HasPrefix(line, "#"):
		case match != nil && strings.EqualFold(match[1], "recovery"), listed && strings.HasPrefix(list, "recovery"):
			f.recovery = true
		case match != nil:
			f.add(where+"key "+match[2], match[3])
		case bare.MatchString(item):
			f.add(fmt.Sprintf("%sline %d", where, number), item)
		case heading.MatchString(line):
			list = strings.ToLower(line)
		case !mentionsRecovery(line):
			// Among other words, such as its keeper's name, only what has just the size of a share is one.
			for _, w := range word.FindAllString(line, -1) {
				if key, err := decode(w); err == nil && len(key) == shareSize {
					f.addKey(fmt.Sprintf("%sline %d", where, number), key)
				}
			}
		}
	}
}

func (f *Found) scanJSON(where, text string) {
	var output struct {
		// The CLI's names, then the HTTP API's.
		Base64      []string    `json:"unseal_keys_b64"`
		Hex         []string    `json:"unseal_keys_hex"`
		Threshold   json.Number `json:"unseal_threshold"`
		Recovery    []string    `json:"recovery_keys_b64"`
		APIBase64   []string    `json:"keys_base64"`
		APIHex      []string    `json:"keys"`
		APIRecovery []string    `json:"recovery_keys"`
	}
	// A Decoder leaves alone what follows the object. Its errors are not passed on, since they quote the input.
	err := json.NewDecoder(strings.NewReader(text)).Decode(&output)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		f.problem(fmt.Sprintf("%sthe JSON is not valid at its line %d", where, 1+strings.Count(text[:min(int(syntax.Offset), len(text))], "\n")))
		return
	} else if err != nil {
		f.problem(where + "the JSON is cut short, or is not what `vault operator init` prints")
		return
	}
	f.recovery = f.recovery || len(output.Recovery)+len(output.APIRecovery) > 0
	_, _ = fmt.Sscan(output.Threshold.String(), &f.Threshold) // it may be missing
	for _, list := range [][]string{output.Base64, output.Hex, output.APIBase64, output.APIHex} {
		for i, value := range list {
			f.add(fmt.Sprintf("%skey %d", where, i+1), value)
		}
	}
}

func (f *Found) add(name, value string) {
	if key, err := decode(value); err != nil {
		f.problem(fmt.Sprintf("%s %v", name, err))
	} else {
		f.addKey(name, key)
	}
}

func (f *Found) addKey(name string, key []byte) {
	if len(f.Shares) <= Max && !slices.ContainsFunc(f.Shares, func(s Share) bool { return bytes.Equal(s.Key, key) }) {
		f.Shares = append(f.Shares, Share{Name: name, Key: key})
	}
}

func (f *Found) problem(message string) {
	if len(f.Problems) < maxProblems {
		f.Problems = append(f.Problems, message)
	}
}

func (f *Found) finish() (*Found, error) {
	if slices.ContainsFunc(f.Shares, func(s Share) bool { return len(s.Key) == shareSize }) {
		// Only a Vault with one share has a short one, so this lost its end, or is a checksum.
		f.Shares = slices.DeleteFunc(f.Shares, func(s Share) bool {
			if len(s.Key) != shareSize {
				f.problem(s.Name + " is shorter than the other shares: was it copied whole?")
			}
			return len(s.Key) != shareSize
		})
	}
	switch {
	case len(f.Shares) > Max:
		return nil, fmt.Errorf("it has more than %d shares, which is the most that Vault makes", Max)
	case len(f.Shares) > 0:
		return f, nil
	case len(f.Problems) > 0:
		return nil, errors.New(strings.Join(f.Problems, "; "))
	case f.recovery:
		return nil, errors.New("it has only recovery keys: a Vault with an auto seal unseals itself, and is never sent them")
	}
	return nil, errors.New("it has no unseal key shares: expected the output of `vault operator init`, one share a line, or fields named " + FieldPrefix + "1 and so on")
}
