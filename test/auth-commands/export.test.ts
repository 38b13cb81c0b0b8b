import assert from "node:assert/strict";
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, describe, test } from "node:test";
import { parseAllDocuments } from "yaml";
import { exportAccess } from "../../provider/auth-commands/export";
import { type Export, exportTask } from "../../provider/auth-commands/export/schema";
import { accountOf, canonicalArn, samePrincipal } from "../../provider/aws/arn";
import { readResources } from "../../provider/cli/file-resources";
import { applyOnce, destroyOnce, previewOnce } from "../../provider/cli/stateless";
import type { Host } from "../../provider/core/host";
import { runTask } from "../../provider/core/lifecycle";
import type { Values } from "../../provider/core/values";
import { arn, byHand } from "../resources/aws-auth-mapping/support/in-memory";
import { liveIn } from "../resources/aws-auth-mapping/support/lived-in";
import { API, BOTH, MASTERS, mapping, policy, useSandbox } from "../resources/aws-auth-mapping/support/setup";
import { identify } from "../sandbox/kubernetes/identity";
import { temporaryDirectory } from "../sandbox/processes";

const setUpCluster = useSandbox();
const folder = temporaryDirectory();
after(folder.remove);

const MOVE = { backend: "accessEntries" };
const SEEDS = Number(process.env.EXPORT_SEEDS ?? 8);

/** Exports and applies as the CLI does, but in this process and on the simulated clock. */
async function setUp(...options: Parameters<typeof setUpCluster>) {
  const sandbox = await setUpCluster(...options);
  const { aws, admin, cluster, inputs, sharedRuntime } = sandbox;
  const warnings: string[] = [];
  const host = (): Host => ({
    runtime: sharedRuntime(),
    signal: new AbortController().signal,
    progress() {},
    note() {},
    warn: (message) => warnings.push(message),
  });
  const read = ({ declaration }: Pick<Export, "declaration">) => {
    const file = join(folder.path, "access.yaml");
    writeFileSync(file, declaration);
    return readResources(file).finally(() => rmSync(file));
  };
  return {
    ...sandbox,
    warnings,
    exported: (more?: Values) => runTask(exportTask, host(), inputs(more), exportAccess),
    async apply(exported: Pick<Export, "declaration">) {
      for (const each of await read(exported)) await applyOnce(each.resource, host(), each.inputs);
      for (const each of await read(exported)) {
        assert.deepEqual((await previewOnce(each.resource, host(), each.inputs, "present")).changes, []);
      }
    },
    async destroy(exported: Export) {
      for (const each of (await read(exported)).toReversed()) await destroyOnce(each.resource, host(), each.inputs);
    },
    /** By the sandbox's authenticator, which reads aws-auth with Go's parser. Groups that grant nothing are dropped. */
    async logins(principals: readonly string[]) {
      const data = (await admin.getAwsAuth()) ?? {};
      const all = new Map<string, { username: string; groups: string[] } | undefined>();
      for (const principal of principals) {
        const caller = aws.iam.holderOf(aws.iam.credentialsFor(principal, "i-0abc").accessKeyId)!;
        const login = await identify(caller, cluster, data);
        const groups = new Set(login?.groups.filter((group) => group && group !== "system:authenticated"));
        all.set(principal, login && { username: login.username, groups: [...groups].sort() });
      }
      return all;
    },
    /** Every entry, without the record of its owners. */
    entries: async () =>
      structuredClone([await admin.getAwsAuth(), cluster.accessEntries.map(({ tags: _, ...entry }) => entry)]),
  };
}

const documents = ({ declaration }: Export): any[] =>
  parseAllDocuments(declaration).flatMap((document) => document.toJS() ?? []);
const declaredIn = (exported: Export): string[] =>
  documents(exported).flatMap(({ roleMappings = [], userMappings = [], nodeRoles = [], accounts = [] }) => [
    ...[...roleMappings, ...userMappings, ...nodeRoles].map((item) => item.roleArn ?? item.userArn),
    ...accounts,
  ]);
const reasons = ({ leftOut }: Export) => leftOut.map(({ kind, principal }) => `${kind} ${principal.split("/").at(-1)}`);

