/** Each command for AWS that a fix prints is run as printed, in a shell that is set up for another account and region. */
import assert from "node:assert/strict";
import { beforeEach, test } from "node:test";
import type { ClusterIssueCode } from "@aws-sdk/client-eks";
import { audit, auditTask } from "../../provider/auth-commands/audit";
import { quotedAws } from "../../provider/causes/commands";
import { runTask } from "../../provider/core/lifecycle";
import { Runtime } from "../../provider/core/runtime";
import { cloudFormationStackReady } from "../../provider/resources/cloudformation-stack-ready";
import { eksClusterUpgrade } from "../../provider/resources/eks-cluster-upgrade";
import type { ClusterOptions } from "../sandbox";
import { serveProvisioning } from "../sandbox/aws/provisioning";
import { Driver } from "../support/driver";
import { commandIn } from "../support/printed-commands";
import { SimulatedClock } from "../support/simulated-clock";
import { diagnoseOn, problemsOf } from "./support/diagnose";
import { paste, sandbox, stallOf, useSandbox } from "./support/setup";

useSandbox({ kubernetes: false });

const WORK = { profile: "work", region: "eu-west-1" };
const KEY = "arn:aws:kms:eu-west-1:111122223333:key/1234abcd-12ab-34cd-56ef-1234567890ab";
let count = 0;

beforeEach(() => {
  const { admin, stranger, eks } = sandbox.aws;
  sandbox.writeCredentials({ default: stranger.credentials, work: admin.credentials });
  eks.updates.take(0);
});

function clusterWith(options: ClusterOptions) {
  const cluster = sandbox.aws.eks.add(`c${++count}`, { region: WORK.region, authenticationMode: "API", ...options });
  const inputs = { ...WORK, clusterName: cluster.name };
  return {
    cluster,
    inputs,
    doctorSays: async (layer: "cluster" | "addons") =>
      problemsOf((await diagnoseOn(new SimulatedClock(), inputs))[layer]),
    upgradeSays: () => stallOf(eksClusterUpgrade, { ...inputs, version: "1.34", checkEndpoint: false }),
  };
}

const issue = (code: ClusterIssueCode, id: string) => ({ code, resourceIds: [id] });

test("a key that is to be deleted is kept and enabled, and doctor and an upgrade give the same commands", async () => {
  const { doctorSays, upgradeSays } = clusterWith({
    version: "1.33",
    health: { issues: [issue("KmsKeyMarkedForDeletion", KEY)] },
  });
  const fix = await doctorSays("cluster");
  assert.ok((await upgradeSays()).includes(fix.split(" => ")[1]!));
  await paste(commandIn(fix, "aws kms cancel-key-deletion"));
  const enable = commandIn(await doctorSays("cluster"), "aws kms enable-key");
  assert.equal(commandIn(fix, "aws kms enable-key"), enable);
  await paste(enable);
  assert.equal(await doctorSays("cluster"), "");
});

test("a missing subnet and a missing security group are replaced, once the user has chosen others", async () => {
  const { doctorSays } = clusterWith({
    resourcesVpcConfig: { subnetIds: ["subnet-a", "subnet-gone"], securityGroupIds: ["sg-gone"] },
    health: { issues: [issue("Ec2SubnetNotFound", "subnet-gone"), issue("Ec2SecurityGroupNotFound", "sg-gone")] },
  });
  const [subnets = "", groups = ""] = (await doctorSays("cluster")).split("\n").map((fix) => commandIn(fix, "aws eks"));
  assert.match((await sandbox.run("sh", ["-c", subnets])).output, /SUBNETS: parameter/);
  await paste(subnets, { SUBNETS: "subnet-a,subnet-b" });
  await paste(groups, { SECURITY_GROUPS: "sg-new" });
  assert.equal(await doctorSays("cluster"), "");
});

test("an unsupported version is upgraded", async () => {
  const { cluster, doctorSays } = clusterWith({
    version: "1.33",
    health: { issues: [{ code: "UnsupportedVersion" }] },
  });
  // This cluster has no endpoint to check.
  await paste(`${commandIn(await doctorSays("cluster"), "eks-converge upgrade")} --no-check-endpoint`);
  assert.equal(cluster.version, "1.34");
});

