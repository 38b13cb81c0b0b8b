import { orphanDiskGuard } from "../../../provider/resources/orphan-disk-guard";
import { stagedRollout } from "../../../provider/resources/staged-rollout";
import { type Sandbox, startSandbox } from "../../sandbox";
import { AwsError } from "../../sandbox/aws";
import { startKubelet } from "../../sandbox/kubernetes/kubelet";
import { Workspace } from "../../sandbox/terraform";
import { Driver } from "../../support/driver";
import { deployment, job } from "../../support/workloads";
import type { Save } from "../support/fixtures";

const DEPLOYMENTS = "/apis/apps/v1/namespaces/default/deployments";
const CONFIG_MAPS = "/api/v1/namespaces/default/configmaps";
const SERVICES = "/api/v1/namespaces/default/services";
const PROBE = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "probe" } };
const VPC = "vpc-0123456789abcdef0";
const role = (name: string) => `arn:aws:iam::111122223333:role/${name}`;
const theirs = (name: string) => `- rolearn: ${role(name)} # theirs\n  username: ${name}\n`;

const PROGRAM = `
  const pulumi = require("@pulumi/pulumi");
  const eks = require("eks-converge");
  const clusterName = "main";
  const pod = (spec) => ({ spec: { template: { spec } } });
  const target = (name) => ({ apiVersion: "apps/v1", kind: "Deployment", name });
  const all = [
    new eks.CloudFormationStackReady("stack", { stackName: "network" }),
    new eks.EksClusterReady("gate", { clusterName, stableFor: "0s" }),
    new eks.EksClusterUpgrade("upgrade", { clusterName: "old", version: "1.34", checkEndpoint: false }),
    new eks.AwsAuthMapping("team", { clusterName, onConflict: "overwrite", accounts: ["012345678901"], roleMappings: [
      { roleArn: "${role("made")}", groups: ["dev"] },
      { roleArn: "${role("found")}", username: "found" },
      { roleArn: "${role("overwritten")}", username: "ours" },
    ] }),
    new eks.EksClusterReady("denied", { clusterName: "denied", checkEndpoint: false }),
    new eks.AdmissionReady("admission", { clusterName, stableFor: "0s", accepts: [{ manifest: ${JSON.stringify(PROBE)} }] }),
    new eks.ClusterDrain("drain", { clusterName }),
    new eks.OrphanNetworkGuard("network", { clusterName, vpcId: "${VPC}" }),
    new eks.KubernetesPatch("item", { clusterName, target: target("tolerant"), atomicLists: "add",
      patch: pod({ tolerations: [{ key: "dedicated", operator: "Exists" }] }) }),
    new eks.KubernetesPatch("ports", { clusterName, target: { apiVersion: "v1", kind: "Service", name: "front" },
      patch: { spec: { type: "ClusterIP" } } }),
    new eks.OrphanDiskGuard("guard", { cloud: "aws", names: ["vm-disk*"] }),
    new eks.KubernetesPatch("patch", { clusterName, target: target("dns"), waitForRollout: false,
      patch: pod({ containers: [{ name: "main", image: "app:2", env: [{ name: "MODE", value: "fast" }] }] }) }),
    new eks.KubernetesPatch("secret", { clusterName, restoreOnDelete: false,
      target: { apiVersion: "v1", kind: "ConfigMap", name: "settings" }, patch: { data: { word: pulumi.secret("hunter2") } } }),
    new eks.RolloutReady("job", { clusterName, target: { apiVersion: "batch/v1", kind: "Job", name: "seed" } }),
    new eks.StagedRollout("release", { clusterName, namespace: "default", revision: "A", before: [${JSON.stringify(job("migrate"))}],
      deployments: [{ name: "web", patch: pod({ containers: [{ name: "main", image: "app:2" }] }) }] }),
  ];
  new eks.KubernetesPatch("partial", { clusterName, target: target("held"), stallTimeout: "2s", patch: pod({ hostname: "a" }) }, { dependsOn: all });`;

