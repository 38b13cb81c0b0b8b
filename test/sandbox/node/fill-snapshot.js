// Node runs this once and saves the heap as a start-up snapshot. A program that starts from it finds the packages and the
// built modules that the command line names already in `require.cache`. None of them reads, as it loads, a variable that
// a test sets.
const { readFileSync } = require("node:fs");
const Module = require("node:module");
const { dirname, join } = require("node:path");
const { setFlagsFromString, startupSnapshot } = require("node:v8");
const { compileFunction, constants } = require("node:vm");

const { from, packages, product, language, flags, http2Constants } = JSON.parse(process.argv[2]);
const DIST = join(from, "../dist/");
const fromCheckout = Module.createRequire(from);

// V8 refuses code that was compiled under other flags, and a snapshot does not keep them.
const setFlags = () => setFlagsFromString(flags);
setFlags();
startupSnapshot.addDeserializeCallback(setFlags);

/** A module that is loaded at its first use. `__esModule` keeps TypeScript's import helper from copying its members. */
function postponed(id, known) {
  let loaded;
  function get(early, key) {
    if (key in early) return early[key];
    if (startupSnapshot.isBuildingSnapshot()) throw new Error(`${id} cannot be used in a snapshot`);
    loaded ??= fromCheckout(id);
    return key === "default" && Module.isBuiltin(id) ? loaded : loaded[key];
  }
  return new Proxy({ __esModule: true, ...known }, { get });
}

/** What the packages get in place of a module, by its name or file. */
const substitutes = new Map([
  // These hold native state, which a snapshot cannot.
  ...["child_process", "http", "https", "tls"].map((name) => [name, postponed(name)]),
  ["http2", postponed("http2", { constants: http2Constants })],
]);

/** One of these holds a native decoder, and the other requires an ES module. */
const UNFIT = ["@msgpack/msgpack", "glob"];

/** Node refuses to start from a snapshot in which its own loader has run a file, so this does the running. */
function run(file, source) {
  const own = Module.createRequire(file);
  const require = Object.assign((next) => (startupSnapshot.isBuildingSnapshot() ? load(next, own) : own(next)), own);
  Object.defineProperty(require, "main", { get: () => process.mainModule });
  const module = Object.assign(new Module(file), { filename: file, loaded: true });
  own.cache[file] = module;
  const options = { filename: file, importModuleDynamically: constants.USE_MAIN_CONTEXT_DEFAULT_LOADER };
  const parameters = ["exports", "require", "module", "__filename", "__dirname"];
  compileFunction(source, parameters, options).call(
    module.exports,
    module.exports,
    require,
    module,
    file,
    dirname(file),
  );
  return module.exports;
}

/** What only Node's own loader can run: `import()`, and the making of a native object. */
const NEEDS_NODE = /\bimport\(|\bBlockList\b/;

/** A built module that cannot run here is left to Node, which also reports any error that is the module's own. */
function runOrPostpone(file, source) {
  try {
    if (!NEEDS_NODE.test(source)) return run(file, source);
  } catch {
    delete fromCheckout.cache[file];
  }
  return substitutes.set(file, postponed(file)).get(file);
}

function load(id, nodeRequire) {
  const file = nodeRequire.resolve(id).replace(/^node:/, "");
  if (substitutes.has(file)) return substitutes.get(file);
  if (UNFIT.includes(id)) return postponed(file);
  if (Module.isBuiltin(id) || file.endsWith(".json") || nodeRequire.cache[file]) return nodeRequire(id);
  return (file.startsWith(DIST) ? runOrPostpone : run)(file, readFileSync(file, "utf8"));
}

if (packages.includes("@pulumi/pulumi")) {
  // The SDK needs TypeScript's compiler and V8's debugger only to serialise a function, and then it starts both.
  const compiler = fromCheckout.resolve("@pulumi/pulumi/typescript-shim");
  substitutes.set(compiler, postponed(compiler));
  load("@pulumi/pulumi/runtime/closure/v8Hooks", fromCheckout).isInitializedAsync = async () => {};
  // It takes a stack trace for each promise, and would read its own source maps to do so.
  fromCheckout.cache[fromCheckout.resolve("source-map-support/register")] = { exports: {}, loaded: true };
  // That trace is shown only for a promise that has leaked, and only on request.
  const debugging = load("@pulumi/pulumi/runtime/debuggable", fromCheckout);
  const { debuggablePromise } = debugging;
  debugging.debuggablePromise = (promise, context) => {
    const { stackTraceLimit } = Error;
    Error.stackTraceLimit = undefined;
    try {
      return debuggablePromise(promise, context);
    } finally {
      Error.stackTraceLimit = stackTraceLimit;
    }
  };
  // A provider's SDK registers its modules as it loads. That would make the SDK's store, which reads the run's variables.
  const [modules, providers] = [new Map(), new Map()];
  Object.assign(load("@pulumi/pulumi/runtime/state", fromCheckout), {
    getResourceModules: () => modules,
    getResourcePackages: () => providers,
  });
}

for (const name of packages) load(name, fromCheckout);
// Constants and schemas are worded as they load.
if (language && product.length > 0) load(`${DIST}provider/core/wording`, fromCheckout).setVocabulary({ language });
for (const name of product) load(DIST + name, fromCheckout);
if (globalThis.globalStore) throw new Error("Pulumi's store would keep this process's settings");

// V8 compiles a function at its first call, and the snapshot keeps the result. Every start of the provider makes these.
if (language === "terraform" && product.length > 0) {
  for (const method of Object.values(load(`${DIST}provider/terraform/protocol`, fromCheckout).PROVIDER_SERVICE)) {
    method.requestDeserialize(Buffer.alloc(0));
    method.responseSerialize({});
  }
  load("selfsigned", fromCheckout).generate(undefined, { keyType: "ec", algorithm: "sha256" });
}
