// Node runs this once and saves the heap as a start-up snapshot. A program that starts from it finds the packages named
// on the command line already in `require.cache`. None of them reads, as it loads, a variable that a test sets.
const { readFileSync } = require("node:fs");
const Module = require("node:module");
const { dirname } = require("node:path");
const { setFlagsFromString, startupSnapshot } = require("node:v8");
const { compileFunction, constants } = require("node:vm");

const { from, packages, flags, http2Constants } = JSON.parse(process.argv[2]);
const fromCheckout = Module.createRequire(from);

// V8 refuses code that was compiled under other flags, and a snapshot does not keep them.
const setFlags = () => setFlagsFromString(flags);
setFlags();
startupSnapshot.addDeserializeCallback(setFlags);

/** A module that is loaded at its first use. `__esModule` keeps TypeScript's import helper from copying its members. */
const postponed = (id, known) =>
  new Proxy({ __esModule: true, ...known }, { get: (early, key) => early[key] ?? fromCheckout(id)[key] });

/** What the packages get in place of a module, by its name or file. */
const substitutes = new Map([
  // These hold native state, which a snapshot cannot.
  ...["child_process", "http", "https", "tls"].map((name) => [name, postponed(name)]),
  ["http2", postponed("http2", { constants: http2Constants })],
]);

/** Node refuses to start from a snapshot in which its own loader has run a file, so this does the running. */
function load(id, nodeRequire) {
  const file = nodeRequire.resolve(id).replace(/^node:/, "");
  if (substitutes.has(file)) return substitutes.get(file);
  if (Module.isBuiltin(id) || file.endsWith(".json") || nodeRequire.cache[file]) return nodeRequire(id);

  const own = Module.createRequire(file);
  const require = Object.assign((next) => (startupSnapshot.isBuildingSnapshot() ? load(next, own) : own(next)), own);
  const module = Object.assign(new Module(file), { filename: file, loaded: true });
  own.cache[file] = module;
  const options = { filename: file, importModuleDynamically: constants.USE_MAIN_CONTEXT_DEFAULT_LOADER };
  const parameters = ["exports", "require", "module", "__filename", "__dirname"];
  const run = compileFunction(readFileSync(file, "utf8"), parameters, options);
  run.call(module.exports, module.exports, require, module, file, dirname(file));
  return module.exports;
}

if (packages.includes("@pulumi/pulumi")) {
  // The SDK needs TypeScript's compiler and V8's debugger only to serialise a function, and then it starts both.
  const compiler = fromCheckout.resolve("@pulumi/pulumi/typescript-shim");
  substitutes.set(compiler, postponed(compiler));
  load("@pulumi/pulumi/runtime/closure/v8Hooks", fromCheckout).isInitializedAsync = async () => {};
  // It takes a stack trace for each promise, and would read its own source maps to do so.
  fromCheckout.cache[fromCheckout.resolve("source-map-support/register")] = { exports: {}, loaded: true };
}

for (const name of packages) load(name, fromCheckout);
