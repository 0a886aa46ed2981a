// Package testutil finds what tests need outside the repository. A test whose
// tool is missing skips and says so, except in CI, where it fails.
package testutil

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"testing"
)

// Missing ends a test that cannot run on this machine: it skips, or in CI fails.
func Missing(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatal(reason)
	}
	t.Skip(reason)
}

// Need returns the path of a program.
func Need(t testing.TB, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil {
		Missing(t, program+" is not installed")
	}
	return path
}

// NeedFUSE requires that this user can mount.
func NeedFUSE(t testing.TB) {
	t.Helper()
	device, err := os.OpenFile("/dev/fuse", os.O_RDWR, 0)
	if err != nil {
		Missing(t, "FUSE is not available: "+err.Error())
	}
	_ = device.Close()
	if os.Geteuid() != 0 {
		Need(t, "fusermount3")
	}
}

// NeedRoot requires root, in order to do what purpose says.
func NeedRoot(t testing.TB, purpose string) {
	t.Helper()
	if os.Geteuid() != 0 {
		Missing(t, "only root can "+purpose)
	}
}

func fromEnv(t testing.TB, variable, what string) string {
	t.Helper()
	value := os.Getenv(variable)
	if value == "" {
		Missing(t, "set $"+variable+" to "+what)
	}
	return value
}

// Python returns an interpreter that has the independent Parquet readers.
func Python(t testing.TB) string {
	t.Helper()
	return fromEnv(t, "PARQUETFS_PYTHON", "a python with pyarrow, duckdb, polars, datasets and pillow")
}

// DeltaPython returns an interpreter that has deltalake.
func DeltaPython(t testing.TB) string {
	t.Helper()
	return fromEnv(t, "PARQUETFS_DELTA_PYTHON", "a python with deltalake and pyarrow")
}

// IcebergPython returns an interpreter that has pyiceberg.
func IcebergPython(t testing.TB) string {
	t.Helper()
	return fromEnv(t, "PARQUETFS_ICEBERG_PYTHON", "a python with pyiceberg, pyarrow and sqlalchemy")
}

// Lake returns the folder of Delta and Iceberg tables that has the public ones too.
func Lake(t testing.TB) string {
	t.Helper()
	return fromEnv(t, "LAKE_TESTING", "a folder of Delta and Iceberg tables with a manifest.json")
}

// Weed returns SeaweedFS's program.
func Weed(t testing.TB) string {
	t.Helper()
	return fromEnv(t, "PARQUETFS_WEED", "SeaweedFS's weed program")
}

// ParquetTesting returns the folder of the Apache Parquet project's test files.
func ParquetTesting(t testing.TB) string {
	t.Helper()
	return fromEnv(t, "PARQUET_TESTING", "the data folder of apache/parquet-testing")
}

// IsLong reports whether tests that take minutes or gigabytes were asked for.
func IsLong() bool { return os.Getenv("PARQUETFS_LONG") != "" }

// Scale returns how many cases or bytes a test takes: usual, or long if IsLong.
func Scale[N int | int64 | uint64](usual, long N) N {
	if IsLong() {
		return long
	}
	return usual
}

// Repeats is Scale for a count of like cases. The race detector, which makes each
// several times slower and learns little from a repetition, gets a quarter of usual.
func Repeats[N int | int64 | uint64](usual, long N) N {
	if Race() {
		usual = (usual + 3) / 4
	}
	return Scale(usual, long)
}

// Race reports whether the test has the race detector.
func Race() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// Long skips a test that takes minutes or gigabytes, unless asked for. It is the one
// way to skip in CI, and says so in the test's log.
func Long(t testing.TB) {
	t.Helper()
	if !IsLong() {
		t.Skip("set $PARQUETFS_LONG to run this long test")
	}
}

// repository is found before any test has changed the working directory.
var repository = findRepository()

func findRepository() string {
	dir, _ := os.Getwd()
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "api.txt")); err == nil {
			break
		}
	}
	return dir
}

// Testdata returns a path in the repository's testdata folder.
func Testdata(elem ...string) string {
	return filepath.Join(append([]string{repository, "testdata"}, elem...)...)
}
