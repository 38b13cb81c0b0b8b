import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { removeAccess } from "../../../provider/auth-commands/remove";
import { canonicalArn } from "../../../provider/aws/arn";
import { ACCOUNT } from "../../sandbox";
import type { Driver } from "../../support/driver";
import { API, BOTH, MASTERS, mapping, NODE, policy, useSandbox } from "./support/setup";

const setUp = useSandbox();
const LOCKOUT = /take away the admin access of .*caller-\d+.*allowLockout: true/;
const KEPT = /keeps its access, because removing it would take away the admin access/;

describe("the cluster's creator", () => {
  test("cannot map itself to less, unless allowLockout", async () => {
    const { driver, asCaller, caller, groupsOf, writes } = await setUp({ callerCreates: true });
    const access = driver();
    await access.preview(asCaller(mapping(caller.arn, "viewers")));
    assert.match(access.warnings.join(), LOCKOUT);
    await assert.rejects(access.up(asCaller(mapping(caller.arn, "viewers"))), LOCKOUT);
    await assert.rejects(access.up(asCaller({ nodeRoles: [{ roleArn: caller.arn }] })), LOCKOUT);
    assert.deepEqual([await writes(), access.state, await groupsOf(caller.arn)], [[], undefined, MASTERS]);
    await access.up(asCaller({ ...mapping(caller.arn, "viewers"), allowLockout: true }));
    assert.deepEqual(await groupsOf(caller.arn), ["viewers"]);
  });

  test("cannot do so as a user either", async () => {
    const { driver, inputs, aws } = await setUp();
    const userMappings = [{ userArn: aws.admin.arn }];
    await assert.rejects(driver().up(inputs({ userMappings })), /take away the admin access of .*user\/admin/);
  });

  test("is not mistaken for someone who logs in through its account", async () => {
    const { driver, asCaller, caller, team, groupsOf } = await setUp({ callerCreates: true });
    const account = driver({ owner: "account" });
    await account.up(asCaller({ accounts: [ACCOUNT] }));
    assert.deepEqual(await groupsOf(team.arn), []);
    await assert.rejects(driver().up(asCaller(mapping(caller.arn, "viewers"))), LOCKOUT);
    await account.destroy();
    assert.deepEqual(
      [account.warnings, await groupsOf(team.arn), await groupsOf(caller.arn)],
      [[], undefined, MASTERS],
    );
  });
});

describe("a mapped admin", () => {
  test("cannot demote or drop itself, and its entry alone outlives its destroy", async () => {
    const { driver, inputs, asCaller, caller, team, groupsOf } = await setUp();
    const access = driver();
    const own = { roleArn: caller.arn, groups: MASTERS };
    await access.up(inputs({ roleMappings: [own] }));
    await assert.rejects(access.up(asCaller(mapping(caller.arn, "viewers"))), LOCKOUT);
    await assert.rejects(access.up(asCaller(mapping(team.arn))), LOCKOUT);
    const asInstance = [{ ...own, username: "{{EC2PrivateDNSName}}" }];
    await assert.rejects(access.up(asCaller({ roleMappings: asInstance })), /unable to log in/);
    await access.up(asCaller({ roleMappings: [{ ...own, username: "renamed" }, { roleArn: team.arn }] }));
    await access.destroy();
    assert.match(access.warnings.join(), KEPT);
    assert.deepEqual([await groupsOf(caller.arn), await groupsOf(team.arn)], [MASTERS, undefined]);
  });

  test("loses its entry on destroy with allowLockout", async () => {
    const { driver, inputs, asCaller, caller, groupsOf } = await setUp();
    const access = driver();
    await access.up(inputs(mapping(caller.arn, ...MASTERS)));
    await access.up(asCaller({ ...mapping(caller.arn, ...MASTERS), allowLockout: true }));
    await access.destroy();
    assert.equal(await groupsOf(caller.arn), undefined);
  });

  test("does not get back a lesser entry that was overwritten", async () => {
    const { driver, inputs, asCaller, admin, caller, groupsOf } = await setUp();
    await admin.setAwsAuth({ mapRoles: `- {rolearn: "${canonicalArn(caller.arn)}", username: u, groups: [viewers]}` });
    const access = driver();
    await access.up(inputs({ ...mapping(caller.arn, ...MASTERS), onConflict: "overwrite" }));
    await access.up(asCaller(mapping(caller.arn, ...MASTERS)));
    await access.destroy();
    assert.match(access.warnings.join(), KEPT);
    assert.deepEqual(await groupsOf(caller.arn), MASTERS);
  });

  test("cannot shadow the sso entry that it logs in by", async () => {
    const { driver, inputs, admin, aws } = await setUp();
    const { arn } = aws.iam.addRole("AWSReservedSSO_Power_Users_0123abcd", {
      path: "/aws-reserved/sso.amazonaws.com/",
    });
    const sso = { permissionSetName: "Power_Users", accountID: ACCOUNT };
    await admin.setAwsAuth({ mapRoles: JSON.stringify([{ sso, username: "sso", groups: MASTERS }]) });
    const assumeRoles = [{ roleArn: arn }];
    await assert.rejects(
      driver().up(inputs({ ...mapping(arn, "viewers"), assumeRoles })),
      /take away the admin access/,
    );
  });

  test("is free to go if it has an access entry", async () => {
    const options = { callerCreates: true, authenticationMode: "API_AND_CONFIG_MAP" } as const;
    const { driver, asCaller, admin, caller, groupsOf } = await setUp(options);
    const access = driver();
    await access.up(asCaller(mapping(caller.arn, "viewers")));
    await access.destroy();
    assert.deepEqual([await admin.getAwsAuth(), await groupsOf(caller.arn)], [{}, MASTERS]);
  });
});

