package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os/signal"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/parquetfs/parquetfs/internal/job"
	"github.com/parquetfs/parquetfs/internal/naming"
	"github.com/parquetfs/parquetfs/internal/serve"
	"github.com/parquetfs/parquetfs/internal/store"
)

func (a *app) serveCommand() *cobra.Command {
	address := "127.0.0.1:0"
	return withFlags(&cobra.Command{
		Use: "serve SOURCE...", SuggestFor: []string{"browse", "webdav", "http"},
		Short: "show tables in a browser, and over HTTP and WebDAV",
		Long: `Serves the tree that mount would show, until Ctrl-C. It needs no FUSE. In a browser you can
			count, filter, sort and search its rows, and with --rw also correct and delete them.` + "\n\n" +
			`It prints its URL, which holds a random token. Whoever has that URL can read every file, and with --rw change the table.`,
		Example: `parquetfs serve photos.parquet
			parquetfs serve --rw dataset
			parquetfs serve --listen 8080 --name '{label}/{name}' dataset`,
		RunE: func(cmd *cobra.Command, sources []string) error { return a.serve(cmd.Context(), sources, address) },
	}, []flag{
		{name: "listen", value: "ADDRESS", help: "HOST:PORT, or a PORT on loopback (default any free one)", set: into(&address, parseAddress)},
		{name: "rw", help: "let the pages set columns, delete rows and commit", set: into(&a.Writable, parseSwitch)},
		{name: "history", help: "with --rw, keep older versions in a folder NAME.history, from now on", set: into(&a.Write.History, parseSwitch)},
		a.stagingFlag(),
	}, a.readGroups()...)
}

func (a *app) serve(ctx context.Context, sources []string, address string) error {
	if a.Writable && len(sources) > 1 {
		return usagef("--rw takes one SOURCE: a file, or the folder that holds the shards")
	}
	if !a.Writable && (a.Write.History || a.Staging != "") {
		return usagef("--history and --staging concern edits; add --rw, or leave them out")
	}
	if !a.Writable {
		for _, location := range sources {
			a.awaitCommit(location)
		}
	}
	// The source is opened again whenever it changes, and has the same to say each time.
	var said sync.Map
	read := a.Read
	read.Notify = func(message string) {
		if _, isRepeat := said.LoadOrStore(message, true); !isRepeat {
			a.notice(message)
		}
	}
	server, err := serve.Open(serve.Config{
		Sources: sources, Read: read, Writable: a.Writable, Staging: a.Staging, Write: a.Write,
		KeepsVersions: a.Writable && job.KeepsVersions(sources[0], a.Read, a.Write),
		Problem:       func(err error) { a.notice(err.Error()) },
	})
	if err != nil {
		return err
	}
	err = errors.Join(a.runServer(ctx, server, address), server.Close())
	if server.HasEdits() {
		a.noticef("edits to %s are waiting in its journal; serve it with --rw again, or run: parquetfs commit %s",
			store.Display(sources[0]), naming.ShellWord(store.Display(sources[0])))
	}
	return err
}

func (a *app) runServer(ctx context.Context, server *serve.Server, address string) error {
	if err := server.Listen(address); err != nil {
		return fmt.Errorf("%w; give another address with --listen", err)
	}
	if !server.IsLocal() {
		a.notice("warning: other machines can connect, and plain HTTP shows the token and the files to the network")
	}
	ctx, stop := signal.NotifyContext(ctx, stopSignals()...)
	defer stop()
	if err := errors.Join(a.printf("%s\n", server.URL), a.flush()); err != nil {
		return err
	}
	return server.Serve(ctx)
}

// parseAddress takes no host for loopback: other machines are let in only by name.
func parseAddress(text string) (string, error) {
	if !strings.Contains(text, ":") {
		text = ":" + text
	}
	host, port, err := net.SplitHostPort(text)
	if _, notNumber := parseInteger[int](port); err != nil || notNumber != nil {
		return "", errors.New("write PORT or HOST:PORT, such as 8080 or 0.0.0.0:8080")
	}
	return net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port), nil
}
