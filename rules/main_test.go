package rules

import (
	"testing"

	"github.com/hotlimit/hotlimit/internal/testenv"
)

func TestMain(m *testing.M) { testenv.RunSeeded(m) }
