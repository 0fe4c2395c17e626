package registry_test

import (
	"os/exec"
	"regexp"
	"testing"
)

func TestImportingTheRegistryLinksNoSDK(t *testing.T) {
	deps, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	if err != nil || len(deps) == 0 {
		t.Fatalf("go list printed %q: %v", deps, err)
	}
	if found := regexp.MustCompile(`(?m)^.*(nacos|etcd|redis|grpc|sentinel|prometheus).*$`).FindAll(deps, -1); found != nil {
		t.Errorf("package registry depends on %s", found)
	}
}
