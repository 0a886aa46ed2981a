// Package interop checks that other Parquet readers get back what parquetfs
// wrote. It is a module of its own, so that parquetfs depends on none of them.
package interop

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
)

func TestMain(m *testing.M) {
	// The binary is built in the main module, with the versions that it ships with.
	if err := os.Chdir(testutil.Testdata("..")); err != nil {
		panic(err)
	}
	clitest.Main(m)
}

// runScript runs a Python script of testdata, offline, and returns its output.
func runScript(t *testing.T, cli *clitest.CLI, python string, input []byte, script string, args ...string) []byte {
	t.Helper()
	path := testutil.Must(filepath.Abs(filepath.Join("interop", "testdata", script)))
	testutil.Must(os.Stat(path)) // for the test cache to notice a change
	cmd := cli.Program(python, append([]string{"-B", path}, args...)...)
	cmd.Env = append(cmd.Environ(), "HF_HOME="+t.TempDir(), "HF_HUB_OFFLINE=1", "HF_DATASETS_OFFLINE=1",
		"HF_HUB_DISABLE_TELEMETRY=1", "HF_UPDATE_DOWNLOAD_COUNTS=0")
	cmd.Stdin = bytes.NewReader(input)
	result := cli.Finish(cmd)
	if result.Status != 0 {
		t.Fatalf("%s: exit status %d\n%s", cmd, result.Status, result.Stderr)
	}
	return []byte(result.Stdout)
}

func parse[T any](t *testing.T, text []byte) (value T) {
	t.Helper()
	testutil.Check(t, json.Unmarshal(text, &value))
	return value
}
