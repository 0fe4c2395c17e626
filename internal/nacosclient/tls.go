package nacosclient

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"

	"github.com/nacos-group/nacos-sdk-go/v2/common/constant"

	"github.com/hotlimit/hotlimit/internal/tlsfiles"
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
	config *tls.Config
	caFile string
}

func (t TLS) load() (*trust, error) {
	if _, err := x509.SystemCertPool(); err != nil { // another reason for the SDK to exit
		return nil, fmt.Errorf("system certificates: %w", err)
	}
	config, err := tlsfiles.Load(t.CAFile, t.CertFile, t.KeyFile)
	if err != nil {
		return nil, err
	}
	config.InsecureSkipVerify = t.InsecureSkipVerify
	return &trust{config: config, caFile: t.CAFile}, nil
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
	if len(t.config.Certificates) == 0 {
		return config, nil
	}
	name, err := savePrivately(t.config.Certificates[0])
	if err != nil {
		return config, fmt.Errorf("copy the client certificate: %w", err)
	}
	config.CertFile, config.KeyFile = name, name
	return config, nil
}

// savePrivately writes pair to a temporary PEM file that only this user can read.
func savePrivately(pair tls.Certificate) (name string, err error) {
	key, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	if err != nil {
		return "", err
	}
	text := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})
	for _, cert := range pair.Certificate {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})...)
	}
	file, err := os.CreateTemp("", "hotlimit-nacos-*.pem")
	if err != nil {
		return "", err
	}
	_, err = file.Write(text)
	if err := errors.Join(err, file.Close()); err != nil {
		os.Remove(file.Name())
		return "", err
	}
	return file.Name(), nil
}
