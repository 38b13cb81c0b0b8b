import assert from "node:assert/strict";
import { test } from "node:test";
import { app, env, main, pod, type World } from "./world";

const ADD = { atomicLists: "add" };
const tolerating = (...keys: string[]) => pod({ tolerations: keys.map((key) => ({ key, operator: "Exists" })) });

export function listCases(world: World): void {
  const { add, driver } = world;
  async function tolerant(name: string, ...keys: string[]) {
    const web = await add(app(name));
    if (keys.length > 0) await web.edit(tolerating(...keys));
    const tolerated = async () => (await web.get()).spec.template.spec.tolerations?.map(({ key }: any) => key);
    return { ...web, tolerated };
  }

  test("replacing an atomic list warns if it drops someone's items, and not if it drops its own", async () => {
    const web = await tolerant("replaced", "theirs", "kept");
    const patch = driver();
    await patch.preview(web.args(tolerating("kept", "ours")));
    assert.match(patch.warnings.join(), /tolerations whole, so the patch drops 1 item.*atomicLists: "add"/);
    await patch.up(web.args(tolerating("kept", "ours")));
    await patch.up(web.args(tolerating("kept", "next")));
    assert.deepEqual(patch.warnings, []);
    await patch.up(web.args(tolerating("next"), ADD));
    assert.deepEqual(await web.tolerated(), ["theirs", "kept", "next"]);
    await patch.destroy();
    assert.deepEqual(await web.tolerated(), ["theirs", "kept"]);
  });

  test("adding to an atomic list adds the missing items, and later removes only those", async () => {
    const web = await tolerant("added", "theirs", "found");
    const [a, b] = [driver({ owner: "a" }), driver({ owner: "b" })];
    const first = web.args(tolerating("found", "a", "dropped", "shared"), ADD);
    await a.up(first);
    await b.up(web.args(tolerating("b", "shared"), ADD));
    await web.edit(tolerating("later", ...(await web.tolerated())));
    assert.deepEqual([(await a.preview(first)).changed, a.warnings], [false, []]);
    await assert.rejects(driver({ owner: "c" }).up(web.args(tolerating("c"))), /"c" and "a", "b" disagree/);

    await a.up(web.args(tolerating("found", "a", "shared"), ADD));
    assert.deepEqual(await web.tolerated(), ["later", "theirs", "found", "a", "shared", "b"]);
    await a.destroy();
    assert.deepEqual(await web.tolerated(), ["later", "theirs", "found", "shared", "b"]);
    await b.destroy();
    assert.deepEqual(await web.tolerated(), ["later", "theirs", "found"]);
  });

  test("an item is added though a wider one is there, and strings are items too", async () => {
    const web = await tolerant("narrow", "theirs");
    const original = await web.content();
    const patch = driver();
    const body = pod({ tolerations: [{ operator: "Exists" }], containers: [{ name: "main", args: ["--fast"] }] });
    await patch.up(web.args(body, ADD));
    assert.deepEqual([await web.tolerated(), (await web.container()).args], [["theirs", undefined], ["--fast"]]);
    await patch.destroy();
    assert.deepEqual(await web.content(), original);
  });

  test("an item that the server fills in is added once, also as a reader sees it", async () => {
    const spec = { podSelector: {}, ingress: [{ ports: [{ port: 80 }] }] };
    const manifest = { apiVersion: "networking.k8s.io/v1", kind: "NetworkPolicy", metadata: { name: "ports" }, spec };
    const policy = await add(manifest);
    const original = await policy.content();
    const args = policy.args({ spec: { ingress: [{ ports: [{ port: 443 }] }, { ports: [{ port: 80 }] }] } }, ADD);
    const patch = driver();
    await patch.up(args);
    await patch.up(args);
    assert.deepEqual([(await policy.get()).spec.ingress.length, await policy.writes()], [2, 1]);
    const reader = driver();
    reader.state = { ...patch.state!, inputs: { ...args, ...(await world.asReader()) } };
    const { changes, observed } = await reader.preview(reader.state.inputs);
    assert.deepEqual([changes, observed], [[], true]);
    await patch.destroy();
    assert.deepEqual(await policy.content(), original);
  });

  test("a repeated variable is refused, and the advice works", async () => {
    const web = await add(app("repeated", { env: env("W=1", "W=2", "Z=1") }));
    const original = await web.content();
    const patch = driver();
    for (const value of ["W=9", "W=1"]) {
      await assert.rejects(patch.up(web.args(main({ env: env(value) }))), /env\[name=W\] more than once/);
    }
    assert.equal(await web.writes(), 0);
    await patch.up(web.args(main({ env: [{ $patch: "replace" }, ...env("W=9", "Z=1")] })));
    assert.deepEqual((await web.container()).env, env("W=9", "Z=1"));
    await patch.destroy();
    assert.deepEqual(await web.content(), original);
  });
}
