package main

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"github.com/parquetfs/parquetfs/internal/store"
	"github.com/parquetfs/parquetfs/internal/sys"
)

// logLimit is the size past which a mount starts its default log afresh.
const logLimit = 4 << 20

const logFlags = os.O_WRONLY | os.O_CREATE | os.O_APPEND

func (m *mounting) openLog() (*os.File, error) {
	switch {
	case m.logFile != "":
		log, err := os.OpenFile(m.logFile, logFlags, 0o600)
		if err != nil {
			return nil, fmt.Errorf("cannot write the log: %w; choose another --log FILE", err)
		}
		return log, nil
	case m.foreground:
		return os.Stderr, nil
	}
	log, err := m.openDefaultLog()
	if err != nil { // a service account may have no home
		log, err = os.CreateTemp("", "parquetfs-*.log")
	}
	if err != nil {
		return nil, fmt.Errorf("there is nowhere to write the log: %w; pass --log FILE", err)
	}
	return log, nil
}

// openDefaultLog opens the one log of a mount point, in the cache directory.
func (m *mounting) openDefaultLog() (*os.File, error) {
	cache, err := store.CacheDir(m.Read.CacheDir)
	if err != nil {
		return nil, err
	}
	sum := sha256.Sum256([]byte(m.dir))
	path := filepath.Join(cache, "logs", fmt.Sprintf("%.40s-%x.log", filepath.Base(m.dir), sum[:4]))
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	if info, err := os.Lstat(path); err == nil && info.Size() > logLimit {
		_ = os.Rename(path, path+".old")
	}
	return os.OpenFile(path, logFlags|sys.NoFollow, 0o600)
}
