import assert from "node:assert/strict";
import { type Project, type Sandbox, startSandbox } from "../sandbox";
import { metered } from "./overhead-meter";
import { type Figure, percentile } from "./report";

const IDLE = `
  const pulumi = require("@pulumi/pulumi");
  const provider = { create: async (inputs) => ({ id: "idle", outs: inputs }), diff: async () => ({ changes: false }) };
  class Mapping extends pulumi.dynamic.Resource {
    constructor(name, args) { super(provider, name, args); }
  }
`;
const OURS = `const { AwsAuthMapping: Mapping } = require("eks-converge");`;

const program = (prelude: string, count: number) => `${prelude}
  for (let at = 0; at < ${count}; at++) {
    const roleArn = "arn:aws:iam::111122223333:role/team-${count}-" + at;
    new Mapping("team-" + at, { clusterName: "main", roleMappings: [{ roleArn, username: "team", groups: ["view"] }] });
  }
`;

/** What a preview with nothing to do costs, beside as many dynamic resources that do nothing. */
export async function measure(): Promise<Figure[]> {
  const sandbox = await startSandbox();
  try {
    await sandbox.addCluster("main");
    return [...(await compare(sandbox, 1, 5, 1.3)), ...(await compare(sandbox, 200, 3, 1.5))];
  } finally {
    await sandbox.stop();
  }
}

async function compare(sandbox: Sandbox, count: number, rounds: number, atMost: number): Promise<Figure[]> {
  const ours = sandbox.project({ name: `ours-${count}` }).write(program(OURS, count));
  const idle = sandbox.project({ name: `idle-${count}` }).write(program(IDLE, count));
  // Otherwise most of the set-up goes on rewriting the state file after each resource.
  const quickly = { PULUMI_SKIP_CHECKPOINTS: "true", PULUMI_EXPERIMENTAL: "true" };
  await Promise.all([ours.up(quickly), idle.up(quickly)]);

  async function preview(project: Project) {
    const run = await metered(sandbox, (env) => project.preview(env));
    assert.deepEqual(run.result.changes, { same: count + 1 }, run.result.output);
    assert.doesNotMatch(run.result.output, /Could not observe/);
    return run;
  }

  // They take turns, so that a busy moment falls on both alike.
  const runs = [];
  for (let round = 0; round < rounds; round++) runs.push({ ours: await preview(ours), idle: await preview(idle) });
  const median = (values: number[]) => percentile(values, 0.5);
  const seconds = median(runs.map((run) => run.ours.seconds));
  const idleSeconds = median(runs.map((run) => run.idle.seconds));
  // Round by round, because the machine's load drifts between rounds.
  const ratio = median(runs.map((run) => run.ours.seconds / run.idle.seconds));
  const calls = Math.max(...runs.map((run) => run.ours.calls.length));
  const megabytes = Math.max(...runs.map((run) => run.ours.megabytes));
  return [
    { what: `No-op preview of ${count}, median of ${rounds}`, value: seconds, unit: "s" },
    { what: "As many dynamic resources that do nothing", value: idleSeconds, unit: "s" },
    { what: "The first over the second, median of the rounds", value: ratio, atMost },
    { what: "AWS calls, at most", value: calls, atMost: 20 },
    { what: "Peak memory of the provider", value: megabytes, unit: "MB", atMost: 250 },
  ];
}
