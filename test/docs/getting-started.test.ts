import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { type Cluster, ClusterNetwork, type Project, type Sandbox, startSandbox } from "../sandbox";
import { reuseAwsTokens } from "../support/reused-tokens";
import { blocksOf, readPage } from "./support/pages";
import { toJavaScript } from "./support/transpile";

let sandbox: Sandbox;
before(async () => {
  sandbox = await startSandbox();
  await sandbox.startPlugins();
  reuseAwsTokens(sandbox);
});
after(() => sandbox.stop());

/** Plays the reader, who adds each block of code to the program and types each command. */
function reader(project: Project, replacements: Record<string, string>) {
  const steps = readPage("getting-started.md")
    .replace(/subnet-0\w+/g, (id) => replacements[id]!)
    .split(/^## /m)
    .filter((section) => /^\d\. /.test(section));
  let program = "";
  let kubeconfig = "";

  async function type(command: string): Promise<string> {
    const setting = /^pulumi config set (\S+) '?(.*?)'?$/.exec(command);
    const run = /^(?:(\w+)=(\S+) )?pulumi (up|destroy)$/.exec(command);
    const kubectl = /^kubectl --kubeconfig kubeconfig (.*)$/.exec(command);
    if (run) return (await project[run[3] as "up" | "destroy"](run[1] ? { [run[1]]: run[2]! } : {})).output;
    if (kubectl) {
      const { code, output } = await sandbox.kubectl(kubectl[1]!.split(" "), { as: kubeconfig });
      assert.equal(code, 0, output);
      return output;
    }
    if (setting) project.config({ [setting[1]!]: setting[2] });
    else if (command === "pulumi stack output kubeconfig > kubeconfig") ({ kubeconfig } = await project.outputs());
    // These two need a network. The sandbox's project stands in for what they make.
    else assert.match(command, /^(pulumi new|npm install) /);
    return "";
  }

  return async (step: number): Promise<string> => {
    let printed = "";
    for (const { language, code } of blocksOf(steps[step - 1]!)) {
      if (language === "sh") for (const command of code.trim().split("\n")) printed += await type(command);
      else {
        program += code;
        project.write(toJavaScript(program));
      }
    }
    return printed;
  };
}

test("the page takes a reader from nothing to a configured cluster, and back", async () => {
  const { eks, iam, network } = sandbox.aws;
  eks.updates.take(0);
  const admins = iam.addRole("admins");
  const vpc = network.addVpc();
  const subnets = [network.addSubnet(vpc), network.addSubnet(vpc)];
  const project = sandbox.project({ name: "platform" });
  const follow = reader(project, { "subnet-0aaa": subnets[0]!.id, "subnet-0bbb": subnets[1]!.id });

  await follow(1);
  assert.match(await follow(2), /shop\s+Active/);
  const cluster = eks.all.find(({ name }) => name === "main-dev") as Cluster;
  assert.ok((await cluster.whoAmI(admins.arn))?.groups.includes("system:masters"));

  assert.match(await follow(3), /default\s+Active.*pod-security.kubernetes.io\/warn=baseline/);

  await follow(4);
  assert.deepEqual(
    [cluster, ...cluster.nodegroups].map(({ version }) => version),
    ["1.34", "1.34"],
  );
  assert.match(cluster.addons.find(({ addonName }) => addonName === "kube-proxy")!.addonVersion!, /^v1\.34\./);

  const leftovers = new ClusterNetwork(network, cluster.name, vpc, subnets);
  const { balancer } = leftovers.classicBalancer();
  leftovers.deleteControlPlane();
  assert.doesNotMatch(await follow(5), /Nothing is drained/);
  assert.deepEqual(project.resources(), []);
  assert.ok(!network.exists(balancer));
  for (const subnet of subnets) network.deleteSubnet(subnet);
  network.deleteVpc(vpc);
});