describe("an admin by RBAC", () => {
  test("may move to another admin group, but not to one that only edits ConfigMaps", async () => {
    const { driver, inputs, asCaller, bind, caller, groupsOf } = await setUp();
    await Promise.all([bind("Group", "ops"), bind("Group", "sre"), bind("Group", "editors", ["*"])]);
    const access = driver();
    await access.up(inputs(mapping(caller.arn, "ops")));
    await assert.rejects(access.up(asCaller(mapping(caller.arn, "editors"))), LOCKOUT);
    await access.up(asCaller(mapping(caller.arn, "sre")));
    await access.destroy();
    assert.match(access.warnings.join(), KEPT);
    assert.deepEqual(await groupsOf(caller.arn), ["sre"]);
  });

  test("is judged by its username as the authenticator fills it in", async () => {
    const { driver, inputs, asCaller, bind, caller } = await setUp();
    await bind("User", "ann@example.com");
    const named = (username: string) => ({ roleMappings: [{ roleArn: caller.arn, username }] });
    const access = driver();
    await access.up(inputs(named("ann@example.com")));
    await assert.rejects(access.up(asCaller(named("{{SessionName}}"), "ann@example.com")), /"ann-example.com"/);
    await access.up(asCaller(named("{{SessionNameRaw}}"), "ann@example.com"));
  });

  test("that may not ask RBAC about others can only gain", async () => {
    const { driver, inputs, asCaller, bind, caller, groupsOf } = await setUp();
    await bind("Group", "editors", ["*"]);
    const access = driver();
    await access.up(inputs(mapping(caller.arn, "editors")));
    await access.up(asCaller(mapping(caller.arn, "editors", "more")));
    await assert.rejects(access.up(asCaller(mapping(caller.arn, "more"))), LOCKOUT);
    assert.deepEqual(await groupsOf(caller.arn), ["editors", "more"]);
  });

  test("through mapAccounts cannot drop the account or rename itself", async () => {
    const { driver, inputs, asCaller, bind, caller, groupsOf } = await setUp();
    await bind("User", canonicalArn(caller.arn));
    const access = driver();
    const accounts = [ACCOUNT];
    await access.up(inputs({ accounts }));
    await assert.rejects(access.up(asCaller()), LOCKOUT);
    const roleMappings = [{ roleArn: caller.arn, username: "other" }];
    await assert.rejects(access.up(asCaller({ accounts, roleMappings })), LOCKOUT);
    await access.up(asCaller({ accounts }));
    await access.destroy();
    assert.match(access.warnings.join(), KEPT);
    assert.deepEqual(await groupsOf(caller.arn), []);
  });
});

