/** Each cause is put to `doctor` and to a resource that it stalls, and each command in a fix is run as printed. */
import assert from "node:assert/strict";
import { join } from "node:path";
import { after, before } from "node:test";
import type { Clock } from "../../../provider/core/clock";
import { UserError } from "../../../provider/core/errors";
import type { Resource } from "../../../provider/core/resource";
import type { Values } from "../../../provider/core/values";
import type { Layer } from "../../../provider/doctor/report";
import { eksClusterReady } from "../../../provider/resources/eks-cluster-ready";
import { send } from "../../permissions/support/rbac";
import { type Environment, type Sandbox, type SandboxOptions, startSandbox } from "../../sandbox";
import { linkCli } from "../../sandbox/environment";
import { Driver } from "../../support/driver";
import { pasteInto } from "../../support/printed-commands";
import { reuseAwsTokens } from "../../support/reused-tokens";
import { SimulatedClock } from "../../support/simulated-clock";
import { until } from "../../support/until";
import { assertNamesOnly, type CauseName } from "./causes";
import { diagnoseOn, problemsOf } from "./diagnose";

export let sandbox: Sandbox;
let count = 0;

/** Starts the file's sandbox, which has the cluster "main" unless it is without Kubernetes. */
export function useSandbox(options: SandboxOptions = {}): void {
  before(async () => {
    sandbox = await startSandbox(options);
    if (options.kubernetes !== false) await sandbox.addCluster("main", { authenticationMode: "API" });
    linkCli(join(sandbox.directory, "bin"));
    reuseAwsTokens(sandbox);
    sandbox.applyEnv();
  });
  after(() => sandbox.stop());
}

export const MAIN = { clusterName: "main" };
export const as = (roleArn: string) => ({ assumeRoles: [{ roleArn }] });
export const admin = (method: string, path: string, body?: unknown) => send(sandbox.kubernetes, method, path, body);
export const says = (path: string, pattern: RegExp) =>
  until(`${path} says ${pattern}`, async () =>
    pattern.test(JSON.stringify(await sandbox.kubernetes.admin.request("GET", path))),
  );
export const addCluster = (options: Parameters<Sandbox["addCluster"]>[1] = {}) =>
  sandbox.addCluster(`c${++count}`, options);

/** Checks that only this layer has a problem, and that this names only this cause. Returns its text and its fix. */
export async function doctorFinds(
  layer: Layer,
  cause: CauseName,
  inputs: Values = MAIN,
  clock: Clock = new SimulatedClock(),
) {
  const report = await diagnoseOn(clock, inputs);
  const troubled = report.layers.filter(({ problems }) => problems.length > 0);
  const text = troubled.map(problemsOf).join("\n");
  assert.deepEqual([report.ok, troubled.map((each) => each.layer)], [false, [layer]], JSON.stringify(report.layers));
  assertNamesOnly(text, cause);
  return { text, fix: report[layer].problems.at(-1)!.fix };
}

export async function doctorFindsNothing(inputs: Values = MAIN) {
  const report = await diagnoseOn(new SimulatedClock(), inputs);
  assert.deepEqual([report.ok, report.layers.flatMap(({ problems }) => problems)], [true, []]);
  return report;
}

export async function stallOf(resource: Resource, inputs: Values, clock = new SimulatedClock()): Promise<string> {
  const error = await new Driver(resource, { clock }).up({ stallTimeout: "1s", ...inputs }).catch((thrown) => thrown);
  assert.ok(error instanceof UserError, `it should have failed, and gave ${error?.stack ?? "outputs"}`);
  return error.message;
}

/** Both name only this cause, and the resource's error holds the fix that `doctor` gives. */
export async function bothFind(
  layer: Layer,
  cause: CauseName,
  inputs: Values,
  resource: Resource = eksClusterReady,
  more: Values = {},
) {
  const found = await doctorFinds(layer, cause, inputs);
  const stall = await stallOf(resource, { ...inputs, ...more });
  assertNamesOnly(stall, cause);
  assert.ok(stall.includes(found.fix), `${stall}\nlacks\n${found.fix}`);
  return found;
}

export const paste = (command: string, env: Environment = {}) => pasteInto(sandbox, command, env);
