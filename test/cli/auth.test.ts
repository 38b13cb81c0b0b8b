import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe, it } from "node:test";
import { type Cluster, type Environment, type Sandbox, startSandbox } from "../sandbox";
import { followKubectl } from "../support/printed-commands";
import { commandLine, MAIN } from "./support/command-line";

let sandbox: Sandbox;
let cli: ReturnType<typeof commandLine>;
let count = 0;

before(async () => {
  sandbox = await startSandbox();
  cli = commandLine(sandbox);
});
after(() => sandbox.stop());

async function setUp(authenticationMode: Cluster["authenticationMode"], data?: Record<string, string>) {
  const cluster = await sandbox.addCluster(`main-${++count}`, { authenticationMode });
  await sandbox.kubernetes.admin.setAwsAuth(data);
  return {
    cluster,
    groupsOf: async (arn: string) => (await cluster.whoAmI(arn))?.groups,
    /** Runs the built command, and checks its exit code. */
    auth: (expected: number, line: string, env?: Environment) =>
      cli.exits(expected, `auth ${line.replace(/^\w+/, `$& ${cluster.name}`)}`, undefined, env),
  };
}

const role = (path = "/") => sandbox.aws.iam.addRole(`role-${++count}`, { path }).arn;

for (const mode of ["CONFIG_MAP", "API"] as const) {
  describe(`auth add and remove in ${mode} mode`, () => {
    it("owns each principal by itself", async () => {
      const { auth, groupsOf } = await setUp(mode);
      const [dev, ops] = [role("/teams/"), role()];
      const mappings = [dev, ops].map((roleArn) => ({ roleArn, groups: ["first"] }));
      await auth(0, `add --role-mappings ${JSON.stringify(mappings)}`);
      await auth(0, `add --role-arn ${dev} --username dev --groups a,b`);
      assert.deepEqual([await groupsOf(dev), await groupsOf(ops)], [["a", "b"], ["first"]]);

      const { awsAuth, accessEntries } = JSON.parse((await auth(0, "list --json")).stdout);
      const listed = (mode === "API" ? accessEntries : awsAuth).find(
        (row: { username: string }) => row.username === "dev",
      );
      assert.deepEqual(listed.owners, [`cli:${dev.replace("/teams", "")}`]);

      assert.match((await auth(0, `remove --role-arn ${dev}`)).stdout, /was removed from/);
      assert.deepEqual([await groupsOf(dev), await groupsOf(ops)], [undefined, ["first"]]);
    });

    it("shows each plan with --dry-run, and writes nothing", async () => {
      const { auth, groupsOf } = await setUp(mode);
      const [dev, ops] = [role(), role()];
      await auth(0, `add --role-arn ${dev} --username dev`);
      const [add, remove] = await Promise.all([
        auth(0, `add --role-arn ${ops} --username ops --dry-run`),
        auth(0, `remove --role-arn ${dev} --dry-run --json`),
      ]);
      assert.equal(add.stdout.trim(), `+ role ${ops} (username "ops", groups [])`);
      const before = { username: "dev", groups: [] };
      assert.deepEqual(JSON.parse(remove.stdout).details, [{ action: "remove", subject: `role ${dev}`, before }]);
      assert.deepEqual([await groupsOf(dev), await groupsOf(ops)], [[], undefined]);
    });

    it("fails on an entry that it did not make, until --adopt", async () => {
      const dev = role();
      const entry = `- rolearn: ${dev}\n  groups: [devs]\n`;
      const { auth, cluster, groupsOf } = await setUp(mode, { mapRoles: entry + entry });
      if (mode === "API") cluster.accessEntries.push({ principalArn: dev, kubernetesGroups: ["devs"] });
      assert.match((await auth(1, `remove --role-arn ${dev}`)).output, /still has access.*not one that auth add made/s);
      for (const command of ["remove", "add --groups others"]) {
        assert.match((await auth(1, `${command} --role-arn ${dev} --dry-run`)).stdout, /^! refused: /);
      }
      assert.deepEqual(await groupsOf(dev), ["devs"]);
      await auth(0, `remove --role-arn ${dev} --adopt`);
      assert.equal(await groupsOf(dev), undefined);
    });

    it("keeps the caller, live nodes and another owner's principals", async () => {
      const { auth, cluster, groupsOf } = await setUp(mode);
      const [admin, nodes] = [role(), role()];
      const admins = JSON.stringify([{ roleArn: admin, groups: ["system:masters"] }]);
      await auth(0, `add --role-arn ${nodes} --node-type linux --role-mappings ${admins} --owner team`);
      cluster.nodegroups.push({ nodegroupName: "workers", nodeRole: nodes });
      const [lockout, live, owned] = await Promise.all([
        auth(1, `remove --role-arn ${admin} --adopt --take-over-from team`, sandbox.envFor(admin)),
        auth(1, `remove --role-arn ${nodes} --owner team`),
        auth(1, `remove --role-arn ${admin} --adopt`),
      ]);
      assert.match(lockout.output, /would take away the admin access/);
      assert.match(live.output, /workers.* uses it/);
      assert.match(owned.output, /owned by "team"/);
      assert.ok((await groupsOf(nodes))?.includes("system:nodes"));

      cluster.nodegroups.length = 0;
      await auth(0, `remove --role-arn ${nodes} --owner team`);
      assert.deepEqual([await groupsOf(nodes), await groupsOf(admin)], [undefined, ["system:masters"]]);
    });
  });
}

