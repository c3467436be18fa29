"""Reads jobs as JSON from stdin, and prints each job's documents and the compiler's layout of its root."""

import base64
import json
import sys

import capnp


def to_json(value):
    if isinstance(value, (bool, str)) or value is None:
        return value
    if isinstance(value, (int, float)):
        return repr(value)
    if isinstance(value, (bytes, memoryview)):
        return base64.b64encode(value).decode()
    if isinstance(value, capnp.lib.capnp._DynamicEnum):
        return str(value.raw)
    if isinstance(value, capnp.lib.capnp._DynamicListReader):
        return [to_json(item) for item in value]
    return {name: to_json(value._get(name)) for name in value.schema.fieldnames if value._has(name)}


def get_offsets(schema):
    """Map each ordinal to its field's offset. A Void has none, so the offset of its union's tag is used."""
    offsets = {}
    for field in schema.fields_list:
        if field.proto.which() == "group":
            offsets.update(get_offsets(field.schema))
        else:
            is_void = field.proto.slot.type.which() == "void"
            offsets[field.proto.ordinal.explicit] = schema.node.struct.discriminantOffset if is_void else field.proto.slot.offset
    return offsets


def run_job(job):
    parser = capnp.SchemaParser()
    root = getattr(parser.load(job["file"]), job["root"])
    values = []
    for path in job["documents"]:
        with open(path, "rb") as file, root.from_bytes(file.read()) as message:
            values.append(to_json(message))
    struct = root.schema.node.struct
    layout = {"offsets": get_offsets(root.schema), "dataWords": struct.dataWordCount, "pointers": struct.pointerCount}
    return {"values": values, "layout": layout}


json.dump([run_job(job) for job in json.load(sys.stdin)], sys.stdout)
