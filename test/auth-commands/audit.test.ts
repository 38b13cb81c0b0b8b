import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { reportOn } from "../../provider/auth-commands/audit";
import { apiModeFindings } from "../../provider/auth-commands/audit/api-mode";
import type { Finding } from "../../provider/auth-commands/audit/findings";
import type { ClusterGrants } from "../../provider/auth-commands/grants";
import { principalKey } from "../../provider/aws/arn";
import { type Lookup, MISSING } from "../../provider/aws/iam";
import type { Entry } from "../../provider/resources/aws-auth-mapping/access-entries/entry";
import { ParsedAwsAuth } from "../../provider/resources/aws-auth-mapping/config-map/parsed";
import { Memory } from "../resources/aws-auth-mapping/support/in-memory";

const IAM = "arn:aws:iam::111122223333";
const STS = "arn:aws:sts::111122223333";
const DEV = `${IAM}:role/dev`;
const NODE = { username: "system:node:{{EC2PrivateDNSName}}", groups: ["system:bootstrappers", "system:nodes"] };
const VIEW = { "arn:aws:eks::aws:cluster-access-policy/AmazonEKSViewPolicy": [] };
const bound = { users: new Set(["ci", "dev:ann"]), groups: new Set(["devs", "Platform Admins", "cn=ops,dc=example"]) };

const list = (...items: unknown[]) => items.map((item) => `- ${JSON.stringify(item)}\n`).join("");
const role = (fields: object) => ({ rolearn: DEV, username: "dev", groups: ["devs"], ...fields });
const entry = (fields: Partial<Entry>): Entry => {
  const rest = { arn: "", tags: {}, createdAt: 10, changedAt: 10, policies: {} };
  return { principalArn: DEV, type: "STANDARD", username: "dev", groups: ["devs"], ...rest, ...fields };
};

function grants(data: Record<string, string>, entries: Entry[] = [], iam: Record<string, Lookup> = {}): ClusterGrants {
  const principals = new Map(Object.entries(iam).map(([arn, found]) => [principalKey(arn), found]));
  const awsAuth = new ParsedAwsAuth(new Memory(data).configMap);
  const facts = { partition: "aws", bound, iam: { account: "111122223333", principals } };
  const place = { name: "main", identity: { region: "us-west-2", profile: undefined, assumeRoles: [] } };
  return { place, mode: "API_AND_CONFIG_MAP", awsAuth, entries, ...facts };
}

const brief = (findings: readonly Finding[]) =>
  findings.map(({ kind, key, line, warning }) => [kind + (warning ? "?" : ""), key, line].filter(Boolean).join(" "));

/** `kind` ends in a question mark for a warning. */
function assertOnly(found: ClusterGrants, kindAndPlace: string, fix: RegExp | string) {
  const { problems, warnings } = reportOn(found);
  const all = [...problems, ...warnings];
  assert.deepEqual(brief(all), [kindAndPlace]);
  if (typeof fix === "string") assert.equal(all[0]?.fix, fix);
  else assert.match(all[0]?.fix ?? "", fix);
}

