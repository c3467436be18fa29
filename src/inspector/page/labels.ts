const TITLES: Record<string, string> = {
  load: "load(url)",
  json: "JSON",
  msgpack: "MessagePack",
  cbor: "CBOR",
  columns: "Columns",
  protobuf: "Protobuf",
  avro: "Avro",
  arrow: "Arrow",
  parquet: "Parquet",
  bebop: "Bebop",
  flatbuffers: "FlatBuffers",
  capnp: "Cap'n Proto",
};

export const getTitle = (format: string): string => TITLES[format] ?? format;

const threeDigits = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

export function formatBytes(bytes: number): string {
  if (bytes < 1000) return `${bytes} B`;
  return bytes < 999_500 ? `${threeDigits.format(bytes / 1e3)} kB` : `${threeDigits.format(bytes / 1e6)} MB`;
}

export function formatDuration(ms: number): string {
  return ms < 999.5 ? `${ms.toFixed(ms < 1 ? 2 : ms < 10 ? 1 : 0)} ms` : `${threeDigits.format(ms / 1000)} s`;
}

export const formatRatio = (ratio: number): string => `${ratio.toFixed(ratio < 10 ? 1 : 0)}×`;

/** Returns the `Wireshift-Effort` value, or null if the origin or an intermediary compressed the response. */
export function getEffort(headers: Headers): string | null {
  const isProxyCoding = headers.get("wireshift-coding") === (headers.get("content-encoding") ?? "identity");
  return isProxyCoding ? headers.get("wireshift-effort") : null;
}

export function describeCompression(headers: Headers): string {
  const coding = headers.get("content-encoding");
  if (!coding) return "uncompressed";
  return `${coding === "br" ? "brotli" : coding} ${getEffort(headers) ?? "by another server"}`;
}

export const truncateText = (text: string, maxLength: number): string =>
  text.length > maxLength ? `${text.slice(0, maxLength)}…` : text;

export const formatCount = (count: number, noun: string): string =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
