"""Reads jobs as JSON from stdin. For each document, prints its values, its ProtoJSON and its bytes once rewritten."""

import base64
import json
import sys

from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory
from google.protobuf.message import Message


def to_json(value):
    if isinstance(value, (bool, str)):
        return value
    if isinstance(value, (int, float)):
        return repr(value)
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, Message):
        present = dict(value.ListFields())
        fields = [field for field in value.DESCRIPTOR.fields if field in present or not field.has_presence]
        return {field.name: to_json(present[field] if field in present else getattr(value, field.name)) for field in fields}
    if hasattr(value, "items"):
        return [{"key": to_json(key), "value": to_json(item)} for key, item in value.items()]
    return [to_json(item) for item in value]


def run_job(job):
    pool = descriptor_pool.DescriptorPool()
    with open(job["descriptors"], "rb") as file:
        for descriptor in descriptor_pb2.FileDescriptorSet.FromString(file.read()).file:
            pool.Add(descriptor)
    root = message_factory.GetMessageClass(pool.FindMessageTypeByName(job["root"]))
    for path in job["documents"]:
        with open(path, "rb") as file:
            message = root.FromString(file.read())
        yield {
            "value": to_json(message),
            "json": json_format.MessageToDict(message, descriptor_pool=pool),
            "bytes": message.SerializeToString(deterministic=True).hex(),
        }


json.dump([list(run_job(job)) for job in json.load(sys.stdin)], sys.stdout)