describe("a cluster that people have lived in", () => {
  for (let seed = 0; seed < SEEDS; seed++) {
    const authenticationMode = (["API_AND_CONFIG_MAP", "CONFIG_MAP", "API_AND_CONFIG_MAP", "API"] as const)[seed % 4]!;

    test(`seed ${seed}, in ${authenticationMode} mode`, async () => {
      const { aws, admin, clock, cluster, team, driver, inputs, exported, apply, destroy, logins, entries } =
        await setUp({
          authenticationMode,
        });
      await driver({ owner: "another stack" }).up(inputs(mapping(team.arn, "team")));
      const { data, principals, remade } = liveIn(aws, cluster, seed);
      const owned = (await admin.getAwsAuth())?.mapRoles;
      if (owned) await admin.editAwsAuth(() => ({ ...data, mapRoles: owned + data.mapRoles }));
      else await admin.setAwsAuth(data);
      clock.skip(60_000);
      if (remade) {
        aws.iam.deleteRole(remade);
        aws.iam.addRole(remade.split("/")[1]!);
      }
      const everyone = [...principals, team.arn];
      const [loginsBefore, entriesBefore] = [await logins(everyone), await entries()];

      /** Whether the export says why this principal is not in it, by name, by account or by its sso entry. */
      const explains = ({ leftOut }: Export, principal: string) =>
        leftOut.some(
          (each) =>
            each.kind !== "ineffective" &&
            (samePrincipal(each.principal, principal) ||
              each.principal === accountOf(principal) ||
              (/sso entry/.test(each.reason) && principal.includes("AWSReservedSSO"))),
        );
      const declares = (result: Export, principal: string) =>
        declaredIn(result).some((each) => samePrincipal(each, principal) || each === accountOf(principal));

      const first = await exported();
      await apply(first);
      assert.deepEqual(await entries(), entriesBefore);
      assert.deepEqual(documents(await exported()), documents(first));
      assert.ok(!declaredIn(first).includes(team.arn));
      for (const [principal, login] of loginsBefore) {
        if (login) assert.ok(declares(first, principal) || explains(first, principal), principal);
      }
      if (authenticationMode !== "API_AND_CONFIG_MAP") {
        await destroy(first);
        assert.deepEqual(await entries(), entriesBefore);
        return;
      }

      const move = await exported(MOVE);
      await apply(move);
      assert.deepEqual(await logins(everyone), loginsBefore);
      assert.deepEqual(await admin.getAwsAuth(), entriesBefore[0]);

      const renamed = await exported({ ...MOVE, allowUsernameChanges: true });
      assert.deepEqual(renamed.usernameChanges, move.usernameChanges);
      await apply(renamed);
      Object.assign(cluster, API);
      for (const [principal, login] of await logins(everyone)) {
        const before = loginsBefore.get(principal);
        const name = renamed.usernameChanges.find((change) => change.principal === principal)?.to;
        const expected = name ? { ...before, username: name.replace("{{SessionName}}", "i-0abc") } : before;
        if (login) assert.deepEqual(login, expected, principal);
        else if (before) assert.ok(explains(renamed, principal), principal);
      }
    });
  }
});

test("EKS's own entries are left out, and the node roles of Auto Mode's own classes and of hybrid nodes are not", async () => {
  const { cluster, driver, inputs, exported, apply, entries, entryOf, groupsOf } = await setUp({
    ...API,
    creator: null,
  });
  const nodeRoles = [
    { roleArn: arn("custom-class"), type: "auto" },
    { roleArn: arn("on-premises"), type: "hybrid" },
  ];
  await driver().up(inputs({ nodeRoles }));
  assert.deepEqual(
    cluster.accessEntries.map(({ type, policies }) => [type, policies?.map(({ policyArn }) => policyArn)]),
    [
      ["EC2", [policy("AutoNode").policyArn]],
      ["HYBRID_LINUX", undefined],
    ],
  );
  for (const { roleArn } of nodeRoles) assert.ok((await groupsOf(roleArn))?.includes("system:nodes"));
  assert.deepEqual(reasons(await exported()), ["owned custom-class", "owned on-premises"]);

  for (const { roleArn } of nodeRoles) entryOf(roleArn)!.tags = {};
  cluster.computeConfig = { enabled: true, nodeRoleArn: arn("built-in") };
  cluster.nodegroups.push({ nodegroupName: "web", nodeRole: arn("group") });
  cluster.fargateProfiles.push({ fargateProfileName: "jobs", podExecutionRoleArn: arn("pods") });
  cluster.accessEntries.push(
    { ...entryOf(arn("custom-class"))!, principalArn: arn("built-in"), principalId: undefined },
    { principalArn: arn("group"), type: "EC2_LINUX" },
    { principalArn: arn("pods"), type: "FARGATE_LINUX" },
    { principalArn: arn("aws-service-role/eks.amazonaws.com/AWSServiceRoleForAmazonEKS"), username: "eks:managed" },
    { principalArn: arn("without-policy"), type: "EC2" },
    { principalArn: arn("hyperpod"), type: "HYPERPOD_LINUX" },
  );
  const [before, result] = [await entries(), await exported()];
  assert.deepEqual(documents(result)[0].nodeRoles, nodeRoles);
  assert.deepEqual(reasons(result), [
    "managed AWSServiceRoleForAmazonEKS",
    "managed built-in",
    "managed group",
    "undeclarable hyperpod",
    "managed pods",
    "undeclarable without-policy",
  ]);
  await apply(result);
  assert.deepEqual(await entries(), before);
});

