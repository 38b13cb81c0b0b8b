import assert from "node:assert/strict";
import { after, before, describe, it } from "node:test";
import { resources } from "../../provider/resources";
import { SimulatedClock } from "../support/simulated-clock";
import { Trial } from "./support/check";
import { converging } from "./support/checks-converging";
import { identity } from "./support/checks-identity";
import { ownership } from "./support/checks-ownership";
import { previewing } from "./support/checks-preview";
import { stepping } from "./support/checks-steps";
import { waiting } from "./support/checks-waiting";
import { titleOf } from "./support/row";
import { startWorld, type World } from "./support/setup";
import { TABLE } from "./support/table";

const CHECKS = [...converging, ...previewing, ...stepping, ...waiting, ...identity, ...ownership];

const clock = new SimulatedClock();
let world: World;

before(async () => {
  world = await startWorld(clock);
  world.sandbox.applyEnv();
});
after(() => world?.stop());

it("every resource has a row, with the parts that its arguments call for", () => {
  for (const resource of resources) {
    const rows = TABLE.filter((row) => row.resource === resource && !row.onlyRules);
    assert.ok(rows.length > 0, `${resource.kind} needs a row in test/rules/support/table.ts`);
    if (!("owner" in resource.args.shape)) continue;
    for (const row of rows) assert.ok(row.ownership && row.destroy, `${titleOf(row)} needs ownership and destroy`);
  }
});

for (const row of TABLE) {
  describe(titleOf(row), () => {
    for (const { rule, says, appliesTo = () => true, run } of CHECKS) {
      if (!appliesTo(row) || row.onlyRules?.includes(rule) === false) continue;
      it(`rule ${rule}: ${says}`, { timeout: 300_000 }, async () => run(await Trial.start(world, clock, row)));
    }
  });
}
