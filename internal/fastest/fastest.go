// Package fastest picks a server by trying all of them at once, so that one
// which hangs delays nobody.
package fastest

import (
	"context"
	"errors"
	"sync"
)

// Of calls try on every candidate, of which there is at least one, and returns
// the first that succeeds, or else all the errors. It cancels the other calls
// and waits for them.
func Of[T any](ctx context.Context, candidates []T, try func(context.Context, T) error) (T, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var (
		tries     sync.WaitGroup
		succeeded = make(chan T, len(candidates))
		failures  = make([]error, len(candidates))
	)
	for i, candidate := range candidates {
		tries.Go(func() {
			if failures[i] = try(ctx, candidate); failures[i] == nil {
				succeeded <- candidate
				cancel()
			}
		})
	}
	tries.Wait()
	select {
	case winner := <-succeeded:
		return winner, nil
	default:
		var none T
		return none, errors.Join(failures...)
	}
}
