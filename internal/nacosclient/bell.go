package nacosclient

import "time"

// echoDelay outlasts a round of the SDK's listening, and is long enough that
// the extra read does not eat into the SDK's 5 a second.
const echoDelay = time.Second

// A bell asks for a read. The SDK follows each change with a round of
// listening, and forgets any push that lands during it. So once the changes
// stop, the bell rings one more time.
type bell struct {
	rung chan struct{}
	echo *time.Timer
}

func newBell() *bell {
	b := &bell{rung: make(chan struct{}, 1)}
	b.echo = time.AfterFunc(echoDelay, b.ringOnce)
	b.echo.Stop()
	return b
}

func (b *bell) ring() {
	b.ringOnce()
	b.ringLater()
}

func (b *bell) ringLater() { b.echo.Reset(echoDelay) }

func (b *bell) ringOnce() {
	select {
	case b.rung <- struct{}{}:
	default:
	}
}