test("an add-on's conflict is overwritten with the user's values, and the add-on keeps its role", async () => {
  const [addon] = sandbox.aws.eks.at("1.34").addons!;
  const serviceAccountRoleArn = "arn:aws:iam::111122223333:role/dns";
  const health = { issues: [{ code: "ConfigurationConflict" as const }] };
  const { cluster, doctorSays } = clusterWith({
    addons: [{ ...addon, status: "UPDATE_FAILED", health, serviceAccountRoleArn }],
  });
  const VALUES = '{"replicaCount": 3}';
  await paste(commandIn(await doctorSays("addons"), "aws eks update-addon"), { VALUES });
  assert.equal(await doctorSays("addons"), "");
  assert.deepEqual(
    [cluster.addons[0]!.serviceAccountRoleArn, cluster.addons[0]!.configurationValues],
    [serviceAccountRoleArn, VALUES],
  );
});

test("an add-on that failed to create is deleted and not updated, whether doctor or an upgrade finds it", async () => {
  const [addon] = sandbox.aws.eks.at("1.33").addons!;
  const health = { issues: [{ code: "ConfigurationConflict" as const, message: "Corefile" }] };
  const { doctorSays, upgradeSays } = clusterWith({
    version: "1.33",
    addons: [{ ...addon, status: "CREATE_FAILED", health }],
  });
  const [fix, refusal] = [await doctorSays("addons"), await upgradeSays()];
  assert.ok(refusal.includes(fix.split(" => ")[1]!), refusal);
  assert.match(await paste(commandIn(refusal, "aws eks describe-addon")), /Corefile/);
  serveProvisioning(sandbox);
  await paste(commandIn(fix, "aws eks delete-addon"));
  assert.equal(sandbox.aws.calls.at(-1)!.input.preserve, "true");
  assert.equal(await doctorSays("addons"), "");
});

test("an add-on that is too new for its cluster is moved down", async () => {
  const { inputs } = clusterWith({ version: "1.33", addons: sandbox.aws.eks.at("1.34", [], ["kube-proxy"]).addons! });
  const driver = new Driver(eksClusterUpgrade);
  const warnings = async () => {
    await driver.up({ ...inputs, version: "1.33", checkEndpoint: false });
    return driver.warnings.join();
  };
  await paste(commandIn(await warnings(), "aws eks update-addon"));
  assert.equal(await warnings(), "");
});

test("a dead access entry is deleted, and Auto Mode's is given its policy", async () => {
  const { iam } = sandbox.aws;
  const [gone = "", nodes = ""] = ["gone", "nodes"].map((name) => iam.addRole(name).arn);
  const { inputs } = clusterWith({ accessEntries: [{ principalArn: gone }, { principalArn: nodes, type: "EC2" }] });
  iam.deleteRole(gone);
  const check = async () => {
    const host = {
      runtime: new Runtime(new SimulatedClock()),
      signal: new AbortController().signal,
      progress() {},
      warn() {},
    };
    return (await runTask(auditTask, host, inputs, audit)).problems;
  };
  const problems = await check();
  assert.deepEqual(problems.map(({ kind }) => kind).sort(), ["deadEntry", "node"]);
  for (const { fix } of problems) await paste(commandIn(fix, "aws eks"));
  assert.deepEqual(await check(), []);
});

test("a stack's failed rollback is continued", async () => {
  sandbox.aws.cloudFormation.add("app", { region: WORK.region, status: "UPDATE_ROLLBACK_FAILED" });
  const inputs = { ...WORK, stackName: "app", acceptRolledBackUpdate: true };
  await paste(commandIn(await stallOf(cloudFormationStackReady, inputs), "aws cloudformation"));
  assert.equal((await new Driver(cloudFormationStackReady).up(inputs)).status, "UPDATE_ROLLBACK_COMPLETE");
});

test("with a role the profile is left out, since it may be of another account, and the role is named", () => {
  const assumeRoles = [{ roleArn: "first" }, { roleArn: "last", externalId: "hunter2" }];
  assert.equal(
    quotedAws({ ...WORK, assumeRoles }, "eks list-addons"),
    "`aws eks list-addons --region eu-west-1` as last",
  );
});
