package nacosclient_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hotlimit/hotlimit/internal/nacosclient"
	"github.com/hotlimit/hotlimit/internal/nacostest"
	"github.com/hotlimit/hotlimit/internal/testenv"
)

func dial(t *testing.T, config nacosclient.Config) *nacosclient.Client {
	t.Helper()
	client, err := nacosclient.Dial(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client
}

func startDouble(t *testing.T) *nacostest.Double {
	return nacostest.StartDouble(t, nacostest.DoubleOptions{})
}

func awaitContent(t *testing.T, client *nacosclient.Client, dataID, want string) {
	t.Helper()
	testenv.Eventually(t, 10*time.Second, "the content "+want, func() bool {
		got, err := client.Read(t.Context(), dataID)
		if err != nil {
			t.Fatal(err)
		}
		return got == want
	})
}

func TestPublishComparesFirst(t *testing.T) {
	for name, start := range map[string]func(*testing.T) nacostest.Server{
		"double": func(t *testing.T) nacostest.Server { return startDouble(t) },
		"real":   func(t *testing.T) nacostest.Server { return nacostest.Real(t) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := start(t)
			client, id := dial(t, server.Config()), nacostest.NewDataID(t, server)
			for _, step := range []struct {
				content, previous string
				want              error
				then              string
			}{
				{"[1]", "[0]", nacosclient.ErrConflict, ""},
				{"[1]", "", nil, "[1]"},
				{"[2]", "", nacosclient.ErrConflict, "[1]"},
				{"[2]", "[0]", nacosclient.ErrConflict, "[1]"},
				{"[2]", "[1]", nil, "[2]"},
			} {
				if err := client.Publish(t.Context(), id, step.content, step.previous); !errors.Is(err, step.want) {
					t.Fatalf("%+v: got %v", step, err)
				}
				awaitContent(t, client, id, step.then)
			}
		})
	}
}

func TestAWriteBetweenTheReadAndThePublish(t *testing.T) {
	for name, c := range map[string]struct {
		previous, rival string
		want            error
	}{
		"an edit":         {"old", "theirs", nacosclient.ErrConflict},
		"a creation":      {"", "theirs", nacosclient.ErrConflict},
		"of our own text": {"old", "ours", nil},
	} {
		t.Run(name, func(t *testing.T) {
			double := startDouble(t)
			client, id := dial(t, double.Config()), nacostest.NewDataID(t, double)
			double.Put(id, c.previous)
			var once sync.Once
			double.BeforeReply(func(request string) {
				if request == "ConfigQueryRequest" {
					once.Do(func() { double.Put(id, c.rival) })
				}
			})
			if err := client.Publish(t.Context(), id, "ours", c.previous); !errors.Is(err, c.want) {
				t.Errorf("got %v, want %v", err, c.want)
			}
			awaitContent(t, client, id, c.rival)
		})
	}
}

func TestARefusedWriteIsNoConflict(t *testing.T) {
	double := startDouble(t)
	client := dial(t, double.Config())
	if err := client.Overwrite(t.Context(), "rules", " \n"); err == nil || !strings.Contains(err.Error(), "blank") {
		t.Errorf("a blank document: %v", err)
	}
	double.Refuse(true)
	if err := client.Overwrite(t.Context(), "rules", "[]"); !errors.Is(err, nacosclient.ErrDenied) {
		t.Errorf("without permission: %v", err)
	}
}

func TestReadsPastTheSDKsCapWaitTheirTurn(t *testing.T) {
	double := startDouble(t)
	client, id := dial(t, double.Config()), nacostest.NewDataID(t, double)
	for _, content := range strings.Fields("a b c d e f g h i j") {
		double.Put(id, content)
		if got, err := client.Read(t.Context(), id); got != content || err != nil {
			t.Fatalf("got %q, %v; want %q", got, err, content)
		}
	}
}

func TestAReadEndsWithItsContext(t *testing.T) {
	double := startDouble(t)
	client, id := dial(t, double.Config()), nacostest.NewDataID(t, double)
	ctx, cancel := context.WithCancel(t.Context())
	returned := make(chan struct{})
	defer close(returned)
	double.BeforeReply(func(request string) {
		if request == "ConfigQueryRequest" {
			cancel()
			<-returned
		}
	})
	if _, err := client.Read(ctx, id); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
