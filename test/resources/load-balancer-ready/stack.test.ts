/** Both waits in a whole stack, under each host: a late address, a DNS record, and a generated Secret that something uses. */
import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { commandLine } from "../../cli/support/command-line";
import { blocksOf, readPage } from "../../docs/support/pages";
import { toJavaScript } from "../../docs/support/transpile";
import { send } from "../../permissions/support/rbac";
import { type Sandbox, startSandbox } from "../../sandbox";
import { ZONE_IDS } from "../../sandbox/aws/elb";
import type { Elb } from "../../sandbox/aws/network-types";
import { Workspace } from "../../sandbox/terraform";
import { until } from "../../support/until";
import { objectAt } from "../object-ready/support/objects";
import { exposed } from "./support/exposed";

const [PASSWORD, ROTATED, REFUSED] = ["Zq8-first-password", "Zq9-other-password", "Zq7-stock-password"];
const HOST = ".status.loadBalancer.ingress[0].hostname";

let sandbox: Sandbox;
before(async () => {
  sandbox = await startSandbox();
  await sandbox.addCluster("main");
  await sandbox.startPlugins();
});
after(() => sandbox.stop());

function assertNoSecret(shown: unknown): void {
  const text = JSON.stringify(shown);
  for (const value of [PASSWORD, ROTATED, REFUSED])
    assert.ok(!text.includes(value) && !text.includes(btoa(value)), text);
}

/** The controllers' side of a stack whose Service and Secret have this name. */
function controllers(name: string) {
  const service = exposed(sandbox, "Service", name);
  const secret = objectAt(sandbox.kubernetes, { apiVersion: "v1", kind: "Secret", namespace: "default", name });
  const isWatched = async (resource: string) =>
    (await sandbox.kubernetes.requests()).some(
      (each) => each.verb === "watch" && each.resource === resource && each.uri.includes(`%3D${name}&`),
    );
  const lookups = () => sandbox.aws.calls.filter(({ input }) => input["Names.member.1"] === `k8s-${name}`).length;
  return {
    secret,
    /** Each thing comes only once the run waits for it, and the balancer is active only after it was seen provisioning. */
    async actLate() {
      await until("both are watched", async () => (await isWatched("services")) && isWatched("secrets"));
      await secret.create({ stringData: { user: "shop", password: PASSWORD } });
      const balancer = service.addBalancer({ kind: "network", state: { Code: "provisioning" } });
      await service.publish(balancer);
      await until("it is seen provisioning twice", () => lookups() >= 2);
      balancer.state = { Code: "active" };
      return balancer;
    },
    async recreate(old: Elb) {
      sandbox.aws.network.deleteBalancer(old);
      const balancer = service.addBalancer({ kind: "application" });
      await service.publish(balancer);
      return balancer;
    },
  };
}

