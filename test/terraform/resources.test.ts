import assert from "node:assert/strict";
import { after, before, describe, it } from "node:test";
import { type Sandbox, startSandbox } from "../sandbox";
import { type Kubelet, startKubelet } from "../sandbox/kubernetes/kubelet";
import { Workspace } from "../sandbox/terraform";
import { deployment, job } from "../support/workloads";

const DEPLOYMENTS = "/apis/apps/v1/namespaces/default/deployments";
const CONFIG_MAPS = "/api/v1/namespaces/default/configmaps";

const everything = (round: number, role: string) => `
  variable "kubeconfig" { sensitive = true }
  resource "eksconverge_cloudformation_stack_ready" "it" {
    stack_name = "network"
    triggers   = { round = ${round}, exact = [0.1, 9007199254740993, null] }
  }
  resource "eksconverge_cluster_ready" "it" {
    cluster_name = "main"
    stable_for   = "0s"
    triggers     = ${round}
  }
  resource "eksconverge_cluster_upgrade" "it" {
    cluster_name   = "old"
    version        = "1.${32 + round}"
    node_groups    = "all"
    addons         = ${round === 1 ? "[]" : '"all"'}
    check_endpoint = false
  }
  resource "eksconverge_aws_auth_mapping" "it" {
    cluster_name  = eksconverge_cluster_ready.it.cluster_name
    owner         = "all"
    role_mappings = [{ role_arn = "${role}", groups = ["round-${round}", eksconverge_cloudformation_stack_ready.it.outputs.Group] }]
  }
  resource "eksconverge_orphan_disk_guard" "it" {
    cloud = "aws"
    names = ["vm${round}-disk*"]
  }
  resource "eksconverge_kubernetes_patch" "it" {
    kubeconfig = var.kubeconfig
    owner      = "all"
    target     = { api_version = "v1", kind = "ConfigMap", name = "settings" }
    patch      = jsonencode({ data = { password = sensitive("hunter-${round}") } })
  }
  resource "eksconverge_staged_rollout" "it" {
    cluster_name = "main"
    namespace    = "default"
    revision     = "${round}"
    before       = [jsonencode(${JSON.stringify(job("migrate"))})]
    deployments = [{
      name  = "web"
      patch = jsonencode({ spec = { template = { spec = { containers = [{ name = "main", image = sensitive("hunter:${round}") }] } } } })
    }]
  }
  resource "eksconverge_rollout_ready" "it" {
    cluster_name = "main"
    target       = { api_version = "apps/v1", kind = "Deployment", name = "web" }
    triggers     = eksconverge_staged_rollout.it.revision
  }`;

describe("resources in a cluster", { concurrency: 2 }, () => {
  let sandbox: Sandbox;
  let kubelet: Kubelet;
  before(async () => {
    sandbox = await startSandbox({ controllers: true });
    kubelet = await startKubelet(sandbox.kubernetes);
    await sandbox.addCluster("main");
  });
  after(async () => {
    await kubelet.stop();
    await sandbox.stop();
  });

  it("terraform takes all eight through create, no-op, update and destroy, and shows no patch's values", async () => {
    const { aws, kubernetes } = sandbox;
    const get = async (path: string) => (await kubernetes.admin.request("GET", path)).body;
    const settings = (password: string) => ({ metadata: { name: "settings" }, data: { password } });
    await kubernetes.admin.request("POST", CONFIG_MAPS, settings("hunter-0"));
    await kubernetes.admin.request("POST", DEPLOYMENTS, deployment("web"));
    aws.eks.updates.take(0);
    const old = await sandbox.addCluster("old", aws.eks.at("1.33"));
    aws.cloudFormation.add("network", { status: "CREATE_COMPLETE", outputs: { Group: "net" } });
    aws.ec2.add({ name: "vm2-disk1" });
    const role = aws.iam.addRole("all").arn;
    const workspace = new Workspace(sandbox, "terraform").configure(everything(1, role));
    workspace.env.TF_VAR_kubeconfig = kubernetes.adminKubeconfig;
    await workspace.run("init");

    const created = await workspace.run("apply");
    assert.match(created, /8 added, 0 changed, 0 destroyed/);
    assert.equal(workspace.attributes("kubernetes_patch").cluster_name, null);
    assert.equal(workspace.attributes("aws_auth_mapping").backend, "configMap");
    assert.match(await workspace.run("plan", "-detailed-exitcode"), /No changes/);

    const { metadata } = await get(`${CONFIG_MAPS}/settings`);
    await kubernetes.admin.request("PUT", `${CONFIG_MAPS}/settings`, { ...settings("hunter-0"), metadata });
    const updated = await workspace.configure(everything(2, role)).run("apply");
    assert.match(updated, /0 added, 8 changed, 0 destroyed/);
    assert.match(updated, /- "~ data.password",/);
    assert.doesNotMatch(created + updated, /hunter/);
    assert.equal(old.version, "1.34");
    assert.equal((await get(`${CONFIG_MAPS}/settings`)).data.password, "hunter-2");
    assert.equal((await get(`${DEPLOYMENTS}/web`)).spec.template.spec.containers[0].image, "hunter:2");
    assert.equal(workspace.attributes("orphan_disk_guard").orphans[0].size_gb, 10);

    assert.match(await workspace.run("destroy"), /8 destroyed/);
    assert.equal((await get(`${CONFIG_MAPS}/settings`)).data.password, "hunter-0");
    assert.ok(!(await kubernetes.admin.getAwsAuth())?.mapRoles?.includes(role));
  });

  it("tofu hides a value that the server quotes, and stores a create that failed after a write as tainted", async () => {
    const { admin } = sandbox.kubernetes;
    await admin.request("POST", DEPLOYMENTS, deployment("held", { spec: { minReadySeconds: 500 } }));
    const patch = (name: string, body: string) => `
      resource "eksconverge_kubernetes_patch" "${name}" {
        cluster_name = "main"
        owner        = "${name}"
        target       = { api_version = "apps/v1", kind = "Deployment", name = "held" }
        patch        = jsonencode(${body})
        stall_timeout = "1s"
      }`;
    const workspace = new Workspace(sandbox, "tofu").configure(
      patch("refused", "{ metadata = { labels = { a = var.secret } } }") +
        patch("stuck", '{ spec = { template = { metadata = { annotations = { b = "c" } } } } }') +
        '\nvariable "secret" { sensitive = true }',
    );
    await workspace.run("init");
    const output = await workspace.fail("apply", "-var=secret=hunter two!");
    assert.match(output, /Invalid value: "\[secret\]"/);
    assert.doesNotMatch(output, /hunter/);
    const stored = workspace
      .state()
      .resources.flatMap(({ name, instances }: any) => instances.map(({ status }: any) => [name, status]));
    assert.deepEqual(stored, [["stuck", "tainted"]]);

    await workspace.run("destroy", "-var=secret=x");
    assert.equal(
      (await admin.request("GET", `${DEPLOYMENTS}/held`)).body.spec.template.metadata.annotations,
      undefined,
    );
  });
});