const CONFIGURATION = Object.entries({
  cloudformation_stack_ready: ['stack_name = "network"', "triggers = { round = 1 }"],
  cluster_ready: ['cluster_name = "main"', 'stable_for = "0s"'],
  cluster_upgrade: ['cluster_name = "old"', 'version = "1.34"', 'node_groups = "all"', "check_endpoint = false"],
  aws_auth_mapping: ['cluster_name = "main"', 'owner = "tf"', `role_mappings = [{ role_arn = "${role("tf")}" }]`],
  orphan_disk_guard: ['cloud = "aws"', 'names = ["vm-disk*"]'],
  orphan_network_guard: ['cluster_name = "main"', `vpc_id = "${VPC}"`],
  cluster_drain: ['cluster_name = "main"'],
  admission_ready: [
    'cluster_name = "main"',
    'stable_for = "0s"',
    `accepts = [{ manifest = jsonencode(${JSON.stringify(PROBE)}) }]`,
  ],
  kubernetes_patch: [
    'cluster_name = "main"',
    'owner = "tf"',
    'target = { api_version = "v1", kind = "ConfigMap", name = "plain" }',
    'patch = jsonencode({ data = { mode = "fast" } })',
  ],
  rollout_ready: ['cluster_name = "main"', 'target = { api_version = "batch/v1", kind = "Job", name = "seed" }'],
  staged_rollout: [
    'cluster_name = "main"',
    'namespace = "default"',
    'revision = "A"',
    'deployments = [{ name = "api" }]',
  ],
})
  .map(([type, lines]) => `resource "eksconverge_${type}" "it" {\n${lines.join("\n")}\n}`)
  .join("\n");

/** What the real Pulumi and Terraform store, and what their runs leave in a real API server. */
export async function captureHosts(save: Save): Promise<void> {
  const sandbox = await startSandbox({ controllers: true });
  const kubelet = await startKubelet(sandbox.kubernetes);
  try {
    await populate(sandbox, save);
    await capturePulumi(sandbox, save);
    const workspace = new Workspace(sandbox, "terraform").configure(CONFIGURATION);
    await workspace.run("init");
    await workspace.run("apply");
    save("terraform-state.json", workspace.state());
    await captureReclaimTags(sandbox, save);
    await captureRenamedRollout(sandbox, save);
    await captureOrigin(sandbox, save);
  } finally {
    await kubelet.stop();
    await sandbox.stop();
  }
}

async function populate({ aws, kubernetes: { admin }, addCluster }: Sandbox, save: Save): Promise<void> {
  const { arn, createdAt } = await addCluster("main");
  save("cluster.json", { arn, createdAt });
  await addCluster("denied");
  const denial = new AwsError(403, "AccessDeniedException", "not authorized to perform: eks:ListUpdates");
  aws.fault = ({ action, input }) => (action === "eks:ListUpdates" && input.name === "denied" ? denial : undefined);
  await addCluster("old", aws.eks.at("1.33"));
  aws.eks.updates.take(0);
  aws.cloudFormation.add("network", { status: "CREATE_COMPLETE", outputs: { Vpc: "vpc-1" } });
  aws.ec2.add({ name: "vm-disk1" });
  aws.network.addVpc({ id: VPC });
  await admin.setAwsAuth({ mapRoles: theirs("found") + theirs("overwritten") });
  for (const name of ["settings", "plain"]) await admin.request("POST", CONFIG_MAPS, { metadata: { name } });
  for (const name of ["web", "api", "dns", "tolerant"]) await admin.request("POST", DEPLOYMENTS, deployment(name));
  await admin.request("POST", DEPLOYMENTS, deployment("held", { spec: { minReadySeconds: 500 } }));
  await admin.request("POST", "/apis/batch/v1/namespaces/default/jobs", job("seed"));
  await admin.request("POST", SERVICES, {
    metadata: { name: "front" },
    spec: { type: "NodePort", ports: [{ port: 80 }] },
  });
}

