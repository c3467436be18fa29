import { defineConfig } from "vitest/config";

const project = (name, include) => ({ test: { name, include, testTimeout: 120_000, hookTimeout: 120_000 } });

export default defineConfig({
  test: {
    projects: [
      project("default", ["test/{unit,worker,formats,cli,client}/**/*.test.ts"]),
      project("interop", ["test/interop/**/*.test.ts"]),
      project("browser", ["test/browser/**/*.test.ts"]),
      project("package", ["test/package/**/*.test.ts"]),
    ],
  },
});
