// Sources that use what only one syntax, or only several files, can say. Each has a document in canonical ProtoJSON.

const legacy = `syntax = "proto2"; package old.stuff;
  enum Level { HIGH = 3; LOW = 1; }
  message Money { required int32 cents = 1; repeated int32 parts = 2; optional Level level = 3; }`;

export const protoSources = {
  proto3: {
    message: "M",
    proto: `syntax = "proto3"; package a.b;
      import "google/protobuf/any.proto"; import "google/protobuf/empty.proto"; import "google/protobuf/struct.proto";
      // A private remark.
      message Outer { message Inner { enum Kind { option allow_alias = true; NONE = 0; ONE = 1; UNO = 1; } Kind kind = 1; } }
      message Packed { int32 n = 1; }
      message M {
        message Outer { int32 shadow = 1; }
        oneof pick { string first = 1; int32 last = 9; }
        .a.b.Outer.Inner inner = 2; Outer near = 3; optional int32 zero = 4; repeated int32 loose = 5 [packed = false];
        string odd = 6 [json_name = "é \\"q\\" \\\\ \\n"]; google.protobuf.Any any = 7; google.protobuf.Empty empty = 8;
        map<bool, google.protobuf.Value> free_form = 10;
      }`,
    json: {
      last: 0,
      inner: { kind: "ONE" },
      near: { shadow: 1 },
      zero: 0,
      loose: [1, 2],
      'é "q" \\ \n': "x",
      any: { "@type": "type.googleapis.com/a.b.Packed", n: 1 },
      empty: {},
      freeForm: { true: [null] },
    },
  },
  proto2: {
    message: "M",
    proto: `syntax = "proto2"; enum E { B = 2; A = 1; }
      message M { required int32 a = 1; optional E e = 2; repeated int32 loose = 3; repeated E tight = 4 [packed = true];
        oneof o { M next = 5; } map<string, int32> m = 6; }`,
    json: { a: 0, e: "B", loose: [1, 2], tight: ["A"], next: { a: 1 }, m: { k: 0 } },
  },
  "proto2 with groups": {
    message: "M",
    proto: `syntax = "proto2";
      message M { repeated group Item = 1 { required int32 a = 2; } optional group One = 3 { optional string s = 4; } }`,
    json: { item: [{ a: 1 }, { a: 0 }], one: { s: "" } },
  },
  editions: {
    message: "M",
    proto: `edition = "2023"; package e;
      enum Shut { option features.enum_type = CLOSED; TWO = 2; } enum Ajar { ZERO = 0; }
      message M { int32 a = 1; int32 b = 2 [features.field_presence = IMPLICIT];
        int32 c = 3 [features.field_presence = LEGACY_REQUIRED]; M d = 4 [features.message_encoding = DELIMITED];
        repeated int32 e = 5 [features.repeated_field_encoding = EXPANDED]; repeated int32 f = 6; Shut g = 7; Ajar h = 8; }`,
    json: { a: 0, b: 1, c: 0, d: { b: 2, c: 1 }, e: [1, 2], f: [3, 4], g: "TWO", h: 5 },
  },
  "proto3 that imports proto2 from another package": {
    message: "shop.M",
    imports: { "legacy.proto": legacy },
    proto: `syntax = "proto3"; package shop; import "legacy.proto"; enum Level { HIGH = 0; LOW = 1; }
      message Imported { int32 n = 1; }
      message M { old.stuff.Money money = 1; Level level = 2; Imported own = 3; repeated int32 tight = 4; }`,
    json: { money: { cents: 0, parts: [1, 2], level: "HIGH" }, level: "LOW", own: { n: 1 }, tight: [1, 2] },
  },
};