describe("node roles", () => {
  test("that a node group or a Fargate profile uses are kept on destroy, and an idle one goes", async () => {
    const { driver, inputs, aws, cluster, caller: nodes, team: pods, groupsOf } = await setUp();
    const idle = aws.iam.addRole("idle");
    cluster.nodegroups.push({ nodegroupName: "workers", nodeRole: nodes.arn });
    cluster.fargateProfiles.push({ fargateProfileName: "jobs", podExecutionRoleArn: pods.arn });
    const access = driver();
    const nodeRoles = [{ roleArn: nodes.arn }, { roleArn: pods.arn, type: "fargate" }, { roleArn: idle.arn }];
    await access.up(inputs({ nodeRoles, allowLockout: true }));
    await access.destroy();
    assert.match(access.warnings.join("\n"), /node group "workers" uses it\.\n.*Fargate profile "jobs" uses it\.$/);
    assert.deepEqual(
      [await groupsOf(nodes.arn), await groupsOf(pods.arn), await groupsOf(idle.arn)],
      [NODE, [...NODE, "system:node-proxier"], undefined],
    );
  });

  test("in use cannot be mapped as something else, and are kept when dropped", async () => {
    const { driver, inputs, cluster, team, groupsOf } = await setUp();
    cluster.nodegroups.push({ nodegroupName: "workers", nodeRole: team.arn });
    const access = driver();
    await access.up(inputs({ nodeRoles: [{ roleArn: team.arn, type: "windows" }] }));
    await access.up(inputs({ nodeRoles: [{ roleArn: team.arn }] }));
    await assert.rejects(access.up(inputs(mapping(team.arn, "viewers"))), /nodes could no longer log in/);
    await access.up(inputs());
    assert.match(access.warnings.join(), /node group "workers" uses it/);
    assert.deepEqual(await groupsOf(team.arn), NODE);
  });

  test("in use are restored only if their nodes lose nothing by it", async () => {
    const { driver, inputs, admin, cluster, caller: nodes, team: pods, groupsOf } = await setUp();
    cluster.nodegroups.push({ nodegroupName: "workers", nodeRole: nodes.arn });
    cluster.fargateProfiles.push({ fargateProfileName: "jobs", podExecutionRoleArn: pods.arn });
    for (const { arn } of [nodes, pods]) await admin.addNodeRole(canonicalArn(arn));
    const access = driver();
    const roleMappings = [
      { roleArn: nodes.arn, username: "system:node:{{EC2PrivateDNSName}}", groups: [...NODE, "x"] },
    ];
    await access.up(
      inputs({ roleMappings, nodeRoles: [{ roleArn: pods.arn, type: "fargate" }], onConflict: "overwrite" }),
    );
    await access.destroy();
    assert.deepEqual([await groupsOf(nodes.arn), await groupsOf(pods.arn)], [NODE, [...NODE, "system:node-proxier"]]);
  });

  test("are kept if the caller may not list node groups", async () => {
    const { driver, asCaller, caller, team, groupsOf } = await setUp({ callerCreates: true });
    caller.deny.push("eks:ListNodegroups");
    const access = driver();
    await access.up(asCaller({ nodeRoles: [{ roleArn: team.arn }] }));
    await access.destroy();
    assert.match(access.warnings.join(), /nodes may be using it.*eks:ListNodegroups/);
    assert.deepEqual(await groupsOf(team.arn), NODE);
  });
});

