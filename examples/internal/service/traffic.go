package service

import (
	"context"
	"io"
	"log"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"
)

// The demo stays under the starter rule, so that refusals begin with the user's edit.
const (
	demoRate     = 80 // requests a second
	demoLength   = 30 * time.Minute
	demoInFlight = 64
)

// sendTraffic calls url at a steady rate, until ctx ends or the demo's time is up.
func sendTraffic(ctx context.Context, url string) {
	// This transport, unlike the default one, never goes through a proxy.
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: demoInFlight}, Timeout: 5 * time.Second}
	defer client.CloseIdleConnections()
	var calls errgroup.Group
	calls.SetLimit(demoInFlight)
	for tick, end := time.Tick(time.Second/demoRate), time.After(demoLength); ; {
		select {
		case <-ctx.Done():
			return
		case <-end:
			log.Print("the demo traffic has ended")
			return
		case <-tick:
			calls.TryGo(func() error {
				response, err := client.Get(url)
				if err != nil {
					return err
				}
				defer response.Body.Close()
				_, err = io.Copy(io.Discard, response.Body)
				return err
			})
		}
	}
}
