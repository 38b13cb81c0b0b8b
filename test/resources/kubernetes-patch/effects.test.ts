import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { startWebhook } from "../../sandbox/kubernetes/webhook";
import { until } from "../../support/until";
import { corefile } from "./support/eks-defaults";
import { app, clockWith, configMap, env, main, pod, useWorld } from "./support/setup";

const world = useWorld();
const { add, driver } = world;

const ADD = { atomicLists: "add" };
const tolerating = (...keys: string[]) => pod({ tolerations: keys.map((key) => ({ key, operator: "Exists" })) });

describe("taking effect", { concurrency: true }, () => {
  const hooked = (object: any, webhook: string) => ({
    ...object,
    metadata: { ...object.metadata, labels: { webhook } },
  });

  test("a field that the server or a webhook ignores fails, and one that is rewritten or left out does not", async (t) => {
    const webhook = await startWebhook(world.sandbox.kubernetes, "pin", ({ data }) => [
      { op: "add", path: "/data/pinned", value: "fixed" },
      { op: "add", path: "/data/loud", value: data.loud.toUpperCase() },
      ...(data.banned ? [{ op: "remove", path: "/data/banned" }] : []),
    ]);
    t.after(() => webhook.stop());
    const map = await add(hooked(configMap("ignoring", { loud: "a" }), "pin"));
    for (const body of [
      { data: { pinned: "ours", other: "1" } },
      { data: { banned: "1" } },
      { metadata: { generation: 7 } },
    ]) {
      await assert.rejects(
        driver().up(map.args(body)),
        /would have no effect on (data.pinned|data.banned|metadata.gen)/,
      );
    }
    await driver().up(map.args({ data: { loud: "a" } }));
    assert.equal(await map.writes(), 0);

    const web = await add(app("zeroes", {}, { minReadySeconds: 5 }));
    const patch = driver();
    await patch.up(web.args({ spec: { minReadySeconds: 0, paused: false, revisionHistoryLimit: null } }));
    assert.match(patch.warnings.join("\n"), /^spec.revisionHistoryLimit keeps its value[^\n]*$/);
    assert.equal((await web.get()).spec.minReadySeconds, undefined);
  });

  test("once a webhook that rewrote the patch is gone, a preview and an apply agree on whether to write", async (t) => {
    let mirrors = true;
    const path = "/spec/template/spec/containers/0/image";
    const webhook = await startWebhook(world.sandbox.kubernetes, "retired", ({ spec }) =>
      mirrors && spec.template.spec.containers[0].image === "app:2"
        ? [{ op: "replace", path, value: "mirror/app:2" }]
        : [],
    );
    t.after(() => webhook.stop());
    const web = await add(hooked(app("mirrored"), "retired"));
    const args = web.args(main({ image: "app:2" }));
    const patch = driver();
    await patch.up(args);
    mirrors = false;
    const previewThenUp = async (more: object) => {
      const { changes } = await patch.preview({ ...args, ...more });
      await patch.up({ ...args, ...more });
      return [changes.length, (await web.container()).image];
    };
    assert.deepEqual(await previewThenUp({ stallTimeout: "9m" }), [0, "mirror/app:2"]);
    assert.deepEqual(await previewThenUp({ triggers: "ask again" }), [1, "app:2"]);
  });

  test("a patch whose effect is that the object goes succeeds, and stays done", async () => {
    const held = async (name: string, ...finalizers: string[]) => {
      const map = await add({ ...configMap(name, {}), metadata: { name, finalizers } });
      await world.send("DELETE", map.path);
      return map;
    };
    const stuck = await held("stuck", "a.test/hold");
    const expiring = await add(configMap("expiring", {}));
    const byController = driver({ clock: clockWith(() => world.send("DELETE", expiring.path)) });
    for (const [patch, args] of [
      [driver(), stuck.args({ metadata: { finalizers: null } }, { stallTimeout: "3s" })],
      [byController, expiring.args({ metadata: { labels: { expired: "true" } } }, { stallTimeout: "3s" })],
    ] as const) {
      assert.equal((await patch.up(args)).applied, true);
      assert.equal((await patch.preview(args)).changed, false);
      assert.equal((await patch.up({ ...args, triggers: 1 })).applied, true);
      assert.match((await patch.preview({ ...args, patch: { data: { a: "1" } } })).changes.join(), /once it exists/);
      await patch.destroy();
    }

    // The server would refuse to put the finalizer back.
    const twice = await held("held-twice", "a.test/hold", "b.test/hold");
    const patch = driver();
    await patch.up(twice.args({ metadata: { finalizers: ["b.test/hold"] } }, { type: "merge" }));
    await patch.destroy();
    assert.deepEqual((await twice.get()).metadata.finalizers, ["b.test/hold"]);
  });

  test("an apply that may not dry-run yet waits for the permission, and writes only what the server has tried", async () => {
    const map = await add(configMap("late-rights", { a: "0" }));
    const patch = driver();
    const up = patch.up(map.args({ data: { a: "1" } }, await world.asReader()));
    await until("it is refused", async () => /cannot patch/.test(patch.progress.join()));
    const roles = "/apis/rbac.authorization.k8s.io/v1/namespaces/default";
    const metadata = { name: "late-rights" };
    const rules = [{ apiGroups: [""], resources: ["configmaps"], resourceNames: [metadata.name], verbs: ["patch"] }];
    await world.send("POST", `${roles}/roles`, { metadata, rules });
    const subjects = [{ kind: "ServiceAccount", name: "reader", namespace: "default" }];
    await world.send("POST", `${roles}/rolebindings`, { metadata, roleRef: { kind: "Role", ...metadata }, subjects });
    await up;
    assert.deepEqual([(await map.get()).data, await map.writes()], [{ a: "1" }, 1]);
    await patch.destroy();
    assert.deepEqual((await map.get()).data, { a: "0" });
  });

  test("destroy goes back to the value that someone else set last", async () => {
    const web = await add(app("upgraded"));
    const args = web.args(main({ image: "app:ours", env: env("N=ours") }));
    const patch = driver();
    await patch.up(args);
    await web.edit(main({ image: "app:9", env: env("N=theirs") }), "addon-manager");
    await patch.up(args);
    await patch.destroy();
    const { image, env: variables } = await web.container();
    assert.deepEqual([image, variables, patch.warnings], ["app:9", env("N=theirs"), []]);
  });

  test("destroy gives back what the server dropped elsewhere in the object", async () => {
    const spec = { type: "NodePort", ports: [{ port: 80, nodePort: 30080 }] };
    const service = await add({ apiVersion: "v1", kind: "Service", metadata: { name: "exposed" }, spec });
    const original = await service.content();
    const patch = driver();
    await patch.up(service.args({ spec: { type: "ClusterIP" } }));
    assert.equal((await service.get()).spec.ports[0].nodePort, undefined);
    await patch.destroy();
    assert.deepEqual([await service.content(), patch.warnings], [original, []]);
  });

  test("destroy removes what a webhook added with the patch, and names what a webhook will not give back", async (t) => {
    let insists = false;
    const webhook = await startWebhook(world.sandbox.kubernetes, "inject", ({ metadata }) => [
      ...(metadata.annotations?.inject ? [{ op: "add", path: "/data/injected", value: "yes" }] : []),
      ...(insists ? [{ op: "add", path: "/data/a", value: "1" }] : []),
    ]);
    t.after(() => webhook.stop());
    const map = await add(hooked(configMap("injected", { a: "0" }), "inject"));
    const patch = driver();
    await patch.up(map.args({ metadata: { annotations: { inject: "true" } }, data: { a: "1" } }));
    assert.deepEqual((await map.get()).data, { a: "1", injected: "yes" });
    insists = true;
    await patch.destroy();
    assert.deepEqual((await map.get()).data, { a: "1" });
    assert.match(patch.warnings.join("\n"), /^data\.a did not go back[^\n]*$/);
  });

  test("a changed Corefile is shown as a line diff", async () => {
    const lines = ["errors", "ready", "prometheus :9153", "forward . /etc/resolv.conf", "cache 30", "loop", "reload"];
    const map = await add(corefile(...lines));
    const { changes } = await driver().preview(map.args({ data: corefile(...lines.with(4, "cache 300")).data }));
    assert.match(changes.join(), /^~ data\.Corefile:\n.*\n +- +cache 30\n +\+ +cache 300\n/s);
    assert.doesNotMatch(changes.join(), /errors/);
  });

  test("a list of operations and a very large value get advice that works", async () => {
    const map = await add(configMap("large", { text: "a".repeat(900_000) }));
    const patch = driver();
    await assert.rejects(patch.up(map.args([{ op: "remove", path: "/data/text" }])), /not a list of RFC 6902.*becomes/);
    const body = { data: { text: "b".repeat(900_000) } };
    await assert.rejects(patch.up(map.args(body)), /too large to keep.*restoreOnDelete: false/);
    await patch.up(map.args(body, { restoreOnDelete: false }));
    assert.deepEqual([(await map.get()).data, await map.writes()], [body.data, 1]);
  });
});

describe("lists", { concurrency: true }, () => {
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

  test("removing one of the ports that share a number is refused, since the others would go too", async () => {
    const ports = ["UDP", "TCP"].map((protocol) => ({ containerPort: 53, protocol }));
    const dns = await add(app("two-ports", { ports }));
    for (const restoreOnDelete of [true, false]) {
      const args = dns.args(main({ ports: [{ ...ports[1], $patch: "delete" }] }), { restoreOnDelete });
      await assert.rejects(driver().up(args), /containerPort=53\] more than once.*removes them all/);
    }
    assert.equal(await dns.writes(), 0);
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
});
