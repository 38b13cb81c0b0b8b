import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, it } from "node:test";
import { ACCOUNT, type Call, credentialVariables, OTHER_ACCOUNT } from "../sandbox";
import { MINUTE, startWorld } from "./support/setup";

const distinct = (calls: Call[], field: keyof Call) => [...new Set(calls.map((call) => call[field]))];

describe("a wait outlives its credentials", () => {
  it("a chain of roles is renewed before it expires", async (t) => {
    const { aws, up, creatingFor, callsOf } = await startWorld(t);
    const hop = aws.iam.addRole("hop", { trusts: [aws.admin.arn], sessionSeconds: 900 });
    const deploy = aws.iam.addRole("deploy", { trusts: [hop.arn], externalId: "outside", sessionSeconds: 900 });
    creatingFor(25 * MINUTE);
    await up({
      assumeRoles: [{ roleArn: hop.arn }, { roleArn: deploy.arn, externalId: "outside", sessionName: "ci" }],
    });
    assert.deepEqual(distinct(aws.calls, "outcome"), ["ok"]);
    assert.deepEqual(distinct(callsOf("eks:DescribeCluster"), "principal"), [deploy.arn]);
    assert.equal(distinct(callsOf("eks:DescribeCluster"), "accessKeyId").length, 3);
    assert.equal(callsOf("sts:AssumeRole").at(-1)?.input.RoleSessionName, "ci");
  });

  it("a profile's role is assumed again when its session ends early", async (t) => {
    const { aws, clock, up, creatingFor, callsOf, writeConfig } = await startWorld(t);
    const { arn } = aws.iam.addRole("deploy");
    writeConfig(`[profile deploy]\nrole_arn = ${arn}\nsource_profile = default\n`);
    creatingFor(2 * MINUTE);
    clock.after(MINUTE, () => aws.iam.expireSessions());
    await up({ profile: "deploy" });
    assert.deepEqual(distinct(callsOf("eks:DescribeCluster"), "outcome"), ["ok", "ExpiredTokenException"]);
    assert.deepEqual(distinct(callsOf("eks:DescribeCluster"), "principal"), [arn]);
  });

  it("a credential_process is run again", async (t) => {
    const { aws, clock, directory, up, creatingFor, callsOf, writeConfig } = await startWorld(t);
    const role = aws.iam.addRole("deploy");
    const file = join(directory, "process.json");
    const issue = () => {
      const { accessKeyId, secretAccessKey, sessionToken, expiration } = aws.iam.startSession(role, {
        seconds: 600,
      }).credentials;
      const keys = { AccessKeyId: accessKeyId, SecretAccessKey: secretAccessKey, SessionToken: sessionToken };
      writeFileSync(file, JSON.stringify({ Version: 1, ...keys, Expiration: expiration }));
    };
    issue();
    clock.after(4 * MINUTE, issue);
    writeConfig(`[profile tool]\ncredential_process = cat ${file}\n`);
    creatingFor(11 * MINUTE);
    await up({ profile: "tool" });
    assert.deepEqual(distinct(aws.calls, "outcome"), ["ok"]);
    assert.equal(distinct(callsOf("eks:DescribeCluster"), "accessKeyId").length, 2);
  });

  for (const profile of [undefined, "default"]) {
    it(`a credentials file is read again, even if rewritten late (profile: ${profile})`, async (t) => {
      const { aws, clock, gate, up, creatingFor, writeCredentials } = await startWorld(t);
      const role = aws.iam.addRole("deploy");
      writeCredentials({ default: aws.iam.startSession(role, { seconds: 60 }).credentials });
      clock.after(80_000, () => writeCredentials({}));
      clock.after(100_000, () => writeCredentials({ default: aws.iam.startSession(role).credentials }));
      creatingFor(3 * MINUTE);
      assert.equal((await up({ profile })).version, "1.34");
      assert.match(gate.progress.join("\n"), /credentials have expired.*no AWS credentials/s);
    });
  }
});

describe("credentials that cannot be renewed", () => {
  it("expired keys in the environment fail at once, at the start or in a wait", async (t) => {
    const { aws, up, creatingFor, setEnv } = await startWorld(t);
    setEnv(credentialVariables(aws.iam.startSession(aws.iam.addRole("deploy"), { seconds: 60 }).credentials));
    creatingFor(10 * MINUTE);
    for (const failures of [1, 2]) {
      await assert.rejects(up(), /credentials have expired\. Renew them.*running again resumes/s);
      assert.equal(aws.calls.filter(({ outcome }) => outcome !== "ok").length, failures);
    }
  });

  it("a file that nobody rewrites gets two minutes", async (t) => {
    const { aws, up, creatingFor, writeCredentials } = await startWorld(t);
    writeCredentials({ default: aws.iam.startSession(aws.iam.addRole("deploy"), { seconds: 60 }).credentials });
    creatingFor(10 * MINUTE);
    await assert.rejects(up(), /no progress for 2m.*credentials have expired.*Renew them/s);
  });

  it("a file rewritten with another account's keys stops the run", async (t) => {
    const { aws, clock, up, creatingFor, callsOf, writeCredentials } = await startWorld(t);
    writeCredentials({ default: aws.iam.startSession(aws.iam.addRole("deploy"), { seconds: 60 }).credentials });
    clock.after(30_000, () => writeCredentials({ default: aws.stranger.credentials }));
    creatingFor(10 * MINUTE);
    await assert.rejects(up(), new RegExp(`changed from account ${ACCOUNT} to ${OTHER_ACCOUNT}`));
    assert.ok(!distinct(callsOf("eks:DescribeCluster"), "principal").includes(aws.stranger.arn));
  });
});

