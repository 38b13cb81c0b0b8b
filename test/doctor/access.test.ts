/** The causes for which a cluster refuses a caller. */
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, it } from "node:test";
import { auditApiMode, auditTask } from "../../provider/auth-commands/audit";
import { whoAmI, whoAmITask } from "../../provider/auth-commands/whoami";
import { fixInWords } from "../../provider/causes/access";
import { MINUTE } from "../../provider/core/duration";
import { runTask } from "../../provider/core/lifecycle";
import { Runtime } from "../../provider/core/runtime";
import type { Values } from "../../provider/core/values";
import { eksClusterReady } from "../../provider/resources/eks-cluster-ready";
import { kubernetesPatch } from "../../provider/resources/kubernetes-patch";
import type { Environment } from "../sandbox";
import { commandIn, followKubectl } from "../support/printed-commands";
import { SimulatedClock } from "../support/simulated-clock";
import { assertNamesOnly } from "./support/causes";
import { diagnoseOn, problemsOf } from "./support/diagnose";

import {
  addCluster,
  admin,
  as,
  doctorFinds,
  doctorFindsNothing,
  MAIN,
  paste,
  sandbox,
  stallOf,
  useSandbox,
} from "./support/setup";

useSandbox();

const newHost = () => ({
  runtime: new Runtime(new SimulatedClock()),
  signal: new AbortController().signal,
  progress() {},
  warn() {},
});
const whoAmIOf = (inputs: Values) => runTask(whoAmITask, newHost(), inputs, whoAmI);

