package chart

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"path"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"text/template"
	"time"

	"github.com/Masterminds/sprig/v3"
	"helm.sh/helm/v4/pkg/chart/common"
	helm "helm.sh/helm/v4/pkg/chart/v2"
)

// clusterSeed is the one template function that Plinth adds. It gives 64 hex digits that follow from the cluster
// and the release's name, so that a default drawn from them survives even the loss of all that is stored.
const clusterSeed = "clusterSeed"

// chance lists the template functions that answer differently each time.
var chance = []string{
	"randAlphaNum", "randAlpha", "randAscii", "randNumeric", "randBytes", "randInt", "uuidv4", "shuffle",
	"bcrypt", "htpasswd", "encryptAES", "genPrivateKey",
	"genCA", "genCAWithKey", "genSelfSignedCert", "genSelfSignedCertWithKey", "genSignedCert", "genSignedCertWithKey",
}

// Generated holds what those functions answered, by the file, the function, its arguments and the count of
// such calls in the file. A later rendering gets the same answers.
type Generated map[string]Answer

// Answer is the result of one call.
type Answer struct {
	Value json.RawMessage `json:"value"`
	// Renew is when a certificate is replaced.
	Renew time.Time `json:"renew,omitzero"`
}

// Renew returns when the first certificate is due, or zero.
func (g Generated) Renew() (first time.Time) {
	for _, answer := range g {
		if !answer.Renew.IsZero() && (first.IsZero() || answer.Renew.Before(first)) {
			first = answer.Renew
		}
	}
	return first
}

func (g Generated) size() (n int) {
	for call, answer := range g {
		n += len(call) + len(answer.Value)
	}
	return n
}

func (g Generated) values() []any {
	values := make([]any, 0, len(g))
	for _, answer := range g {
		var value any
		_ = json.Unmarshal(answer.Value, &value) // It was marshalled here.
		values = append(values, value)
	}
	return values
}

// functions are the template functions of one rendering.
type functions struct {
	request *Request
	made    Generated
	// files is the stack of the files being run. One that is included for its checksum counts from the start
	// again, and so gets the answers that it gets by itself.
	files []frame
	// refusal is set if the chart called what it may not.
	refusal error
}

type frame struct {
	name  string
	calls map[string]int
}

func newFunctions(r *Request) *functions {
	return &functions{request: r, made: Generated{}, files: []frame{{calls: map[string]int{}}}}
}

// mark has each template say when it starts and ends. No line moves.
func (f *functions) mark(c *helm.Chart) {
	// The aliases of one subchart share its files.
	c.Templates = slices.Clone(c.Templates)
	for i, file := range c.Templates {
		if !strings.HasPrefix(path.Base(file.Name), "_") {
			enter := "{{ plinthEnter " + strconv.Quote(path.Join(c.ChartFullPath(), file.Name)) + " }}"
			c.Templates[i] = &common.File{Name: file.Name, Data: slices.Concat([]byte(enter), file.Data, []byte("{{ plinthLeave }}"))}
		}
	}
	for _, sub := range c.Dependencies() {
		f.mark(sub)
	}
}

func (f *functions) all() template.FuncMap {
	all := template.FuncMap{
		"plinthEnter": func(name string) string { f.files = append(f.files, frame{name, map[string]int{}}); return "" },
		"plinthLeave": func() string { f.files = f.files[:max(len(f.files)-1, 1)]; return "" },
		"getHostByName": func(string) (string, error) {
			return "", f.refuse("getHostByName, but charts may not use DNS")
		},
		clusterSeed: f.remember(clusterSeed, func() string {
			sum := sha256.Sum256([]byte(f.request.Cluster.ID + "/" + f.request.Release))
			return hex.EncodeToString(sum[:])
		}),
	}
	if !f.request.EmptyLookups {
		all["lookup"] = func(_, _, _, _ string) (map[string]any, error) {
			return nil, f.refuse("lookup, but charts may not read the cluster; if it works with finding nothing, set chart.emptyLookups")
		}
	}
	plain := sprig.TxtFuncMap()
	for _, name := range chance {
		all[name] = f.remember(name, plain[name])
	}
	return all
}

func (f *functions) refuse(what string) error {
	f.refusal = fmt.Errorf("%s calls %s", f.files[len(f.files)-1].name, what)
	return f.refusal
}

// remember returns a function of the same type that makes up an answer only if it has none that is current.
// The template engine turns a panic into an error.
func (f *functions) remember(name string, function any) any {
	original := reflect.ValueOf(function)
	signature := original.Type()
	return reflect.MakeFunc(signature, func(arguments []reflect.Value) []reflect.Value {
		key := f.key(name, arguments)
		answer, known := f.made[key]
		if !known {
			answer, known = f.request.Generated[key]
			known = known && (answer.Renew.IsZero() || f.request.Now.Before(answer.Renew))
		}
		var err error
		if !known {
			results := original.Call(arguments)
			if len(results) == 2 && !results[1].IsNil() {
				return results
			}
			answer, err = newAnswer(name, results[0].Interface(), answer, f.request.Now)
		}
		value := reflect.New(signature.Out(0))
		if err := errors.Join(err, json.Unmarshal(answer.Value, value.Interface())); err != nil {
			panic(err)
		}
		f.made[key] = answer
		if signature.NumOut() == 2 {
			return []reflect.Value{value.Elem(), reflect.Zero(signature.Out(1))}
		}
		return []reflect.Value{value.Elem()}
	}).Interface()
}

// key covers the arguments, so a certificate is made again when its names or its CA change.
func (f *functions) key(name string, arguments []reflect.Value) string {
	hash := sha256.New()
	for _, argument := range arguments {
		fmt.Fprintf(hash, "%#v,", argument.Interface())
	}
	file := f.files[len(f.files)-1]
	call := fmt.Sprintf("%s %s %x", file.name, name, hash.Sum(nil)[:12])
	file.calls[call]++
	return call + " " + strconv.Itoa(file.calls[call])
}

// keyPair has the fields of sprig's certificates.
type keyPair struct{ Cert, Key string }

func newAnswer(function string, value any, before Answer, now time.Time) (Answer, error) {
	data, err := json.Marshal(value)
	if err != nil || reflect.TypeOf(value).Kind() != reflect.Struct {
		return Answer{Value: data}, err
	}
	var pair, old keyPair
	if err := json.Unmarshal(data, &pair); err != nil {
		return Answer{}, err
	}
	block, _ := pem.Decode([]byte(pair.Cert))
	certificate, err := x509.ParseCertificate(block.Bytes)
	if err != nil {
		return Answer{}, err
	}
	// Pods take a while to serve their new certificates, so the bundle keeps the CA of the old ones. Sprig signs with the first.
	if strings.HasPrefix(function, "genCA") && json.Unmarshal(before.Value, &old) == nil {
		if block, _ := pem.Decode([]byte(old.Cert)); block != nil {
			pair.Cert += string(pem.EncodeToMemory(block))
		}
	}
	data, err = json.Marshal(pair)
	life := certificate.NotAfter.Sub(certificate.NotBefore)
	return Answer{Value: data, Renew: now.Add(max(life/3*2, time.Hour)).UTC()}, err
}