describe("the identity is the configured one or none", () => {
  it("a missing or broken profile never falls through to other credentials", async (t) => {
    const { aws, directory, up, elapsed, setEnv, writeConfig } = await startWorld(t);
    setEnv(credentialVariables(aws.admin.credentials));
    writeConfig(
      [
        "[profile empty]\nregion = us-west-2",
        "[profile failing]\ncredential_process = false",
        `[profile web]\nrole_arn = ${aws.iam.addRole("web").arn}\nweb_identity_token_file = ${directory}/absent`,
      ].join("\n"),
    );
    for (const profile of ["missing", "empty", "failing", "web"]) {
      await assert.rejects(up({ profile }), new RegExp(`no AWS credentials: .*Check the profile "${profile}"`, "s"));
    }
    setEnv({ AWS_PROFILE: "missing" });
    await assert.rejects(up(), /Check the profile "missing"/);
    assert.deepEqual(aws.calls, []);
    assert.equal(elapsed(), 0);
  });

  it("a token in place of its file's path, and an external id that STS would quote, are refused unprinted", async (t) => {
    const { aws, up, setEnv } = await startWorld(t);
    const { arn: roleArn } = aws.iam.addRole("web");
    const assumeRoles = [{ roleArn, externalId: "hunter2\n" }];
    await assert.rejects(up({ assumeRoles, tokenCommand: "eks-converge" }), /^(?!.*hunter2).*externalId: must be/s);
    setEnv({ AWS_WEB_IDENTITY_TOKEN_FILE: "hunter2", AWS_ROLE_ARN: roleArn });
    await assert.rejects(up(), /^(?!.*hunter2).*token file is missing/s);
  });

  it("a role gets its session tags, source identity and policies", async (t) => {
    const { aws, up, callsOf } = await startWorld(t);
    const { arn: roleArn } = aws.iam.addRole("tagged", { requiredTags: { team: "a" } });
    await assert.rejects(up({ assumeRoles: [{ roleArn }] }), /access denied.*sts:AssumeRole/);
    const session = { tags: { team: "a" }, transitiveTagKeys: ["team"], sourceIdentity: "ann" };
    await up({ assumeRoles: [{ roleArn, ...session, policy: "{}", policyArns: ["arn:policy"] }] });
    assert.deepEqual(callsOf("sts:AssumeRole").at(-1)?.input, {
      RoleArn: roleArn,
      RoleSessionName: "eks-converge",
      Policy: "{}",
      "PolicyArns.member.1.arn": "arn:policy",
      SourceIdentity: "ann",
      "Tags.member.1.Key": "team",
      "Tags.member.1.Value": "a",
      "TransitiveTagKeys.member.1": "team",
    });
  });

  it("having no credentials, or no region, is explained", async (t) => {
    const { up, setEnv, writeCredentials } = await startWorld(t);
    writeCredentials({});
    await assert.rejects(up(), /no AWS credentials: .*Log in, or pass "profile"/);
    setEnv({ AWS_REGION: undefined });
    await assert.rejects(up(), /no AWS region is set/);
  });

  it("the region comes from the profile when nothing else gives one", async (t) => {
    const { aws, up, setEnv, writeConfig, writeCredentials } = await startWorld(t);
    const { arn } = aws.eks.add("main", { region: "eu-west-1" });
    writeCredentials({ europe: aws.admin.credentials });
    writeConfig("[default]\nregion = us-west-2\n[profile europe]\nregion = eu-west-1\n");
    setEnv({ AWS_REGION: undefined });
    assert.equal((await up({ profile: "europe" })).arn, arn);
  });

  it("an account that is not allowed, or is forbidden, is refused before EKS is called", async (t) => {
    const { aws, up } = await startWorld(t);
    await assert.rejects(up({ allowedAccountIds: [OTHER_ACCOUNT] }), /not in allowedAccountIds/);
    await assert.rejects(up({ forbiddenAccountIds: [ACCOUNT] }), /is in forbiddenAccountIds/);
    assert.deepEqual(distinct(aws.calls, "action"), ["sts:GetCallerIdentity"]);
  });
});