it("auth check explains each problem by key and line, and writes nothing", async () => {
  const [pathed, twice, overridden] = [role("/teams/"), role(), role()];
  const roles = [pathed, twice, twice, overridden]
    .map((arn, at) => `- {rolearn: "${arn}", username: u${at}}\n`)
    .join("");
  const { auth, cluster } = await setUp("API_AND_CONFIG_MAP", {
    mapRoles: `${roles}- username: nobody\n- {rolearn: "${role()}", groups: devs}\n`,
    mapUsers: "- userarn: a\n\t- b\n",
  });
  cluster.accessEntries.push({ principalArn: overridden, kubernetesGroups: ["devs"] });
  const writes = (await sandbox.kubernetes.writes()).length;
  const [check, list] = await Promise.all([auth(1, "check"), auth(1, "list")]);
  const expected = [
    /^mapRoles line 1: .* has a path/,
    /^mapRoles line 2: .* shadowed by line 3/,
    /^mapRoles line 4: .* has an access entry/,
    /^mapRoles line 5: it has no rolearn/,
    /^mapRoles line 6: groups is a string/,
    /^mapUsers line 2: .* cannot be read/,
    /^6 problems found/,
  ];
  for (const [at, pattern] of expected.entries()) assert.match(check.stdout.split("\n")[at] ?? "", pattern);
  assert.match(check.output, /warning: mapRoles line 3: no role binding names its username/);
  assert.match(list.stdout, /mapRoles line 5: \(no ARN\).*access entry: /s);
  assert.equal((await sandbox.kubernetes.writes()).length, writes);

  cluster.authenticationMode = "API";
  const [{ kind, key, line }] = JSON.parse((await auth(1, "check --json")).stdout).problems;
  assert.deepEqual([kind, key, line], ["apiMode", "mapRoles", 1]);
});

it("with both backends, a user with a policy and an account come and go", async () => {
  const { auth, groupsOf } = await setUp("API_AND_CONFIG_MAP");
  const { arn } = sandbox.aws.iam.addUser("alice");
  const { stranger } = sandbox.aws;
  const policy = "arn:aws:eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy";
  const [user, account] = [`--user-arn ${arn}`, `--account ${stranger.account}`];
  await Promise.all([auth(0, `add ${user} --policies ${policy}`), auth(0, `add ${account}`)]);
  assert.deepEqual([await groupsOf(arn), await groupsOf(stranger.arn)], [["system:masters"], []]);
  assert.match((await auth(0, "check")).stdout, /^No problems found/);
  await Promise.all([auth(0, `remove ${user}`), auth(0, `remove ${account}`)]);
  assert.deepEqual([await groupsOf(arn), await groupsOf(stranger.arn)], [undefined, undefined]);
});

it("auth check --for-api-mode fails until everyone has an access entry", async () => {
  const nodes = role();
  const { auth, cluster } = await setUp("API_AND_CONFIG_MAP");
  await sandbox.kubernetes.admin.addNodeRole(nodes);
  cluster.nodegroups.push({ nodegroupName: "workers", nodeRole: nodes });
  const { stdout } = await auth(1, "check --for-api-mode");
  assert.match(
    stdout,
    /^mapRoles line 1: role .* would lose its access.*cut off: node group "workers".*\n1 entry would/,
  );
  cluster.accessEntries.push({ principalArn: nodes, type: "EC2_LINUX" });
  const { problems, warnings } = JSON.parse((await auth(0, "check --for-api-mode --json")).stdout);
  assert.deepEqual([problems, warnings], [[], []]);
});

