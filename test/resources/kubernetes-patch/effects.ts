import assert from "node:assert/strict";
import { test } from "node:test";
import { startWebhook } from "../../sandbox/kubernetes/webhook";
import { corefile } from "./eks-defaults";
import { app, configMap, env, main, type World } from "./world";

export function effectCases(world: World): void {
  const { add, driver } = world;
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
}
