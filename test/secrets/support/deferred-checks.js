// The engine stops at the first resource whose check fails. This provider passes each check to the real one, and holds
// the failures back for a last resource. The engine then prints them all, each with the input that it names.
const { PROVIDER_STUB } = require("../../../dist/provider/pulumi/stub");

const stub = {};
new Function("exports", "require", PROVIDER_STUB)(stub, require);
const held = { inputs: {}, failures: [] };

exports.handler = () => {
  const real = stub.handler();
  return {
    ...real,
    async check(olds, news) {
      if (news.last) return { ...held, inputs: { ...held.inputs, ...news } };
      const { inputs, failures } = await real.check(olds, news);
      const name = news.__context.urn.split("::").at(-1);
      for (const { property, reason } of failures) {
        if (property in inputs) held.inputs[`${name}.${property}`] = inputs[property];
        held.failures.push({ property: property && `${name}.${property}`, reason: `${name}: ${reason}` });
      }
      return { inputs: { __provider: news.__provider } };
    },
  };
};
