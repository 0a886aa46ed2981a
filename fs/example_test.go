package fs_test

import (
	"log"
	"os"
	"os/signal"

	"github.com/parquetfs/parquetfs/fs"
)

// This serves a writable mount until it is unmounted or the program is
// interrupted. Either way, the edits are committed.
func ExampleMount() {
	server, err := fs.Mount("/mnt/notes", []string{"notes.parquet"}, fs.Options{Writable: true})
	if err != nil {
		log.Fatal(err)
	}
	interrupt := make(chan os.Signal, 1)
	signal.Notify(interrupt, os.Interrupt)
	go func() {
		<-interrupt
		_ = server.Detach() // Wait gives the same error
	}()
	if err := server.Wait(); err != nil {
		log.Fatal(err)
	}
}
