package delta

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/parquetfs/parquetfs/internal/source/catalog/lake"
	"github.com/parquetfs/parquetfs/internal/store"
)

// A Writer puts a commit's files in a table's folder.
type Writer interface {
	// CheckRows fails if the commit's rows cannot go beside those that the table has now.
	CheckRows() error
	// PutData puts all the commit's new files there, durably. It may find them there already.
	PutData() error
	// PutLog creates a whole file, or else gives store.ErrConflict because there is one.
	PutLog(path string, text []byte) error
}

// ErrLogExpired comes with a conflict if the log has lost a commit, which may have been this very one.
var ErrLogExpired = errors.New("its log no longer says")

// maxAttempts is how often a commit may lose the race for a number.
const maxAttempts = 100

// Commit makes a transaction's actions the table's next version. It can be repeated after
// a crash or a lost answer, since it first looks for its own id in the log.
//
// Other writers' commits since the transaction began do no harm if they have left alone
// its files, the metadata and the protocol. Otherwise the error matches store.ErrConflict.
func Commit(folder lake.Folder, w Writer, actions []byte, message string) error {
	c, err := parsePending(actions)
	if err != nil {
		return fmt.Errorf("the draft of its commit is damaged: %w", err)
	}
	c.info.UserMetadata = message
	putData := sync.OnceValue(w.PutData)
	for range maxAttempts {
		hasLanded, err := c.catchUp(folder)
		if hasLanded || err != nil {
			return err
		}
		// Any commit that this look misses takes the number that PutLog asks for.
		if err := w.CheckRows(); err != nil {
			return err
		}
		if err := putData(); err != nil {
			return err
		}
		if err := c.stamp(folder); err != nil {
			return err
		}
		err = w.PutLog(commitPath(c.last+1), append(c.info.line(), c.rest...))
		if !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
	return fmt.Errorf("other writers came first %d times in a row; try again", maxAttempts)
}

func commitPath(version int64) string { return fmt.Sprintf("%s%020d.json", logFolder, version) }

// pending is a commit that has no number yet.
type pending struct {
	info commitInfo
	rest []byte // the other actions
	// paths has the data files that it adds or removes.
	paths map[string]bool
	// last is the newest version that it is known to fit on.
	last int64
}

func parsePending(actions []byte) (*pending, error) {
	first, rest, _ := bytes.Cut(actions, []byte("\n"))
	var head struct{ CommitInfo commitInfo }
	if err := json.Unmarshal(first, &head); err != nil {
		return nil, err
	}
	if head.CommitInfo.TxnID == "" {
		return nil, errors.New("it has no id")
	}
	c := &pending{info: head.CommitInfo, rest: rest, paths: map[string]bool{}, last: head.CommitInfo.ReadVersion}
	return c, eachAction(actions, func(a action) error {
		if file := a.file(); file != nil {
			c.paths[file.key().path] = true
		}
		return nil
	})
}

// catchUp reads the commits that have been made since the last look.
func (c *pending) catchUp(folder lake.Folder) (hasLanded bool, _ error) {
	l, err := listLog(folder)
	if err != nil {
		return false, err
	}
	if l.newest < c.last {
		return false, fmt.Errorf("%w: its log no longer has version %d", store.ErrConflict, c.last)
	}
	for c.last < l.newest {
		version := c.last + 1
		if l.commits[version] == "" {
			return false, fmt.Errorf("%w: %w what version %d changed", store.ErrConflict, ErrLogExpired, version)
		}
		data, err := lake.ReadFile(folder, l.commits[version])
		if err != nil {
			return false, err
		}
		if infoOf(data).TxnID == c.info.TxnID {
			return true, nil
		}
		clash, err := c.conflictWith(data)
		if err != nil {
			return false, lake.Damaged(l.commits[version], err)
		}
		if clash != "" {
			return false, fmt.Errorf("%w: version %d changed %s", store.ErrConflict, version, clash)
		}
		c.last = version
	}
	return false, nil
}

// conflictWith names what another commit has changed that this one counts on, or returns "".
func (c *pending) conflictWith(commit []byte) (clash string, _ error) {
	err := eachAction(commit, func(a action) error {
		switch file := a.file(); {
		case a.Protocol != nil:
			clash = "the protocol"
		case a.MetaData != nil:
			clash = "the schema or the properties"
		case file != nil && c.paths[file.key().path]:
			clash = file.Path
		}
		return nil
	})
	return clash, err
}

// foreignInfo is what we use of any writer's commitInfo.
type foreignInfo struct {
	TxnID             string
	InCommitTimestamp int64
}

// infoOf returns nothing for a commitInfo that does not parse, since its shape is up to each writer.
func infoOf(commit []byte) foreignInfo {
	for line := range bytes.Lines(commit) {
		var a struct{ CommitInfo *foreignInfo }
		if json.Unmarshal(line, &a) == nil && a.CommitInfo != nil {
			return *a.CommitInfo
		}
	}
	return foreignInfo{}
}

// stamp gives the commit its time. An in-commit timestamp must be later than the last one.
func (c *pending) stamp(folder lake.Folder) error {
	c.info.Timestamp = time.Now().UnixMilli()
	if c.info.InCommitTimestamp == 0 {
		return nil
	}
	previous, err := lake.ReadFile(folder, commitPath(c.last))
	if err != nil {
		return fmt.Errorf("its in-commit timestamps need that of version %d: %w", c.last, err)
	}
	c.info.Timestamp = max(c.info.Timestamp, infoOf(previous).InCommitTimestamp+1)
	c.info.InCommitTimestamp = c.info.Timestamp
	return nil
}