describe("auth whoami prints a command that lets the principal in", () => {
  /** Runs the last line through a real shell. */
  async function paste(output: string, env: Environment = {}) {
    const command = output.trimEnd().split("\n").at(-1)!;
    const script = `node=$1 main=$2; eks-converge() { "$node" "$main" "$@"; }; ${command}`;
    const exit = await sandbox.run("bash", ["-c", script, "bash", process.execPath, MAIN], {
      env,
      cwd: sandbox.directory,
    });
    assert.equal(exit.code, 0, exit.output);
  }

  it("with the names of the nearest miss as text", async () => {
    const dev = role("/teams/");
    const login = { username: "--it's `touch ran` $HOME", groups: ["a,b", '$(touch ran); "x"', "[y]"] };
    const { auth, cluster } = await setUp("CONFIG_MAP", { mapRoles: JSON.stringify([{ rolearn: dev, ...login }]) });
    const { stdout } = await auth(1, `whoami --arn ${dev}`);
    assert.match(stdout, /^No entry matches .*Nearest miss: mapRoles line 1, .*has a path/s);
    await paste(stdout);
    assert.deepEqual(await cluster.whoAmI(dev), login);
    assert.ok(!existsSync(join(sandbox.directory, "ran")));
    const verdict = JSON.parse((await auth(0, "whoami --json", sandbox.envFor(dev))).stdout);
    assert.deepEqual([verdict.outcome, verdict.confirmed, verdict.login], ["logsIn", true, login]);
  });

  it("to a caller that is unauthorized, and can run it itself", async () => {
    const dev = role("/teams/");
    const { auth, groupsOf } = await setUp("API_AND_CONFIG_MAP");
    const { stdout } = await auth(1, "whoami", sandbox.envFor(dev));
    assert.match(
      stdout,
      /cannot log in\.\n.*401 Unauthorized.*no working access entry.*Not known: what aws-auth holds/s,
    );
    await paste(stdout, sandbox.envFor(dev));
    assert.deepEqual(await groupsOf(dev), []);
  });
});

it("an entry with a path or an empty group can be shared and removed", async () => {
  const [pathed, emr] = [role("/teams/"), role()];
  const mapRoles = `- rolearn: ${pathed}\n  groups: [devs]\n- rolearn: ${emr}\n  username: emr\n  groups: [""]\n`;
  const { auth } = await setUp("CONFIG_MAP", { mapRoles });
  const [unadopted] = await Promise.all([
    auth(1, `remove --role-arn ${pathed}`),
    auth(0, `add --role-arn ${emr} --username emr`),
  ]);
  assert.match(unadopted.output, /mapRoles line 1 names .*, which never matches\. Pass --adopt/);
  assert.deepEqual(await sandbox.kubernetes.admin.getAwsAuth(), { mapRoles });
  const removals = await Promise.all([pathed, emr].map((arn) => auth(0, `remove --role-arn ${arn} --adopt`)));
  for (const { stdout } of removals) assert.match(stdout, /was removed from aws-auth/);
  assert.doesNotMatch(JSON.stringify(await sandbox.kubernetes.admin.getAwsAuth()), /rolearn/);
});

it("add and a dry run of remove fail where an access entry would still decide, and advise flags", async () => {
  const [dev, ops] = [role(), role()];
  const { auth, cluster, groupsOf } = await setUp("API_AND_CONFIG_MAP", { mapRoles: `- rolearn: ${dev}\n` });
  await auth(0, `add --role-arn ${ops} --groups ops`);
  cluster.accessEntries.push(...[dev, ops].map((principalArn) => ({ principalArn, kubernetesGroups: ["theirs"] })));
  const before = await sandbox.kubernetes.admin.getAwsAuth();
  const [overridden, conflict, removal] = await Promise.all([
    auth(1, `add --role-arn ${dev} --groups mine --on-conflict overwrite`),
    auth(1, `add --role-arn ${dev} --groups theirs`),
    auth(1, `remove --role-arn ${ops} --dry-run`),
  ]);
  assert.match(overridden.output, /has an access entry that overrides this one.*there: .*\["theirs"\]/s);
  assert.match(conflict.output, /pass --on-conflict overwrite \(auth remove restores it\) or --adopt/);
  assert.doesNotMatch(conflict.output, /overrides this one|backend: /);
  assert.match(removal.stdout, /^- role .*\n! then refused: .* will still have access\.\n {2}.*access entry/);
  assert.equal(removal.output.split("will still have access").length, 2, removal.output);
  assert.deepEqual([await sandbox.kubernetes.admin.getAwsAuth(), await groupsOf(dev)], [before, ["theirs"]]);
});

