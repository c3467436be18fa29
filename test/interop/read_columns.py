"""A reader of the columns format, version 1, written from docs/columns.md with the standard library alone."""

import itertools
import json
import struct


def to_doubles(value):
    """Every number of the document is a double, even if the directory writes it as an integer."""
    return json.loads(json.dumps(value), parse_int=float)


def decode_integers(count, data, base, step, start=(), other=None):
    unsigned = [int.from_bytes(data[row::count], "little") for row in range(count)]
    if step > 0:
        residuals = [base + step * u for u in unsigned]
    else:
        residuals = [-step * (-(u + 1) // 2 if u % 2 else u // 2) for u in unsigned]
    if start is None:
        return [residual + value for residual, value in zip(residuals, other, strict=True)]
    return residuals if start == () else list(itertools.accumulate(residuals, initial=start))[1:]


def from_bits(bits):
    return struct.unpack("<d", struct.pack("<Q", bits))[0]


def add_ulps(value, ulp_offset):
    return from_bits(struct.unpack("<Q", struct.pack("<d", value))[0] + ulp_offset)


def format_digits(integer, alphabets):
    text = ""
    for alphabet in reversed(alphabets):
        integer, digit = divmod(integer, len(alphabet))
        text = alphabet[digit] + text
    return text


class Group:
    def __init__(self, entries, data, dictionaries):
        self.entries, self.dictionaries = entries, dictionaries
        self.values, self.codes, self.iterators = [], {}, []
        for kind, count, size, *parameters in entries:
            self.values.append(self.decode(kind, count, data[:size], parameters))
            data = data[size:]
            assert len(self.values[-1]) == count
        assert not any(list(each) for each in self.iterators), "a column has unconsumed values"

    def iterate_column(self, column):
        self.iterators.append(iter(self.values[column]))
        return self.iterators[-1]

    def zip_columns(self, *columns):
        return zip(*(self.values[column] for column in columns), strict=True)

    def decode(self, kind, count, data, parameters):
        values = self.values
        match kind, *parameters:
            case "json", given:
                return to_doubles(given)
            case "same", value:
                return [to_doubles(value)] * count
            case "int", base, step, None, other:
                return decode_integers(count, data, base, step, None, values[other])
            case "int", *rest:
                return decode_integers(count, data, *rest)
            case "decimal", column, places:
                return [integer / float(10**places) for integer in values[column]]
            case "decimal", column, places, ulp_offsets:
                return [add_ulps(integer / float(10**places), ulp_offset) for integer, ulp_offset in self.zip_columns(column, ulp_offsets)]
            case "double", highs, lows:
                return [from_bits(high << 32 | low) for high, low in self.zip_columns(highs, lows)]
            case "wide", highs, lows:
                return [high * 2**32 + low for high, low in self.zip_columns(highs, lows)]
            case "text", separator:
                return bytes(data).decode("utf-8").split(separator)
            case "numeral", column:
                return [str(integer) for integer in values[column]]
            case "pattern", parts:
                pieces = [[format_digits(integer, alphabets) for integer in values[column]] for column, alphabets in parts]
                return ["".join(row) for row in zip(*pieces, strict=True)]
            case "splice", *sides:
                return [before if after is None else before + inner + after for inner, before, after in self.zip_columns(*sides)]
            case "dict", *rest:
                return self.decode_dictionary(count, *rest)
            case "mixed", selectors, columns:
                parts = [self.iterate_column(column) for column in columns]
                return [next(parts[selector]) for selector in values[selectors]]
            case "list", lengths, column:
                items = self.iterate_column(column)
                return [[next(items) for _ in range(length)] for length in values[lengths]]
            case "row", columns:
                return [[values[column][row] for column in columns] for row in range(count)]
            case "map", lengths, key_column, value_column:
                keys, members = self.iterate_column(key_column), self.iterate_column(value_column)
                return [{next(keys): next(members) for _ in range(length)} for length in values[lengths]]
            case "record", keys, columns, shapes, shape_column:
                fields = [self.iterate_column(column) for column in columns]
                return [{keys[k]: next(fields[k]) for k in shapes[shape]} for shape in values[shape_column]]
        raise ValueError(f"unknown column {kind}")

    def decode_dictionary(self, count, slot, added_column, code_column, missed=None, context=None):
        state = self.dictionaries.setdefault(slot, {"entries": [], "context": None, "table": {}})
        if context is not None and state["context"] != self.entries[context][3]:
            state.update(context=self.entries[context][3], table={})
        entries, table = state["entries"], state["table"]
        added, given = self.iterate_column(added_column), self.iterate_column(code_column)
        codes = []
        for row in range(count):
            code = next(given) if missed is None or self.values[missed][row] else table.get(self.codes[context][row], 0)
            if code == 0:
                entries.append(next(added))
                code = len(entries)
            if context is not None:
                table[self.codes[context][row]] = code
            codes.append(code)
        self.codes[len(self.values)] = codes
        return [entries[code - 1] for code in codes]


def read_document(body):
    body = memoryview(body)
    outermost, dictionaries, checksum = [], {}, 0
    stack = [outermost]
    while stack:
        signature, expected, directory_bytes, data_bytes = struct.unpack_from("<4sIII", body)
        assert signature == b"WSC\x01", "not version 1 of the columns format"
        start = 16 + directory_bytes
        for (word,) in struct.iter_unpack("<I", body[8 : start + data_bytes]):
            checksum = (checksum ^ word) * 0x9E3779B1 % 2**32
            checksum ^= checksum >> 15
        assert checksum == expected, "checksum mismatch: the body is corrupt or truncated"
        entries, instructions = json.loads(bytes(body[16:start]))
        columns = Group(entries, body[start : start + data_bytes], dictionaries).values
        for instruction in instructions:
            match instruction:
                case "add", values:
                    stack[-1].extend(columns[values])
                case "add", values, keys:
                    stack[-1].update(zip(columns[keys], columns[values], strict=True))
                case "open", empty:
                    stack[-1].append(empty)
                    stack.append(empty)
                case "open", empty, key:
                    stack[-1][key] = empty
                    stack.append(empty)
                case ["close"]:
                    stack.pop()
                case _:
                    raise ValueError(f"unknown instruction {instruction}")
        body = body[start + data_bytes :]
    assert len(body) == 0, "trailing bytes after the last group"
    (document,) = outermost
    return document
