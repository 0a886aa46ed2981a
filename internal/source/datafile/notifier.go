package datafile

import (
	"fmt"
	"sync"

	"github.com/parquetfs/parquetfs/internal/setting"
)

// Notifier tells the user of a source what is not an error.
type Notifier struct {
	notify func(message string) // nil if nobody listens
	said   *sync.Map            // of topics, as keys
}

// Notify tells the user something.
func (n *Notifier) Notify(message string) {
	if n.notify != nil {
		n.notify(message)
	}
}

// NotifyOnce tells the user the first message on a topic, and drops the rest.
func (n *Notifier) NotifyOnce(topic, message string) {
	if n.notify == nil {
		return
	}
	if _, said := n.said.LoadOrStore(topic, true); !said {
		n.notify(message)
	}
}

// NoteNoMatch says, once, that the condition matches no row, or no file.
func (n *Notifier) NoteNoMatch(what string) {
	n.NotifyOnce("no match", fmt.Sprintf("%v matches no %s", setting.Where, what))
}

// NotePageVersion warns, once, of pages that are going to be written but that not
// every reader can decrypt.
func (n *Notifier) NotePageVersion(version int, encrypted bool) {
	if version == 2 && encrypted {
		n.NotifyOnce("encrypted V2", fmt.Sprintf("warning: parquet-java, and so Spark, cannot read encrypted V2 pages as parquetfs and Arrow write them; "+
			"%v writes a table that it can", setting.PageVersion.To("1").In("convert")))
	}
}