async function capturePulumi(sandbox: Sandbox, save: Save): Promise<void> {
  const get = async (path: string) => {
    const { status: _, metadata, ...object } = (await sandbox.kubernetes.admin.request("GET", path)).body;
    return { ...object, metadata: { ...metadata, managedFields: undefined } };
  };
  const awsAuth = "/api/v1/namespaces/kube-system/configmaps/aws-auth";
  const patched = {
    patch: `${DEPLOYMENTS}/dns`,
    "patch-item": `${DEPLOYMENTS}/tolerant`,
    "patch-ports": `${SERVICES}/front`,
  };
  const before: Record<string, any> = { awsAuth: await get(awsAuth) };
  for (const [name, path] of Object.entries(patched)) before[name] = await get(path);
  const project = sandbox.project().config({ "aws:region": "us-west-2" }).write(PROGRAM);
  const { output } = await project.fails("up");
  const { deployment: state } = JSON.parse((await project.pulumi("stack", "export", "--show-secrets")).stdout);
  // The engine's other fields hold this machine's paths, and never reach the provider.
  const resources = state.resources
    .filter(({ type }: any) => type.includes("/eks-converge:"))
    .map(({ urn, id, type, inputs, outputs, initErrors }: any) => ({ urn, id, type, inputs, outputs, initErrors }));
  if (resources.length < 16) throw new Error(output);
  save("pulumi-state.json", resources);
  save("provider-stub.txt", resources[0].outputs.__provider);
  save("aws-auth.json", { before: before.awsAuth.data, after: await get(awsAuth) });
  for (const [name, path] of Object.entries(patched))
    save(`${name}.json`, { before: before[name].spec, after: await get(path) });
  save("rollout-progress.json", await get(`${CONFIG_MAPS}/eks-converge-rollout-web`));
}

async function captureReclaimTags({ aws, kubernetes, applyEnv }: Sandbox, save: Save): Promise<void> {
  applyEnv();
  for (const policy of ["Delete", "Retain"]) {
    const tags = { CSIVolumeName: "pvc", "kubernetes.io/cluster/main": "owned" };
    const csi = { driver: "ebs.csi.aws.com", volumeHandle: aws.ec2.add({ name: policy, tags }).id };
    const spec = { csi, capacity: { storage: "1Gi" }, accessModes: ["ReadWriteOnce"] };
    await kubernetes.admin.request("POST", "/api/v1/persistentvolumes", {
      metadata: { name: policy.toLowerCase() },
      spec: { ...spec, persistentVolumeReclaimPolicy: policy },
    });
  }
  const guard = new Driver(orphanDiskGuard);
  await guard.up({ cloud: "aws", clusterName: "main", action: "delete", sweepOn: ["destroy"] });
  await guard.destroy();
  const volumes = [...aws.ec2.volumes.values()].map(({ tags }) => tags).filter((tags) => tags.CSIVolumeName);
  save("reclaim-tags.json", { at: Date.now(), volumes });
}

/** A rollout whose first Deployment has changed, so that its record names its owner. */
async function captureRenamedRollout({ kubernetes: { admin } }: Sandbox, save: Save): Promise<void> {
  for (const name of ["first", "second"]) await admin.request("POST", DEPLOYMENTS, deployment(name));
  const rollout = new Driver(stagedRollout);
  const inputs = { clusterName: "main", namespace: "default", revision: "A" };
  const first = { name: "first", patch: { metadata: { labels: { release: "a" } } } };
  await rollout.up({ ...inputs, deployments: [first] });
  await rollout.up({ ...inputs, revision: "B", deployments: [{ name: "second" }, first] });
  const { data } = (await admin.request("GET", `${CONFIG_MAPS}/eks-converge-rollout-second`)).body;
  const { annotations } = (await admin.request("GET", `${DEPLOYMENTS}/first`)).body.metadata;
  save("rollout-renamed.json", { state: rollout.state, data, annotations });
}

/** What a refresh or a destroy has in place of an aws.Provider's web identity. */
async function captureOrigin(sandbox: Sandbox, save: Save): Promise<void> {
  await sandbox.startPlugins();
  const { arn } = sandbox.aws.iam.addRole("web", { webTokens: ["oidc-token"] });
  const project = sandbox
    .project()
    .write("oidc-token", "token")
    .write(`
    const assumeRoleWithWebIdentity = { roleArn: "${arn}", sessionName: "ci", webIdentityTokenFile: require("node:path").resolve("token") };
    const provider = new (require("@pulumi/aws").Provider)("web", { assumeRoleWithWebIdentity });
    new (require("eks-converge").CloudFormationStackReady)("stack", { stackName: "network" }, { provider });`);
  await project.up();
  const { deployment: state } = JSON.parse((await project.pulumi("stack", "export", "--show-secrets")).stdout);
  save("origin.json", state.resources.at(-1).outputs.__state.origin);
}
