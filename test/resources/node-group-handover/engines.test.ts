import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { REPOSITORY } from "../../sandbox";
import { Workspace } from "../../sandbox/terraform";
import { callingResource } from "../../support/remote-resource";
import { until } from "../../support/until";
import { useCluster } from "./support/setup";

const world = useCluster();

type Groups = Record<string, string>;

/** The groups are inert resources, so that all that is tested is the order in which the engine takes them. */
interface Engine {
  /** Declares one group for each key, named by its value. */
  apply(groups: Groups): { exited: Promise<{ code: number | null; output: string }>; kill(): Promise<unknown> };
  /** The groups that it has not deleted, including those that wait for that. */
  stored(): string[];
}

const live = () => world.cluster.nodegroups.map(({ nodegroupName }) => nodegroupName!);
/** The first program never has to wait, except for an endpoint that is down. */
const stallTimeoutOf = (groups: Groups) => (groups.a === "a1" ? "1s" : "10m");

async function startApply(engine: Engine, groups: Groups) {
  for (const name of Object.values(groups)) {
    if (!live().includes(name)) await world.nodes.addGroup(world.cluster, name, { size: 1 });
  }
  return engine.apply(groups);
}

/** Applies, and makes EKS follow the engine's state. Resolves to the output. */
async function expectApply(engine: Engine, groups: Groups, failure: RegExp | undefined, left: string[]) {
  const { code, output } = await (await startApply(engine, groups)).exited;
  assert.deepEqual([code !== 0, engine.stored().sort()], [failure !== undefined, left], output);
  if (failure) assert.match(output.replace(/\s+/g, " "), failure);
  for (const name of live()) if (!left.includes(name)) await world.nodes.deleteGroup(world.cluster, name);
  return output;
}

/**
 * A rename is killed once a pod has moved, and is reverted while the endpoint is down. Then the group is replaced and
 * renamed, and the handover is refused both times before it can work.
 */
async function changeGroups(engine: Engine, order: RegExp): Promise<void> {
  await expectApply(engine, { a: "a1" }, undefined, ["a1"]);
  const app = await world.nodes.addApp("web", { replicas: 2, budget: { maxUnavailable: 1 } });
  const release = world.nodes.kubelet.decide(({ fate }) => (fate === "ready" ? undefined : "hold"));
  const killed = await startApply(engine, { z: "z1" });
  await until("a pod has moved", () => world.groupsOf(app).includes("z1"));
  await killed.kill();
  release();
  world.cluster.fault = () => "reset";
  await expectApply(engine, { a: "a1" }, /z1 is not listed and may hold pods/, ["a1", "z1"]).finally(() =>
    Object.assign(world.cluster, { fault: undefined }),
  );

  const refused = /default\/web can never allow an eviction/;
  await app.setBudget({ maxUnavailable: 0 });
  await expectApply(engine, { a: "a2" }, refused, ["a1", "a2", "z1"]);
  await expectApply(engine, { b: "b1" }, refused, ["a1", "a2", "b1", "z1"]);
  await app.setBudget({ maxUnavailable: 1 });
  assert.match(await expectApply(engine, { b: "b2" }, undefined, ["b2"]), order);
  assert.deepEqual([world.groupsOf(app), app.fewestReady, world.nodes.killed], [["b2"], 1, []]);
}

test("Pulumi runs it between the new group's create and the old one's delete, also after failures", async () => {
  const project = world.sandbox.project().write(`
    const { NodeGroupHandover } = require("eks-converge");
    const Group = ${callingResource};
    const nodeGroups = Object.entries(JSON.parse(process.env.GROUPS)).map(
      ([key, givenId]) => new Group(key, { givenId }, { replaceOnChanges: ["givenId"] }).id,
    );
    new NodeGroupHandover("main", { clusterName: "main", nodeGroups, stallTimeout: process.env.STALL });`);
  const engine: Engine = {
    apply(groups) {
      // With this flag the engine would by itself delete the old group in the run that fails.
      const flags = groups.a === "a2" ? ["--continue-on-error"] : [];
      return project.start("up", ...flags, { GROUPS: JSON.stringify(groups), STALL: stallTimeoutOf(groups) });
    },
    stored: () => project.resources().flatMap(({ outputs }) => outputs?.givenId ?? []),
  };
  await changeGroups(engine, /^(?:(?! deleting).)* b created replacement(?:(?! deleting).)* main updated.* deleting/s);
});

const MODULE = readFileSync(join(REPOSITORY, "components/terraform/after-cluster/main.tf"), "utf8");
const [HANDED_OVER] = /^resource "terraform_data" "handed_over" \{.*?^\}/ms.exec(MODULE)!;

// OpenTofu orders them in the same way, and takes as long again. `ALSO_TOFU=1` adds it.
for (const program of ["terraform", ...(process.env.ALSO_TOFU ? (["tofu"] as const) : [])] as const) {
  test(`${program} does too, with create_before_destroy, even for a group whose block has been removed`, async () => {
    const workspace = new Workspace(world.sandbox, program).configure("");
    await workspace.run("init");
    // Each group has a block of its own, so a rename removes a block.
    const configuration = (groups: Groups) => {
      const [[key, name] = []] = Object.entries(groups);
      return `
        resource "terraform_data" "${key}" {
          input            = "${name}"
          triggers_replace = "${name}"
          lifecycle { create_before_destroy = true }
        }
        resource "eksconverge_node_group_handover" "this" {
          count         = 1
          cluster_name  = "main"
          node_groups   = [terraform_data.${key}.output]
          stall_timeout = "${stallTimeoutOf(groups)}"
        }
        ${HANDED_OVER}`;
    };
    const engine: Engine = {
      apply(groups) {
        const child = workspace.configure(configuration(groups)).start("apply");
        return { exited: child.exited, kill: () => child.stop() };
      },
      stored: () =>
        workspace
          .state()
          .resources.flatMap(({ name, instances }: any) => (name === "handed_over" ? [] : instances))
          .flatMap(({ attributes }: any) => attributes.output?.value ?? []),
    };
    await changeGroups(
      engine,
      /^(?:(?!Destroying).)*Creation complete(?:(?!Destroying).)*Modifications complete.*Destroying/s,
    );
  });
}
