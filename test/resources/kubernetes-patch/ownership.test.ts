import assert from "node:assert/strict";
import { describe, test } from "node:test";
import type { Values } from "../../../provider/core/values";
import { startSandbox } from "../../sandbox";
import { inNamespace, kubeconfig } from "../../sandbox/kubernetes/kubeconfig";
import type { Driver } from "../../support/driver";
import { gp2 } from "./support/eks-defaults";
import { app, configMap, env, LEDGER, main, useWorld } from "./support/setup";

const world = useWorld();
const { add, driver } = world;

describe("ownership", { concurrency: true }, () => {
  const loseAnnotation = { metadata: { annotations: { [LEDGER]: null } } };

  test("patches that come to share an owner keep their fields, and warn of each other", async () => {
    const map = await add(configMap("one-owner", { a: "0", b: "0" }));
    const [first, second] = [driver(), driver()];
    const [a, b] = [map.args({ data: { a: "1" } }), map.args({ data: { b: "1" } })];
    await first.up(a);
    await second.up(b);
    assert.match(second.warnings.join(), /same owner, "test", claims data\.a.*takeOverFrom: \["test"\]/s);
    assert.equal((await first.preview(a)).changed, false);
    assert.match(first.warnings.join(), /same owner, "test", claims data\.b/);
    await assert.rejects(
      first.up(map.args({ data: { a: "1", b: "2" } })),
      /same owner, "test", disagrees about data\.b/,
    );
    await first.destroy();
    assert.deepEqual((await map.get()).data, { a: "0", b: "1" });

    const afterLostState = driver();
    await afterLostState.up(a);
    await afterLostState.up({ ...a, takeOverFrom: ["test"] });
    assert.deepEqual((await map.get()).data, { a: "1", b: "0" });
  });

  test("a destroy's plan names what is restored and what is left, and is what it does", async () => {
    const map = await add(configMap("planned", { a: "0", shared: "0" }));
    const patch = driver();
    await patch.up(map.args({ data: { a: "1", added: "1", shared: "1" } }));
    await driver({ owner: "other" }).up(map.args({ data: { shared: "1" } }));
    const { changes, details } = await patch.previewDestroy();
    assert.deepEqual(changes, [
      'restore data.a: "1" becomes "0"',
      'restore data.added: "1" becomes unset',
      "= leave data.shared, which another owner declares too",
    ]);
    assert.deepEqual([details[0]?.action, details[0]?.before, details[0]?.after], ["restore", "1", "0"]);
    await patch.destroy();
    assert.deepEqual([patch.announced, (await map.get()).data], [changes, { a: "0", shared: "1" }]);
  });

  test("a claim that is rebuilt from state undoes nothing that another owner declares, and says so", async () => {
    const endings: Record<string, (a: Driver, args: (...pairs: string[]) => Values) => Promise<unknown>> = {
      destroyed: (a) => a.destroy(),
      dropped: (a, args) => a.up(args("C=2")),
      "recorded-again": (a, args) => a.up(args("A=2", "B=2")).then(() => a.destroy()),
      replaced: async (a, args) => {
        await driver({ owner: "a" }).up(args("A=2", "B=2"));
        await a.destroy();
      },
    };
    for (const [name, end] of Object.entries(endings)) {
      const web = await add(app(`lost-${name}`, { env: env("A=1") }));
      const args = (...pairs: string[]) => web.args(main({ env: env(...pairs) }));
      const [a, b] = [driver({ owner: "a" }), driver({ owner: "b" })];
      for (const each of [a, b]) await each.up(args("A=2", "B=2"));
      await web.edit(loseAnnotation);
      await end(a, args);
      assert.deepEqual(
        (await web.container()).env.filter((each: any) => each.name !== "C"),
        env("A=2", "B=2"),
        name,
      );
      assert.match(
        a.warnings.join("\n"),
        /name=A\]\.value is left.*was lost.*it was "1"\.\n.*name=B.*it was unset/,
        name,
      );
    }
  });

  test("the state stands in for a lost annotation once no other owner can declare the field", async () => {
    const web = await add(app("forgetful", { env: env("A=1") }));
    const original = await web.content();
    const patch = driver();
    const args = (...pairs: string[]) => web.args(main({ env: env(...pairs) }));
    await patch.up(args("A=2", "B=2", "C=2"));
    await web.edit(loseAnnotation);
    await patch.up(args("A=2", "B=2", "C=2"));
    assert.match(patch.warnings.join(), /was lost.*not be restored.*takeOverFrom: \["test"\]/);
    await patch.up({ ...args("A=2", "B=2"), takeOverFrom: ["test"] });
    assert.deepEqual([(await web.container()).env, patch.warnings], [env("A=2", "B=2"), []]);

    await web.edit(loseAnnotation);
    await patch.up(args("A=3", "B=3"));
    await patch.destroy();
    assert.deepEqual([await web.content(), patch.warnings], [original, []]);
  });

  test("a missing namespace is refused if the context names another, and giving it replaces nothing", async () => {
    const map = await add(configMap("ambiguous", { a: "0" }));
    const kubeconfig = inNamespace(world.sandbox.kubernetes.adminKubeconfig, "staging");
    const args = map.args({ data: { a: "1" } }, { clusterName: undefined, kubeconfig });
    const patch = driver();
    const refusal = /target\.namespace:? is required.*ambiguous.*"default".*"staging"/;
    await assert.rejects(patch.preview(args), refusal);
    await assert.rejects(patch.up(args), refusal);
    assert.deepEqual((await map.get()).data, { a: "0" });

    const storage = await add({ ...gp2, metadata: { name: "no-namespace" } });
    await driver().up(storage.args({ metadata: { labels: { a: "1" } } }, { clusterName: undefined, kubeconfig }));
    await patch.up({ ...args, kubeconfig: inNamespace(kubeconfig, "default") });

    // This is the state that an earlier release stored.
    const stored = { ...patch.state!, inputs: args };
    patch.state = stored;
    assert.match((await patch.refresh()).drift.join(), refusal);
    assert.match((await patch.preview(args)).refusals.join(), refusal);
    await assert.rejects(patch.up(args), refusal);
    const explicit = (namespace: string) => ({ ...args, target: { ...args.target, namespace } });
    assert.deepEqual((await patch.preview(explicit("staging"))).replaces, ["target"]);
    const { replaces, changes } = await patch.preview(explicit("default"));
    const patched = await map.get();
    await patch.up(explicit("default"));
    assert.deepEqual([replaces, changes, await map.get()], [[], [], patched]);
    patch.state = stored;
    await patch.destroy();
    assert.deepEqual((await map.get()).data, { a: "0" });
  });

  test("a lost annotation that the state cannot stand in for is a warning, and no diff", async () => {
    const map = await add(configMap("unproven", { a: "0" }));
    const args = map.args({ data: { a: "1" } });
    const patch = driver();
    await patch.up(args);
    patch.state = { ...patch.state!, memory: { settled: (patch.state!.memory as any).settled } };
    assert.equal((await patch.preview(args)).changed, false);
    await map.edit(loseAnnotation);
    assert.equal((await patch.preview(args)).changed, false);
    await patch.destroy();
    assert.match(patch.warnings.join(), /No earlier value is recorded for data\.a.*was lost/);
    assert.deepEqual((await map.get()).data, { a: "1" });
  });

  test("another cluster is a replacement, and new credentials or a new address for the same one are not", async (t) => {
    const other = await startSandbox();
    t.after(() => other.stop());
    const object = configMap("travelling", { a: "0" });
    const map = await add(object);
    await other.kubernetes.admin.request("POST", "/api/v1/namespaces/default/configmaps", object);
    const { kubernetes } = world.sandbox;
    const [here, there] = [kubernetes, other.kubernetes].map(({ adminKubeconfig }) => JSON.parse(adminKubeconfig));
    const both = {
      ...here,
      clusters: [here.clusters[0], { ...there.clusters[0], name: "there" }],
      users: [here.users[0], { ...there.users[0], name: "there" }],
      contexts: [here.contexts[0], { name: "there", context: { cluster: "there", user: "there" } }],
    };
    const args = (more: object) =>
      map.args({ data: { a: "1" } }, { clusterName: undefined, kubeconfig: both, ...more });
    const patch = driver();
    await patch.up(args({}));

    const { token } = here.users[0].user;
    const { port } = await kubernetes.startBalancer();
    const replaces = async (more: object) => (await patch.preview(args(more))).replaces;
    assert.deepEqual(await replaces({ kubeconfig: (await world.asReader()).kubeconfig }), []);
    const tunnelled = kubeconfig({ server: `https://127.0.0.1:${port}`, ca: kubernetes.ca, token });
    assert.deepEqual(await replaces({ kubeconfig: tunnelled }), []);
    assert.deepEqual(await replaces({ kubeconfig: there }), ["kubeconfig"]);
    assert.deepEqual(await replaces({ context: "there" }), ["context"]);
    await assert.rejects(patch.up(args({ context: "there" })), /"context" now leads to another cluster/);

    await driver().up(args({ context: "there" }));
    await patch.destroy();
    const moved = await other.kubernetes.admin.request("GET", map.path);
    assert.deepEqual([(await map.get()).data, moved.body.data], [{ a: "0" }, { a: "1" }]);
  });
});
