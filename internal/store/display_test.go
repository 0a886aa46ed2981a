package store_test

import (
	"testing"

	"github.com/parquetfs/parquetfs/internal/store"
)

// A mount is found again by what Display gives, so that must keep a whole key.
func TestDisplayKeepsAKeyAndDropsAQuery(t *testing.T) {
	for location, want := range map[string]string{
		"s3://b/why?.parquet":                  "s3://b/why?.parquet",
		"hf://datasets/o/n/why?.parquet":       "hf://datasets/o/n/why?.parquet",
		"s3://b/t.parquet?s3_secret_key=hush":  "s3://b/t.parquet",
		"https://me:hush@host/t.parquet?token": "https://host/t.parquet",
	} {
		if got := store.Display(location); got != want {
			t.Errorf("%s: got %s, want %s", location, got, want)
		}
	}
}
