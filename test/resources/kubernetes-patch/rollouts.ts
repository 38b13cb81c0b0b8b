import assert from "node:assert/strict";
import { test } from "node:test";
import type { Kubelet, PodFate } from "../../sandbox/kubernetes/kubelet";
import { app, main, until, type World } from "./world";

const WAIT = { waitForRollout: true };

export function rolloutCases({ add, driver }: World, kubelet: () => Kubelet): void {
  const fate = (name: string, given: PodFate) =>
    kubelet().decide(({ labels }) => (labels.app === name ? given : undefined));

  test("a patch that starts no rollout succeeds on a Deployment with no nodes", async () => {
    fate("nodeless", "hold");
    const web = await add(app("nodeless"));
    const labelled = web.args({ metadata: { labels: { team: "a" } }, spec: { revisionHistoryLimit: 3 } }, WAIT);
    assert.deepEqual(
      (await driver().preview(labelled)).details.map(({ action }) => action),
      ["add", "update"],
    );
    assert.equal((await driver().up(labelled)).applied, true);
    assert.equal((await driver({ owner: "other" }).up(web.args(main({ image: "app:1" }), WAIT))).applied, true);
  });

  test("it waits for its rollout until that has ended, with its state or without, and not afterwards", async () => {
    const web = await add(app("carried"));
    const release = fate("carried", "hold");
    const args = web.args(main({ image: "app:2" }), WAIT);
    const patch = driver();
    for (const each of [driver(), patch, patch]) {
      await assert.rejects(each.up({ ...args, stallTimeout: "2s" }), /no progress.*waiting for Deployment carried/);
    }
    release();
    await patch.up(args);

    fate("carried", "run");
    await until(async () => !(await web.get()).status.availableReplicas);
    assert.equal((await patch.preview(args)).changed, false);
    await patch.up({ ...args, triggers: 1 });
    await driver().up(args);
  });

  test("a heal that was killed during its rollout is finished by the next run", async () => {
    const web = await add(app("healed"));
    const args = web.args(main({ image: "app:2" }), WAIT);
    const patch = driver();
    await patch.up(args);
    const { state } = patch;
    fate("healed", "hold");
    await web.edit(main({ image: "app:2", args: ["new"] }));
    await web.edit(main({ image: "app:9" }));
    await assert.rejects(patch.up({ ...args, stallTimeout: "2s" }), /no progress/);
    patch.state = state;
    assert.deepEqual((await patch.preview(args)).changes, ["wait for the rollout"]);
  });

  test("a template that the pods of a paused workload do not get fails at once, and a label succeeds", async () => {
    const held = await add(app("held", {}, { paused: true }));
    await driver({ owner: "other" }).up(held.args({ metadata: { labels: { team: "a" } } }, WAIT));
    await assert.rejects(driver().up(held.args(main({ image: "app:2" }), WAIT)), /paused with work pending/);
  });
}
