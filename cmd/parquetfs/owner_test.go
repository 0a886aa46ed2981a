package main

import "testing"

func TestATableStaysItsOwnersAfterRootStartsItsHistory(t *testing.T) {
	contains(t, inSandbox(t, `
		owner parquetfs pack --shard-size 1M ../src shards
		for table in t.parquet shards; do
			parquetfs pack --force --history ../src $table
			echo "not the owner's in $table: [$(find $table $table.history -not -user 65534)]"
			owner parquetfs pack --force -m "Owner of $table" ../src $table
			owner parquetfs log $table
		done
	`), "in t.parquet: []", "in shards: []", "Owner of t.parquet", "Owner of shards")
}
