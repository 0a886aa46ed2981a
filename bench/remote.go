package main

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"time"
)

const latency = 30 * time.Millisecond

func (b *bench) remoteTests() (tests []test) {
	for _, w := range []workload{photos, media, tree} {
		tests = append(tests, test{
			name: "http/" + w.name, title: "`tar` of all over HTTP with 30 ms a request, " + w.label(), unit: "ms",
			ours: b.served(w, func(program, url string) (float64, error) {
				return b.mounted(func() ([]string, error) { return []string{program, "mount", "-f", url, b.mountPoint()}, nil }, b.tar)()
			}),
			baselines: []baseline{{name: "a download, then `tar` of a mount", maxRatio: 2, measure: b.served(w, b.downloadThenTar)}},
		})
	}
	return tests
}

// served puts a packed workload on a slow server on loopback.
func (b *bench) served(w workload, act func(program, url string) (float64, error)) measure {
	return b.withTable(b.packed(w), func(program, path string) (float64, error) {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			time.Sleep(latency)
			http.ServeFile(w, r, path)
		}))
		defer server.Close()
		return act(program, server.URL+"/table.parquet")
	})
}

func (b *bench) downloadThenTar(_, url string) (float64, error) {
	local := b.scratch("download.parquet")
	fetching, err := timed(func() error {
		response, err := http.Get(url)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		file, err := os.Create(local)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, response.Body)
		return errors.Join(err, file.Close())
	})
	if err != nil {
		return 0, err
	}
	reading, err := b.mounted(b.parquetfsMount(func() (string, error) { return local, nil }), b.tar)()
	return fetching + reading, err
}
