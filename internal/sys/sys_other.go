//go:build !linux

package sys

import (
	"errors"
	"os"
)

// What only Linux has. See sys_linux.go.

func renameExclusive(_, _ string) error         { return errors.ErrUnsupported }
func renameExchange(_, _ string) error          { return errors.ErrUnsupported }
func reserve(*os.File, int64, int64) error      { return nil }
func Punch(Descriptor, int64, int64) error      { return nil }
func startWriteBack(*os.File, int64, int64)     {}
func CopyRange(_, _ *os.File, _, _ int64) int64 { return 0 }
func CloneSize(_, _ *os.File, _ int64) int64    { return 0 }
func CreateUnnamed(string, os.FileMode) File    { return nil }
func GiveName(*os.File, string) error           { return errors.ErrUnsupported }
func IsMounted(_, _ string) bool                { return false }
func IsStopping(uint32) bool                    { return true }

func BlockSignals() (restore func()) { return func() {} }
func (Mount) Users() []string        { return nil }

func MemoryFile([]byte) (string, error) {
	return "", errors.New("on this system a pipe can be read only once; give a file")
}
