import { homedir } from "node:os";
import { join } from "node:path";

/** Where install-tools.sh puts the C++ headers and the well-known .proto files. */
export const INCLUDE = join(homedir(), ".cache/wireshift/interop/include");
