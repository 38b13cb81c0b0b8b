import assert from "node:assert/strict";
import { afterEach, beforeEach, it } from "node:test";
import { commandLine } from "../../cli/support/command-line";
import { grant } from "../../permissions/support/rbac";
import * as k from "../../sandbox/kubernetes/controller-objects";
import { pathOf } from "../../sandbox/kubernetes/controllers";
import {
  application,
  applicationSet,
  fluxPart,
  GITOPS_KINDS,
  GitOps,
  helmRelease,
  kustomization,
} from "../../sandbox/kubernetes/gitops";
import { followKubectl } from "../../support/printed-commands";
import { deployWithGitOps, UNTOUCHED } from "../../teardown/support/gitops-cluster";
import { runningCluster } from "../../teardown/support/running-cluster";
import { add, cluster, controllers, drain, driver, MAIN, sandbox, setUpDrain, writes } from "./support/setup";

const ANNOTATION = "eks-converge/suspension";
let gitOps: GitOps;

setUpDrain(GITOPS_KINDS);
beforeEach(() => {
  gitOps = new GitOps(sandbox.kubernetes.admin, controllers);
  gitOps.serve(cluster);
});
afterEach(() => gitOps.reset());

const patch = (object: k.Manifest, body: object) => sandbox.kubernetes.admin.request("PATCH", pathOf(object), body);
const read = async (object: k.Manifest) => (await sandbox.kubernetes.admin.request("GET", pathOf(object))).body;

/** Destroys until it is killed just before that write. Resolves to whether it got so far. */
async function killBefore(write: number): Promise<boolean> {
  let asked = 0;
  driver.onWrite = () => ++asked >= write && driver.kill();
  await driver.destroy().catch((error) => assert.match(error.message, /killed/));
  driver.onWrite = undefined;
  return driver.state !== undefined;
}

it("killed after each write, it goes on where it was, parents first, and nothing comes back", async () => {
  const roots = await deployWithGitOps(gitOps, controllers, runningCluster(sandbox, cluster));
  const before = await gitOps.declared();
  await driver.up(MAIN);
  const { changes } = await driver.previewDestroy();
  assert.deepEqual(changes.slice(0, 8), [
    "suspend Application default/root",
    "suspend Kustomization default/flux-system",
    "suspend ApplicationSet default/shops, for its Applications in this cluster",
    "suspend Application default/addons",
    "suspend Kustomization default/apps",
    "suspend Application default/shop",
    "suspend HelmRelease default/tcp",
    "delete GlobalAccelerator default/global",
  ]);
  while (await killBefore(2));
  // The two nested Flux objects are suspended and then deleted.
  assert.deepEqual([writes.length, new Set(writes).size], [changes.length, changes.length - 2]);

  await gitOps.settle();
  assert.deepEqual([gitOps.healed, await controllers.remaining()], [[], ["ConfigMap aws-load-balancer-controller"]]);
  const after = await gitOps.declared();
  for (const name of UNTOUCHED) assert.deepEqual(after[name], before[name]);
  await gitOps.uninstall(roots);
});

it("killed after any write, an apply puts back exactly what was there, and is then no diff", async () => {
  const theirs = { ignoreApplicationDifferences: [{ jsonPointers: ["/spec/source"] }] };
  const set = applicationSet("set", [application("shop", [k.ingress("shop")])], theirs);
  const release = helmRelease("release", [fluxPart("HelmChart", "chart")]);
  const flux = [kustomization("spelt", [release], { suspend: false }), kustomization("paused", [], { suspend: true })];
  await gitOps.install([application("root", [set]), kustomization("flux", flux)]);
  const before = await gitOps.declared();
  await driver.up(MAIN);
  for (let suspended = 1; suspended <= 6; suspended++) {
    await killBefore(suspended + 1);
    assert.equal((await driver.preview(MAIN)).changes.filter((line) => line.startsWith("resume ")).length, suspended);
    await driver.up(MAIN);
    assert.deepEqual(await gitOps.declared(), before);
  }
  assert.deepEqual(gitOps.healed, []);
  // After the Ingress, the drain deletes the three Flux objects below the root. Flux creates them again once resumed.
  for (const [at, deleted] of ["helmcharts/chart", "helmreleases/release", "kustomizations/spelt"].entries()) {
    if (!(await killBefore(9 + at))) assert.equal(at, 2);
    assert.equal(writes.at(-1), deleted);
    await driver.up(MAIN);
    await gitOps.settle();
    assert.deepEqual(await gitOps.declared(), before);
  }
  assert.equal((await driver.preview(MAIN)).changed, false);
});

