package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
)

// firstPage times a browser's request for the folder of a dataset's images.
func (b *bench) firstPage(d dataset, withStart bool) measure {
	return func() (elapsed float64, err error) {
		program, err := b.parquetfs()
		if err != nil {
			return 0, err
		}
		dir, err := b.warmDataset(d)
		if err != nil {
			return 0, err
		}
		cmd, messages := b.command(program, "serve", dir)
		out, err := cmd.StdoutPipe()
		if err != nil {
			return 0, err
		}
		var url string
		start := func() (err error) {
			if err = cmd.Start(); err == nil {
				url, err = bufio.NewReader(out).ReadString('\n')
			}
			return err
		}
		fetch := func() error { return fetchPage(strings.TrimSpace(url) + "data/train/") }
		if withStart {
			elapsed, err = timed(start, fetch)
		} else if err = start(); err == nil {
			elapsed, err = timed(fetch)
		}
		if cmd.Process != nil {
			err = errors.Join(err, cmd.Process.Signal(os.Interrupt), cmd.Wait())
		}
		return elapsed, explain(cmd, messages, err)
	}
}

func fetchPage(url string) error {
	request, err := http.NewRequest(http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Accept", "text/html")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	if err == nil && (response.StatusCode != http.StatusOK || strings.Count(string(page), "a picture of number") < 24) {
		err = fmt.Errorf("got %s, and no page of labelled pictures: %.200s", response.Status, page)
	}
	return err
}
