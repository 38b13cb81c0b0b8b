import assert from "node:assert/strict";
import { join } from "node:path";
import { after, before, describe, it } from "node:test";
import { type Project, type Sandbox, startSandbox } from "../sandbox";
import { commandIn, pasteInto } from "../support/printed-commands";
import { until } from "../support/until";
import { assertNoStackTrace, mappedRoles, ownResources, PRELUDE, role, stored } from "./support/programs";
import { addRelayedCluster, type Relay } from "./support/relay";

const SETTINGS = "/api/v1/namespaces/default/configmaps/settings";
const corefile = (cache: number) => `.:53 {\n    errors\n    cache ${cache}\n    loop\n}\n`;

/** The component passes `onDrift` and `onRefusal` to its mapping and its patch. */
const program = (settings: object, more = "") => `${PRELUDE}
  const { KubernetesPatch, OrphanDiskGuard } = require("eks-converge");
  const { EksBootstrap } = require("eks-converge/components");
  const target = { apiVersion: "v1", kind: "ConfigMap", name: "settings" };
  const main = new EksBootstrap("main", {
    clusterName: "main",
    checkEndpoint: false,
    backend: "configMap",
    roleMappings: [{ roleArn: role("dev"), username: "dev", groups: ["devs"] }],
    patches: { dns: { target, patch: { data: { Corefile: ${JSON.stringify(corefile(60))} } } } },
    ...${JSON.stringify(settings)},
  });
  const patch = { data: { mode: "fast" } };
  new KubernetesPatch("mode", { clusterName: "main", target, patch, stallTimeout: "3s" }, { provider: main.provider });
  new OrphanDiskGuard("disks", { cloud: "aws", names: ["vm-*"], action: "delete", sweepOn: ["destroy"], minAge: "0s", snapshot: false });
  new OrphanDiskGuard("strict", { cloud: "aws", names: ["stray-*"], action: "fail", minAge: "0s", onRefusal: "fail" });
  ${more}
`;