describe("a move", () => {
  test("looks up paths, and lists what cannot move and each username that would change", async () => {
    const { aws, admin, caller, exported } = await setUp();
    const sso = aws.iam.addRole("AWSReservedSSO_Ops_1", { path: "/aws-reserved/sso.amazonaws.com/" });
    const user = aws.iam.addUser("cy", { path: "/staff/" });
    aws.iam.addRole("AWSServiceRoleForEmr", { path: "/aws-service-role/emr.amazonaws.com/" });
    aws.iam.deleteRole(arn("gone"));
    const mapRoles = [
      byHand(caller.name, "ci"),
      `- { rolearn: "arn:aws:sts::111122223333:assumed-role/${caller.name}/session", username: me }\n`,
      `- { rolearn: "${canonicalArn(sso.arn)}", username: "{{SessionName}}" }\n`,
      byHand("AWSServiceRoleForEmr"),
      byHand("gone"),
      `- { rolearn: "${arn("bastion")}", username: "host:{{EC2PrivateDNSName}}" }\n`,
      byHand("monitor", "system:monitoring", "{{SessionName}}"),
    ].join("");
    const mapUsers = `- { userarn: "${user.arn.replace("/staff/", "/")}", username: cy }\n`;
    await admin.setAwsAuth({ mapRoles, mapUsers, mapAccounts: '["444455556666"]' });
    const result = await exported(MOVE);
    assert.deepEqual(documents(result)[0].roleMappings, [{ roleArn: caller.arn, username: "u", groups: ["ci"] }]);
    assert.deepEqual(reasons(result), [
      "ineffective session",
      "cannotMove AWSReservedSSO_Ops_1",
      "cannotMove AWSServiceRoleForEmr",
      "cannotMove gone",
      "cannotMove bastion",
      "cannotMove monitor",
      "ineffective cy",
      "cannotMove 444455556666",
    ]);
    const to = "arn:aws:sts::111122223333:assumed-role/AWSReservedSSO_Ops_1/{{SessionName}}";
    assert.deepEqual(result.usernameChanges, [{ principal: sso.arn, from: "{{SessionName}}", to }]);
    assert.match(result.warnings.join(), /Switch it to API_AND_CONFIG_MAP/);
  });

  test("says what it could not look up, with no rights to IAM or to node groups", async () => {
    const { admin, caller, team, asCaller, exported, warnings } = await setUp({ ...BOTH, callerCreates: true });
    caller.deny.push("iam:*", "eks:ListNodegroups");
    await admin.setAwsAuth({ mapRoles: byHand(team.name) + byHand("AWSReservedSSO_Qa_1") });
    const result = await exported(asCaller(MOVE));
    assert.deepEqual(declaredIn(result), [team.arn, caller.arn]);
    assert.deepEqual(reasons(result), ["cannotMove AWSReservedSSO_Qa_1"]);
    assert.match(result.warnings.join(), /team-\d+ could not be looked up, because IAM refused/);
    assert.match(warnings.join(), /are not left out.*ListNodegroups/);
  });

  test("takes adopted entries out of aws-auth only once their access entries work, and keeps the rest", async () => {
    const { admin, team, exported, apply, groupsOf } = await setUp({ ...BOTH, accessEntryDelayMs: 10_000 });
    const stays = byHand("monitor", "system:monitoring");
    await admin.setAwsAuth({ mapRoles: byHand(team.name, ...MASTERS) + stays });
    const { declaration } = await exported();
    await apply({ declaration: declaration.replace('backend: "configMap"', "$&\nadopt: true") });
    const move = await exported(MOVE);
    await apply(move);
    assert.deepEqual([await admin.getAwsAuth(), await groupsOf(team.arn)], [{ mapRoles: stays }, MASTERS]);
    assert.deepEqual(reasons(move), ["cannotMove monitor"]);
  });
});

