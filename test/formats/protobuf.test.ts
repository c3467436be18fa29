import { protobuf } from "../../src/formats/protobuf/index.ts";
import { decodeProtobuf } from "./decoders/protobuf.ts";
import { defineTypedSuite } from "./typed-suite.ts";

defineTypedSuite(protobuf, decodeProtobuf);