// Each command costs seconds, so these are the steps of one story.
describe("plans of a component and of resources, under the real engine", () => {
  let sandbox: Sandbox;
  let relay: Relay;
  let project: Project;
  const roles = () => mappedRoles(sandbox.kubernetes);
  const data = async () => (await sandbox.kubernetes.admin.request("GET", SETTINGS)).body.data;
  const named = (kind: string, name: string) =>
    ownResources(project).find(({ urn }) => urn.endsWith(`${kind}::${name}`));

  before(async () => {
    sandbox = await startSandbox();
    await sandbox.startPlugins();
    relay = await addRelayedCluster(sandbox, "main");
    const settings = { metadata: { name: "settings" }, data: { Corefile: corefile(30), mode: "slow" } };
    await sandbox.kubernetes.admin.request("POST", "/api/v1/namespaces/default/configmaps", settings);
    project = sandbox.project().write(program({ onDrift: "warn", onRefusal: "fail" }));
  });
  after(async () => {
    await relay.stop();
    await sandbox.stop();
  });

  it("shows a line diff, and follows a saved plan", async () => {
    const plan = `${sandbox.directory}/plan.json`;
    const experimental = { PULUMI_EXPERIMENTAL: "true" };
    const { output } = await project.preview("--save-plan", plan, experimental);
    assert.match(output, /Corefile.*:\n {10}\.:53 \{\n {14}errors\n {8}- {5}cache 30\n {8}\+ {5}cache 60\n/);
    await project.up("--plan", plan, experimental);
    assert.deepEqual(await data(), { Corefile: corefile(60), mode: "fast" });
  });

  it("puts a resource that is given a Kubernetes provider after that provider", () => {
    const { provider, dependencies } = stored(project, "mode");
    assert.match(provider, /pulumi-nodejs::default/);
    assert.match(String(dependencies), /pulumi:providers:kubernetes::main/);
  });

  it('leaves drift alone with onDrift: "warn", and says so', async () => {
    await sandbox.kubernetes.admin.editAwsAuth((now) => ({ ...now, mapRoles: now.mapRoles!.replace("devs", "ops") }));
    const { output } = await project.up("--expect-no-changes");
    assert.match(output, /warning: .*has drifted, and is left alone because onDrift is "warn".*\n.*~ role .*role\/dev/);
    assert.match((await sandbox.kubernetes.admin.getAwsAuth())!.mapRoles!, /ops/);
  });

  it('fails a preview with onRefusal: "fail", and only warns without it', async () => {
    await sandbox.kubernetes.admin.addNodeRole(role("taken"));
    const roleMappings = [{ roleArn: role("taken"), groups: ["devs"] }];
    const plain = `new AwsAuthMapping("plain", { clusterName: "main", roleMappings: ${JSON.stringify(roleMappings)} });`;
    const { output } = await project.write(program({ onRefusal: "fail", roleMappings }, plain)).fails("preview");
    assert.match(output, /AwsAuthMapping \(main\):\n\s+error: .*role\/taken/s);
    assert.match(output, /AwsAuthMapping \(plain\):\n\s+warning: As things stand, applying will fail/);
    assert.doesNotMatch(output, /! refused/);
    assertNoStackTrace(output);
  });

  it("refreshes although an apply would be refused", async () => {
    // The disk stays, so the destroy below also runs while its guard would refuse an apply.
    sandbox.aws.ec2.add({ name: "stray-1" });
    await sandbox.kubernetes.admin.editAwsAuth((now) => ({ ...now, mapRoles: `${now.mapRoles}\n- [broken` }));
    await project.refresh();
    assert.match(String(named("AwsAuthMapping", "main").outputs.drift), /refused/);
    assert.match(String(stored(project, "strict").outputs.drift), /stray-1/);
    await sandbox.kubernetes.admin.editAwsAuth((now) => ({
      ...now,
      mapRoles: now.mapRoles!.replace("\n- [broken", ""),
    }));
  });

  it("names the ways out of a destroy that cannot finish, and gives up when told to", async () => {
    relay.onReply = () => ({ status: 503, body: { kind: "Status", message: "away" } });
    const target = ["--target", stored(project, "mode").urn];
    const { output } = await project.fails("destroy", ...target);
    assert.match(output, /EKS_CONVERGE_DELETE_UNREACHABLE=true.*`pulumi state delete urn:pulumi:\S*::mode`/s);

    const backup = join(project.directory, "backup.json");
    await project.pulumi("stack", "export", "--file", backup);
    const [, ...words] = (await pasteInto(sandbox, `printf '%s\\n' ${commandIn(output, "pulumi state")}`))
      .trim()
      .split("\n");
    await project.pulumi(...words, "--yes");
    assert.equal(named("KubernetesPatch", "mode"), undefined);
    await project.pulumi("stack", "import", "--file", backup);

    const forced = await project.destroy(...target, { EKS_CONVERGE_DELETE_UNREACHABLE: "true" });
    assert.match(forced.output, /warning: .*counts as destroyed.*This is left undone/s);
    assert.equal(named("KubernetesPatch", "mode"), undefined);
    assert.equal((await data()).mode, "fast");
  });

  it("logs who loses access, what is restored and which disks are deleted, each before it writes", async () => {
    sandbox.aws.ec2.add({ name: "vm-disk1" });
    const announced = [/restore .*Corefile/, /- role .*role\/dev/];
    // A write gets its reply only once it has been announced, so a plan that came later would never come.
    relay.onReply = async (method, reply) => {
      const expected = method === "PATCH" ? announced[0] : method === "PUT" ? announced[1] : undefined;
      if (expected) await until(`the destroy prints ${expected}`, () => expected.test(destroy.output));
      return reply;
    };
    const destroy = project.start("destroy");
    const { code, output } = await destroy.result;

    assert.equal(code, 0, output);
    assert.match(output, /restore .*Corefile.*:\n.*\n.*\n {8}- {5}cache 60\n {8}\+ {5}cache 30\n/);
    assert.match(output, /disks deleting .*delete disk vm-disk1/);
    assert.equal((await data()).Corefile, corefile(30));
    assert.deepEqual(await roles(), ["taken"]);
  });
});