describe("an entry in mapRoles is reported once, with its line and its fix", () => {
  const write = `Write ${DEV}.`;
  const cases: [fields: object, kind: string, fix: RegExp | string][] = [
    [{ rolearn: `${STS}:assumed-role/dev/ann` }, "sessionArn", write],
    [{ rolearn: `${STS}:assumed-role/dev/*` }, "sessionArn", write],
    [{ rolearn: `${STS}:assumed-role/dev` }, "sessionArn", write],
    [{ rolearn: `${STS}:role/dev` }, "invalidArn", write],
    [{ rolearn: `${IAM}:role/teams/a/dev` }, "rolePath", write],
    [{ rolearn: `${DEV} ` }, "whitespace", write],
    [{ rolearn: `${DEV}\n` }, "whitespace", write],
    [{ rolearn: `\u200b${DEV}` }, "whitespace", write],
    [{ rolearn: `“${DEV}”` }, "invalidArn", write],
    [{ rolearn: "arn:aws-cn:iam::111122223333:role/dev" }, "partition", write],
    [{ rolearn: "arn:aws:iam:eu-west-1:111122223333:role/dev" }, "invalidArn", write],
    [{ rolearn: "arn:aws:iam:111122223333:role/dev" }, "invalidArn", write],
    [{ rolearn: "arn:aws:iam::11112222333:role/dev" }, "accountId", /get-role/],
    [{ rolearn: "<NODE ROLE>" }, "placeholder", /get-role/],
    [{ rolearn: "NODE_ROLE_ARN" }, "placeholder", /get-role/],
    [{ rolearn: "$\u007bnode_role}" }, "placeholder", /get-role/],
    [{ rolearn: "arn:aws:iam::XXXXXXXXXXXX:role/dev" }, "placeholder", /get-role/],
    [{ rolearn: `${IAM}:role/dev-*` }, "wildcard", /each principal/],
    [{ rolearn: `${IAM}:user/*/ann` }, "wildcard", /each principal/],
    [{ rolearn: `${IAM}:group/devs` }, "arnKind", /each member/],
    [{ rolearn: `${IAM}:instance-profile/nodes` }, "arnKind", /its role/],
    [{ rolearn: "arn:aws:eks:eu-west-1:111122223333:cluster/main" }, "arnKind", /get-role/],
    [{ rolearn: "111122223333" }, "arnKind", /mapAccounts/],
    [{ rolearn: "dev" }, "invalidArn", /get-role/],
    [{ rolearn: undefined, sso: { permissionSetName: "Dev", accountID: "1111" } }, "accountId", /12 digits/],
    [{ rolearn: undefined, role_arn: DEV }, "unknownField", "Write rolearn."],
    [{ rolearn: undefined, userarn: `${IAM}:user/ann` }, "unknownField", "Write rolearn."],
    [{ groups: undefined, group: ["devs"] }, "unknownField", "Write groups."],
    [{ username: undefined, user: "dev" }, "unknownField", "Write username."],
    [{ namespace: "shop" }, "unknownField", /Only RBAC/],
    [{ mapUsers: "- userarn: x" }, "unknownField", /Indent it less/],
    [{ groups: "devs" }, "malformed", /as a list/],
    [{ username: "dev:{{sessionname}}" }, "template", "Write {{SessionName}}."],
    [{ username: "dev:{{ SessionName }}" }, "template", "Write {{SessionName}}."],
    [{ username: "dev:{{Email}}" }, "template", /The templates are/],
    [{ ...NODE, username: "system:node:{EC2PrivateDNSName}" }, "template", "Write {{EC2PrivateDNSName}}."],
    [{ rolearn: `${IAM}:user/ann`, username: "{{SessionName}}" }, "template", /plain name/],
    [{ rolearn: `${IAM}:root`, ...NODE }, "template", /plain name/],
    [{ username: "<name>" }, "placeholder", /name itself/],
    [{ groups: ["system:masters "] }, "whitespace", 'Write "system:masters".'],
    [{ groups: ["system:master"] }, "group", "Write system:masters."],
    [{ groups: ["System:Masters"] }, "group", "Write system:masters."],
    [{ ...NODE, groups: ["system:bootstrappers", "system:node"] }, "group", "Write system:nodes."],
    [{ groups: ["devs - ops"] }, "group", /line of its own/],
    [{ groups: ["devs,ops"] }, "group", /line of its own/],
    [{ groups: [`${IAM}:group/devs`] }, "group", /role binding/],
    [{ groups: [""] }, "group", /remove it/],
    [{ ...NODE, username: "system:node:" }, "node", /EC2PrivateDNSName/],
    [{ ...NODE, username: undefined }, "node", /EC2PrivateDNSName/],
    [{ ...NODE, groups: ["system:bootstrappers"] }, "node", /system:nodes/],
    [{ ...NODE, groups: ["system:masters"] }, "node", /plain username/],
    [{ ...NODE, groups: ["system:nodes"] }, "node?", /Add that group/],
    [{ ...NODE, groups: [...NODE.groups, "system:masters"] }, "node?", /nodes do not need/],
    [{ groups: ["system:masters", ...NODE.groups] }, "node?", /Remove the node groups/],
    [{ username: "", groups: [] }, "grantsNothing", /Add a group/],
    [{ username: DEV, groups: [] }, "grantsNothing", /Bind a role/],
    [{ groups: ["cluster-admin"] }, "grantsNothing?", /Bind a role/],
    [{ username: undefined }, "username?", /Add a username/],
  ];
  for (const [fields, kind, fix] of cases) {
    test(`${kind}: ${JSON.stringify(fields)}`, () => {
      const mapRoles = list(role({ rolearn: `${IAM}:role/other`, username: "other" }), role(fields));
      assertOnly(grants({ mapRoles }), `${kind} mapRoles 2`, fix);
    });
  }
});

