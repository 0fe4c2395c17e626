package nacosclient

import (
	"fmt"
	"strings"
	"sync"

	"github.com/nacos-group/nacos-sdk-go/v2/common/logger"
	"go.uber.org/zap"
)

// nowhere is the SDK's cache and log folder. No system allows a NUL in a path,
// so the SDK can neither write a file nor read a stale one. It logs as much,
// and carries on.
const nowhere = "/\x00hotlimit"

// sdkGlobals guards the SDK's process-wide logger and its cached local address.
var sdkGlobals sync.Mutex

// keepingLogger runs f, which may replace the SDK's one logger, and then puts
// back the logger of the application's own Nacos clients.
func keepingLogger(f func()) {
	sdkGlobals.Lock()
	defer sdkGlobals.Unlock()
	before := logger.GetLogger()
	tamed, isTame := before.(hostLogger)
	switch {
	case isTame:
	case isBuiltIn(before):
		tamed = hostLogger{zap.NewNop().Sugar()}
	default:
		tamed = hostLogger{before}
	}
	if f != nil {
		f()
	}
	if f != nil || !isTame {
		logger.SetLogger(tamed)
	}
}

// isBuiltIn recognises the logger that the SDK has until its first client is
// made, which prints every request, token included, to standard error. Of the
// SDK's loggers, only that one adds a stack trace to warnings.
func isBuiltIn(l logger.Logger) bool {
	wrapper, ok := l.(*logger.NacosLogger)
	if !ok {
		return false
	}
	sugared, ok := wrapper.Logger.(*zap.SugaredLogger)
	if !ok {
		return false
	}
	entry := sugared.Desugar().Check(zap.WarnLevel, "")
	return entry != nil && entry.Stack != ""
}

// A hostLogger is the application's logger, less the complaints about nowhere.
type hostLogger struct{ logger.Logger }

func (l hostLogger) Debug(args ...any) { forward(l.Logger.Debug, args) }
func (l hostLogger) Warn(args ...any)  { forward(l.Logger.Warn, args) }
func (l hostLogger) Error(args ...any) { forward(l.Logger.Error, args) }

func forward(log func(...any), args []any) {
	if !strings.Contains(fmt.Sprint(args...), nowhere) {
		log(args...)
	}
}
