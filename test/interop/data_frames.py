"""Reads tables by URL with the stock readers of pandas, polars, pyarrow and DuckDB.

Usage: data_frames.py rows READER URL...    Prints the rows of each URL's table, as a JSON list of lists.
       data_frames.py query SQL             Prints the result of a DuckDB query.
       data_frames.py time URL              Prints the milliseconds that pandas takes to read the URL's JSON and Parquet.
"""

import functools
import json
import math
import pathlib
import sys
import time
import urllib.request

import duckdb
import duckdb_extension_httpfs
import pandas
import polars
import pyarrow


@functools.cache
def connect_duckdb():
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    [extension] = pathlib.Path(duckdb_extension_httpfs.__path__[0]).rglob("httpfs.duckdb_extension")
    connection.load_extension(str(extension))
    return connection


def read_duckdb(url):
    result = connect_duckdb().execute("SELECT * FROM read_parquet(?)", [f"{url}?_format=parquet"])
    names = [column[0] for column in result.description]
    return [dict(zip(names, row)) for row in result.fetchall()]


def read_pandas(url):
    # NumPy's types, the default, would turn a column of integers with a null into floats.
    return pandas.read_parquet(f"{url}?_format=parquet", dtype_backend="pyarrow").to_dict("records")


def read_polars(url):
    url = f"{url}?_format=parquet"
    # polars reads a URL only by ranges, which a response that is not stored does not offer.
    return polars.read_parquet(urllib.request.urlopen(url) if "/uncached/" in url else url).to_dicts()


def open_arrow(url):
    return urllib.request.urlopen(f"{url}?_format=arrow")


READERS = {
    "pandas": read_pandas,
    "polars": read_polars,
    "polars-arrow": lambda url: polars.read_ipc_stream(f"{url}?_format=arrow").to_dicts(),
    "pyarrow": lambda url: pyarrow.ipc.open_stream(open_arrow(url)).read_all().to_pylist(),
    "duckdb": read_duckdb,
}


def measure_ms(read):
    fastest = math.inf
    for _ in range(3):
        start = time.perf_counter()
        read()
        fastest = min(fastest, time.perf_counter() - start)
    return 1000 * fastest


match sys.argv[1:]:
    case ["rows", reader, *urls]:
        output = [READERS[reader](url) for url in urls]
    case ["query", sql]:
        output = connect_duckdb().execute(sql).fetchall()
    case ["time", url]:
        output = {
            "json": measure_ms(lambda: pandas.read_json(url, storage_options={"Accept-Encoding": "gzip"})),
            "parquet": measure_ms(lambda: pandas.read_parquet(f"{url}?_format=parquet")),
        }
# polars reads Parquet's JSON type as bytes.
print(json.dumps(output, default=bytes.decode))
