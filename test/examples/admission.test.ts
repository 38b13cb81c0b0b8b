import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe, it, type TestContext } from "node:test";
import { type Kubernetes, REPOSITORY, type Sandbox, startSandbox } from "../sandbox";
import { PHASES, type Phase, startLateOperator } from "../sandbox/kubernetes/late-operator";
import { Workspace } from "../sandbox/terraform";
import { copyExample } from "./support/copy-example";

const ms = { unregistered: 1500, refusing: 1000, flapping: 1500, "new CA": 1000 };
const SCHEDULE = { ms, dropRate: 0.5, availableAfterMs: 0, seed: 1 };

// Both examples use the same names, so each has an API server of its own.
describe("one run installs a late operator, and creates its custom resource first time", { concurrency: 2 }, () => {
  let sandbox: Sandbox;
  before(async () => {
    sandbox = await startSandbox({ kubernetes: false });
  });
  after(() => sandbox.stop());

  async function assertFirstTime(t: TestContext, kubernetes: Kubernetes, run: () => Promise<unknown>): Promise<void> {
    const phases: Phase[] = [];
    const operator = await startLateOperator(kubernetes, {
      schedule: SCHEDULE,
      onPhase: (phase) => phases.push(phase),
    });
    t.after(operator.stop);
    await run();
    assert.deepEqual(phases, [...PHASES, "healthy"]);
    const { items } = (await kubernetes.admin.request("GET", operator.widgetsPath)).body;
    assert.deepEqual(
      items.map(({ metadata, spec }: any) => [metadata.name, spec]),
      [["first", { replicas: 3, size: "small" }]],
    );
    assert.ok(Date.parse(items[0].metadata.creationTimestamp) > operator.healthyAt);
  }

  it("under Pulumi", async (t) => {
    const kubernetes = await sandbox.startKubernetes();
    await sandbox.addCluster("main", { kubernetes });
    await sandbox.startPlugins();
    const project = copyExample(sandbox, "admission", { clusterName: "main", image: "widget-operator:1" });
    await assertFirstTime(t, kubernetes, () => project.up());
  });

  it("under OpenTofu, whose next plan is empty", async (t) => {
    const kubernetes = await sandbox.startKubernetes();
    const workspace = new Workspace(sandbox, "tofu")
      .write("main.tf", readFileSync(join(REPOSITORY, "examples/terraform-admission/main.tf"), "utf8"))
      .write("kubeconfig", kubernetes.adminKubeconfig)
      .write("terraform.tfvars", 'kubeconfig = "kubeconfig"\nimage = "widget-operator:1"\n');
    await workspace.run("init");
    await assertFirstTime(t, kubernetes, async () => {
      await workspace.run("apply");
      await workspace.run("plan", "-detailed-exitcode");
    });
  });
});