describe("access", () => {
  const SSO_PATH = "/aws-reserved/sso.amazonaws.com/eu-west-1/";

  /** `doctor` gives the very fix that `auth whoami` does. */
  async function refusalOf(inputs: Values) {
    const found = await doctorFinds("login", "no entry", inputs);
    assert.equal(found.fix, fixInWords((await whoAmIOf(inputs)).fix!));
    const stall = await stallOf(eksClusterReady, inputs);
    assertNamesOnly(stall, "no entry");
    return { ...found, stall };
  }

  it("an SSO caller without an entry gets one, under its role's path", async () => {
    const { arn } = sandbox.aws.iam.addRole("AWSReservedSSO_Dev_0123456789abcdef", { path: SSO_PATH });
    const inputs = { ...MAIN, ...as(arn) };
    const { fix } = await refusalOf(inputs);
    assert.ok(fix.includes(`--role-arn ${arn}`), fix);
    await paste(commandIn(fix, "eks-converge auth add"));
    await doctorFindsNothing(inputs);
  });

  it("if that caller may not read its path, all three print a command that does", async () => {
    const { arn } = sandbox.aws.iam.addRole("AWSReservedSSO_Ops_0123456789abcdef", { path: SSO_PATH, deny: ["iam:*"] });
    const inputs = { clusterName: (await addCluster({ authenticationMode: "API_AND_CONFIG_MAP" })).name, ...as(arn) };
    const { fix, stall } = await refusalOf(inputs);
    const command = commandIn(stall, "eks-converge auth add");
    assert.equal(commandIn(fix, "eks-converge auth add"), command);
    await paste(command);
    await doctorFindsNothing(inputs);
  });

  it("a caller without an entry in aws-auth gets one, and the printed whoami then says so", async (t) => {
    t.after(() => sandbox.kubernetes.admin.setAwsAuth(undefined));
    const inputs = {
      clusterName: (await addCluster()).name,
      ...as(sandbox.aws.iam.addRole("web", { path: "/teams/" }).arn),
    };
    const { fix, stall } = await refusalOf(inputs);
    assert.match(stall, /It needs an entry in aws-auth/);
    await paste(commandIn(stall, "eks-converge auth add"));
    await doctorFindsNothing(inputs);
    assert.match(await paste(commandIn(fix, "eks-converge auth whoami")), /role\/teams\/web logs in/);
  });

  it("an access entry of a role that was made again is replaced", async () => {
    const { iam } = sandbox.aws;
    const { arn } = iam.addRole("again");
    const entry = { principalArn: arn, kubernetesGroups: ["g"], createdAt: new Date(Date.now() - MINUTE) };
    const inputs = {
      clusterName: (await addCluster({ authenticationMode: "API", accessEntries: [entry] })).name,
      ...as(arn),
    };
    iam.deleteRole(arn);
    iam.addRole("again");
    const { text, fix, stall } = await refusalOf(inputs);
    assert.match(text, /created again/);
    // A stall has not read the entry, so it leads to the command that keeps the entry's groups.
    const { stdout } = await sandbox.run("sh", ["-c", commandIn(stall, "eks-converge auth whoami")]);
    const command = commandIn(fix, "eks-converge auth add");
    assert.match(command, /--groups g .*--adopt/);
    assert.ok(stdout.includes(command), stdout);
    await paste(command);
    await doctorFindsNothing(inputs);
  });

  it("a broken aws-auth is listed and edited, and an entry that API mode would lose is exported", async (t) => {
    t.after(() => sandbox.kubernetes.admin.setAwsAuth(undefined));
    const { arn } = sandbox.aws.iam.addRole("listed");
    await sandbox.kubernetes.admin.setAwsAuth({
      mapRoles: `- rolearn: ${arn}\n  username: a\n  groups: [g]\n- [broken\n`,
    });
    const inputs = { clusterName: (await addCluster({ authenticationMode: "API_AND_CONFIG_MAP" })).name };
    const { access } = await diagnoseOn(new SimulatedClock(), inputs);
    const listing = await sandbox.run("sh", ["-c", commandIn(problemsOf(access), "eks-converge auth check")]);
    await followKubectl(sandbox, listing.stdout, { KUBE_EDITOR: "perl -ni -e 'print unless /broken/'" });
    await doctorFindsNothing(inputs);
    const [loss] = (await runTask(auditTask, newHost(), inputs, auditApiMode)).problems;
    assert.ok((await paste(commandIn(loss!.fix, "eks-converge auth export"))).includes(arn));
  });

  it("a role that lacks one right is told the verb and the resource, once", async () => {
    const { arn } = sandbox.aws.iam.addRole("reader");
    const entry = { principalArn: arn, kubernetesGroups: ["readers"] };
    const inputs = {
      clusterName: (await addCluster({ authenticationMode: "API", accessEntries: [entry] })).name,
      ...as(arn),
    };
    await admin("POST", "/api/v1/namespaces/default/configmaps", { metadata: { name: "settings" } });
    const rbac = "/apis/rbac.authorization.k8s.io/v1/namespaces/default";
    const metadata = { name: "readers" };
    await admin("POST", `${rbac}/roles`, {
      metadata,
      rules: [{ apiGroups: [""], resources: ["configmaps"], verbs: ["get"] }],
    });
    const subjects = [{ kind: "Group", name: "readers" }];
    await admin("POST", `${rbac}/rolebindings`, { metadata, subjects, roleRef: { kind: "Role", name: "readers" } });
    const target = { apiVersion: "v1", kind: "ConfigMap", namespace: "default", name: "settings" };
    const stall = await stallOf(kubernetesPatch, { ...inputs, target, patch: { data: { a: "b" } } });
    assertNamesOnly(stall, "RBAC");
    assert.equal(stall.split('cannot patch resource "configmaps"').length, 2, stall);
    assert.doesNotMatch(stall, /login:|access entry/);
    assert.equal((await whoAmIOf(inputs)).outcome, "logsIn");
    assertNamesOnly((await doctorFindsNothing(inputs)).namespaces.summary, "RBAC");
  });

  it("keys in the environment beside AWS_PROFILE, whatever they then fail on", async (t) => {
    const { iam, admin: owner } = sandbox.aws;
    const file = join(sandbox.directory, "profiles");
    const { accessKeyId, secretAccessKey } = owner.credentials;
    const profiles = `[profile work]\naws_access_key_id = ${accessKeyId}\naws_secret_access_key = ${secretAccessKey}\n[profile bare]\nregion = us-west-2\n`;
    writeFileSync(file, profiles);
    const withKeys = (keys: Environment, AWS_PROFILE = "work") => ({ ...keys, AWS_CONFIG_FILE: file, AWS_PROFILE });
    const use = (env: Environment) => void sandbox.applyEnv(env);
    t.after(() => use({}));

    const stale = sandbox.envFor(iam.addRole("stale").arn);
    use(withKeys(stale));
    const { fix } = await doctorFinds("login", "ignored profile");
    assert.deepEqual((await whoAmIOf(MAIN)).fix, { advice: fix });
    const stall = await stallOf(eksClusterReady, MAIN);
    assertNamesOnly(stall, "ignored profile");
    assert.ok(stall.includes(fix));
    await doctorFindsNothing({ ...MAIN, profile: "work" });
    assert.match(await paste(`${commandIn(fix, "unset")}; eks-converge auth whoami main`, withKeys(stale)), /logs in/);

    for (const [keys, symptom] of [
      [{ AWS_ACCESS_KEY_ID: "AKIAUNKNOWN", AWS_SECRET_ACCESS_KEY: "secret" }, "rejected credentials"],
      [sandbox.envFor(iam.addRole("denied", { deny: ["eks:*"] }).arn), "IAM denial"],
      [sandbox.envFor(iam.addRole("elsewhere", { account: "444455556666" }).arn), "no cluster"],
    ] as const) {
      use(withKeys(keys));
      assertNamesOnly(await stallOf(eksClusterReady, MAIN), symptom, "ignored profile");
    }
    // A profile that gives only a region is not meant to give the identity.
    use(withKeys(stale, "bare"));
    await doctorFinds("login", "no entry");
  });
});
