import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, it, type TestContext } from "node:test";
import { ACCOUNT, type Call, credentialVariables, OTHER_ACCOUNT } from "../sandbox";
import { startMetadata } from "../sandbox/aws/metadata";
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

describe("a file that is empty for a while, as when it is being rewritten", () => {
  /** The machine has a role in the same account, which would serve as well as the right one. */
  async function startOnMachine(t: TestContext) {
    const world = await startWorld(t);
    const { iam } = world.aws;
    const machine = iam.addRole("machine");
    const metadata = await startMetadata(iam, { container: machine, instance: machine });
    t.after(metadata.stop);
    world.setEnv(metadata.instanceEnv);
    return { ...world, deploy: iam.addRole("deploy") };
  }
  type World = Awaited<ReturnType<typeof startOnMachine>>;
  const keysOf = ({ accessKeyId, secretAccessKey }: { accessKeyId: string; secretAccessKey: string }) =>
    `aws_access_key_id = ${accessKeyId}\naws_secret_access_key = ${secretAccessKey}\n`;
  const sessionInCredentialsFile = ({ aws, deploy, writeCredentials }: World, isEmpty: boolean) =>
    writeCredentials(isEmpty ? {} : { default: aws.iam.startSession(deploy).credentials });

  /** Each writes the files so that the caller is the role `deploy`, or with one of them empty. */
  const CASES: Record<string, (world: World, isEmpty: boolean) => void> = {
    "the credentials file does not give way to the machine's role": sessionInCredentialsFile,
    "the credentials file does not give way to the config file's keys"(world, isEmpty) {
      world.writeConfig(`[default]\n${keysOf(world.aws.admin.credentials)}`);
      sessionInCredentialsFile(world, isEmpty);
    },
    "the credentials file does not leave the machine to assume the profile's role"(world, isEmpty) {
      const { aws, writeConfig, writeCredentials } = world;
      Object.assign(world.deploy, { trusts: [aws.admin.arn] });
      writeConfig(`[default]\nrole_arn = ${world.deploy.arn}\n`);
      writeCredentials(isEmpty ? {} : { default: aws.admin.credentials });
    },
    "the config file's role does not give way to the keys that assume it"({ deploy, writeConfig }, isEmpty) {
      writeConfig(isEmpty ? "" : `[default]\nrole_arn = ${deploy.arn}\nsource_profile = default\n`);
    },
  };

  for (const [name, write] of Object.entries(CASES)) {
    it(name, async (t) => {
      const world = await startOnMachine(t);
      const { aws, clock, callsOf } = world;
      write(world, false);
      clock.after(30_000, () => {
        aws.iam.expireSessions();
        write(world, true);
      });
      clock.after(MINUTE, () => write(world, false));
      world.creatingFor(2 * MINUTE);
      await world.up();
      assert.deepEqual(distinct(callsOf("eks:DescribeCluster"), "principal"), [world.deploy.arn]);
      assert.match(world.gate.progress.join("\n"), /they came from .* and would now come from/);
    });
  }

  it("fails the run if it stays empty, and names both sources", async (t) => {
    const world = await startOnMachine(t);
    sessionInCredentialsFile(world, false);
    world.clock.after(30_000, () => {
      world.aws.iam.expireSessions();
      sessionInCredentialsFile(world, true);
    });
    world.creatingFor(10 * MINUTE);
    await assert.rejects(world.up(), /no progress for 2m.*from the credentials file.*from this machine's role/s);
    assert.deepEqual(distinct(world.callsOf("eks:DescribeCluster"), "principal"), [world.deploy.arn]);
  });

  for (const [part, says] of [
    ["", /token file is empty/],
    ["oidc-t", /AWS rejects the credentials/],
  ] as const) {
    it(`a web identity's token file that holds "${part}" is read again, but fails a first login at once`, async (t) => {
      const { aws, clock, directory, gate, up, creatingFor, elapsed, setEnv } = await startWorld(t);
      const file = join(directory, "oidc");
      const { arn } = aws.iam.addRole("web", { webTokens: ["oidc-token"] });
      setEnv({ AWS_WEB_IDENTITY_TOKEN_FILE: file, AWS_ROLE_ARN: arn });
      writeFileSync(file, part);
      await assert.rejects(up(), says);
      assert.equal(elapsed(), 0);

      writeFileSync(file, "oidc-token");
      clock.after(30_000, () => {
        aws.iam.expireSessions();
        writeFileSync(file, part);
      });
      clock.after(MINUTE, () => writeFileSync(file, "oidc-token"));
      creatingFor(2 * MINUTE);
      await up();
      assert.match(gate.progress.join("\n"), says);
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
