package shares

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const rootToken = "hvs.NotARealTokenOnlyASample0"

var pemKey = string(pem.EncodeToMemory(&pem.Block{Type: "SAMPLE", Bytes: make([]byte, 48+shareSize)}))

// split does what Vault does; e2e/unsealing checks Predicts against Vault's own shares.
func split(seed uint8, count, threshold int) Set {
	random := rand.NewChaCha8([32]byte{seed})
	coefficients := make([]byte, keySize*threshold)
	_, _ = random.Read(coefficients)
	var set Set
	for x := 1; x <= count; x++ {
		key := append(make([]byte, keySize), byte(x))
		for i, c := range coefficients {
			key[i%keySize] = multiply(key[i%keySize], byte(x)) ^ c
		}
		set = append(set, Share{Name: fmt.Sprint("key ", x), Key: key})
	}
	return set
}

var sample = split(1, 5, 3)

func each(format string, encode func([]byte) string) string {
	var out strings.Builder
	for i, share := range sample {
		out.WriteString(strings.NewReplacer("N#", fmt.Sprint(i+1), "KEY#", encode(share.Key)).Replace(format))
	}
	return out.String()
}

func inBase64(format string) string { return each(format, base64.StdEncoding.EncodeToString) }
func inHex(format string) string    { return each(format, hex.EncodeToString) }

func forms() map[string]string {
	text := inBase64("Unseal Key N#: KEY#\n") + "\nInitial Root Token: " + rootToken +
		"\n\nVault initialized with 5 key shares and a key threshold of 3. Please securely\ndistribute the key shares printed above.\n"
	b64List, hexList := strings.TrimSuffix(inBase64("\n\"KEY#\","), ","), strings.TrimSuffix(inHex("\n\"KEY#\","), ",")
	cli := fmt.Sprintf(`{"unseal_keys_b64":[%s],"unseal_keys_hex":[%s],"unseal_threshold":3,"recovery_keys_b64":[],"root_token":%q}`, b64List, hexList, rootToken)
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	return map[string]string{
		"text":                text,
		"CRLF":                strings.ReplaceAll(text, "\n", "\r\n"),
		"CR":                  strings.ReplaceAll(text, "\n", "\r"),
		"BOM":                 "\ufeff" + cli,
		"PowerShell":          utf16,
		"colour":              "\x1b[0m" + strings.ReplaceAll(text, "\n", "\x1b[0m\r\n\x1b[0m"),
		"stray spaces":        inBase64("  unseal key  N# :\u00a0KEY# \t\n\n"),
		"rekey":               inBase64("Key N#: KEY#\n") + "\nOperation nonce: 7d1c9d4e-0000-4000-8000-3c5a1b2e9f00\n",
		"CLI JSON":            cli,
		"JSON among chatter":  "Defaulted container \"vault\" out of: vault, init\n" + cli + "\ncommand terminated\n",
		"API JSON":            fmt.Sprintf(`{"keys":[%s],"keys_base64":[%s],"root_token":%q}`, hexList, b64List, rootToken),
		"API JSON, hex alone": fmt.Sprintf(`{"keys":[%s]}`, strings.ToUpper(hexList)),
		"YAML":                "recovery_keys_b64: []\nroot_token: " + rootToken + "\nunseal_keys_b64:\n" + inBase64("- KEY#\n") + "unseal_keys_hex:\n" + inHex("- KEY#\n"),
		"a list":              "Production Vault\n# do not lose\n" + inBase64("KEY#\n") + rootToken,
		"a JSON list":         "[" + hexList + "\n]",
		"with their keepers":  inBase64("N#. Ops team (KEY#), in the safe\n"),
		"variables":           inHex("export UNSEAL_KEY_N#=\"KEY#\"\n"),
	}
}

func keysOf(set Set) [][]byte {
	var keys [][]byte
	for _, share := range set {
		keys = append(keys, share.Key)
	}
	return keys
}

func wantSample(t *testing.T, found *Found, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	if !slices.EqualFunc(keysOf(found.Shares), keysOf(sample), bytes.Equal) || len(found.Problems) > 0 {
		t.Errorf("got %v with the problems %q", found.Shares, found.Problems)
	}
}

func TestRead(t *testing.T) {
	for name, form := range forms() {
		t.Run(name, func(t *testing.T) {
			found, err := Read([]byte(form))
			wantSample(t, found, err)
			found, err = ReadFields(map[string][]byte{"init.txt": []byte(form), "token": []byte(rootToken), "tls.key": []byte(pemKey)})
			wantSample(t, found, err)
		})
	}
	for _, name := range []string{"text", "CLI JSON"} {
		if found, _ := Read([]byte(forms()[name])); found.Threshold != 3 {
			t.Errorf("%s: the threshold is %d, want 3", name, found.Threshold)
		}
	}
}

