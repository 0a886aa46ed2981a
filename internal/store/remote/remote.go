// Package remote reads files on servers, for all of the store's remote backends. A backend
// only supplies a Getter, which makes one ranged GET. This package turns that into a
// store.Object, which is read in aligned blocks:
//
//	ReadAt ─▶ blocks in memory ─▶ disk cache ─▶ ranged GET of that version, retried
//	   └────▶ runs: spots sequential reading, and fetches ahead of it
//
// Every answer is checked against the version that was opened, and both caches are keyed by
// that version, so a read never mixes two.
//
// A backend's other requests use the same Transport and Retry, and report a refusal as a
// StatusError.
package remote

import (
	"context"
	"crypto/rand"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/parquetfs/parquetfs/internal/store"
)

// Client holds the connections and caches that the remote objects of one store share. It is
// safe for concurrent use.
type Client struct {
	config store.Config
	ctx    context.Context // ends when the store is closed

	blocks    *blockCache
	disk      *diskCache
	ahead     budget
	times     seenTimes
	transport *http.Transport
	requests  chan struct{} // a slot for each fetch that is under way

	salt      string       // stands in for the version of a file whose server names none
	pauseEnds atomic.Int64 // in Unix seconds, of the last pause that the user was told of
}

// Of returns a store's Client, which is closed with the store.
func Of(s *store.Store) *Client { return store.Shared(s, newClient) }

func newClient(s *store.Store) *Client {
	config := s.Config()
	c := &Client{
		config:    config,
		ctx:       s.Context(),
		blocks:    newBlockCache(s.Memory()),
		disk:      newDiskCache(config.CacheDir, config.DiskCacheSize),
		times:     seenTimes{dir: config.CacheDir},
		transport: TuneTransport(&http.Transport{Proxy: http.ProxyFromEnvironment}),
		requests:  make(chan struct{}, maxRequests),
		salt:      rand.Text(),
	}
	c.ahead.total, c.ahead.shares = sync.OnceValue(func() int64 { return c.Room() / 2 }), map[*run]share{}
	return c
}

// Close is for the store to call.
func (c *Client) Close() error {
	c.transport.CloseIdleConnections()
	c.disk.close()
	return nil
}
