import assert from "node:assert/strict";
import { test } from "node:test";
import * as fc from "fast-check";
import { disputeRefusals, sharedOwnerWarnings } from "../../provider/core/claim-messages";
import { type Claim, settleClaims } from "../../provider/core/claims";

/** `"team/1 a=x"` is the claim of instance 1 of the owner "team" on the key a, with the value x. */
function claims(...texts: string[]): Claim[] {
  return texts.map((text) => {
    const [owner = "", instance = "", key = "", value = ""] = text.split(/[/ =]/);
    return { owner, instance, key, value };
  });
}

const declared = (values: Record<string, string>) =>
  Object.entries(values).map(([key, value]) => ({ key, value, subject: key }));
const create = (instance: string) => ({ owner: "team", instance, creating: true });
const update = (instance: string) => ({ owner: "team", instance, creating: false });

test("a create takes over its owner's claims on what it declares, and removes nothing", () => {
  const result = settleClaims(claims("team/1 a=x", "team/1 b=x"), create("2"), declared({ a: "y" }), []);
  assert.deepEqual(result.claims, claims("team/2 a=y", "team/1 b=x"));
  assert.deepEqual([result.released, result.disputes], [[], []]);
  assert.deepEqual(result.otherInstances, claims("team/1 b=x"));
});

test("an update shares with another instance of its owner, or disputes, and takes nothing", () => {
  const held = claims("team/2 a=x", "team/1 b=x");
  const alike = settleClaims(held, update("1"), declared({ a: "x" }), []);
  assert.deepEqual([alike.claims, alike.released], [claims("team/2 a=x", "team/1 a=x"), ["b"]]);
  const { disputes } = settleClaims(held, update("1"), declared({ a: "y" }), []);
  assert.match(disputeRefusals(update("1"), disputes, [])[0]!.message, /same owner.*an owner of its own/s);
});

test("what several owners declare alike is released by the last of them", () => {
  const first = settleClaims(claims("team/1 a=x", "ops/9 a=x"), update("1"), [], []);
  assert.deepEqual([first.released, first.leftToOthers], [[], ["a"]]);
  assert.deepEqual(settleClaims(first.claims, { ...update("9"), owner: "ops" }, [], []).released, ["a"]);
});

test("a dispute prints the takeOverFrom that settles it, which takes only what is declared", () => {
  const held = claims("ops/9 a=x", "ops/9 b=x");
  const { disputes } = settleClaims(held, create("1"), declared({ a: "y" }), ["old"]);
  assert.match(disputeRefusals(create("1"), disputes, ["old"])[0]!.message, /takeOverFrom: \["old", "ops"\]$/);
  const taken = settleClaims(held, create("1"), declared({ a: "y" }), ["old", "ops"]);
  assert.deepEqual([taken.claims, taken.disputes], [claims("team/1 a=y", "ops/9 b=x"), []]);
});

test("the shared-owner warning's advice releases a lost state's claims, though not in a create", () => {
  assert.match(sharedOwnerWarnings(update("2"), ["b"])[0]!, /claims b\..*takeOverFrom: \["team"\]$/s);
  assert.deepEqual(settleClaims(claims("team/1 b=x"), create("2"), [], ["team"]).released, []);
  assert.deepEqual(settleClaims(claims("team/1 b=x"), update("2"), [], ["team"]).released, ["b"]);
});

test("a host without state speaks for all its owner's instances, and keeps the recorded ones", () => {
  const stateless = { owner: "team", instance: undefined, creating: true };
  const result = settleClaims(claims("team/1 a=x", "team/2 b=x"), stateless, declared({ a: "x" }), []);
  assert.deepEqual([result.claims, result.released], [claims("team/1 a=x"), ["b"]]);
});

test("settling twice changes nothing, and never touches another's claim on something undeclared", () => {
  const key = fc.constantFrom("a", "b", "c");
  const value = fc.constantFrom("x", "y");
  const holder = fc.constantFrom("team/1", "team/2", "ops/3", "dev/4");
  const held = fc.uniqueArray(fc.tuple(holder, key, value), { selector: ([who, what]) => who + what });
  const property = fc.property(
    held,
    fc.dictionary(key, value),
    fc.boolean(),
    fc.subarray(["ops"]),
    (rows, wanted, creating, from) => {
      const before = claims(...rows.map(([who, what, as]) => `${who} ${what}=${as}`));
      const claimant = { ...update("1"), creating };
      const once = settleClaims(before, claimant, declared(wanted), from);
      const twice = settleClaims(once.claims, claimant, declared(wanted), from);
      assert.deepEqual([twice.claims, twice.released], [once.claims, []]);
      for (const claim of before.filter(({ instance, key }) => instance !== "1" && !(key in wanted))) {
        assert.ok(once.claims.includes(claim));
        assert.ok(!once.released.includes(claim.key));
      }
    },
  );
  fc.assert(property, { seed: 12, numRuns: 500 });
});