test("keys and accounts", () => {
  assertOnly(grants({ maproles: list(role({})) }), "unknownKey maproles", /data\.mapRoles/);
  assertOnly(grants({ mapRole: list(role({})) }), "unknownKey mapRole", /data\.mapRoles/);
  assertOnly(grants({ people: `- userarn: ${IAM}:user/ann` }), "unknownKey people", /data\.mapUsers/);
  assertOnly(grants({ mapGroups: `- grouparn: ${IAM}:group/devs` }), "unknownKey mapGroups", /each member/);
  assertOnly(grants({ colour: "blue" }), "unknownKey? colour", /Remove it/);
  assertOnly(grants({ mapAccounts: "- 12345678901" }), "accountId mapAccounts 1", /leading zeros/);
  assertOnly(grants({ mapAccounts: list("1111-2222-3333") }), "accountId mapAccounts 1", 'Write "111122223333".');
  assertOnly(grants({ mapAccounts: list(`${IAM}:root`) }), "accountId mapAccounts 1", 'Write "111122223333".');
});

test("what only IAM can tell", () => {
  const [ann, pathed] = [`${IAM}:user/ann`, `${IAM}:user/staff/ann`];
  assertOnly(grants({ mapRoles: list(role({})) }, [], { [DEV]: MISSING }), "missingPrincipal mapRoles 1", /remove/);
  const mapRoles = list(role({ rolearn: ann }));
  assertOnly(
    grants({ mapRoles }, [], { [ann]: { arn: pathed, createdAt: 0 } }),
    "userPath mapRoles 1",
    `Write ${pathed}.`,
  );
  assertOnly(grants({}, [entry({})], { [DEV]: MISSING }), "deadEntry", /delete-access-entry [^`]+`\.$/);
  // The dead entry overrides nothing, so the one in aws-auth is sound.
  const recreated = { [DEV]: { arn: DEV, createdAt: 11 } };
  assertOnly(grants({ mapRoles: list(role({})) }, [entry({ groups: [] })], recreated), "deadEntry", /create it again/);
});

test("access entries", () => {
  assertOnly(
    grants({}, [entry({ username: `${STS}:assumed-role/dev/{{SessionName}}`, groups: [] })]),
    "grantsNothing",
    /policy/,
  );
  assertOnly(grants({}, [entry({ type: "EC2" })]), "node", /associate-access-policy/);
  assertOnly(
    grants({}, [entry({}), entry({ principalArn: `${IAM}:role/old/dev`, createdAt: 5 })]),
    "deadEntry",
    /Delete/,
  );
  assertOnly(grants({ mapRoles: list(role({})) }, [entry({})]), "overridden? mapRoles 1", /can be removed/);
});

test("a role that is written both with its path and without only gets a warning", () => {
  const mapRoles = list(role({ rolearn: `${IAM}:role/teams/dev` }), role({}));
  assertOnly(grants({ mapRoles }), "rolePath? mapRoles 1", /Remove this one/);
});

test("a sound map has no problem and no warning, whether or not IAM and RBAC can be read", () => {
  const named = (name: string, fields: object) => role({ rolearn: `${IAM}:role/${name}`, ...fields });
  const bySession = "system:node:{{SessionName}}";
  const data = {
    mapRoles: list(
      named("nodes", NODE),
      named("windows", { ...NODE, groups: [...NODE.groups, "eks:kube-proxy-windows"] }),
      named("fargate", { username: bySession, groups: [...NODE.groups, "system:node-proxier"] }),
      named("hybrid", { ...NODE, username: bySession }),
      named("AWSServiceRoleForAmazonEMRContainers", { username: "emr-containers", groups: [""] }),
      named("AWSReservedSSO_Admin_0123456789abcdef", { username: "{{SessionNameRaw}}", groups: ["system:masters"] }),
      named("a+b=c,d.e@f_g", { username: "{{AccountID}}:{{AccessKeyID}}", description: "until May" }),
      named("by-name", { username: "ci", groups: undefined }),
      named("by-session", { username: "dev:{{SessionName}}", groups: [] }),
      named("directory", { groups: ["Platform Admins", "cn=ops,dc=example", "system:authenticated"] }),
      named("XXXXX-account", { groups: ["devs", "system:monitoring", "eks:viewers", "system:bootstrappers:x"] }),
      { roleARN: "ARN:AWS:IAM::444455556666:ROLE/Partner", UserName: "partner", Groups: ["devs"] },
      role({ rolearn: `${IAM}:user/listed-as-role` }),
      role({ rolearn: undefined, sso: { permissionSetName: "Dev", accountID: "111122223333" } }),
    ),
    mapUsers: list(
      ...[`${IAM}:root`, `${IAM}:user/staff/ann`, `${STS}:federated-user/bo`, `${IAM}:role/listed-as-user`].map(
        (userarn) => ({ userarn, username: userarn, groups: ["devs"] }),
      ),
    ),
    mapAccounts: '- 012345678901\n- "444455556666"\n- "444455556666"\n',
    "mapRoles.bak": list(role({})),
  };
  const entries = [
    entry({ principalArn: `${IAM}:role/nodes`, type: "EC2_LINUX" }),
    entry({ principalArn: `${IAM}:role/teams/viewer`, groups: [], policies: VIEW }),
    entry({ principalArn: `${IAM}:user/ci`, username: "ci", groups: [] }),
  ];
  const all = grants(data, entries);
  for (const each of [all, { mode: all.mode, awsAuth: all.awsAuth, entries }]) {
    assert.deepEqual(reportOn(each), { problems: [], warnings: [] });
  }
});

test("the switch to API mode: accounts, permission sets, lesser access entries and unreadable keys", () => {
  const sso = (permissionSetName: string) =>
    role({ rolearn: undefined, sso: { permissionSetName, accountID: "111122223333" } });
  const data = {
    mapRoles: list(role({ groups: ["devs", "ops"] }), sso("Ops"), sso("Dev"), role({ rolearn: `${IAM}:role/ci` })),
    mapUsers: "userarn: a",
    mapAccounts: list("444455556666", "444455556666", "4444"),
  };
  const entries = [entry({ username: "other" }), entry({ principalArn: `${IAM}:role/sso/AWSReservedSSO_Dev_01ab` })];
  const facts = { callerArn: `${STS}:assumed-role/ci/run`, nodes: { roles: [] } };
  const findings = apiModeFindings(grants(data, entries), facts);
  assert.deepEqual(brief(findings), [
    "changesLogin? mapRoles 1",
    "deadEntry? mapRoles 1",
    "losesAccess mapRoles 2",
    "losesAccess? mapRoles 3",
    "losesAccess mapRoles 4",
    "unreadable mapUsers 1",
    "losesAccess mapAccounts 2",
  ]);
  assert.match(findings[0]!.message, /lacks the groups "ops" and has the username "other", not "dev"/);
  assert.match(findings[4]!.message, /That is the caller/);
  assert.match(apiModeFindings({ ...grants({}), mode: "CONFIG_MAP" }, facts)[0]!.message, /creator/);
});

test("a duplicate only gets a warning if the winning entry gives all that it does", () => {
  const windows = { ...NODE, groups: [...NODE.groups, "eks:kube-proxy-windows"] };
  assertOnly(grants({ mapRoles: list(role({}), role({})) }), "shadowed? mapRoles 1", /can be removed/);
  assertOnly(grants({ mapRoles: list(role(NODE), role(windows)) }), "shadowed? mapRoles 1", /can be removed/);
  assertOnly(grants({ mapRoles: list(role(windows), role(NODE)) }), "shadowed mapRoles 1", /Merge/);
  assertOnly(grants({ mapRoles: list(role({}), role({ username: "ci" })) }), "shadowed mapRoles 1", /Merge/);
});

test("a node's access entry is reported if it hides a group", () => {
  const mapRoles = list(role({ ...NODE, groups: [...NODE.groups, "eks:kube-proxy-windows"] }));
  assertOnly(grants({ mapRoles }, [entry({ type: "EC2_LINUX" })]), "overridden mapRoles 1", /Change that entry/);
  assert.deepEqual(reportOn(grants({ mapRoles }, [entry({ type: "EC2_WINDOWS" })])), { problems: [], warnings: [] });
});

test("a key that is named like a note is reported if it holds entries", () => {
  assertOnly(grants({ teamRoles: list(role({})) }), "unknownKey teamRoles", /data\.mapRoles/);
  assert.deepEqual(reportOn(grants({ owner: DEV })), { problems: [], warnings: [] });
});

test("the switch to API mode: a principal that cannot have an access entry is not told to create one", () => {
  const arns = [`${IAM}:role/AWSServiceRoleForBatch`, `${STS}:federated-user/bo`, DEV];
  const data = { mapRoles: list(...arns.map((rolearn) => role({ rolearn }))) };
  const findings = apiModeFindings(grants(data), { callerArn: `${IAM}:root`, nodes: { roles: [] } });
  assert.deepEqual(
    findings.map(({ kind, fix }) => `${kind}: ${/service-linked role cannot|federated user cannot|Create/.exec(fix!)}`),
    ["losesAccess: service-linked role cannot", "losesAccess: federated user cannot", "losesAccess: Create"],
  );
});
