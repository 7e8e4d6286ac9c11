package cli

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"plinth.dev/plinth/pkg/cmdline"
	"plinth.dev/plinth/pkg/ekcert"
)

func init() {
	registerUnder("inspect", &cli.Command{
		Name: "ekcert", Usage: "Read an endorsement key's certificate, and check its chain", ArgsUsage: "FILE [CA...]",
		Description: describe("FILE is PEM, or DER as a TPM stores it. With --ca the exit code is 1 if the chain fails. "+
			"Files after the first count as further values of --ca, so that a shell pattern works.",
			"plinth inspect ekcert ek.der", "plinth inspect ekcert ek.der --ca tpm-roots/*.pem"),
		Flags: []cli.Flag{
			&cli.StringSliceFlag{Name: "ca", Usage: "trust each certificate in `FILE`, as a policy's caBundle does", TakesFile: true},
			&cli.StringSliceFlag{Name: "intermediates", Usage: "build the chain through the certificates in `FILE`, without trusting them", TakesFile: true},
			&cli.BoolFlag{Name: "allow-expired", Usage: "accept certificates that have expired", DisableDefaultText: true},
			&cli.TimestampFlag{Name: "at", Layout: time.DateOnly, Usage: "check as of this `YYYY-MM-DD`", DefaultText: "now"},
		},
		Action: offline(inspectEKCert),
	})
}

type inspectedCertificate struct {
	ekcert.Summary
	// Verified is nil if no CA was given.
	Verified *bool `json:"verified"`
	// Chain names the CAs, the issuer first.
	Chain []string `json:"chain,omitempty"`
	Error string   `json:"error,omitempty"`
}

func inspectEKCert(s *session) error {
	cert, err := parseFile(s, s.Args().First(), ekcert.MaxSize, ekcert.Parse)
	if err != nil {
		return err
	}
	roots, err := s.readCAs()
	if err != nil {
		return err
	}
	intermediates, err := s.readCertificates(s.StringSlice("intermediates"))
	if err != nil {
		return err
	}
	result := inspectedCertificate{Summary: ekcert.Summarize(cert)}
	if len(roots) > 0 {
		at := cmp.Or(s.Timestamp("at"), new(time.Now()))
		chain, err := ekcert.Chain(cert, intermediates, roots, *at, s.Bool("allow-expired"))
		result.record(chain, err)
	}
	if err := s.print(result, result.render); err != nil || result.Error == "" {
		return err
	}
	return cmdline.ErrNo
}

func (s *session) readCertificates(paths []string) (all []*x509.Certificate, err error) {
	for _, path := range paths {
		certs, err := parseFile(s, path, ekcert.MaxSize, ekcert.ParseBundle)
		if err != nil {
			return nil, err
		}
		all = append(all, certs...)
	}
	return all, nil
}

// readCAs refuses arguments in an order that would check a CA and trust the certificate that was meant.
func (s *session) readCAs() ([]*x509.Certificate, error) {
	further, err := s.readCertificates(s.Args().Tail())
	if err != nil {
		return nil, err
	}
	if len(further) > 0 && (!s.IsSet("ca") || slices.ContainsFunc(further, func(c *x509.Certificate) bool { return !c.IsCA })) {
		return nil, errors.New("give one certificate first, and then only CAs: plinth inspect ekcert FILE --ca CA [CA...]")
	}
	roots, err := s.readCertificates(s.StringSlice("ca"))
	return append(roots, further...), err
}

func (c *inspectedCertificate) record(chain []*x509.Certificate, err error) {
	c.Verified = new(err == nil)
	switch {
	case errors.Is(err, ekcert.ErrExpired):
		c.Error = err.Error() + "; --allow-expired, like a policy's allowExpired, accepts that"
	case err != nil:
		c.Error = err.Error()
	default:
		for _, ca := range chain[1:] {
			c.Chain = append(c.Chain, ca.Subject.String())
		}
	}
}

func (c *inspectedCertificate) render(p *page) {
	chain := faint.of("not checked: pass --ca")
	if c.Error != "" {
		chain = bad.of("fails: " + c.Error)
	} else if c.Verified != nil {
		chain = good.of("good: it proves a genuine TPM, not whose it is")
	}
	rows := []row{
		{"Maker:", c.TPM.Manufacturer}, {"Model:", c.TPM.Model}, {"Version:", c.TPM.Version},
		{"Key:", cmp.Or(c.KeyType, "not a TPM 2.0 key")}, {"Key hash:", string(c.EndorsementKey)},
		{"Subject:", c.Subject}, {"Issuer:", c.Issuer}, {"Issuer's URL:", strings.Join(c.IssuerURLs, " ")}, {"Serial:", c.Serial},
		{"Valid:", fmt.Sprintf("%s to %s", c.NotBefore.Format(time.DateOnly), c.NotAfter.Format(time.DateOnly))},
		{"Chain:", chain},
	}
	for _, ca := range c.Chain {
		rows = append(rows, row{"", ca})
	}
	p.table(nil, slices.DeleteFunc(rows, func(r row) bool { return r[1] == "" }))
}
