// Package corrupt is the one error class for input that is damaged, malformed
// or past a limit. An error outside the class is a failure to read, and trying
// again may help; one inside it is a verdict on the bytes.
package corrupt

import (
	"errors"
	"fmt"
)

// Err matches, with errors.Is, every error that Errorf makes.
var Err = errors.New("damaged or invalid data")

type verdict struct{ error }

func (v verdict) Is(target error) bool { return target == Err }
func (v verdict) Unwrap() error        { return v.error }

// Errorf is fmt.Errorf for an error that matches Err.
func Errorf(format string, args ...any) error {
	return Mark(fmt.Errorf(format, args...))
}

// Mark returns err as an error that matches Err.
func Mark(err error) error { return verdict{err} }
