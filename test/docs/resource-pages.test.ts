import assert from "node:assert/strict";
import { basename } from "node:path";
import { after, before, test } from "node:test";
import { GCE_PROJECT, type Project, type Sandbox, startSandbox } from "../sandbox";
import { type Kubelet, startKubelet } from "../sandbox/kubernetes/kubelet";
import { Workspace } from "../sandbox/terraform";
import { deployment } from "../support/workloads";
import { blocksOf, readPage } from "./support/pages";
import { toJavaScript } from "./support/transpile";

const SELF_CONTAINED = [
  "eks-cluster-ready",
  "aws-auth-mapping",
  "cloudformation-stack-ready",
  "eks-cluster-upgrade",
  "kubernetes-patch",
  "rollout-ready",
  "object-ready",
  "staged-rollout",
  "orphan-disk-guard",
  "cluster-drain",
];
const README = "../README";
/** These are only previewed: they declare what exists here already, or need real controllers or a chart. */
const PREVIEWED = ["orphan-network-guard", "admission-ready", "helm-release-guard", README];

/** What the examples leave to the reader's own program. */
const SURROUNDINGS = `
  const pulumi = require("@pulumi/pulumi");
  const others = ["certManager", "loadBalancerController", "karpenter", "controllerRoles", "nodeGroup", "natRoute", "internetGateway", "nodeSecurityGroup"];
  for (const name of others) globalThis[name] = new pulumi.ComponentResource("docs:index:Other", name);
  Object.assign(globalThis, { vpc: { id: "vpc-0123456789abcdef0" }, subnets: [], roleArn: "role", vpcConfig: { subnetIds: [] } });
  Object.assign(globalThis, { cluster: { name: "main" }, admins: { arn: "arn:aws:iam::111122223333:role/admins" } });
  globalThis.k8s = require("@pulumi/kubernetes");
  globalThis.provider = new k8s.Provider("other", {});
  globalThis.issuer = { apiVersion: "cert-manager.io/v1", kind: "ClusterIssuer", metadata: { name: "main" } };
`;

let sandbox: Sandbox;
let kubelet: Kubelet;
before(async () => {
  sandbox = await startSandbox({ controllers: true });
  kubelet = await startKubelet(sandbox.kubernetes);
  await sandbox.startPlugins();
});
after(async () => {
  await kubelet.stop();
  await sandbox.stop();
});

function declare(project: Project, pages: string[]): Project {
  for (const page of pages) {
    const [{ code }] = blocksOf(readPage(`${page}.md`)) as [{ language: string; code: string }];
    // The README's resources have the names of those on another page.
    const named = page === README ? code.replaceAll('("main"', '("readme"') : code;
    project.write(toJavaScript(named.replace("my-project", GCE_PROJECT)), `${basename(page)}.js`);
  }
  return project.write(SURROUNDINGS + pages.map((page) => `require("./${basename(page)}");`).join("\n"));
}

test("each resource's page opens with an example that works, and previews as the page says", async () => {
  const { aws, gce, kubernetes } = sandbox;
  aws.eks.updates.take(0);
  const cluster = await sandbox.addCluster("main", { ...aws.eks.at("1.33"), rewriteVersion: true });
  const admins = aws.iam.addRole("admins");
  aws.cloudFormation.add("platform", { status: "CREATE_COMPLETE", outputs: { ClusterName: "main" } });
  gce.add("worker-1-disk1");
  const deployments = (namespace: string) => `/apis/apps/v1/namespaces/${namespace}/deployments`;
  await kubernetes.admin.request("POST", deployments("default"), deployment("web", { image: "shop:1" }));
  await kubernetes.admin.request("POST", deployments("kube-system"), deployment("coredns", { spec: { replicas: 2 } }));
  const coredns = async () => (await kubernetes.admin.request("GET", `${deployments("kube-system")}/coredns`)).body;
  await sandbox.kubectl(["rollout", "status", "--namespace=kube-system", "deployment/coredns"]);

  const project = sandbox.project();
  const { output } = await declare(project, [...SELF_CONTAINED, ...PREVIEWED]).preview();
  const promised = SELF_CONTAINED.flatMap(
    (page) => /A preview prints:\s+```text\n(.*?)\n```/s.exec(readPage(`${page}.md`))?.[1]?.split("\n") ?? [],
  );
  assert.ok(promised.length > 10);
  assert.deepEqual(
    promised.filter((line) => !output.includes(line)),
    [],
    output,
  );

  await declare(project, SELF_CONTAINED).up();
  assert.equal(cluster.version, "1.34");
  assert.ok((await cluster.whoAmI(admins.arn))?.groups.includes("system:masters"));
  assert.equal((await coredns()).status.availableReplicas, 3);
  assert.equal(kubelet.pods.filter(({ image }) => image === "shop:2").length, 3);
  assert.equal(gce.disks.size, 0);
});

test("the README's Terraform configuration makes its role an administrator", async () => {
  const cluster = await sandbox.addCluster("readme", { authenticationMode: "API" });
  const admins = sandbox.aws.iam.addRole("admins");
  const { code } = blocksOf(readPage(`${README}.md`)).find(({ language }) => language === "hcl")!;
  const workspace = new Workspace(sandbox, "tofu").write("main.tf", code.replace('= "main"', '= "readme"'));
  await workspace.run("init");
  await workspace.run("apply");
  const entry = cluster.accessEntries.find(({ principalArn }) => principalArn === admins.arn);
  assert.match(JSON.stringify(entry), /AmazonEKSClusterAdminPolicy/);
});
