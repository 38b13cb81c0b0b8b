import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { AssociateAccessPolicyCommand, CreateAccessEntryCommand, EKSClient } from "@aws-sdk/client-eks";
import { ACCOUNT, type Aws, type ClusterState, OTHER_ACCOUNT, startAws } from "./aws";
import { identify } from "./kubernetes/identity";

let aws: Aws;
before(async () => {
  aws = await startAws();
});
after(() => aws.stop());

const arn = (resource: string, account = ACCOUNT) => `arn:aws:iam::${account}:${resource}`;
const eks = ({ credentials } = aws.admin) => new EKSClient({ endpoint: aws.url, region: aws.region, credentials });
const addCluster = (name: string) => aws.eks.add(name, { authenticationMode: "API" });

async function usernameOf(principalArn: string, cluster: ClusterState, awsAuth: Record<string, string> = {}) {
  const caller = aws.iam.holderOf(aws.iam.credentialsFor(principalArn).accessKeyId)!;
  return (await identify(caller, cluster, awsAuth))?.username;
}

test("any caller is looked up in mapRoles and then in mapUsers", async () => {
  const cluster = aws.eks.add("order");
  const [user, role, root] = [arn("user/ann"), arn("role/dev"), arn("root")];
  const awsAuth = {
    mapRoles: JSON.stringify([{ rolearn: user, username: "user-in-roles" }]),
    mapUsers: JSON.stringify([
      { userarn: user, username: "user-in-users" },
      { userarn: role, username: "role-in-users" },
      { userarn: root, username: "root" },
    ]),
  };
  const names = await Promise.all([user, role, root].map((each) => usernameOf(each, cluster, awsAuth)));
  assert.deepEqual(names, ["user-in-roles", "role-in-users", "root"]);
});

test("an access entry needs the exact ARN, and is dead once its role is made again", async () => {
  const cluster = addCluster("binding");
  const role = aws.iam.addRole("Ops", { path: "/team/" });
  const create = (principalArn: string) =>
    eks().send(new CreateAccessEntryCommand({ clusterName: cluster.name, principalArn, username: "ops" }));
  for (const wrong of ["role/Ops", "role/team/ops"]) await assert.rejects(create(arn(wrong)), /invalid principal/);
  await create(role.arn);
  assert.equal(await usernameOf(role.arn, cluster), "ops");

  aws.iam.deleteRole(role.arn);
  await assert.rejects(create(role.arn), /invalid principal/);
  aws.iam.addRole("Ops", { path: "/team/" });
  assert.equal(await usernameOf(role.arn, cluster), undefined);
  await assert.rejects(create(role.arn), { name: "ResourceInUseException" });
});

test("a node entry needs iam:PassRole and a role of the account, and only Auto Mode's takes a policy", async () => {
  const clusterName = addCluster("nodes").name;
  const create = (principalArn: string, type: string, user = aws.admin) =>
    eks(user).send(new CreateAccessEntryCommand({ clusterName, principalArn, type }));
  const policyArn = "arn:aws:eks::aws:cluster-access-policy/AmazonEKSAutoNodePolicy";
  const associate = (principalArn: string) =>
    eks().send(
      new AssociateAccessPolicyCommand({ clusterName, principalArn, policyArn, accessScope: { type: "cluster" } }),
    );

  const limited = aws.iam.addUser("limited", { allow: ["eks:*"] });
  await assert.rejects(create(arn("role/auto"), "EC2", limited), /iam:PassRole/);
  await assert.rejects(create(arn("role/auto", OTHER_ACCOUNT), "EC2"), /cluster's account/);
  await create(arn("role/auto"), "EC2");
  await associate(arn("role/auto"));
  await create(arn("role/hybrid"), "HYBRID_LINUX");
  await assert.rejects(associate(arn("role/hybrid")), /cannot take this policy/);
});
