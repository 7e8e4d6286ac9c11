package member

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// ParseKubeconfig returns the current context of a kubeconfig, or its only one. Whoever writes the Secret
// must not gain the aggregator's files or its process, so the result is built from the harmless fields alone.
// No error quotes the file.
func ParseKubeconfig(data []byte) (*rest.Config, error) {
	file, err := clientcmd.Load(data)
	if err != nil {
		// The library's error may quote a credential.
		return nil, errors.New("it is not a kubeconfig; check it with `kubectl config view --kubeconfig FILE`, and that it is not in base64 twice")
	}
	current := file.Contexts[file.CurrentContext]
	if file.CurrentContext == "" && len(file.Contexts) == 1 {
		current = slices.Collect(maps.Values(file.Contexts))[0]
	}
	if current == nil {
		return nil, errors.New("its current-context is not one of its contexts")
	}
	cluster, user := file.Clusters[current.Cluster], file.AuthInfos[current.AuthInfo]
	if cluster == nil || user == nil {
		return nil, errors.New("its context names a cluster or a user that it does not have")
	}
	if err := checkHarmless(cluster, user); err != nil {
		return nil, err
	}
	config := &rest.Config{
		Host: cluster.Server, BearerToken: user.Token, DisableCompression: cluster.DisableCompression,
		TLSClientConfig: rest.TLSClientConfig{
			ServerName: cluster.TLSServerName, CAData: cluster.CertificateAuthorityData,
			CertData: user.ClientCertificateData, KeyData: user.ClientKeyData,
		},
		Impersonate: rest.ImpersonationConfig{UserName: user.Impersonate, UID: user.ImpersonateUID, Groups: user.ImpersonateGroups, Extra: user.ImpersonateUserExtra},
	}
	if cluster.ProxyURL != "" {
		proxy, err := url.Parse(cluster.ProxyURL)
		if err != nil || !slices.Contains([]string{"http", "https", "socks5"}, proxy.Scheme) {
			return nil, errors.New("its proxy-url is not an http, https or socks5 URL")
		}
		config.Proxy = http.ProxyURL(proxy)
	}
	if _, err := rest.TLSConfigFor(config); err != nil {
		return nil, fmt.Errorf("its certificates cannot be used: %w", err)
	}
	return config, nil
}

func checkHarmless(cluster *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) error {
	const flatten = "; embed it with `kubectl config view --minify --flatten`"
	const join = "; `plinth cluster join` makes an account with a token"
	server, err := url.Parse(cluster.Server)
	switch {
	case user.Exec != nil:
		return errors.New("it would run a command (exec)" + join)
	case user.AuthProvider != nil:
		return errors.New("it would run a plugin (auth-provider)" + join)
	case user.TokenFile != "":
		return errors.New("it would read a local file (tokenFile); give the token itself")
	case user.ClientCertificate != "" || user.ClientKey != "":
		return errors.New("it would read a local file (client-certificate or client-key)" + flatten)
	case cluster.CertificateAuthority != "":
		return errors.New("it would read a local file (certificate-authority)" + flatten)
	case cluster.InsecureSkipTLSVerify:
		return errors.New("it would skip TLS verification (insecure-skip-tls-verify); give certificate-authority-data instead")
	case err != nil || server.Scheme != "https" || server.Host == "" || server.User != nil:
		return errors.New("its server must be https://HOST[:PORT], so that TLS verifies it")
	case user.Token == "" && (len(user.ClientCertificateData) == 0 || len(user.ClientKeyData) == 0):
		return errors.New("its user has neither a token nor a client certificate and key" + join)
	}
	return nil
}
