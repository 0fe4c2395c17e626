package registry_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"sync"

	"github.com/hotlimit/hotlimit/registry"
	"github.com/hotlimit/hotlimit/rules"
)

func applyDocument(reg *registry.Registry, document string) {
	set, err := rules.Parse([]byte(document))
	if err != nil {
		log.Fatal(err)
	}
	if err := reg.Apply(set); err != nil {
		log.Fatal(err)
	}
}

func ExampleRegistry_Allow() {
	reg := registry.New()
	defer reg.Close()
	applyDocument(reg, `{"resource": "login", "count": 2, "intervalSec": 60, "key": "user"}`)

	for _, name := range []string{"u1", "u1", "u1", "u2"} {
		fmt.Println(name, reg.Allow("login", registry.Key("user", name)))
	}
	// Output:
	// u1 true
	// u1 true
	// u1 false
	// u2 true
}

func ExampleRegistry_Acquire() {
	reg := registry.New()
	defer reg.Close()
	applyDocument(reg, `{"id": "one-export", "resource": "export", "count": 1, "grade": 0}`)

	permit, err := reg.Acquire(context.Background(), "export")
	fmt.Println(err)
	defer permit.Release()

	_, err = reg.Acquire(context.Background(), "export")
	if refusal, ok := errors.AsType[*registry.Refusal](err); ok {
		fmt.Println(refusal.Rule.ID, refusal.Reason)
	}
	// Output:
	// <nil>
	// one-export over the limit
}

func ExampleRegistry_Do() {
	reg := registry.New()
	defer reg.Close()
	applyDocument(reg, `{"resource": "sendSms", "count": 1, "intervalSec": 60}`)

	for range 2 {
		err := reg.Do(context.Background(), "sendSms", func(context.Context) error {
			fmt.Println("sent")
			return nil
		})
		fmt.Println("limited:", errors.Is(err, registry.ErrLimited))
	}
	// Output:
	// sent
	// limited: false
	// limited: true
}

// Wait on a concurrency rule, followed by go, is a worker pool whose size is edited live.
func ExampleRegistry_Wait() {
	reg := registry.New()
	defer reg.Close()
	applyDocument(reg, `{"resource": "resize", "count": 2, "grade": 0}`)

	var workers sync.WaitGroup
	finish := make(chan struct{})
	for job := range 5 {
		if job == 2 {
			fmt.Println("in flight:", reg.Status().Rules[0].InFlight)
			applyDocument(reg, `{"resource": "resize", "count": 5, "grade": 0}`)
		}
		permit, err := reg.Wait(context.Background(), "resize")
		if err != nil {
			break
		}
		workers.Go(func() {
			defer permit.Release()
			<-finish // the job's work
		})
	}
	fmt.Println("in flight:", reg.Status().Rules[0].InFlight)
	close(finish)
	workers.Wait()
	// Output:
	// in flight: 2
	// in flight: 5
}
