package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/parquetfs/parquetfs/internal/testutil/webtest"
)

const (
	pageSize    = 24
	imageFolder = "data/train/"
)

func (b *bench) serveTests() []test {
	against200 := func(name, title string, of func(dataset) measure) test {
		return test{name: name, title: title, unit: "ms", ours: of(hub), baselines: []baseline{{name: "200 files", maxRatio: 3, measure: of(fewHub)}}}
	}
	return []test{
		{name: "page/hub/counts", title: "The counts of HUB, which arrive after its first page", unit: "ms", ours: secondOf(b.counting(hub))},
		against200("page/hub/middle", "Its middle page, once counted", func(d dataset) measure { return b.laterPage(d, d.rows/pageSize/2) }),
		against200("page/hub/last", "Its last page, once counted", func(d dataset) measure { return b.laterPage(d, d.rows/pageSize+1) }),
		{
			name: "page/remote", title: "Fetched over HTTP for the counts of 128 MiB of PHOTOS", unit: "MiB",
			ours: b.fetchedToCount(b.pyarrowTable(photos, "snappy", 100)), limit: 4, exact: true,
		},
	}
}

// serving runs `serve` for as long as use does, which is also told how long the start took.
func (b *bench) serving(source input, use func(url string, start float64) (float64, error)) (value float64, err error) {
	program, err := b.parquetfs()
	if err != nil {
		return 0, err
	}
	location, err := source()
	if err != nil {
		return 0, err
	}
	cmd, messages := b.command(program, "serve", location)
	out, err := cmd.StdoutPipe()
	if err != nil {
		return 0, err
	}
	var url string
	start, err := timed(cmd.Start, func() (err error) {
		url, err = bufio.NewReader(out).ReadString('\n')
		return err
	})
	if err == nil {
		value, err = use(strings.TrimSpace(url), start)
	}
	if cmd.Process != nil {
		err = errors.Join(err, cmd.Process.Signal(os.Interrupt), cmd.Wait())
	}
	return value, explain(cmd, messages, err)
}

func (b *bench) servingDataset(d dataset, use func(url string, start float64) (float64, error)) measure {
	return func() (float64, error) {
		return b.serving(func() (string, error) { return b.warmDataset(d) }, use)
	}
}

// firstPage times a browser's request for the folder of a dataset's images.
func (b *bench) firstPage(d dataset, withStart bool) measure {
	return b.servingDataset(d, func(url string, start float64) (float64, error) {
		elapsed, err := timePage(url+imageFolder, pageSize)
		if withStart {
			elapsed += start
		}
		return elapsed, err
	})
}

// counting times the request that a page's script makes.
func (b *bench) counting(d dataset) measure {
	return b.servingDataset(d, func(url string, _ float64) (float64, error) { return timePage(url+imageFolder+"?wait", pageSize) })
}

// laterPage gives the median of five visits to a page, after the first page has got its counts.
func (b *bench) laterPage(d dataset, number int) measure {
	return b.servingDataset(d, func(url string, _ float64) (float64, error) {
		if _, err := timePage(url+imageFolder+"?wait", pageSize); err != nil {
			return 0, err
		}
		var times []float64
		for range 5 {
			elapsed, err := timePage(fmt.Sprintf("%s%s?page=%d", url, imageFolder, number), min(pageSize, d.rows-(number-1)*pageSize))
			if err != nil {
				return 0, err
			}
			times = append(times, elapsed)
		}
		slices.Sort(times)
		return times[len(times)/2], nil
	})
}

func timePage(url string, rows int) (float64, error) {
	start := time.Now()
	page, err := fetchPage(url)
	elapsed := time.Since(start).Seconds() * 1000
	if err == nil && strings.Count(page, "a picture of number") != rows {
		err = fmt.Errorf("got no page of %d labelled pictures from %s", rows, url)
	}
	return elapsed, err
}

func fetchPage(url string) (string, error) {
	request, err := http.NewRequest(http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	request.Header.Set("Accept", "text/html")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("got %s from %s", response.Status, url)
	}
	page, err := io.ReadAll(response.Body)
	return string(page), err
}

// fetchedToCount gives what a server sends of a table for its first page and its counts, without the pictures.
func (b *bench) fetchedToCount(table input) measure {
	return b.withTable(table, func(_, path string) (float64, error) {
		server := webtest.Start(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, path) }))
		defer server.Close()
		return b.serving(func() (string, error) { return server.URL + "/table.parquet", nil }, func(url string, _ float64) (float64, error) {
			_, err := fetchPage(url + "?wait")
			return float64(server.Traffic().Sent) / mib, err
		})
	})
}
