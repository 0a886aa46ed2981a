#!/bin/sh
# Tests parquetfs against Spark, which is installed from conda-forge into the user's cache on first use.
set -eu

prefix=${XDG_CACHE_HOME:-$HOME/.cache}/parquetfs-ci/spark
if [ ! -x "$prefix/bin/spark-submit" ]; then
	if ! command -v micromamba >/dev/null; then
		echo "spark.sh: install micromamba first; it fetches Spark, Java and DuckDB into $prefix" >&2
		exit 1
	fi
	micromamba create --yes --override-channels --channel conda-forge --prefix "$prefix" \
		pyspark=4.1 openjdk=21 pyarrow python-duckdb
fi

cd "$(dirname "$0")"
JAVA_HOME=$prefix/lib/jvm PARQUETFS_LONG=1 PARQUETFS_SPARK=$prefix/bin/python exec go test -count=1 -v -run Spark "$@" .
