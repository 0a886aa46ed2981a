package job

import (
	"fmt"
	"path/filepath"

	"github.com/parquetfs/parquetfs/internal/history"
	"github.com/parquetfs/parquetfs/internal/publish"
	"github.com/parquetfs/parquetfs/internal/setting"
	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/workspace"
	"github.com/parquetfs/parquetfs/option"
)

// checkOutput says why a job may not write to out.
func (j Options) checkOutput(out string) error {
	if err := checkOutsideLake(out, j.Read); err != nil {
		return err
	}
	if err := publish.CheckHistory(out); err != nil && j.Write.History {
		return err
	}
	if err := CheckMessage(out, j.Read, j.Write); err != nil {
		return err
	}
	return workspace.CheckReplace(out, j.Read)
}

// checkOutsideLake refuses any output in the folder of a Delta or Iceberg table, a new file
// too. The table's log would not list it, and the table's engine deletes such files.
func checkOutsideLake(out string, r option.Read) error {
	s := store.New(store.ConfigFor(r))
	defer s.Close()
	paths := []string{out}
	if !store.IsRemote(out) {
		// A relative path has no top for the search to stop at.
		absolute, err := filepath.Abs(out)
		if err != nil {
			return err
		}
		paths = []string{absolute, workspace.Resolved(absolute)}
	}
	for _, path := range paths {
		lake := s.EnclosingLake(store.Join(path, "file")) // so that the output itself counts too
		if lake.Format == "" {
			continue
		}
		wayOut := "write it somewhere else"
		if lake.Format == store.Delta {
			wayOut += fmt.Sprintf(", or add files to the table through %v", setting.Writable.In("mount"))
		}
		return fmt.Errorf("%s would be written inside the %s table %s, whose log would not list it, and whose engine could delete it; %s",
			store.Display(out), lake.Format, store.Display(lake.Path), wayOut)
	}
	return nil
}

// CheckMessage refuses a message for a location that keeps no versions. Whoever gives one
// expects to be able to go back, and could not.
func CheckMessage(location string, r option.Read, w option.Write) error {
	if w.Message == "" || KeepsVersions(location, r, w) {
		return nil
	}
	if store.IsRemote(location) {
		return setting.Errorf("%s keeps no versions, so the message would be lost; leave out %v", store.Display(location), setting.Message)
	}
	return setting.Errorf("%s has no history, so the message would be lost; leave out %v, or write or mount the table with %v",
		location, setting.Message, setting.History)
}

// KeepsVersions reports whether a write to location adds a version, which can have a message.
func KeepsVersions(location string, r option.Read, w option.Write) bool {
	if w.History {
		return true
	}
	if _, err := store.ParseHub(location); err == nil {
		return true
	}
	if !store.IsRemote(location) && len(history.Over(location))+len(history.In(location)) > 0 {
		return true
	}
	s := store.New(store.ConfigFor(r))
	defer s.Close()
	format, err := s.LakeAt(location)
	return format == store.Delta || err != nil // the write itself explains a server's failure
}
