package embedetcd_test

import (
	"errors"
	"io/fs"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/hotlimit/hotlimit/internal/embedetcd"
)

func TestServesRefusesATakenPortAndCleansUp(t *testing.T) {
	server, err := embedetcd.Start("")
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()

	response, err := http.Post("http://"+server.Addr()+"/v3/kv/put", "application/json", strings.NewReader(`{"key":"YQ==","value":"Yg=="}`))
	if err != nil {
		t.Fatal(err)
	}
	response.Body.Close()
	if response.StatusCode != http.StatusOK {
		t.Errorf("the JSON gateway answered %s", response.Status)
	}
	if _, err := embedetcd.Start(server.Addr()); !errors.Is(err, syscall.EADDRINUSE) {
		t.Errorf("a second server on the port got %v", err)
	}
	if err := server.Close(); err != nil {
		t.Error(err)
	}
	if _, err := os.Stat(server.Dir()); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the data directory is still there: %v", err)
	}
}
