package fastest_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hotlimit/hotlimit/internal/fastest"
)

func TestNeitherAFailureNorAHangDelaysTheWinner(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		winner, err := fastest.Of(t.Context(), []time.Duration{time.Hour, 0, time.Second}, func(ctx context.Context, delay time.Duration) error {
			if delay == 0 {
				return errors.New("refused")
			}
			select {
			case <-time.After(delay):
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
		if took := time.Since(began); winner != time.Second || err != nil || took != time.Second {
			t.Errorf("got %v, %v after %v", winner, err, took)
		}
	})
}

func TestEveryFailureIsReported(t *testing.T) {
	first, second := errors.New("first"), errors.New("second")
	_, err := fastest.Of(t.Context(), []error{first, second}, func(_ context.Context, err error) error { return err })
	if !errors.Is(err, first) || !errors.Is(err, second) {
		t.Errorf("got %v", err)
	}
}
