package main

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os/signal"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/parquetfs/parquetfs/internal/serve"
)

func (a *app) serveCommand() *cobra.Command {
	address := "127.0.0.1:0"
	return withFlags(&cobra.Command{
		Use: "serve SOURCE...", SuggestFor: []string{"browse", "webdav", "http"},
		Short: "show tables in a browser, and over HTTP and WebDAV",
		Long: `Serves the tree that mount would show, read-only, until Ctrl-C. It needs no FUSE.` + "\n\n" +
			`It prints its URL, which holds a random token. Whoever has that URL can read every file.`,
		Example: `parquetfs serve photos.parquet
parquetfs serve --listen 8080 --name '{label}/{name}' dataset`,
		RunE: func(cmd *cobra.Command, sources []string) error {
			for _, location := range sources {
				a.awaitCommit(location)
			}
			// The source is opened again whenever it changes, and has the same to say each time.
			var said sync.Map
			sayOnce := func(message string) {
				if _, isRepeat := said.LoadOrStore(message, true); !isRepeat {
					a.notice(message)
				}
			}
			read := a.Read
			read.Notify = sayOnce
			server, err := serve.Open(sources, read, func(err error) { a.notice(err.Error()) })
			if err != nil {
				return err
			}
			defer server.Close()
			if err := server.Listen(address); err != nil {
				return fmt.Errorf("%w; give another address with --listen", err)
			}
			if !server.IsLocal() {
				a.notice("warning: other machines can connect, and plain HTTP shows the token and the files to the network")
			}
			ctx, stop := signal.NotifyContext(cmd.Context(), stopSignals()...)
			defer stop()
			if err := errors.Join(a.printf("%s\n", server.URL), a.flush()); err != nil {
				return err
			}
			return server.Serve(ctx)
		},
	}, []flag{
		{name: "listen", value: "ADDRESS", help: "HOST:PORT, or a PORT on loopback (default any free one)", set: into(&address, parseAddress)},
	}, a.readGroups()...)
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
