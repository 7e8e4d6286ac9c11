package controlplane

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// The files of the authority's folder.
const (
	caFile         = "ca.crt"
	serverCertFile = "server.crt"
	serverKeyFile  = "server.key"
	tokenKeyFile   = "tokens.key"
	adminTokenFile = "admin.csv"
)

// authority is the cluster's CA.
type authority struct {
	dir     string
	key     *ecdsa.PrivateKey
	cert    *x509.Certificate
	certPEM []byte
}

func newAuthority(dir string) (a *authority, err error) {
	a = &authority{dir: dir}
	if a.key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader); err != nil {
		return nil, err
	}
	if a.cert, err = cert.NewSelfSignedCACert(cert.Config{CommonName: "plinth-testbed"}, a.key); err != nil {
		return nil, err
	}
	if a.certPEM, err = cert.EncodeCertificates(a.cert); err != nil {
		return nil, err
	}
	serverCert, serverKey, err := a.issue(&x509.Certificate{
		Subject:     pkix.Name{CommonName: "kube-apiserver"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv4(10, 96, 0, 1)}, // Pods reach it at its Service.
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	})
	if err != nil {
		return nil, err
	}
	tokenKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return nil, err
	}
	return a, errors.Join(
		cert.WriteCert(a.file(caFile), a.certPEM), cert.WriteCert(a.file(serverCertFile), serverCert),
		keyutil.WriteKey(a.file(serverKeyFile), serverKey), keyutil.WriteKey(a.file(tokenKeyFile), tokenKey))
}

func (a *authority) file(name string) string { return filepath.Join(a.dir, name) }

func (a *authority) issue(template *x509.Certificate) (certPEM, keyPEM []byte, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	template.NotBefore, template.NotAfter = a.cert.NotBefore, a.cert.NotAfter
	template.KeyUsage = x509.KeyUsageDigitalSignature
	der, err := x509.CreateCertificate(rand.Reader, template, a.cert, key.Public(), a.key)
	if err != nil {
		return nil, nil, err
	}
	if certPEM, err = cert.EncodeCertificates(&x509.Certificate{Raw: der}); err != nil {
		return nil, nil, err
	}
	keyPEM, err = keyutil.MarshalPrivateKeyToPEM(key)
	return certPEM, keyPEM, err
}

// TokenConfig returns a configuration that shows a bearer token.
func (cp *ControlPlane) TokenConfig(token string) *rest.Config {
	return &rest.Config{
		Host: "https://" + cp.address, BearerToken: token, QPS: -1,
		TLSClientConfig: rest.TLSClientConfig{CAData: cp.authority.certPEM},
		WarningHandler:  rest.NoWarnings{},
	}
}

// UserConfig returns a configuration that authenticates as any user, by a client certificate.
func (cp *ControlPlane) UserConfig(user string, groups ...string) (config *rest.Config, err error) {
	config = cp.TokenConfig("")
	config.CertData, config.KeyData, err = cp.authority.issue(&x509.Certificate{
		Subject:     pkix.Name{CommonName: user, Organization: groups},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
	return config, err
}

// TokenLifetime is how long a token from Token lasts.
const TokenLifetime = time.Hour

// Token returns a token of a ServiceAccount. It is bound to the pod, unless that is "", and meant for
// the audiences, or else for the API server.
func (cp *ControlPlane) Token(ctx context.Context, namespace, account, pod string, audiences ...string) (string, error) {
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{
		Audiences: audiences, ExpirationSeconds: new(int64(TokenLifetime / time.Second)),
	}}
	if pod != "" {
		request.Spec.BoundObjectRef = &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: pod}
	}
	request, err := cp.Clientset.CoreV1().ServiceAccounts(namespace).CreateToken(ctx, account, request, metav1.CreateOptions{})
	if err != nil {
		return "", fmt.Errorf("getting a token of %s/%s: %w", namespace, account, err)
	}
	return request.Status.Token, nil
}

// WriteKubeconfig saves a configuration's server and credentials.
func WriteKubeconfig(path string, config *rest.Config) error {
	const name = "plinth-testbed"
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{name: {Server: config.Host, CertificateAuthorityData: config.CAData}},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{name: {
			ClientCertificateData: config.CertData, ClientKeyData: config.KeyData,
			Token: config.BearerToken, TokenFile: config.BearerTokenFile,
		}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}, path)
}
