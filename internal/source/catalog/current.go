package catalog

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"syscall"

	"github.com/parquetfs/parquetfs/internal/source/catalog/delta"
	"github.com/parquetfs/parquetfs/internal/source/catalog/iceberg"
	"github.com/parquetfs/parquetfs/internal/source/catalog/rest"
	"github.com/parquetfs/parquetfs/internal/store"
)

// UndecidedError is the error for a lake whose folder does not say what is current.
// The user must give one of some other sources instead.
type UndecidedError struct {
	// Folder may hold credentials.
	Folder string
	// Choices are paths in the folder, or the form of a catalog's URL.
	Choices []string
	// Reason is the message without the choices.
	Reason string
	advice string
}

func (e *UndecidedError) Error() string { return e.Reason + "; as the source, give " + e.advice }

// currentMetadata returns the path of an Iceberg table's metadata file.
func (f lakeFolder) currentMetadata() (string, error) {
	path, err := iceberg.FindMetadata(f)
	undecided, ok := errors.AsType[*iceberg.UndecidedError](err)
	if !ok {
		return path, err
	}
	return "", &UndecidedError{
		Folder: f.root, Choices: []string{undecided.Newest, rest.Form},
		Reason: err.Error(),
		advice: fmt.Sprintf("%s or, if you trust it, the newest file: %s", rest.Form, f.display(undecided.Newest)),
	}
}

// checkOnlyDelta refuses a Delta table that is an Iceberg table too, unless Delta
// keeps both. Otherwise it was moved from one to the other, and one log is stale.
func (f lakeFolder) checkOnlyDelta() error {
	metadata, err := iceberg.FindMetadata(silentFolder{f})
	if undecided, ok := errors.AsType[*iceberg.UndecidedError](err); ok {
		metadata = undecided.Newest
	} else if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || err == nil && metadata == "" {
		return nil
	}
	isUniForm, deltaErr := delta.WritesIceberg(f)
	switch {
	case isUniForm:
		return nil
	case metadata == "":
		return errors.Join(err, deltaErr)
	}
	return &UndecidedError{
		Folder: f.root, Choices: []string{"./" + DeltaLog, metadata},
		Reason: "it has both a Delta log and Iceberg metadata, and one of them may be out of date",
		advice: fmt.Sprintf("%s for the Delta table, or %s for the Iceberg table", f.display(DeltaLog), f.display(metadata)),
	}
}

// silentFolder is for a look at a table that will not be shown.
type silentFolder struct{ lakeFolder }

func (silentFolder) Notify(string) {}

func (f lakeFolder) display(path string) string {
	return store.Display(f.location(strings.TrimPrefix(path, "./")))
}
