// Preloaded into the Node processes that Pulumi and Terraform start, to give each program a compile cache of its own.
// Pulumi and the providers set V8's flags partway through loading, and V8 refuses code that was cached under other
// flags. With one cache, a program and its provider would rewrite each other's entries on every command.
const { enableCompileCache, flushCompileCache } = require("node:module");
const { join } = require("node:path");

const program = /cmd\/(run|dynamic-provider)|terraform-provider/.exec(process.argv[1])?.[0] ?? "other";
enableCompileCache?.(join(__dirname, "../../../.sandbox/compile-cache", program));

// Node saves the cache on exit, but the engine ends a provider with SIGKILL.
if (flushCompileCache) setInterval(flushCompileCache, 250).unref();
