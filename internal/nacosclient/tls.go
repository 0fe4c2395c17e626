package nacosclient

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/nacos-group/nacos-sdk-go/v2/common/constant"
)

// TLS turns on TLS. The fields mean what they do in watcher/nacos.TLS.
type TLS struct {
	CAFile             string
	CertFile, KeyFile  string
	InsecureSkipVerify bool
}

// A trust is a TLS setting with its files read and checked. The SDK checks
// nothing: it ignores a bad CA file and exits the process on a bad key pair.
type trust struct {
	config   *tls.Config
	caFile   string
	identity []byte // the client's certificate and key as PEM, if it has them
}

func (t TLS) load() (*trust, error) {
	roots, err := x509.SystemCertPool() // the SDK always trusts these too
	if err != nil {
		return nil, fmt.Errorf("system certificates: %w", err)
	}
	loaded := &trust{
		config: &tls.Config{RootCAs: roots, InsecureSkipVerify: t.InsecureSkipVerify},
		caFile: t.CAFile,
	}
	if t.CAFile != "" {
		authority, err := os.ReadFile(t.CAFile)
		if err != nil {
			return nil, fmt.Errorf("CA file: %w", err)
		}
		if !roots.AppendCertsFromPEM(authority) {
			return nil, fmt.Errorf("CA file %s holds no PEM certificate", t.CAFile)
		}
	}
	if t.CertFile == "" && t.KeyFile == "" {
		return loaded, nil
	}
	if t.CertFile == "" || t.KeyFile == "" {
		return nil, errors.New("a certificate file and a key file must be given together")
	}
	cert, err := os.ReadFile(t.CertFile)
	if err != nil {
		return nil, fmt.Errorf("certificate file: %w", err)
	}
	key, err := os.ReadFile(t.KeyFile)
	if err != nil {
		return nil, fmt.Errorf("key file: %w", err)
	}
	loaded.identity = slices.Concat(cert, []byte("\n"), key)
	pair, err := tls.X509KeyPair(loaded.identity, loaded.identity)
	if err != nil {
		return nil, fmt.Errorf("certificate file %s and key file %s: %w", t.CertFile, t.KeyFile, err)
	}
	loaded.config.Certificates = []tls.Certificate{pair}
	return loaded, nil
}

// forSDK returns the SDK's form of t, which may be nil. The SDK reads the key
// pair again at every reconnect, and would exit if it caught a rotation half
// done. So it gets a private copy, KeyFile, which the caller must remove.
func (t *trust) forSDK() (constant.TLSConfig, error) {
	config := constant.TLSConfig{Appointed: true} // or the environment overrides it
	if t == nil {
		return config, nil
	}
	config.Enable, config.TrustAll, config.CaFile = true, t.config.InsecureSkipVerify, t.caFile
	if t.identity == nil {
		return config, nil
	}
	file, err := os.CreateTemp("", "hotlimit-nacos-*.pem")
	if err != nil {
		return config, fmt.Errorf("copy the client certificate: %w", err)
	}
	_, err = file.Write(t.identity)
	if err := errors.Join(err, file.Close()); err != nil {
		os.Remove(file.Name())
		return config, fmt.Errorf("copy the client certificate: %w", err)
	}
	config.CertFile, config.KeyFile = file.Name(), file.Name()
	return config, nil
}
