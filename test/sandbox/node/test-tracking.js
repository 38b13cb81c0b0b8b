// Preloaded into test processes. To know which test is running, node:test hooks every promise, which slows each `await`
// and keeps the promise until a full collection. Here it hears only of its own tests, and a context says which one runs.
const asyncHooks = require("node:async_hooks");

const { AsyncLocalStorage, AsyncResource, createHook, executionAsyncId } = asyncHooks;
const runningTest = new AsyncLocalStorage();
let announce;

class TestResource extends AsyncResource {
  constructor(type) {
    super(type);
    announce?.(this.asyncId(), type, undefined, this);
  }

  runInAsyncScope(work, self, ...args) {
    return super.runInAsyncScope(() => runningTest.run(this.asyncId(), () => work.apply(self, args)));
  }
}

// node:test takes these as it loads, so nothing else gets them.
Object.assign(asyncHooks, {
  AsyncResource: TestResource,
  executionAsyncId: () => runningTest.getStore(),
  createHook({ init }) {
    announce = init;
    return { enable() {}, disable() {} };
  },
});
require("node:test");
Object.assign(asyncHooks, { AsyncResource, createHook, executionAsyncId });
