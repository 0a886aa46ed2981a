"""rechunk.py SOURCE OUT MIN MAX NORM: rewrites a table as one row group, with pages cut only by Arrow's chunker."""

import sys

import pyarrow.parquet as pq

table = pq.read_table(sys.argv[1]).combine_chunks()
chunking = dict(zip(["min_chunk_size", "max_chunk_size", "norm_level"], map(int, sys.argv[3:])))
pq.write_table(
    table,
    sys.argv[2],
    use_content_defined_chunking=chunking,
    use_dictionary=False,
    compression="none",
    data_page_size=1 << 30,
    max_rows_per_page=1 << 30,
    row_group_size=table.num_rows,
)
