import { bebop } from "../../src/formats/bebop/index.ts";
import { defineCompiledSuite } from "./compiled-suite.ts";
import { readBebop } from "./readers/bebop.ts";

defineCompiledSuite(bebop, readBebop, { seeds: 30 });
