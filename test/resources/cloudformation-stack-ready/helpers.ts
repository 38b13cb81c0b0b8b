import assert from "node:assert/strict";
import type { TestContext } from "node:test";
import { cloudFormationStackReady } from "../../../provider/resources/cloudformation-stack-ready";
import { startScene } from "../../aws/helpers";
import { Driver } from "../../support/driver";

export { MINUTE } from "../../aws/helpers";

/** A wait for the stack "main", with the real SDK, fresh stand-ins and simulated time. */
export async function startStackScene(t: TestContext, region?: string) {
  const scene = await startScene(t, region);
  const gate = new Driver(cloudFormationStackReady, { clock: scene.clock });
  const inputs = { stackName: "main" };
  const up = (more = {}) => gate.up({ ...inputs, ...more });
  return {
    ...scene,
    stacks: scene.aws.cloudFormation,
    gate,
    inputs,
    up,
    /** The message of an `up` that must fail. */
    failure: (more = {}): Promise<string> =>
      up(more).then(
        () => assert.fail("it succeeded"),
        (error: Error) => error.message,
      ),
  };
}
