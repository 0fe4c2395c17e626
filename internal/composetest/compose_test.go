// Package composetest checks docker-compose.yml. It starts no container.
package composetest

import (
	"encoding/json"
	"maps"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/hotlimit/hotlimit/internal/testenv"
)

func TestServicesArePinnedCheckedAndOnLoopback(t *testing.T) {
	compose := exec.CommandContext(t.Context(), testenv.Program(t, "docker-compose"),
		"--file", "../../docker-compose.yml", "config", "--format", "json")
	var warnings strings.Builder
	compose.Stderr = &warnings
	output, err := compose.Output()
	if err != nil || warnings.Len() > 0 {
		t.Fatalf("%v: %s", err, &warnings)
	}
	var project struct {
		Services map[string]struct {
			Image       string
			Healthcheck struct{ Test []string }
			Ports       []struct {
				HostIP    string `json:"host_ip"`
				Published string
			}
		}
	}
	if err := json.Unmarshal(output, &project); err != nil {
		t.Fatal(err)
	}

	pinned := regexp.MustCompile(`:v?\d+\.\d+\.\d+(-\w+)?$`)
	published := map[string][]string{}
	for name, service := range project.Services {
		if !pinned.MatchString(service.Image) || len(service.Healthcheck.Test) == 0 {
			t.Errorf("%s needs an exact version and a health check: %+v", name, service)
		}
		for _, port := range service.Ports {
			published[name] = append(published[name], port.HostIP+":"+port.Published)
		}
	}
	want := map[string][]string{
		"nacos": {"127.0.0.1:8848", "127.0.0.1:9848"},
		"etcd":  {"127.0.0.1:2379"},
		"redis": {"127.0.0.1:6379"},
	}
	if !maps.EqualFunc(published, want, slices.Equal) {
		t.Errorf("published %v, want %v", published, want)
	}
}