it("does not delete a nested Flux object that has been resumed since the plan, which would prune", async () => {
  const apps = kustomization("apps", [k.operator("default", "database")]);
  await gitOps.install([kustomization("root", [k.service("web"), kustomization("first", [], {}), apps])]);
  driver.onWrite = async () => {
    if (writes.at(-1) === "services/web" && writes.length === 4) await patch(apps, { spec: { suspend: null } });
  };
  await drain();
  // The first delete meets a conflict, and the second follows a new suspension.
  assert.deepEqual(
    writes.slice(4),
    ["apps", "apps", "apps", "first"].map((name) => `kustomizations/${name}`),
  );
  assert.deepEqual(
    [Object.keys(await gitOps.declared()), await controllers.remaining()],
    [["root"], ["ConfigMap database"]],
  );
});

it("a drain that fails says what stays suspended, as does a later unconfirmed one, and the command resumes it", async () => {
  await gitOps.install([application("app", [k.service("web")]), kustomization("flux", [])]);
  const before = await gitOps.declared();
  const stays = "These stay suspended, and deploy nothing: Application default/app, Kustomization default/flux. ";
  controllers.down.add(k.CLOUD_PROVIDER);
  await assert.rejects(drain(), new RegExp(`has the finalizer.*${stays}.*by running an up`, "s"));

  const { exits, json } = commandLine(sandbox);
  cluster.deletionProtection = true;
  const { output } = await exits(3, "drain main --yes");
  assert.match(output, new RegExp(`deletion protection.*${stays}.*with --resume in place of --yes`, "s"));
  delete process.env.EKS_CONVERGE_DRAIN;
  await driver.destroy();
  assert.match(driver.warnings.join(), new RegExp(stays));

  const changes = ["resume Application default/app", "resume Kustomization default/flux"];
  assert.equal((await exits(0, "drain main --resume --dry-run")).stdout, `${changes.join("\n")}\n`);
  await exits(2, "drain main --resume --yes");
  assert.deepEqual(await json(0, "drain main --resume"), { changes });
  assert.deepEqual(await gitOps.declared(), before);
  assert.doesNotMatch((await exits(3, "drain main --yes")).output, /stay suspended/);
});

it("an apply leaves what someone has set since, even with gitOps ignored, and refuses a newer record", async () => {
  const [app, flux] = [application("app", []), kustomization("flux", [])];
  await gitOps.install([app, flux]);
  await drain();
  await patch(app, { spec: { syncPolicy: { automated: { prune: false } } } });
  await patch(flux, { metadata: { annotations: { [ANNOTATION]: '{"version":2}' } } });
  await assert.rejects(driver.up(MAIN), /a newer eks-converge wrote the annotation .* of Kustomization default\/flux/);
  await patch(flux, { metadata: { annotations: { [ANNOTATION]: '{"version":1}' } } });
  await driver.up({ ...MAIN, gitOps: "ignore" });
  const now = await gitOps.declared();
  assert.deepEqual(
    [now.app!.spec.syncPolicy, now.app!.annotations, now.flux!.spec],
    [{ automated: { prune: false } }, undefined, flux.spec],
  );
});

it("terminates a running sync, which would go on deploying, and an apply starts it again", async () => {
  const operation = { initiatedBy: { automated: true }, sync: { revision: "abc" } };
  const status = { operationState: { phase: "Running", startedAt: "2026-01-01T00:00:00Z" } };
  const app = Object.assign(application("app", [k.service("web")]), { operation, status });
  await gitOps.install([app]);
  await drain();
  assert.deepEqual(
    [writes, gitOps.healed, (await read(app)).operation],
    [["applications/app", "services/web"], [], undefined],
  );
  await driver.up(MAIN);
  assert.deepEqual((await read(app)).operation, operation);

  // That sync has not begun yet, so the next drain takes it off the queue.
  await driver.destroy();
  await gitOps.settle();
  assert.deepEqual([(await read(app)).operation, await controllers.remaining()], [undefined, []]);
});

