import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { findProblems } from "../../../provider/core/validate";
import { objectReady } from "../../../provider/resources/object-ready";
import { type Sandbox, startSandbox } from "../../sandbox";
import { Driver } from "../../support/driver";
import { followKubectl } from "../../support/printed-commands";
import { objectAt, startUp } from "./support/objects";

let sandbox: Sandbox;
before(async () => {
  sandbox = await startSandbox();
  await subject("kind").define();
});
after(() => sandbox.stop());

function subject(name: string, args: object = {}, type = { apiVersion: "example.test/v1", kind: "Widget" }) {
  const target = { ...type, namespace: "default", name };
  const inputs = { kubeconfig: sandbox.kubernetes.adminKubeconfig, target, ...args };
  return { ...objectAt(sandbox.kubernetes, target), inputs, driver: new Driver(objectReady) };
}

const UP = { until: [{ path: ".status.phase", equals: "Up" }], values: { host: ".status.host" } };

describe("ObjectReady", { concurrency: true }, () => {
  test("waits for a late kind and a late object, and takes tests and values from one version", async () => {
    const it = subject("late", UP, { apiVersion: "late.test/v1", kind: "Gadget" });
    const up = startUp(it.driver, it.inputs);
    await up.says(/Gadget/);
    await it.define();
    await it.create();
    await it.setStatus({ phase: "Starting", host: "early.test" });
    await it.setStatus({ phase: "Up", host: null });
    await up.says(/\.status\.host matches nothing/);
    await it.setStatus({ host: "a.test" });
    assert.deepEqual((await up.result).values, { host: "a.test" });
    assert.deepEqual(it.driver.warnings, []);
  });

  test("fails on a version that lasts only a moment, with the object's message", async () => {
    const it = subject("brief", { ...UP, failWhen: [{ path: ".status.phase", equals: "Failed" }] });
    await it.create();
    const up = startUp(it.driver, it.inputs);
    await up.says(/matches nothing/);
    await it.setStatus({ phase: "Failed", message: "no capacity" });
    await it.setStatus({ phase: "Up", host: "a.test", message: null });
    await assert.rejects(up.result, /Widget default\/brief: failWhen holds: .* is "Failed" \(no capacity\)/);
  });

  test("a stall shows the test, the nearest parent, and the last warning of each reason on this object", async () => {
    const it = subject("stuck", { ...UP, stallTimeout: "2s" });
    await it.create();
    await it.addEvent("Warning", "Earlier", "of an object that is gone");
    await it.remove();
    await it.create();
    await it.setStatus({ phase: "Down", hostname: "a.test" });
    await it.addEvent("Warning", "NoQuota", "first try");
    await it.addEvent("Warning", "NoQuota", "second\ntry");
    await it.addEvent("Normal", "Noted", "nothing is wrong");
    const stalled = it.driver.up(it.inputs);
    assert.match(await followKubectl(sandbox, stalled), /Phase: +Down/);
    await assert.rejects(stalled, ({ message }: Error) => {
      assert.match(message, /no progress.*\.status\.phase is "Down", not "Up"/);
      assert.match(message, /\.status is \{hostname: "a.test", phase: "Down"\}; Event NoQuota: second try/);
      assert.doesNotMatch(message, /Earlier|first try|Noted/);
      return true;
    });
  });

  test("diffs only when a value has changed or a test no longer holds", async () => {
    const { driver, inputs, create, setStatus } = subject("steady", UP);
    const changes = async () => (await driver.preview(inputs)).changes.join();
    await create();
    await setStatus({ phase: "Up", host: "a.test" });
    await driver.up(inputs);
    await setStatus({ heartbeat: 1 });
    assert.equal((await driver.preview(inputs)).changed, false);
    await setStatus({ host: "b.test" });
    assert.match(await changes(), /host has changed from "a.test" to "b.test"/);
    await driver.refresh();
    assert.deepEqual(driver.state?.outputs?.values, { host: "a.test" });
    assert.deepEqual((await driver.up(inputs)).values, { host: "b.test" });
    assert.equal(await changes(), "");
    await setStatus({ phase: "Down" });
    assert.match(await changes(), /^wait for .*is "Down"/);
  });

  test("no plan, progress line, stall or error has a Secret's value, even if an Event quotes it", async () => {
    const [long, short, next] = ["Zq8-first-password", "Xv7q", "Zq9-other-password"] as const;
    const it = subject("login", { values: { all: ".data", pin: ".data.pin" } }, { apiVersion: "v1", kind: "Secret" });
    await it.create({ stringData: { password: long, pin: short }, metadata: { annotations: { applied: long } } });
    await it.addEvent("Warning", "Refused", `${long} and ${short} (${btoa(long)}) were refused`);
    const { driver, inputs } = it;
    assert.equal((await driver.up(inputs)).values.pin, short);
    const said: unknown[] = [];
    for (const more of [
      { until: [{ path: ".data.pasword" }, { path: ".metadata.annotations.x" }, { path: ".data.pin", equals: next }] },
      { failWhen: [{ path: "$..*" }] },
    ]) {
      const failing = { ...inputs, ...more, stallTimeout: "2s" };
      said.push(await driver.preview(failing), driver.warnings);
      await assert.rejects(driver.up(failing), ({ message }: Error) => said.push(message, driver.progress) > 0);
    }
    await it.patch({ stringData: { password: next } });
    said.push(await driver.preview(inputs), await driver.refresh());
    const text = JSON.stringify(said);
    for (const part of [/has the keys password, pin/, /Event Refused: \[secret\]/, /failWhen holds/, /all has changed/])
      assert.match(text, part);
    for (const value of [long, short, next]) assert.ok(!text.includes(value) && !text.includes(btoa(value)), text);
  });
});

test("every path that does not parse is refused, with its argument and its position", () => {
  const { inputs } = subject("bad", {
    until: [{ path: ".status.phase=Up" }],
    failWhen: [{ path: ".status[", equals: ["Failed"] }],
    values: { host: ".status..", fine: ".status.host" },
  });
  for (const secrecy of [[], "unmarked" as const]) {
    assert.deepEqual(
      findProblems(objectReady, inputs, secrecy).map(({ path, message }) => `${path} ${message.replace(/:.*/, "")}`),
      [
        "until[0].path is not valid JSONPath at character 14",
        "failWhen[0].path is not valid JSONPath at character 9",
        "failWhen[0].equals must be a string, a number or a boolean",
        "values.host is not valid JSONPath at character 10",
      ],
    );
  }
});
