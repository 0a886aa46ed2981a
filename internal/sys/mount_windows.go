package sys

import (
	"errors"
	"os"
)

// Nothing is ever mounted here.

func Mounts() ([]Mount, error)                   { return nil, nil }
func Unmount(string, bool) error                 { return errors.ErrUnsupported }
func Detach(*os.File) error                      { return errors.ErrUnsupported }
func PeerUser(uintptr) int                       { return -1 }
func (Mount) Dead() bool                         { return false }
func (Mount) NewSocketAddress() (string, error)  { return "", errors.ErrUnsupported }
func (Mount) SocketAddresses() ([]string, error) { return nil, errors.ErrUnsupported }

func MountHolding(path string) (id, resolved string, err error) { return "", path, nil }
