package remote

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"
	"sync/atomic"
	"time"

	"github.com/parquetfs/parquetfs/internal/store"
)

const (
	maxRequests = 32
	// maxSpan is the most that one hint or one step of a read fetches.
	maxSpan = 16 << 20
	// Fetching again this many blocks that are at hand beats a second request.
	maxGap = 4
	// stallMemory is how long reads of an object fail at once after one has stalled.
	stallMemory = time.Second
)

// object is one version of a file on a server. Its bytes live in the
// client's caches, so it costs little to keep and need not be closed.
type object struct {
	client   *Client
	location string // with its secrets; info has the one for messages
	get      Getter
	info     store.Info
	id       objectID
	// lastModified is the server's own time, which info may not have.
	lastModified time.Time
	otherDate    atomic.Int64 // in Unix seconds: one under which it has been found the same
	// tail is what came with opening it, if anything did.
	tail       span
	tailSum    uint64
	stall      atomic.Pointer[stall]
	unchanging bool // it is named by its commit, so a refusal is no sign of a change

	runs   runs
	ctx    context.Context // ends with Close
	cancel context.CancelFunc
}

// stall is a fetch that has failed after a long wait.
type stall struct {
	err error
	at  time.Time
}

func (o *object) Info() store.Info { return o.info }

func (o *object) CopyTo(w io.Writer, off, n int64) error { return store.CopyBuffered(w, o, off, n) }

func (o *object) Close() error {
	o.cancel()
	return nil
}

func (o *object) isClosed() bool { return o.ctx.Err() != nil || o.client.ctx.Err() != nil }

func (o *object) blockLength(index int64) int64 {
	return min(blockSize, o.info.Size-index*blockSize)
}

func (o *object) WillRead(off, n int64) { o.WillReadAmong(off, n, off, 0) }

func (o *object) WillReadAmong(off, n, groupOff, groupN int64) {
	if off < 0 || off >= o.info.Size || n <= 0 || o.isClosed() {
		return
	}
	room := o.client.ahead.total()
	wanted := span{off, off + min(n, maxSpan, room, o.info.Size-off)}
	group := wanted
	if groupOff >= 0 && groupOff <= off && groupN <= room/2 {
		group = span{groupOff, max(wanted.end, min(groupOff+groupN, o.info.Size))}
	}
	o.load(wanted, group, false)
}

func (o *object) ReadAt(p []byte, off int64) (int, error) {
	p, atEnd := store.Clip(p, off, &o.info)
	for done := 0; done < len(p); {
		if o.isClosed() {
			return done, store.Failure(o.location, fs.ErrClosed)
		}
		at := off + int64(done)
		wanted := span{at, at + min(int64(len(p)-done), maxSpan)}
		for _, b := range o.load(wanted, wanted, true) {
			<-b.ready
			if b.err != nil {
				if b.abandoned && !o.isClosed() {
					break // by another object for this version; fetch it anew
				}
				return done, store.Failure(o.location, b.err)
			}
			done += copy(p[done:], b.data[(off+int64(done))%blockSize:])
		}
	}
	return len(p), atEnd
}

// load returns the blocks of a span that is read or hinted, and starts to fetch
// those that nobody has, and what its run calls for. The group holds the span.
func (o *object) load(s, group span, isRead bool) []*block {
	extra, ahead := o.runs.observe(s, o.info.Size)
	blocks, claimed := o.claim(s.firstBlock(), s.lastBlock(), isRead)
	if len(claimed) > 0 {
		_, before := o.claim(group.firstBlock(), s.firstBlock()-1, false)
		_, after := o.claim(s.lastBlock()+1, group.lastBlock(), false)
		claimed = slices.Concat(before, claimed, after)
		// A request that has to be made for the end takes extra bytes more.
		if claimed[len(claimed)-1].key.index == group.lastBlock() {
			further := span{group.end, min(group.end+extra, o.info.Size)}
			_, more := o.claim(group.lastBlock()+1, further.lastBlock(), false)
			claimed = append(claimed, more...)
		}
		go o.fill(claimed)
	}
	for _, next := range ahead {
		if _, claimed := o.claim(next.firstBlock(), next.lastBlock(), false); len(claimed) > 0 {
			go o.fill(claimed)
		}
	}
	return blocks
}

func (o *object) claim(first, last int64, isRead bool) (all, claimed []*block) {
	if first > last {
		return nil, nil
	}
	return o.client.blocks.claim(o.id, first, last, isRead)
}

// fill settles claimed blocks, from the disk cache or else the server.
func (o *object) fill(claimed []*block) {
	var missing []*block
	disk := o.client.disk.open(o.id)
	for i, b := range claimed {
		claimed[i] = nil // so that the cache can let it go before the last has come
		if data := disk.get(b.key.index, o.blockLength(b.key.index)); data != nil {
			o.client.blocks.settle(b, data, nil)
			continue
		}
		if len(missing) > 0 && b.key.index-missing[len(missing)-1].key.index > maxGap+1 {
			go o.fetch(missing)
			missing = nil
		}
		missing = append(missing, b)
	}
	disk.close()
	if len(missing) > 0 {
		o.fetch(missing)
	}
}

// fetch gets blocks in one request, and settles each as it arrives. After a
// fault it resumes at the first block that is still missing.
func (o *object) fetch(missing []*block) {
	ctx, cancel := context.WithCancel(o.client.ctx)
	defer cancel()
	defer context.AfterFunc(o.ctx, cancel)()
	disk := o.client.disk.open(o.id)
	defer disk.close()

	last := missing[len(missing)-1].key.index
	start := time.Now()
	err := o.client.Retry(ctx, func() (progress bool, err error) {
		// The kernel repeats a read that has failed, which must not double the wait.
		if stalled := o.stall.Load(); stalled != nil && time.Since(stalled.at) < stallMemory {
			return false, stalled.err
		}
		// A pause holds no slot, so that it stops no read from another server.
		o.client.requests <- struct{}{}
		defer func() { <-o.client.requests }()
		index := missing[0].key.index
		body, err := o.request(ctx, index*blockSize, last*blockSize+o.blockLength(last))
		if err != nil {
			return false, err
		}
		defer body.Close()
		for ; index <= last; index++ {
			data := make([]byte, o.blockLength(index))
			if _, err := io.ReadFull(body, data); err != nil {
				return progress, CutShort(err)
			}
			if b := missing[0]; b.key.index == index {
				disk.put(index, data)
				o.client.blocks.settle(b, data, nil)
				missing[0] = nil
				missing, progress = missing[1:], true
			}
		}
		return true, nil
	})
	if _, isTransient := errors.AsType[*transientError](err); isTransient && time.Since(start) > retryPeriod/2 {
		o.stall.Store(&stall{errors.New(err.Error()), time.Now()})
	}
	for _, b := range missing {
		b.abandoned = ctx.Err() != nil
		o.client.blocks.settle(b, nil, err)
	}
}
