import assert from "node:assert/strict";
import { test } from "node:test";
import { CloudFormation } from "@aws-sdk/client-cloudformation";
import { cloudFormationStackReady } from "../../../provider/resources/cloudformation-stack-ready";
import { startSandbox } from "../../sandbox";
import { startMoto } from "../../sandbox/moto";
import { Driver } from "../../support/driver";

test("moto agrees on the plain path: outputs, a deleted stack by id, and not found by name", async (t) => {
  const sandbox = await startSandbox({ kubernetes: false });
  t.after(() => sandbox.stop());
  const moto = await startMoto(sandbox.env);
  t.after(moto.stop);
  sandbox.applyEnv({ AWS_ENDPOINT_URL_CLOUDFORMATION: moto.url });
  const api = new CloudFormation({ endpoint: moto.url });
  const TemplateBody = JSON.stringify({ Resources: {}, Outputs: { ClusterName: { Value: "made" } } });
  const { StackId } = await api.createStack({ StackName: "main", TemplateBody });

  const gate = new Driver(cloudFormationStackReady);
  const args = { stackName: "main", timeout: "2m" };
  assert.deepEqual(await gate.up(args), {
    stackId: StackId,
    status: "CREATE_COMPLETE",
    outputs: { ClusterName: "made" },
  });
  await api.deleteStack({ StackName: "main" });
  assert.equal((await gate.refresh()).gone, true);
  await assert.rejects(gate.up({ ...args, stackName: StackId }), /ended in DELETE_COMPLETE\.\nThe stack was deleted/);
});
