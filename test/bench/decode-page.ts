// Runs in Chromium: geo from bytes in memory, with each format's stock library. Where a compiler would write the reader,
// this has the calls that its code makes.

import { decode as decodeMsgpack } from "@msgpack/msgpack";
import { tableFromIPC } from "@uwdata/flechette";
import { Type } from "avsc/etc/browser/avsc-types.js";
import { BebopView } from "bebop";
import * as capnp from "capnp-es";
import { Decoder as CborDecoder } from "cbor-x/decode";
import { ByteBuffer } from "flatbuffers";
import protobuf from "protobufjs";
import { Buffer } from "unenv/node/buffer";

const HEX = Array.from({ length: 256 }, (_, byte) => byte.toString(16).padStart(2, "0"));

function formatUuid(bytes) {
  let text = "";
  for (let position = 0; position < 16; position++)
    text +=
      position === 4 || position === 6 || position === 8 || position === 10
        ? `-${HEX[bytes[position]]}`
        : HEX[bytes[position]];
  return text;
}

const withUuidText = (points) =>
  points.map(({ uuid, status, longitude, latitude }) => ({ uuid: formatUuid(uuid), status, longitude, latitude }));

function createColumns(length, fill) {
  const [longitudes, latitudes] = [new Float64Array(length), new Float64Array(length)];
  fill(longitudes, latitudes);
  return [longitudes, latitudes];
}

const createRowDecoder = (read) => ({
  coordinates(bytes) {
    const rows = read(bytes);
    return createColumns(rows.length, (x, y) => {
      for (let position = 0; position < rows.length; position++) {
        x[position] = rows[position][2];
        y[position] = rows[position][3];
      }
    });
  },
  objects: (bytes) => read(bytes).map((row) => ({ uuid: row[0], status: row[1], longitude: row[2], latitude: row[3] })),
});

const createObjectDecoder = (read, finish = (points) => points) => ({
  coordinates(bytes) {
    const points = read(bytes);
    return createColumns(points.length, (x, y) => {
      for (let position = 0; position < points.length; position++) {
        x[position] = points[position].longitude;
        y[position] = points[position].latitude;
      }
    });
  },
  objects: (bytes) => finish(read(bytes)),
});

/** For formats that read a field in place. `open` gives a list of accessors. */
const createZeroCopyDecoder = (open) => ({
  coordinates(bytes) {
    const list = open(bytes);
    return createColumns(list.length, (x, y) => {
      for (let position = 0; position < x.length; position++) {
        const point = list.get(position);
        x[position] = point.longitude;
        y[position] = point.latitude;
      }
    });
  },
  objects(bytes) {
    const list = open(bytes);
    return Array.from({ length: list.length }, (_, position) => {
      const { uuid, status, longitude, latitude } = list.get(position);
      return { uuid, status, longitude, latitude };
    });
  },
});

/** avsc's container reader needs Node's streams, so its types read the header and the blocks. */
function createAvroReader(schemaText) {
  const sync = { type: "fixed", name: "Sync", size: 16 };
  const createRecordType = (name, fields) =>
    Type.forSchema({ type: "record", name, fields: Object.entries(fields).map(([name, type]) => ({ name, type })) });
  const header = createRecordType("Header", {
    magic: { ...sync, name: "Magic", size: 4 },
    meta: { type: "map", values: "bytes" },
    sync,
  });
  const block = createRecordType("Block", { count: "long", data: "bytes", sync });
  const point = Type.forSchema(JSON.parse(schemaText));
  return (bytes) => {
    const buffer = Buffer.from(bytes.buffer);
    const points = [];
    for (let position = header.decode(buffer).offset; position < buffer.length;) {
      const { value, offset } = block.decode(buffer, position);
      for (let count = 0, inner = 0; count < value.count; count++) {
        const next = point.decode(value.data, inner);
        points.push(next.value);
        inner = next.offset;
      }
      position = offset;
    }
    return points;
  };
}

function readBebop(bytes) {
  const view = BebopView.getInstance();
  view.startReading(bytes);
  view.readMessageLength();
  view.readByte();
  return Array.from({ length: view.readUint32() }, () => {
    const point = {};
    view.readMessageLength();
    for (let index = view.readByte(); index !== 0; index = view.readByte()) {
      if (index === 1) point.uuid = view.readGuid();
      else if (index === 2) point.status = view.readUint32();
      else if (index === 3) point.longitude = view.readFloat64();
      else point.latitude = view.readFloat64();
    }
    return point;
  });
}

