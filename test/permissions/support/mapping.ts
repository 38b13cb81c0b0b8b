import assert from "node:assert/strict";
import { awsAuthMapping } from "../../../provider/resources/aws-auth-mapping";
import { Driver } from "../../support/driver";
import { addEc2Node } from "../../support/ec2-node";
import { hurried } from "./cloud";
import type { Scenario, Trial } from "./trial";

const VIEW = { policyArn: "arn:aws:eks::aws:cluster-access-policy/AmazonEKSViewPolicy" };

/** Dropping a node role describes each of these. They use another role, so the drop goes through. */
function compute({ sandbox, name }: Trial) {
  const { arn } = sandbox.aws.iam.addRole(`${name}-other-nodes`);
  return {
    nodegroups: [{ nodegroupName: "web", nodeRole: arn }],
    fargateProfiles: [{ fargateProfileName: "batch", podExecutionRoleArn: arn }],
  };
}

/** Previews and drops the node role beside a self-managed Node of another role. Nothing may keep it. */
async function dropNodeRole(trial: Trial, driver: Driver, inputs: object): Promise<void> {
  const { sandbox, name } = trial;
  const removeNode = await addEc2Node(sandbox, sandbox.aws.iam.addRole(`${name}-self-managed`).arn);
  await trial.preview(driver, { ...inputs, nodeRoles: [] }, "changes");
  assert.doesNotMatch(driver.warnings.join(), /keeps its access/);
  await trial.up(driver, { ...inputs, nodeRoles: [] });
  assert.doesNotMatch(driver.warnings.join(), /keeps its access/);
  await removeNode();
}

export const inAwsAuth: Scenario = async (trial) => {
  const { aws, kubernetes } = trial.sandbox;
  const role = (name: string) => aws.iam.addRole(`${trial.name}-${name}`).arn;
  const cluster = await trial.addCluster(compute(trial));
  const driver = new Driver(awsAuthMapping);
  const inputs = {
    clusterName: cluster.name,
    roleMappings: [{ roleArn: role("dev"), groups: ["dev"] }],
    nodeRoles: [{ roleArn: role("nodes") }],
  };
  await kubernetes.admin.setAwsAuth(undefined);
  await trial.create(driver, inputs);
  await kubernetes.admin.editAwsAuth((data) => ({ ...data, mapRoles: "[]" }));
  await trial.preview(driver, inputs, "changes");
  await trial.up(driver, inputs);
  await dropNodeRole(trial, driver, inputs);
  await trial.destroy(driver);

  // A node role in use, or the caller, leaves aws-auth only if its access entry is known to work.
  const nodes = cluster.nodegroups[0]!.nodeRole!;
  cluster.accessEntries.push({ principalArn: nodes, type: "EC2" });
  for (const entry of cluster.accessEntries) entry.modifiedAt = new Date(0);
  const userMappings = [{ userArn: trial.callers.Apply.arn }];
  const hidden = { clusterName: cluster.name, nodeRoles: [{ roleArn: nodes }], userMappings };
  await trial.up(driver, hidden);
  await trial.preview(driver, { clusterName: cluster.name }, "changes");
  await trial.destroy(driver);

  // A caller that logs in through aws-auth, and takes a group from its own entry, asks RBAC what it would lose.
  const { name: clusterName } = await trial.addCluster(
    { authenticationMode: "CONFIG_MAP", accessEntries: [] },
    `${trial.name}-old`,
  );
  const users = Object.values(trial.callers).map(({ arn, name }) => ({ userarn: arn, username: name, groups: ["ci"] }));
  await kubernetes.admin.setAwsAuth({ mapUsers: JSON.stringify(users) });
  const { arn: userArn, name: username } = trial.callers.Apply;
  const own = new Driver(awsAuthMapping);
  await trial.up(own, { clusterName, userMappings: [{ userArn, username, groups: ["ci"] }], adopt: true });
  const fewer = { clusterName, userMappings: [{ userArn, username }], adopt: true };
  await trial.preview(own, fewer, "changes");
  await trial.up(own, fewer);
};

export const asAccessEntries: Scenario = async (trial) => {
  const role = (name: string) => trial.sandbox.aws.iam.addRole(`${trial.name}-${name}`).arn;
  const cluster = await trial.addCluster({ authenticationMode: "API", ...compute(trial) });
  const dev = { roleArn: role("dev"), groups: ["dev"] };
  const clusterName = cluster.name;
  const driver = hurried(awsAuthMapping);
  const inputs = {
    clusterName,
    roleMappings: [{ ...dev, policies: [VIEW] }],
    userMappings: [{ userArn: trial.sandbox.aws.iam.addUser(`${trial.name}-ann`).arn }],
    nodeRoles: [{ roleArn: role("nodes") }],
  };
  await trial.create(driver, inputs);
  cluster.accessEntries.find(({ principalArn }) => principalArn === dev.roleArn)!.kubernetesGroups = [];
  await trial.preview(driver, inputs, "changes");
  await trial.up(driver, inputs);
  await dropNodeRole(trial, driver, inputs);
  await trial.up(driver, { clusterName, roleMappings: [dev, { roleArn: role("admins"), groups: ["system:masters"] }] });

  const sharer = hurried(awsAuthMapping, "sharer");
  await trial.create(sharer, { clusterName, roleMappings: [dev] });
  await trial.destroy(sharer);
  await trial.destroy(driver);

  // A caller that takes a group from its own entry asks RBAC what it would lose.
  const { arn: userArn, name: username } = trial.callers.Apply;
  const own = hurried(awsAuthMapping, "own");
  await trial.up(own, { clusterName, userMappings: [{ userArn, username, groups: ["ci"] }], adopt: true });
  const bare = { clusterName, userMappings: [{ userArn, username }], adopt: true };
  await trial.up(own, bare);
  await trial.up(own, { ...bare, userMappings: [{ userArn, username, groups: ["system:masters"] }] });
  await assert.rejects(trial.up(own, bare), /take away the admin access [^(]*$/);

  // Where aws-auth still counts, it is read too. Scenarios share it, and a claim left in it would make this a move.
  await trial.sandbox.kubernetes.admin.setAwsAuth({ mapRoles: "[]" });
  const both = await trial.addCluster(compute(trial), `${trial.name}-both`);
  const beside = new Driver(awsAuthMapping);
  await trial.create(beside, { clusterName: both.name, backend: "accessEntries", roleMappings: [dev] });
  await trial.destroy(beside);

  // An access entry that aws-auth takes the place of is retired there first.
  const nodes = both.nodegroups[0]!.nodeRole!;
  await trial.sandbox.kubernetes.admin.addNodeRole(nodes);
  await trial.create(beside, { clusterName: both.name, backend: "accessEntries", nodeRoles: [{ roleArn: nodes }] });
  await trial.destroy(beside);
  assert.ok(!both.accessEntries.some(({ principalArn }) => principalArn === nodes));
};
