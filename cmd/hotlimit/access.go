package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/hotlimit/hotlimit/internal/tlsfiles"
)

// access is how to log in to a store and whom to trust.
type access struct {
	username, password        string
	caFile, certFile, keyFile string
	tls                       bool
}

// accessFlags are the flags that every verb takes.
type accessFlags struct {
	set     *pflag.FlagSet
	timeout time.Duration
}

func (f *accessFlags) register(set *pflag.FlagSet) {
	f.set = set
	set.String("username", "", "log in to the store as this user")
	set.String("password", "", "the user's password, or Apollo's access key; safer in HOTLIMIT_PASSWORD")
	set.Bool("tls", false, "use TLS; any of the three files below turns it on too")
	set.String("ca-file", "", "PEM `file` of the authorities to trust, in place of the system's")
	set.String("cert-file", "", "PEM `file` of the client's certificate")
	set.String("key-file", "", "PEM `file` of the client's key")
	set.DurationVar(&f.timeout, "timeout", 5*time.Second, "give up on a store that has not answered in this time")
}

// accessTo takes each setting from its flag, else from the environment for
// this kind of store, else from the environment for all.
func (c *cli) accessTo(scheme string) (access, error) {
	setting := func(name string) string {
		if flag := c.flags.set.Lookup(name); flag.Changed {
			return flag.Value.String()
		}
		variable := strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
		return cmp.Or(c.getenv("HOTLIMIT_"+strings.ToUpper(scheme)+"_"+variable), c.getenv("HOTLIMIT_"+variable))
	}
	a := access{
		username: setting("username"), password: setting("password"),
		caFile: setting("ca-file"), certFile: setting("cert-file"), keyFile: setting("key-file"),
	}
	asked, err := strconv.ParseBool(cmp.Or(setting("tls"), "false"))
	if err != nil {
		return access{}, errors.New("the TLS setting in the environment must be true or false")
	}
	a.tls = asked || a.caFile != "" || a.certFile != "" || a.keyFile != ""
	return a, nil
}

// tlsConfig returns nil if TLS is off.
func (a access) tlsConfig() (*tls.Config, error) {
	if !a.tls {
		return nil, nil
	}
	return tlsfiles.Load(a.caFile, a.certFile, a.keyFile)
}

// inTime gives one exchange with a store the time that --timeout allows.
func (c *cli) inTime(ctx context.Context, exchange func(context.Context) error) error {
	if c.flags.timeout <= 0 {
		return errors.New("--timeout must be above zero")
	}
	ctx, cancel := context.WithTimeout(ctx, c.flags.timeout)
	defer cancel()
	err := exchange(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("%w (no answer in %v; see --timeout)", err, c.flags.timeout)
	}
	return err
}
