import assert from "node:assert/strict";
import { mkdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { it } from "node:test";
import { type Cluster, REPOSITORY, startSandbox } from "../sandbox";
import { listen } from "../sandbox/net";
import { Workspace } from "../sandbox/terraform";

const [, WIRING] = /## Wiring\s+```hcl\n(.*?)```/s.exec(readFileSync(join(REPOSITORY, "docs/terraform.md"), "utf8"))!;

/**
 * Stands in for `aws_eks_cluster`: `id` is unknown in a replacement and `name` is not, `version` changes in place, and a
 * second cluster of one name is refused. Its provisioners call the test, which changes the EKS stand-in.
 */
const clusterModule = (port: number) => {
  const call = (path: string) => `
    interpreter = ["node", "-e"]
    command     = "fetch('http://127.0.0.1:${port}/${path}').then((reply) => process.exit(reply.ok ? 0 : 1))"`;
  return `
    variable "generation" {}
    variable "minor" {}
    resource "terraform_data" "cluster" {
      triggers_replace = var.generation
      provisioner "local-exec" {${call(`create/\${var.minor}`)}
      }
      provisioner "local-exec" {
        when = destroy${call("delete")}
      }
    }
    resource "terraform_data" "upgrade" {
      triggers_replace = var.minor
      depends_on       = [terraform_data.cluster]
      provisioner "local-exec" {${call(`upgrade/\${var.minor}`)}
      }
    }
    output "id" { value = terraform_data.cluster.id == "" ? "" : "main" }
    output "name" {
      value      = "main"
      depends_on = [terraform_data.cluster]
    }
    output "version" {
      value      = var.minor
      depends_on = [terraform_data.upgrade]
    }`;
};

it("the documented wiring takes a new, an upgraded and a replaced cluster in one apply each", async (t) => {
  const sandbox = await startSandbox();
  t.after(() => sandbox.stop());
  const role = sandbox.aws.iam.addRole("team").arn;
  let cluster: Cluster | undefined;
  let resets = 0;
  const server = createServer(async ({ url = "" }, response) => {
    const [, verb, version] = url.split("/");
    if (verb === "create" && cluster) return response.writeHead(409).end();
    if (verb === "create") {
      cluster = await sandbox.addCluster("main", { version, policy: () => (resets-- > 0 ? "reset" : "pass") });
    } else if (verb === "upgrade") {
      // EKS says ACTIVE before the endpoint is steady.
      cluster!.version = version!;
      resets = 1;
    } else {
      await cluster!.delete();
      await sandbox.kubernetes.admin.setAwsAuth(undefined);
      cluster = undefined;
    }
    response.end();
  });
  const { port, stop } = await listen(server);
  t.after(stop);

  const workspace = new Workspace(sandbox, "terraform");
  mkdirSync(join(workspace.directory, "cluster"));
  workspace.write("cluster/main.tf", clusterModule(port));
  workspace.write("quick_override.tf", 'resource "eksconverge_cluster_ready" "main" { stable_for = "0s" }');
  const configure = (generation: number, minor: string) =>
    workspace.configure(`
      module "cluster" {
        source     = "./cluster"
        generation = ${generation}
        minor      = "${minor}"
      }
      ${WIRING!.replaceAll("aws_eks_cluster.main", "module.cluster").replace("aws_iam_role.team.arn", `"${role}"`)}`);
  await configure(1, "1.33").run("init");

  for (const [generation, minor] of [
    [1, "1.33"],
    [1, "1.34"],
    [2, "1.34"],
  ] as const) {
    const output = await configure(generation, minor).run("apply");
    const { endpoint, version } = workspace.attributes("cluster_ready");
    assert.deepEqual([endpoint, version], [cluster!.endpoint, minor], output);
    assert.match(output, /cluster_ready\.main: (Creation|Modifications) complete/);
    assert.deepEqual((await cluster!.whoAmI(role))?.groups, ["team"]);
  }
  await workspace.run("plan", "-detailed-exitcode");
});