function openFlatBuffer(bytes) {
  const buffer = new ByteBuffer(bytes);
  const root = buffer.__indirect(0);
  const list = root + buffer.__offset(root, 4);
  const start = buffer.__vector(list);
  let table = 0;
  const getFieldOffset = (slot) => table + buffer.__offset(table, slot);
  // flatc's accessors can reuse one object too.
  const point = {
    get uuid() {
      return buffer.__string(getFieldOffset(4));
    },
    get status() {
      return buffer.readUint32(getFieldOffset(6));
    },
    get longitude() {
      return buffer.readFloat64(getFieldOffset(8));
    },
    get latitude() {
      return buffer.readFloat64(getFieldOffset(10));
    },
  };
  function get(index) {
    table = buffer.__indirect(start + index * 4);
    return point;
  }
  return { length: buffer.__vector_len(list), get };
}

class CapnpPoint extends capnp.Struct {
  static _capnp = { displayName: "GeoPoint", id: "0", size: new capnp.ObjectSize(24, 1) };
  get uuid() {
    return capnp.utils.getText(0, this);
  }
  get status() {
    return capnp.utils.getUint32(0, this);
  }
  get longitude() {
    return capnp.utils.getFloat64(8, this);
  }
  get latitude() {
    return capnp.utils.getFloat64(16, this);
  }
}

class CapnpList extends capnp.Struct {
  static _capnp = { displayName: "GeoPointList", id: "1", size: new capnp.ObjectSize(0, 1) };
  static Points = capnp.CompositeList(CapnpPoint);
}

const openCapnp = (bytes) =>
  capnp.utils.getList(0, CapnpList.Points, new capnp.Message(bytes.buffer, false).getRoot(CapnpList));

/** Schemas are compiled here, outside the timing. */
function createDecoders({ proto, message, avsc }) {
  const list = protobuf.parse(proto).root.lookupType(message);
  const cbor = new CborDecoder({ useRecords: false });
  const utf8 = new TextDecoder();
  return {
    json: createRowDecoder((bytes) => JSON.parse(utf8.decode(bytes))),
    msgpack: createRowDecoder(decodeMsgpack),
    cbor: createRowDecoder((bytes) => cbor.decode(bytes)),
    protobuf: createObjectDecoder((bytes) => list.decode(bytes).points),
    avro: createObjectDecoder(createAvroReader(avsc), withUuidText),
    arrow: {
      coordinates(bytes) {
        const table = tableFromIPC(bytes);
        return [table.getChild("longitude").toArray(), table.getChild("latitude").toArray()];
      },
      objects: (bytes) => withUuidText(tableFromIPC(bytes).toArray()),
    },
    bebop: createObjectDecoder(readBebop),
    flatbuffers: createZeroCopyDecoder(openFlatBuffer),
    capnp: createZeroCopyDecoder(openCapnp),
  };
}

const VALIDATORS = {
  coordinates: ([x, y], rows) =>
    x.length === rows.length && rows.every((row, position) => x[position] === row[2] && y[position] === row[3]),
  objects: (points, rows) =>
    points.length === rows.length &&
    points.every(({ uuid, status, longitude, latitude }, position) =>
      [uuid, status, longitude, latitude].every((value, index) => value === rows[position][index]),
    ),
};

/** The milliseconds of each run, by goal. Every run's result is checked against the JSON. */
globalThis.timeDecoding = async (format, schema, runs) => {
  const decoder = createDecoders(schema)[format];
  const rows = await (await fetch("/json")).json();
  const bytes = new Uint8Array(await (await fetch(`/${format}`)).arrayBuffer());
  const times = { coordinates: [], objects: [] };
  // Alternately: a page's first decodes pay for growing its heap, whichever goal they have.
  for (let run = 0; run < runs; run++) {
    for (const goal of Object.keys(times)) {
      const start = performance.now();
      const result = decoder[goal](bytes);
      times[goal].push(performance.now() - start);
      if (!VALIDATORS[goal](result, rows)) throw new Error(`${format} gave the wrong ${goal}`);
      await new Promise((resolve) => setTimeout(resolve));
    }
  }
  return times;
};