describe("a principal in both backends", () => {
  const BACKENDS = ["configMap", "accessEntries"] as const;

  /** One mapping in each backend holds the caller, or a node role in use. `held` says which backends still have it. */
  async function inBoth(who: "caller" | "nodes") {
    const sandbox = await setUp(BOTH);
    const { driver, inputs, asCaller, admin, cluster, caller, team, entryOf } = sandbox;
    cluster.nodegroups.push({ nodegroupName: "web", nodeRole: team.arn });
    const arn = who === "caller" ? caller.arn : team.arn;
    const lists = who === "caller" ? mapping(arn, ...MASTERS) : { nodeRoles: [{ roleArn: arn }] };
    const wanted = (backend: string) => (who === "caller" ? asCaller : inputs)({ ...lists, backend });
    const mappings = { configMap: driver({ owner: "map" }), accessEntries: driver({ owner: "entries" }) };
    for (const backend of BACKENDS) {
      await mappings[backend].up(inputs({ ...lists, backend }));
      await mappings[backend].up(wanted(backend));
    }
    const held = async () => [
      ...((await admin.getAwsAuth())?.mapRoles?.includes(canonicalArn(arn)) ? ["configMap"] : []),
      ...(entryOf(arn) ? ["accessEntries"] : []),
    ];
    return { ...sandbox, mappings, wanted, held };
  }

  /** Runs `other` to its end just before the given write of `paused`, counted from 1. */
  function interrupt(paused: Driver, write: number, other: () => Promise<unknown>): void {
    let writes = 0;
    paused.onWrite = () => ++writes === write && other();
  }

  for (const who of ["caller", "nodes"] as const) {
    for (const [paused, write, other, stays] of [
      ["configMap", 1, "accessEntries", "configMap"],
      ["accessEntries", 1, "configMap", "accessEntries"],
      ["accessEntries", 2, "configMap", "configMap"],
    ] as const) {
      test(`${who}: one grant stays if ${other} is destroyed before write ${write} of the other destroy`, async () => {
        const { mappings, held } = await inBoth(who);
        interrupt(mappings[paused], write, () => mappings[other].destroy());
        await mappings[paused].destroy();
        assert.deepEqual([await held(), mappings[other].state], [[stays], undefined]);
        assert.match(mappings[stays].warnings.join(), /keeps its access( entry)?, because/);
      });
    }
  }

  test("two moves of one owner in opposite directions leave a grant", async () => {
    const { driver, inputs, cluster, team, groupsOf } = await setUp(BOTH);
    cluster.nodegroups.push({ nodegroupName: "web", nodeRole: team.arn });
    const to = (backend: string) => inputs({ nodeRoles: [{ roleArn: team.arn }], backend });
    await driver().up(to("configMap"));
    const there = driver();
    const logins: unknown[] = [];
    let writes = 0;
    there.onWrite = async () => {
      if (++writes === 2) await driver().up(to("configMap"));
      logins.push(await groupsOf(team.arn));
    };
    await there.up(to("accessEntries"));
    assert.deepEqual([...logins, await groupsOf(team.arn)], Array(writes + 1).fill(NODE));
  });

  test("an update cannot demote the caller in aws-auth behind an entry that is being deleted", async () => {
    const { mappings, asCaller, caller, groupsOf } = await inBoth("caller");
    const demote = () => mappings.configMap.up(asCaller({ ...mapping(caller.arn, "viewers"), backend: "configMap" }));
    let refused = false;
    interrupt(mappings.accessEntries, 2, async () => {
      await assert.rejects(demote(), /a run has begun to remove it/);
      refused = true;
    });
    await mappings.accessEntries.destroy();
    assert.deepEqual([refused, await groupsOf(caller.arn)], [true, MASTERS]);
  });

  test("auth remove keeps the caller's access entry if aws-auth has lost it since the plan", async () => {
    const { mappings, wanted, held, sharedRuntime } = await inBoth("caller");
    const confirmAlive = async () => void (mappings.configMap.state && (await mappings.configMap.destroy()));
    const host = {
      runtime: sharedRuntime(),
      signal: new AbortController().signal,
      progress() {},
      warn() {},
      confirmAlive,
    };
    const removal = removeAccess(host, { ...wanted("accessEntries"), owner: "entries" });
    await assert.rejects(removal, /would take away the admin access/);
    assert.deepEqual(await held(), ["accessEntries"]);
  });

  test("an entry that is deleted again because EKS refuses its policy is not relied on", async () => {
    const { driver, inputs, asCaller, caller, groupsOf } = await setUp(BOTH);
    const [inMap, inEntries] = [driver({ owner: "map" }), driver({ owner: "entries" })];
    await inMap.up(inputs(mapping(caller.arn, ...MASTERS)));
    await inMap.up(asCaller(mapping(caller.arn, ...MASTERS)));
    interrupt(inEntries, 3, () => inMap.destroy());
    const roleMappings = [{ roleArn: caller.arn, groups: MASTERS, policies: [policy("Veiw")] }];
    await assert.rejects(inEntries.up(asCaller({ roleMappings, takeOverFrom: ["map"] })), /VeiwPolicy/);
    assert.deepEqual(await groupsOf(caller.arn), MASTERS);
  });

  for (const [mode, iam] of [
    [BOTH, true],
    [BOTH, false],
    [API, true],
  ] as const) {
    test(`an earlier role's entry is not relied on in ${mode.authenticationMode} mode, ${iam ? "with" : "without"} IAM`, async () => {
      const { driver, inputs, asCaller, aws, clock, cluster, caller, groupsOf } = await setUp(mode);
      const policies = [{ ...policy("ClusterAdmin"), accessScope: { type: "cluster" as const } }];
      const principalArn = caller.arn.replace("/ci/", "/old/");
      cluster.accessEntries.push({
        principalArn,
        principalId: "deleted",
        policies,
        createdAt: new Date(aws.now() - 1),
      });
      clock.skip(60_000);
      if (!iam) caller.deny.push("iam:GetRole");
      const access = driver();
      await access.up(inputs(mapping(caller.arn, ...MASTERS)));
      await access.up(asCaller(mapping(caller.arn, ...MASTERS)));
      await access.destroy();
      assert.deepEqual(await groupsOf(caller.arn), MASTERS);
    });
  }

  test("aws-auth is released only once another mapping's new entry has taken effect", async () => {
    const { driver, inputs, team, groupsOf } = await setUp({ ...BOTH, accessEntryDelayMs: 10_000 });
    const old = driver({ owner: "old" });
    await old.up(inputs(mapping(team.arn, "g")));
    await driver({ owner: "new" }).up(inputs({ ...mapping(team.arn, "g"), backend: "accessEntries" }));
    await old.destroy();
    assert.deepEqual(await groupsOf(team.arn), ["g"]);
  });
});
