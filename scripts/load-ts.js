// Lets `require` load TypeScript. Each version of a file is compiled once, and kept in .sandbox/ for every later process.
const { hash } = require("node:crypto");
const { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } = require("node:fs");
const { enableCompileCache, setSourceMapsSupport } = require("node:module");
const { join } = require("node:path");

const CACHE = join(__dirname, "../.sandbox/compiled");
const OPTIONS = {
  loader: "ts",
  format: "cjs",
  platform: "node",
  target: "node22",
  sourcemap: "inline",
  sourcesContent: false,
};

// A process that started from a snapshot cannot start a worker thread.
if (`${process.execArgv} ${process.env.NODE_OPTIONS}`.includes("--snapshot-blob"))
  process.env.ESBUILD_WORKER_THREADS = "0";

function compile(file) {
  const source = readFileSync(file, "utf8");
  const cached = join(CACHE, hash("sha1", JSON.stringify(OPTIONS) + file + source));
  if (!existsSync(cached)) {
    const { code } = require("esbuild").transformSync(source, {
      ...OPTIONS,
      sourcefile: file,
      banner: '"use strict";',
    });
    mkdirSync(CACHE, { recursive: true });
    writeFileSync(`${cached}.${process.pid}`, code);
    renameSync(`${cached}.${process.pid}`, cached);
  }
  return readFileSync(cached, "utf8");
}

require.extensions[".ts"] = (module, file) => module._compile(compile(file), file, "commonjs");
enableCompileCache(join(__dirname, "../.sandbox/compile-cache/tests"));
setSourceMapsSupport(true, { nodeModules: false });

module.exports = { compile };
