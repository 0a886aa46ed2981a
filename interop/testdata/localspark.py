"""A Spark that listens only on loopback. As a program, localspark.py DIR OUT writes DIR as a binaryFile table."""

import os
import sys

from pyspark.sql import SparkSession


def session():
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", SPARK_LOCAL_HOSTNAME="localhost", PYSPARK_PYTHON=sys.executable)
    settings = {
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    return SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()


if __name__ == "__main__":
    files = session().read.format("binaryFile").option("recursiveFileLookup", "true").load(sys.argv[1])
    files.repartition(3).write.parquet(sys.argv[2])