describe("a whole stack", { concurrency: true }, () => {
  test("under Pulumi, with the page's example", async () => {
    const { secret, actLate, recreate } = controllers("web");
    const example = toJavaScript(blocksOf(readPage("load-balancer-ready.md"))[0]!.code);
    const project = sandbox.project().write(`
      const k8s = require("@pulumi/kubernetes");
      const { ObjectReady } = require("eks-converge");
      const provider = new k8s.Provider("main", { kubeconfig: ${JSON.stringify(sandbox.kubernetes.adminKubeconfig)} });
      const service = new k8s.core.v1.Service("web", { spec: { type: "LoadBalancer", ports: [{ port: 80 }] } }, { provider });
      const zone = { zoneId: "Z1" };
      ${example}
      new k8s.core.v1.ConfigMap("bystander", { data: { cluster: balancer.clusterName } }, { provider });
      const login = new ObjectReady("login", {
        clusterName: "main", target: { apiVersion: "v1", kind: "Secret", name: "web" },
        failWhen: [{ path: ".data.password", equals: "${REFUSED}" }], values: { password: ".data.password" },
      });
      new k8s.core.v1.ConfigMap("user", { data: { copy: login.values.password } }, { provider });
      exports.password = login.values.password;`);
    const alias = () => project.resources().find(({ type }) => type.endsWith(":Record")).inputs.aliases;
    const changed = (output: string) =>
      [...output.matchAll(/^ +(?:~|\+|-|\+-) +\S+:(\w+) (\w+) (update|create|replace|delete)\b/gm)]
        .map((match) => match.slice(1).join(" "))
        .filter((line, at, all) => all.indexOf(line) === at)
        .sort();
    const outputs: string[] = [];
    const run = async (verb: "up" | "preview" | "refresh", ...flags: string[]) => {
      const { output } = await project[verb](...flags);
      outputs.push(output);
      return output;
    };

    // The engine gives a create's inputs back as its outputs, and the paths must not pass for the values.
    assert.match(await run("preview", "--diff"), /copy *: (output<string>|\[unknown\])/);
    const [first] = await Promise.all([actLate(), run("up")]);
    assert.deepEqual(alias(), [{ name: first.hostname, zoneId: ZONE_IDS.network, evaluateTargetHealth: true }]);
    assert.doesNotMatch(await run("preview", "--expect-no-changes"), /warning/);

    const second = await recreate(first);
    assert.deepEqual(changed(await run("preview")), ["LoadBalancerReady web update", "Record web update"]);
    await secret.patch({ stringData: { password: ROTATED } });
    await run("up", "--refresh", "--diff");
    assert.deepEqual(alias(), [{ name: second.hostname, zoneId: ZONE_IDS.application, evaluateTargetHealth: true }]);
    assert.equal(
      (await send(sandbox.kubernetes, "GET", "/api/v1/namespaces/default/configmaps/user")).data.copy,
      ROTATED,
    );
    assertNoSecret([outputs, project.exportState()]);
  });

  test("under Terraform, with the real Kubernetes provider", async () => {
    const { secret, actLate, recreate } = controllers("shop");
    const workspace = new Workspace(sandbox, "terraform").write("kubeconfig", sandbox.kubernetes.adminKubeconfig);
    workspace.configure(`
      provider "kubernetes" { config_path = "kubeconfig" }
      resource "kubernetes_service_v1" "it" {
        metadata { name = "shop" }
        wait_for_load_balancer = false
        spec {
          type = "LoadBalancer"
          port { port = 80 }
        }
      }
      resource "eksconverge_load_balancer_ready" "it" {
        cluster_name = "main"
        target       = { api_version = "v1", kind = "Service", name = kubernetes_service_v1.it.metadata[0].name }
      }
      resource "eksconverge_object_ready" "login" {
        cluster_name = "main"
        target       = { api_version = "v1", kind = "Secret", name = "shop" }
        values       = { user = ".data.user", password = ".data.password" }
      }
      resource "terraform_data" "record" {
        input = [eksconverge_load_balancer_ready.it.hostname, eksconverge_load_balancer_ready.it.zone_id]
      }
      resource "terraform_data" "bystander" { input = eksconverge_load_balancer_ready.it.cluster_name }
      resource "terraform_data" "user" { triggers_replace = eksconverge_object_ready.login.secret_values.user }
      resource "terraform_data" "password" { triggers_replace = eksconverge_object_ready.login.secret_values.password }`);
    const data = (name: string) =>
      workspace.state().resources.find((each: any) => each.name === name).instances[0].attributes;
    const changed = (output: string) => [...output.matchAll(/# (\S+) (?:will|must) be/g)].map(([, address]) => address);

    await workspace.run("init");
    const [first, created] = await Promise.all([actLate(), workspace.run("apply")]);
    assert.deepEqual(data("record").input.value, [first.hostname, ZONE_IDS.network]);
    assert.deepEqual([data("login").values, data("login").secret_values], [{}, { user: "shop", password: PASSWORD }]);
    assert.doesNotMatch(await workspace.run("plan", "-detailed-exitcode"), /Warning/);

    const second = await recreate(first);
    const moved = await workspace.run("apply");
    assert.deepEqual(changed(moved), ["eksconverge_load_balancer_ready.it", "terraform_data.record"]);
    assert.deepEqual(data("record").input.value, [second.hostname, ZONE_IDS.application]);

    await secret.patch({ stringData: { password: ROTATED } });
    const rotated = await workspace.run("apply");
    assert.deepEqual(changed(rotated), ["eksconverge_object_ready.login", "terraform_data.password"]);
    assert.equal(data("password").triggers_replace.value, ROTATED);
    assertNoSecret([created, moved, rotated]);
  });

  test("under OpenTofu, values takes paths and gives what they select, through edits and ignore_changes", async () => {
    const target = { apiVersion: "v1", kind: "ConfigMap", namespace: "default", name: "settings" };
    const settings = objectAt(sandbox.kubernetes, target);
    await settings.create({ data: { host: "a.test", port: "443" } });
    const workspace = new Workspace(sandbox, "tofu");
    const configure = (values: string, more = "") =>
      workspace.configure(`
        resource "eksconverge_object_ready" "it" {
          cluster_name = "main"
          target       = { api_version = "v1", kind = "ConfigMap", name = "settings" }
          until        = [{ path = ".data.port", equals = 443 }]
          values       = ${values}
          ${more}
        }
        output "values" { value = eksconverge_object_ready.it.values }`);
    const applied = async () => {
      await workspace.run("apply");
      return workspace.state().outputs.values.value;
    };
    await configure('{ host = ".data.host" }').run("init");
    assert.deepEqual(await applied(), { host: "a.test" });
    configure('{ host = ".data.host", port = "{.data.port}" }');
    assert.deepEqual(await applied(), { host: "a.test", port: "443" });
    await settings.patch({ data: { host: "b.test" } });
    configure("{}", "lifecycle { ignore_changes = [values] }");
    assert.deepEqual(await applied(), { host: "a.test", port: "443" });
    assert.deepEqual(JSON.parse(workspace.attributes("object_ready").record).outputs.values.host, "b.test");
  });

  test("the CLI prints values, and a Secret's only when asked", async () => {
    const service = exposed(sandbox, "Service", "cli");
    const balancer = service.addBalancer({ kind: "network" });
    const { secret } = controllers("cli");
    await Promise.all([secret.create({ stringData: { password: PASSWORD } }), service.create()]);
    await service.publish(balancer);
    const { write, exits } = commandLine(sandbox);
    const documents = [
      { kind: "LoadBalancerReady", name: "balancer", target: service.target },
      { kind: "ObjectReady", name: "address", target: service.target, values: { host: HOST } },
      { kind: "ObjectReady", name: "login", target: secret.target, values: { password: ".data.password" } },
    ];
    const file = write(
      "waits.yaml",
      documents.map((each) => JSON.stringify({ ...each, clusterName: "main" })).join("\n---\n"),
    );
    const hidden = await exits(0, `apply -f ${file} --json`);
    const { balancer: found, address, login } = JSON.parse(hidden.stdout);
    assert.deepEqual(
      [found.arn, address.values, login.values],
      [balancer.id, { host: balancer.hostname }, { password: "[secret]" }],
    );
    assertNoSecret([hidden, await exits(0, `plan -f ${file} --json --exit-code`)]);
    const shown = await exits(0, `apply -f ${file} --json --show-values`);
    assert.deepEqual(JSON.parse(shown.stdout).login.values, { password: PASSWORD });
  });
});
