package main

import "errors"

type service struct{}

func (*service) wait() error { return nil }

func (*mounting) start() (*service, error) {
	return nil, errors.New("mount does not work on Windows; 'parquetfs serve' shows the same tree in a browser and over WebDAV")
}
