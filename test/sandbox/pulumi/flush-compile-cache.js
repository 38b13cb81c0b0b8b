// Node saves its compile cache on exit, but the engine ends a provider with SIGKILL. Without this, the modules that
// only a provider loads, such as the AWS SDK, would be compiled again for every command.
const { flushCompileCache } = require("node:module");

if (flushCompileCache) setInterval(flushCompileCache, 250).unref();
