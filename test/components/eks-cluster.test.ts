import assert from "node:assert/strict";
import { after, before, describe, it } from "node:test";
import { CSI, remaining } from "../resources/orphan-disk-guard/support/ebs";
import { ACCOUNT, type Cluster, type Plugins, type Project, type Sandbox, startSandbox } from "../sandbox";
import { assertOrder } from "./support/order";

const CONFIG_MAPS = "/api/v1/namespaces/default/configmaps";
const TEAM = `arn:aws:iam::${ACCOUNT}:role/team`;

describe("EksCluster under the real engine, for a creator who is not admin", () => {
  let sandbox: Sandbox;
  let plugins: Plugins;
  let project: Project;
  let cluster: Cluster;
  const read = (name: string) => sandbox.kubernetes.admin.request("GET", `${CONFIG_MAPS}/${name}`);

  before(async () => {
    sandbox = await startSandbox();
    plugins = await sandbox.startPlugins();
    sandbox.aws.iam.credentialsFor(TEAM);
    sandbox.aws.eks.updates.take(0);
    await sandbox.kubernetes.admin.request("POST", CONFIG_MAPS, { metadata: { name: "cni" }, data: { mode: "old" } });
    project = sandbox.project().config({ version: "1.33" });
    project.write(`
      const pulumi = require("@pulumi/pulumi");
      const k8s = require("@pulumi/kubernetes");
      const { EksCluster } = require("eks-converge/components");
      const main = new EksCluster("main", {
        subnetIds: ["subnet-a", "subnet-b"],
        version: new pulumi.Config().require("version"),
        clusterArgs: {
          accessConfig: { authenticationMode: "API_AND_CONFIG_MAP", bootstrapClusterCreatorAdminPermissions: false },
        },
        userMappings: [{ userArn: "${sandbox.aws.admin.arn}", username: "deployer", groups: ["system:masters"] }],
        roleMappings: [{ roleArn: "${TEAM}", username: "team", groups: ["viewers"] }],
        nodeGroups: new pulumi.Config().getObject("nodeGroups") ?? { web: {} },
        patches: {
          cni: {
            target: { apiVersion: "v1", kind: "ConfigMap", namespace: "default", name: "cni" },
            patch: { data: { mode: "new" } },
          },
        },
        orphanDisks: { minAge: "0s" },
        stableFor: "0s",
        stallTimeout: "1m",
      });
      new k8s.core.v1.ConfigMap("app", { data: { cluster: main.clusterName } }, { provider: main.provider });
    `);
  });
  after(() => sandbox.stop());

  it("previews on a stack that has no state yet", async () => {
    const { changes, output } = await project.preview();
    assert.deepEqual(Object.keys(changes), ["create"], output);
  });

  it("goes from nothing to an object in the cluster in one up, through a flapping endpoint", async () => {
    let connections = 0;
    const policy = () => (++connections <= 20 && connections % 3 ? "reset" : "pass");
    plugins.clusterOptions = () => ({ policy });
    const { output } = await project.up();
    cluster = sandbox.aws.eks.all[0] as Cluster;

    assert.equal(cluster.balancer.connections.filter(({ verdict }) => verdict === "reset").length, 14);
    assert.deepEqual((await read("app")).body.data, { cluster: "main-dev" });
    assert.deepEqual((await read("cni")).body.data, { mode: "new" });
    assert.deepEqual(await cluster.whoAmI(TEAM), { username: "team", groups: ["viewers"] });
    assertOrder(output, [
      "OrphanDiskGuard main-sweep",
      "Cluster main",
      "AwsAuthMapping main",
      "EksClusterUpgrade main",
      "EksClusterReady main",
      "NodeGroup main-web",
      "KubernetesPatch main-cni",
      "ConfigMap app",
    ]);
  });

  it("changes nothing in a second up", async () => {
    plugins.log.length = 0;
    const { changes } = await project.up("--expect-no-changes");
    assert.deepEqual([Object.keys(changes), plugins.log], [["same"], []]);
  });

  it("takes a new version through the upgrade, and previews no replacement", async () => {
    project.config({ version: "1.34" });
    const preview = await project.preview();
    assert.deepEqual(Object.keys(preview.changes).sort(), ["same", "update"], preview.output);
    assert.match(preview.output, /control plane.*1\.34/);
    assert.match(preview.output, /warning: .*left behind: coredns, kube-proxy, vpc-cni.*EksCluster's addons/);
    assert.deepEqual(sandbox.aws.eks.updates.inWords(), []);

    await project.up();
    assert.deepEqual(sandbox.aws.eks.updates.inWords(), ["control plane 1.34", "node group main-web 1.34"]);
    assert.deepEqual(plugins.log, [], "the AWS resources ignore the version, and the workload is untouched");
  });

  it("neither undoes a rollback nor waits for the target, and makes a new node group at the live version", async () => {
    const { upgrades, updates } = sandbox.aws.eks;
    upgrades.nodeGroup(cluster, { nodegroupName: "main-web", version: "1.33" }).finish();
    upgrades.controlPlane(cluster, { version: "1.33" }).finish();
    project.config({ nodeGroups: { web: {}, jobs: {} } });
    const { output } = await project.up();
    assert.match(output, /warning: No step is taken towards 1.34, because the control plane was rolled back/);
    assert.deepEqual(
      [cluster, ...cluster.nodegroups].map(({ version }) => version),
      ["1.33", "1.33", "1.33"],
    );
    assert.deepEqual([updates.started.length, plugins.log], [4, ["create NodeGroup main-jobs"]]);
    await project.preview("--expect-no-changes");
  });

  it("destroys in the safe order, and sweeps only the volumes whose policy was Delete", async () => {
    const { ec2 } = sandbox.aws;
    for (const policy of ["Delete", "Retain"]) {
      const volume = ec2.add({ name: policy, tags: { ...CSI, "kubernetes.io/cluster/main-dev": "owned" } });
      const { status } = await sandbox.kubernetes.admin.request("POST", "/api/v1/persistentvolumes", {
        metadata: { name: policy.toLowerCase() },
        spec: {
          capacity: { storage: "10Gi" },
          accessModes: ["ReadWriteOnce"],
          persistentVolumeReclaimPolicy: policy,
          csi: { driver: "ebs.csi.aws.com", volumeHandle: volume.id },
        },
      });
      assert.equal(status, 201);
    }
    const { output } = await project.destroy();

    const last = ["AwsAuthMapping main", "Cluster main", "OrphanDiskGuard main-sweep"];
    assertOrder(output, ["ConfigMap app", "KubernetesPatch main-cni", "NodeGroup main-web", ...last]);
    assertOrder(output, ["ConfigMap app", "OrphanDiskGuard main-record", ...last]);
    assertOrder(output, ["NodeGroup main-web", "RolePolicyAttachment main-nodes-AmazonEKS_CNI_Policy"]);
    assertOrder(output, ["Cluster main", "RolePolicyAttachment main-cluster-AmazonEKSClusterPolicy"]);
    assert.equal((await read("app")).status, 404);
    assert.deepEqual((await read("cni")).body.data, { mode: "old" });
    assert.deepEqual([sandbox.aws.eks.all, project.resources()], [[], []]);
    assert.deepEqual(remaining(ec2), ["Retain"]);
  });
});
