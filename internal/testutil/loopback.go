package testutil

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

// OnlyLoopback runs body in a network namespace that has nothing but loopback, so that
// no client that it starts can reach another machine. To get there it runs the whole
// test again, in a new process: call it from a top-level test that does nothing else.
func OnlyLoopback(t *testing.T, body func()) {
	t.Helper()
	const variable = "IN_LOOPBACK_NAMESPACE"
	if os.Getenv(variable) == t.Name() {
		body()
		return
	}
	NeedRoot(t, "make a network namespace")
	cmd := exec.CommandContext(t.Context(), Need(t, "unshare"), "--net", "sh", "-c", `"$0" link set lo up && exec "$@"`,
		Need(t, "ip"), Must(os.Executable()), "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), variable+"="+t.Name())
	said, err := cmd.CombinedOutput()
	switch {
	case err == nil && strings.Contains(string(said), "--- SKIP: "+t.Name()+" "):
		Missing(t, string(said))
	case err != nil || !strings.Contains(string(said), "--- PASS: "+t.Name()+" "):
		t.Fatalf("%v\n%s", err, said)
	}
	t.Logf("%s", said)
}
