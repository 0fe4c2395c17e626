package nacosclient

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

var (
	// ErrInvalid marks a setting that can never work.
	ErrInvalid = errors.New("invalid Nacos settings")
	// ErrDenied marks credentials or a certificate that one side refused.
	ErrDenied = errors.New("access denied")
	// ErrConflict marks a publish that found other content than it expected.
	ErrConflict = errors.New("the document was changed by someone else")
)

func invalid(cause error) error { return fmt.Errorf("%w: %w", ErrInvalid, cause) }

// The SDK drops status codes and wraps nothing, so only the text of its errors
// tells them apart. These phrases are its own, and those of Nacos and r-nacos.

func isLimited(err error) bool { return mentions(err, "configqueryrequest is limited") }

func isConflict(err error) bool { return mentions(err, "md5 may have changed") }

// isPassing reports a failure that ends by itself while the server is up.
func isPassing(err error) bool {
	return mentions(err, "client not connected", "unregistered", "data being modified", "code = unavailable", "code = canceled")
}

func isDenial(err error) bool {
	return mentions(err, "user not found", "unknown user", "authorization failed", "token", "permission", "access denied")
}

func isBadCertificate(err error) bool { return mentions(err, "certificate") }

func mentions(err error, phrases ...string) bool {
	text := strings.ToLower(err.Error())
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}

// refusal restates what a server said through the SDK.
func refusal(err error) error {
	const preamble = "get config from remote nacos server fail, and is not allowed to read local file, err:"
	said := strings.TrimPrefix(err.Error(), preamble)
	if isDenial(err) {
		return fmt.Errorf("%w: the server says %.200q", ErrDenied, said)
	}
	return fmt.Errorf("the request failed: %.200q", said)
}
