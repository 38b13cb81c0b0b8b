// Preloaded into test processes. To know which test is running, node:test asks to be told when each promise is collected.
// That keeps every promise, and all that it holds, until a full collection. Here each resource carries its test's id
// instead, and node:test hears of a resource only while its callback runs.
const asyncHooks = require("node:async_hooks");

const { createHook, executionAsyncId, executionAsyncResource } = asyncHooks;
const TEST = Symbol("test");

/** Calls `tell` with the present callback's test, unless it has none or is the test itself, which node:test knows. */
function withTest(id, tell) {
  const test = executionAsyncResource()[TEST];
  if (test !== undefined && test !== id) tell(id, "", test);
}

function trackCheaply({ init, destroy }) {
  // No hook announces this callback.
  process.prependListener("unhandledRejection", () => withTest(executionAsyncId(), init));
  return createHook({
    init(id, type, trigger, resource) {
      resource[TEST] = type === "Test" ? id : executionAsyncResource()[TEST];
      if (type === "Test") init(id, type, trigger, resource);
    },
    before: (id) => withTest(id, init),
    after: (id) => withTest(id, destroy),
  });
}

// node:test takes the function as it loads, so nothing else gets this one.
asyncHooks.createHook = (callbacks) =>
  callbacks.init && callbacks.destroy ? trackCheaply(callbacks) : createHook(callbacks);
require("node:test");
asyncHooks.createHook = createHook;