it("auth check --admins fails for an administrator that RBAC makes, and when it cannot read RBAC", async (t) => {
  const [ops, dev, viewer] = [role("/team/"), role(), role()];
  const { auth, cluster } = await setUp("API_AND_CONFIG_MAP");
  const creator = sandbox.aws.admin.arn;
  await auth(0, `add --role-arn ${ops} --groups system:masters`);
  await auth(0, `add --role-arn ${dev} --groups owners`);
  await auth(0, `check --admins ${creator},${ops}`);
  assert.match((await auth(1, `check --admins ${ops}`)).stdout, RegExp(`^user ${creator} is an administrator`));

  const bindings = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings";
  const roleRef = { kind: "ClusterRole", name: "cluster-admin" };
  const binding = { metadata: { name: "owners" }, roleRef, subjects: [{ kind: "Group", name: "owners" }] };
  await sandbox.kubernetes.admin.request("POST", bindings, binding);
  t.after(() => sandbox.kubernetes.admin.request("DELETE", `${bindings}/owners`));
  const { problems } = JSON.parse((await auth(1, `check --admins ${creator},${ops} --json`)).stdout);
  assert.deepEqual(
    problems.map(({ kind, principal, key }) => [kind, principal, key]),
    [["administrator", dev, "mapRoles"]],
  );
  await auth(0, "check");

  const subjects = [{ kind: "Group", name: "system:authenticated" }];
  await sandbox.kubernetes.admin.request("PATCH", `${bindings}/owners`, { subjects });
  const { stdout } = await auth(1, `check --admins ${creator},${ops}`);
  await followKubectl(sandbox, stdout, { KUBE_EDITOR: "perl -pi -e s/system:authenticated/nobody/" });
  await auth(0, `check --admins ${creator},${ops}`);

  cluster.authenticationMode = "API";
  await auth(0, `add --role-arn ${viewer}`);
  const blind = await auth(1, `check --admins ${creator} --assume-roles ${viewer}`);
  assert.match(blind.output, /who is an administrator cannot be told without reading RBAC/);
  assert.match((await auth(2, "check --admins dev")).output, /--admins.* must be the ARN/);
  await auth(2, "check --admins=");
});

it("auth check lists IAM for many entries, and asks by name for what a listing lacks", async (t) => {
  const { aws } = sandbox;
  const roles = Array.from({ length: 120 }, () => role());
  aws.iam.deleteRole(roles[7]!);
  const mapRoles = roles.map((arn) => `- rolearn: ${arn}\n  username: admin\n  groups: [system:masters]\n`).join("");
  const { auth } = await setUp("CONFIG_MAP", { mapRoles });
  const iamCalls = async () => {
    const earlier = aws.calls.length;
    assert.match(
      (await auth(1, "check")).stdout,
      RegExp(`^mapRoles line 22: role ${roles[7]} does not exist.*\n1 problem`),
    );
    return aws.calls.slice(earlier).flatMap(({ action }) => /^iam:(\w+)/.exec(action)?.[1] ?? []);
  };
  assert.deepEqual(await iamCalls(), ["ListRoles", "ListRoles", "GetRole"]);
  t.after(() => (aws.admin.deny = []));
  aws.admin.deny = ["iam:List*"];
  assert.equal((await iamCalls()).length, 1 + roles.length);
});

it("auth add describes no other principal's access entry, unless --owner may have claimed it", async () => {
  const { auth, cluster, groupsOf } = await setUp("API");
  const [dev, ops] = [role(), role()];
  await auth(0, `add --role-arn ${ops} --owner team`);
  await auth(0, `add --role-arn ${role()} --owner team`);
  assert.equal(await groupsOf(ops), undefined);

  cluster.accessEntries.push(...Array.from({ length: 300 }, () => ({ principalArn: role() })));
  const earlier = sandbox.aws.calls.length;
  await auth(0, `add --role-arn ${dev} --groups dev`);
  const calls = sandbox.aws.calls.slice(earlier).map(({ action }) => action);
  assert.ok(calls.length <= 20, calls.join());

  const entry = cluster.accessEntries.find(({ principalArn }) => principalArn === dev)!;
  const policyArn = "arn:aws:eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy";
  entry.policies = [{ policyArn, accessScope: { type: "cluster" } }];
  await auth(0, `add --role-arn ${dev} --groups dev --exclusive`);
  assert.deepEqual(await groupsOf(dev), ["dev"]);
});

it("bad usage names the flag", async () => {
  const { auth } = await setUp("CONFIG_MAP");
  const cases: [string, RegExp][] = [
    ["remove", /name a principal/],
    ["whoami --arn arn:aws:iam::111122223333:group/devs", /--arn must be the ARN of a role/],
    ["add --role-arn admins", /--role-arn must be an IAM role ARN/],
    ["add --account 111122223333 --groups a", /--groups needs --role-arn or --user-arn/],
  ];
  await Promise.all(cases.map(async ([line, message]) => assert.match((await auth(2, line)).output, message)));
});