func TestReadFields(t *testing.T) {
	found, err := ReadFields(map[string][]byte{
		"unsealKey1":  []byte(sample[0].Encode()),
		"unsealKey2":  []byte(strings.ToUpper(hex.EncodeToString(sample[1].Key)) + "\r\n"),
		"unsealKey3":  []byte(" " + sample[2].Encode() + "\x1b[0m "),
		"unsealKey9":  sample[3].Key,
		"unsealKey10": []byte(sample[4].Encode()),
		"unsealKey11": []byte(sample[4].Encode()),
		"password":    []byte(split(2, 1, 1)[0].Encode()),
	})
	wantSample(t, found, err)
	found, err = ReadFields(sample.Fields())
	wantSample(t, found, err)

	fields := sample.Fields()
	fields["unsealKey2"] = []byte("CHANGEME!")
	fields["unsealKey4"] = []byte(hex.EncodeToString(sample[3].Key[:keySize]))
	if found, err = ReadFields(fields); err != nil || len(found.Shares) != 3 || len(found.Problems) != 2 {
		t.Errorf("two bad fields of five: got %+v, %v", found, err)
	}
}

func TestAFieldsNameIsBounded(t *testing.T) {
	file := []byte(inBase64("KEY#\n"))
	found, err := ReadFields(map[string][]byte{strings.Repeat("n", maxName): file})
	wantSample(t, found, err)
	if _, err := ReadFields(map[string][]byte{strings.Repeat("n", maxName+1): file}); err == nil || !strings.Contains(err.Error(), "name of a field") {
		t.Errorf("got %v", err)
	}
}

func TestRefusals(t *testing.T) {
	one := sample[0].Encode()
	var tooMany strings.Builder
	for i := range Max + 1 {
		fmt.Fprintf(&tooMany, "%066x\n", i)
	}
	for want, inputs := range map[string][]string{
		"no unseal key shares": {"", "Initial Root Token: " + rootToken, `{"errors":["Vault is already initialized"]}`},
		"only recovery keys": {
			inBase64("Recovery Key N#: KEY#\n"), "recovery_keys_b64:\n" + inBase64("- KEY#\n") + "unseal_keys_b64: []\n",
			`{"unseal_keys_b64":[],"unseal_threshold":1,"recovery_keys_b64":["` + one + `"]}`, `{"keys":[],"recovery_keys":["` + one + `"]}`,
		},
		"key 1 is base64-encoded twice":   {"Unseal Key 1: " + base64.StdEncoding.EncodeToString([]byte(one+"\n"))},
		"key 1 is encrypted with PGP":     {"Unseal Key 1: " + base64.StdEncoding.EncodeToString(bytes.Repeat([]byte{0xc1}, 300))},
		"line 2 has 30 bytes":             {"title\n" + one[:40]},
		"key 7 is neither hex nor base64": {"Unseal Key 7: " + one + "!"},
		"not valid at its line 2":         {"{\n\"keys\": [\"" + one + "\",]}"},
		"JSON is cut short":               {`{"keys_base64":["` + one},
		"more than 255":                   {tooMany.String()},
		"past the limit":                  {strings.Repeat(" ", MaxSize) + one},
	} {
		for _, input := range inputs {
			if _, err := Read([]byte(input)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), one[:16]) {
				t.Errorf("%.60q: got %v, want %q and no share", input, err, want)
			}
		}
	}
}

func TestSharesDoNotPrint(t *testing.T) {
	var out bytes.Buffer
	found := Found{Shares: sample[:1]}
	fmt.Fprintf(&out, "%v %+v %#v %s %x %q", found, found, found, found.Shares, found.Shares, found.Shares)
	slog.New(slog.NewJSONHandler(&out, nil)).Info("", "set", found.Shares, "one", found.Shares[0])
	_ = json.NewEncoder(&out).Encode(found)
	key := sample[0].Key[:6]
	for _, form := range []string{sample[0].Encode()[:8], hex.EncodeToString(key), string(key), strings.Trim(fmt.Sprintf("%d", key), "[]")} {
		if strings.Contains(out.String(), form) {
			t.Errorf("%q is in %s", form, &out)
		}
	}
}

func TestSubsetsAndPredicts(t *testing.T) {
	seen := map[string]bool{}
	for choice := range sample.Subsets(3) {
		if len(seen) < 4 && choice[2].Name == "key 5" {
			t.Errorf("%v comes before every choice among the first four", choice)
		}
		seen[fmt.Sprint(choice)] = true
		for _, share := range sample.Without(choice) {
			if !choice.Predicts(share) {
				t.Errorf("%v do not predict %v", choice, share)
			}
		}
		if choice.Predicts(split(2, 6, 3)[5]) {
			t.Errorf("%v predict a share of another key", choice)
		}
	}
	if len(seen) != 10 {
		t.Errorf("%d different choices, want 10", len(seen))
	}
}

func FuzzRead(f *testing.F) {
	for _, form := range forms() {
		f.Add([]byte(form))
	}
	long := regexp.MustCompile(`[A-Za-z0-9+]{16}`)
	f.Fuzz(func(t *testing.T, data []byte) {
		found, err := Read(data)
		if err != nil {
			if long.MatchString(err.Error()) {
				t.Fatalf("the error may quote a share: %v", err)
			}
			return
		}
		again, err := ReadFields(found.Shares.Fields())
		if err != nil || !slices.EqualFunc(keysOf(again.Shares), keysOf(found.Shares), bytes.Equal) {
			t.Fatalf("%v came back as %v: %v", found.Shares, again, err)
		}
	})
}
