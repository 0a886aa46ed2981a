package main

import (
	"errors"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/parquetfs/parquetfs/internal/testutil"
	"github.com/parquetfs/parquetfs/internal/testutil/clitest"
)

func TestMain(m *testing.M) { clitest.Main(m) }

// TestScripts runs the commands that need no mount. In a script, $SHARED is the
// repository's testdata, and "exits N ARGS..." runs parquetfs and expects status N.
func TestScripts(t *testing.T) {
	environment := clitest.New(t).Env
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, environment...)
			env.Setenv("PWD", env.WorkDir)
			env.Setenv("SHARED", testutil.Testdata())
			env.Setenv("TZ", "UTC")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				status := 0
				var failed *exec.ExitError
				if err := ts.Exec("parquetfs", args[1:]...); errors.As(err, &failed) {
					status = failed.ExitCode()
				} else {
					ts.Check(err)
				}
				if strconv.Itoa(status) != args[0] || strings.Contains(ts.ReadFile("stderr"), "goroutine ") {
					ts.Fatalf("exit status %d, want %s", status, args[0])
				}
			},
		},
	})
}
