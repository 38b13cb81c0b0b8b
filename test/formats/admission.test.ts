import assert from "node:assert/strict";
import { test } from "node:test";
import { Runtime } from "../../provider/core/runtime";
import { openState } from "../../provider/core/state";
import { admissionReady } from "../../provider/resources/admission-ready";
import { readSetup } from "../../provider/resources/admission-ready/setup";
import { V1_1 } from "./support/fixtures";

const fixture = V1_1.stored("admission-state");

/** Plans the stored resource against a cluster that has this endpoint and this validating configuration. */
async function changesWith(endpoint: string, configuration: object) {
  const { inputs, outputs, memory } = openState(fixture.state);
  const client: any = {
    endpoint: { server: new URL(endpoint) },
    list: async (path: string) => (path.includes("/validating") ? [configuration] : []),
    find: async () => ({ spec: { type: "ExternalName" } }),
    document: async () => ({ resources: [{ name: "configmaps", kind: "ConfigMap", namespaced: true }] }),
  };
  const prior = { outputs: admissionReady.outputs.parse(outputs), memory };
  const run: any = { args: admissionReady.args.parse(inputs), prior, edited: false, runtime: new Runtime() };
  const found = { ...(await readSetup(client, run)), untried: [] };
  return admissionReady
    .plan({ found }, "present", run)
    .steps!.flatMap(({ changes }) => changes)
    .map(({ reason }) => reason);
}

test("an AdmissionReady's stored digests still match its cluster, and no other", async () => {
  const { endpoint, configuration } = fixture;
  assert.deepEqual(await changesWith(endpoint, configuration), []);
  assert.deepEqual(await changesWith("https://other.test", configuration), ["the cluster has another endpoint"]);
  const rotated = structuredClone(configuration);
  rotated.webhooks[1]!.clientConfig.caBundle = btoa("another CA");
  assert.match((await changesWith(endpoint, rotated))[0]!, /"service\.example\.com" has another CA bundle/);
});
