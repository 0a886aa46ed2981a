package archtest

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/parquetfs/parquetfs/internal/testutil"
)

// The examples are copied into a module of their own, which can reach nothing
// internal, and which must not have to build the AWS SDK.
func TestAnotherModuleCanRunTheExamples(t *testing.T) {
	ours, err := filepath.Abs(repository)
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	// In a workspace our packages are built as they are here, so the build cache has them.
	goLine := regexp.MustCompile(`(?m)^go .*\n`).FindString(readFile(t, "go.mod"))
	err = errors.Join(
		os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module example.com/user\n"+goLine), 0o644),
		os.WriteFile(filepath.Join(dir, "go.work"), fmt.Appendf(nil, "%suse .\nuse %q\n", goLine, ours), 0o644),
		os.Symlink(filepath.Join(ours, "testdata"), filepath.Join(dir, "testdata")))
	examples := 0
	for _, name := range []string{"fs/tree", "filevalue", "parquet", "chunk"} {
		err = errors.Join(err, os.MkdirAll(filepath.Join(dir, name), 0o755))
		for _, file := range testutil.Must(fs.Glob(os.DirFS(ours), name+"/example*_test.go")) {
			text := readFile(t, file)
			examples += strings.Count(text, "\nfunc Example")
			err = errors.Join(err, os.WriteFile(filepath.Join(dir, file), []byte(text), 0o644))
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	run := func(args ...string) string {
		command := exec.Command("go", args...)
		command.Dir = dir
		out, err := command.CombinedOutput()
		if err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return string(out)
	}
	if out := run("test", "-vet=off", "-v", "./..."); strings.Count(out, "--- PASS: Example") < max(examples, 12) {
		t.Errorf("too few examples ran:\n%s", out)
	}
	if out := run("list", "-deps", "-test", "./..."); strings.Contains(out, "github.com/aws/") {
		t.Error("the library depends on the AWS SDK")
	}
}