it("tells this cluster by its address, its ARN or its name in Argo CD, and touches nothing in doubt", async () => {
  const registered = (name: string, server: string) => ({
    ...k.manifest("v1", "Secret", {
      namespace: "default",
      name,
      labels: { "argocd.argoproj.io/secret-type": "cluster" },
    }),
    stringData: { name, server },
  });
  await add(registered("hub", "https://kubernetes.default.svc"), registered("spoke", "https://elsewhere.test"));
  const destinations = {
    arn: { server: cluster.arn },
    endpoint: { server: `${cluster.endpoint}/` },
    hub: { name: "hub" },
    lookalike: { server: "https://kubernetes.default.svc.elsewhere.test" },
    spoke: { name: "spoke" },
    unknown: { name: "unknown" },
  };
  await gitOps.install(
    Object.entries(destinations).map(([name, destination]) => application(name, [], { destination })),
  );
  await driver.up(MAIN);
  const planned = async () => (await driver.previewDestroy()).changes.map((line) => line.split("/")[1]);
  assert.deepEqual([await planned(), driver.warnings], [["arn", "endpoint", "hub"], []]);

  const { arn, name } = sandbox.aws.iam.addUser("no-secrets");
  cluster.accessEntries.push({ principalArn: arn, type: "STANDARD", username: name });
  const groups = new Set([...k.CUSTOM_KINDS, ...GITOPS_KINDS].map(([apiVersion]) => `*.${apiVersion.split("/")[0]}`));
  const resources = [...groups, "services", "ingresses.networking.k8s.io"];
  await grant(
    sandbox.kubernetes,
    name,
    "default",
    resources.map((resource) => ({ verb: "list", resource, clusterWide: true })),
  );
  const restore = sandbox.applyEnv({ ...sandbox.envFor(arn), EKS_CONVERGE_DRAIN: "main" });
  try {
    assert.deepEqual(await planned(), ["arn", "endpoint"]);
    assert.match(driver.warnings.join(), /not suspended.*may not list the Secrets.*: Application default\/hub, /);
    await assert.rejects(driver.destroy(), /may not, cluster-wide: patch applications\.argoproj\.io/);
  } finally {
    restore();
  }
});

it("with gitOps ignored, or unconfirmed, suspends nothing", async () => {
  await gitOps.install([application("app", [k.service("web")])]);
  await assert.rejects(drain({ gitOps: "ignore" }), /web was deleted 3 times.*field manager "argocd-controller"/);
  delete process.env.EKS_CONVERGE_DRAIN;
  await drain();
  assert.match(driver.warnings.join(), /That would:\n {2}suspend Application default\/app\n {2}delete Service/);
  assert.deepEqual(writes, Array(3).fill("services/web"));
});

it("deletes nothing while another writer keeps undoing a suspension, and names that writer", async () => {
  const flux = kustomization("flux", [k.service("web")]);
  await gitOps.install([flux]);
  const { fault } = cluster;
  cluster.fault = async (request) => {
    if (request.url!.includes("kustomizations?limit")) {
      await sandbox.kubernetes.admin.request("PATCH", `${pathOf(flux)}?fieldManager=hub`, { spec: { suspend: false } });
    }
    return fault!(request);
  };
  await assert.rejects(drain(), /flux was suspended 3 times and is active again, written by .*"hub".*gitOps: "ignore"/);
  assert.deepEqual(writes, Array(3).fill("kustomizations/flux"));
});

it("a damaged record of a suspension is refused, until the printed command has removed it", async () => {
  const app = application("app", []);
  await add(app);
  await patch(app, { metadata: { annotations: { [ANNOTATION]: "{" } } });
  await followKubectl(sandbox, driver.up(MAIN));
  await driver.up(MAIN);
});