test("a second export keeps what the first one's resources made, whatever --backend says", async () => {
  const { admin, team, exported, apply, entryOf } = await setUp(BOTH);
  await admin.setAwsAuth({ mapRoles: byHand(team.name, "g") });
  await apply(await exported(MOVE));
  await apply(await exported({ backend: "configMap" }));
  assert.deepEqual(entryOf(team.arn)?.kubernetesGroups, ["g"]);
  assert.deepEqual(declaredIn(await exported({ owner: "second" })), []);
});

test("a cluster with no entries gives a file that applies, and API mode has no aws-auth to export", async () => {
  const { cluster, exported, apply, admin } = await setUp();
  await apply(await exported());
  assert.equal(await admin.getAwsAuth(), undefined);
  Object.assign(cluster, API);
  await assert.rejects(exported({ backend: "configMap" }), /EKS ignores aws-auth/);
  await assert.rejects(exported({ allowUsernameChanges: true }), /needs --backend accessEntries/);
});

test("a second export says that a destroy revokes the entries that the first one made or adopted", async () => {
  const { admin, team, exported, apply } = await setUp(BOTH);
  await admin.setAwsAuth({ mapRoles: byHand(team.name, "g") });
  const first = await exported();
  await apply(first);
  assert.doesNotMatch((await exported()).declaration, /created or adopted/);
  await apply({ declaration: first.declaration.replace('backend: "configMap"', "$&\nadopt: true") });
  assert.match((await exported()).declaration, /adopted 1 of these.*revokes.*\n(#.*\n)+.*\nname: ".*-aws-auth"/);
  await apply(await exported(MOVE));
  const { declaration } = await exported(MOVE);
  assert.match(declaration, /adopted 1 of these.*revokes.*\n(#.*\n)+.*\nname: ".*-access-entries"/);
  assert.doesNotMatch(declaration, /Entries that exist are shared/);
});

test("Terraform keeps the emptied aws-auth resource, so that it is not destroyed while the move runs", async () => {
  const { admin, team, exported, apply } = await setUp(BOTH);
  await admin.setAwsAuth({ mapRoles: byHand(team.name, "g") });
  await apply(await exported());
  const { declaration } = await exported({ ...MOVE, format: "terraform" });
  assert.match(declaration, /_aws_auth" \{[^{]*backend += "configMap"\n\n {2}depends_on = .*_access_entries\]/);
});

test("a move lists an edited managed node role with no access entry, and a federated user, as unmovable", async () => {
  const { admin, cluster, exported } = await setUp(BOTH);
  cluster.nodegroups.push({ nodegroupName: "web", nodeRole: arn("edited") });
  await admin.setAwsAuth({
    mapRoles: `- { rolearn: "${arn("edited")}", username: "system:node:{{EC2PrivateDNSName}}", groups: [system:nodes, x] }`,
    mapUsers: '- { userarn: "arn:aws:sts::111122223333:federated-user/di", username: di }',
  });
  assert.deepEqual(reasons(await exported(MOVE)), ["cannotMove edited", "cannotMove di"]);
});

test("an access entry that has no room for an owner's tags is left out, so that the rest applies", async () => {
  const { cluster, exported, apply } = await setUp(API);
  for (const length of [48, 49]) {
    const tags = Object.fromEntries(Array.from({ length }, (_, index) => [`tag-${index}`, "x"]));
    cluster.accessEntries.push({ principalArn: arn(`tagged-${length}`), tags });
  }
  await apply(await exported());
  assert.deepEqual(reasons(await exported()), ["undeclarable tagged-49"]);
});

test("a second export fails if applying it would revoke an entry that it cannot declare", async () => {
  const { driver, inputs, team, exported, entryOf } = await setUp(BOTH);
  await driver({ owner: "exported/aws-auth" }).up(inputs(mapping(team.arn, "cafe\u0301")));
  assert.match((await exported()).declaration, /created or adopted 1 of these/);
  await assert.rejects(exported({ format: "terraform" }), /would revoke the access of .*team.*composed form/s);

  const nodeRoles = [{ roleArn: arn("on-premises"), type: "auto" }];
  await driver({ owner: "exported/access-entries" }).up(inputs({ nodeRoles }));
  entryOf(arn("on-premises"))!.policies = [];
  await assert.rejects(exported(), /would revoke the access of .*on-premises.*no mapping gives/s);
  assert.deepEqual(reasons(await exported({ owner: "second" })), [`owned ${team.name}`, "owned on-premises"]);
});
