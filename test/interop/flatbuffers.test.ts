import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { flatbuffers } from "../../src/formats/flatbuffers/index.ts";
import { defineCompiledSuite } from "./compiled-suite.ts";
import { INCLUDE } from "./headers.ts";
import { readFlatbuffers, readSchemaNames } from "./readers/flatbuffers.ts";
import { createTempDirectory, runTool } from "./tools.ts";

/** Only the C++ verifier checks alignment, bounds and the zero after a string. One program checks all the jobs. */
function runVerifier(jobs) {
  const headers = jobs.map(({ directory, file }, index) => {
    runTool("flatc", ["--cpp", "-o", directory, file]);
    const header = readFileSync(join(directory, "derived_generated.h"), "utf8");
    return `namespace job${index} {\n${header.replace(/^#(ifndef|define|endif +\/\/) FLATBUFFERS_GENERATED.*$/gm, "")}\n}`;
  });
  const checks = jobs.flatMap(({ file, documents }, index) => {
    const { root, namespace } = readSchemaNames(file);
    const type = [`job${index}`, ...namespace, root].join("::");
    return documents.map((path) => `if (!valid<${type}>(${JSON.stringify(path)})) return 1;`);
  });
  const directory = createTempDirectory();
  const program = `#include <fstream>
    #include <iterator>
    #include "flatbuffers/flatbuffers.h"
    ${headers.join("\n")}
    template <typename Root> bool valid(const char* path) {
      std::ifstream file(path, std::ios::binary);
      std::vector<uint8_t> bytes(std::istreambuf_iterator<char>(file), {});
      return flatbuffers::Verifier(bytes.data(), bytes.size()).VerifyBuffer<Root>(nullptr);
    }
    int main() { ${checks.join("\n")} }`;
  writeFileSync(join(directory, "verify.cc"), program);
  runTool("c++", ["-std=c++17", "-I", INCLUDE, "verify.cc", "-o", "verify"], { cwd: directory });
  runTool(join(directory, "verify"), []);
}

function verifyAndRead(jobs) {
  runVerifier(jobs);
  return readFlatbuffers(jobs);
}

defineCompiledSuite(flatbuffers, verifyAndRead, { seeds: 60 });
