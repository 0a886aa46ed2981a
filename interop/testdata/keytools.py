"""Column keys, which pyarrow has only through its key tools. The KMS is a toy: a key's wrapping is its hex.

keytools.py write OUT CIPHER FOOTER writes a table of files; keytools.py read FILE prints its payloads and labels.
"""

import json
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pyarrow.parquet.encryption as pe


class ToyKms(pe.KmsClient):
    def wrap_key(self, key, master):
        return key.hex()

    def unwrap_key(self, wrapped, master):
        return bytes.fromhex(wrapped)


factory, kms = pe.CryptoFactory(lambda config: ToyKms()), pe.KmsConnectionConfig()
if sys.argv[1] == "write":
    settings = pe.EncryptionConfiguration(
        footer_key="footer",
        column_keys={"payloads": ["data"], "labels": ["label"]},
        encryption_algorithm=sys.argv[3],
        plaintext_footer=sys.argv[4] == "plaintext",
        double_wrapping=False,
    )
    table = pa.table({"name": ["a", "b"], "data": [b"first", b"second"], "label": ["cat", "dog"]})
    pq.write_table(table, sys.argv[2], encryption_properties=factory.file_encryption_properties(kms, settings))
else:
    rows = pq.ParquetFile(sys.argv[2], decryption_properties=factory.file_decryption_properties(kms)).read().to_pylist()
    json.dump({row["label"]: row["file"]["inline"].decode() for row in rows if row["file"]}, sys.stdout)
