"""Reads MessagePack, CBOR, Avro, Arrow and Parquet files with the stock Python libraries, and columns with read_columns.py.
Prints their content as JSON.

Usage: read_formats.py FORMAT FILE...
An Avro file is read with FILE.avsc as the reader's schema if that exists. The output is a list with an entry for each
file. A value that JSON lacks is an object with one key, which starts with "$".
"""

import base64
import datetime
import decimal
import json
import pathlib
import sys
import uuid

import cbor2
import fastavro
import msgpack
import pyarrow as pa
import pyarrow.parquet as pq
import read_columns

EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.timezone.utc)


def tag_value(value):
    if isinstance(value, dict):
        return {"$object": [[key, tag_value(item)] for key, item in value.items()]}
    if isinstance(value, (list, tuple)):
        return [tag_value(item) for item in value]
    if isinstance(value, (int, decimal.Decimal)) and not isinstance(value, bool):
        return {"$integer": str(value)}
    if isinstance(value, datetime.datetime):
        return {"$micros": str((value - EPOCH) // datetime.timedelta(microseconds=1))}
    if isinstance(value, uuid.UUID):
        return {"$uuid": str(value)}
    if isinstance(value, bytes):
        return {"$bytes": value.hex()}
    return value


def read_avro(path):
    avsc = path.with_suffix(".avsc")
    with path.open("rb") as file:
        return list(fastavro.reader(file, json.loads(avsc.read_text()) if avsc.exists() else None))


def read_cell(scalar):
    """As `as_py`, except that Python's timedelta has no nanoseconds."""
    if not scalar.is_valid:
        return None
    if isinstance(scalar, pa.DurationScalar):
        return scalar.value
    if isinstance(scalar, pa.StructScalar):
        return {name: read_cell(scalar[name]) for name in scalar}
    if isinstance(scalar, pa.MapScalar):
        return [(read_cell(entry["key"]), read_cell(entry["value"])) for entry in scalar.values]
    if isinstance(scalar, pa.ListScalar):
        return [read_cell(item) for item in scalar.values]
    return scalar.as_py()


def read_arrow(data):
    reader = pa.ipc.open_stream(data)
    rows = []
    for batch, last in reader.iter_batches_with_custom_metadata():
        batch.validate(full=True)
        rows += [read_cell(row) for row in batch.to_struct_array()]
    return {
        "rows": rows,
        "metadata": [(key.decode(), value.decode()) for key, value in (reader.schema.metadata or {}).items()],
        "envelope": read_arrow(base64.b64decode(last["wireshift:envelope"]))["rows"][0] if last else None,
    }


def read_parquet(path):
    file = pq.ParquetFile(path)
    metadata = {key.decode(): value.decode() for key, value in (file.metadata.metadata or {}).items()}
    envelope = metadata.pop("wireshift:envelope", None)
    return {
        "rows": [read_cell(row) for batch in file.iter_batches() for row in batch.to_struct_array()],
        "metadata": list(metadata.items()),
        "envelope": read_arrow(base64.b64decode(envelope))["rows"][0] if envelope else None,
    }


READERS = {
    "msgpack": lambda path: msgpack.unpackb(path.read_bytes()),
    "cbor": lambda path: cbor2.loads(path.read_bytes()),
    "columns": lambda path: read_columns.read_document(path.read_bytes()),
    "avro": read_avro,
    "arrow": lambda path: read_arrow(path.read_bytes()),
    "parquet": read_parquet,
}

print(json.dumps([tag_value(READERS[sys.argv[1]](pathlib.Path(name))) for name in sys.argv[2:]]))
