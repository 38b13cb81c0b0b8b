import assert from "node:assert/strict";
import { subscribe, unsubscribe } from "node:diagnostics_channel";
import type { ClientRequest, IncomingMessage } from "node:http";
import { describe, test } from "node:test";
import { canonicalArn } from "../../../provider/aws/arn";
import { MINUTE } from "../../../provider/core/duration";
import { Runtime } from "../../../provider/core/runtime";
import { AWS_AUTH } from "../../sandbox/kubernetes/client";
import { seededRandom } from "../../sandbox/random";
import { arn, byHand } from "./support/in-memory";
import { API, BOTH, mapping, useSandbox } from "./support/setup";

const setUp = useSandbox();

describe("writing", () => {
  test("creates the map, lets the principals in, repeats nothing, and never deletes the map", async () => {
    const { driver, inputs, aws, admin, cluster, caller, writes } = await setUp();
    const user = aws.iam.addUser("ann", { path: "/staff/" });
    const access = driver();
    const wanted = inputs({
      roleMappings: [{ roleArn: caller.arn, username: "dev:{{SessionName}}", groups: ["on"] }],
      userMappings: [{ userArn: user.arn }],
    });
    const principals = [canonicalArn(caller.arn), user.arn];
    assert.deepEqual(await access.up(wanted), { clusterName: cluster.name, backend: "configMap", principals });
    assert.deepEqual(await cluster.whoAmI(caller.arn, "bo"), { username: "dev:bo", groups: ["on"] });
    assert.deepEqual(await cluster.whoAmI(user.arn), { username: user.arn, groups: [] });
    assert.equal((await access.preview(wanted)).changed, false);
    await access.up(wanted);
    await access.destroy();
    assert.deepEqual([await admin.getAwsAuth(), await writes()], [{}, ["create 201", "update 200"]]);
  });

  test("merges again when someone else creates or changes the map first, and keeps their metadata", async () => {
    const { driver, inputs, admin, team, writes } = await setUp();
    const theirs = { metadata: { labels: { a: "b" }, annotations: { c: "d" } }, binaryData: { blob: "AAEC" } };
    const interference = [() => admin.addNodeRole(arn("nodes")), () => admin.request("PATCH", AWS_AUTH, theirs)];
    const access = driver();
    access.onWrite = () => interference.shift()?.();
    await access.up(inputs(mapping(team.arn)));
    assert.deepEqual(await writes(), ["create 409", "update 409", "update 200"]);
    await access.destroy();
    const { metadata, data, binaryData } = await admin.getAwsAuthObject();
    assert.deepEqual({ metadata: { labels: metadata.labels, annotations: metadata.annotations }, binaryData }, theirs);
    assert.deepEqual(data.mapRoles.match(/arn:aws.*/g), [arn("nodes")]);
  });

  test("a write whose reply is lost is not repeated, and the entry is still the resource's own", async (t) => {
    const { driver, inputs, admin, team, writes } = await setUp();
    await admin.setAwsAuth({ mapRoles: byHand("x") });
    let lost = 0;
    const loseReply = (message: unknown) => {
      const { request, response } = message as { request: ClientRequest; response: IncomingMessage };
      if (request.method !== "PUT") return;
      lost++;
      response.destroy(new Error("connection reset"));
    };
    subscribe("http.client.response.finish", loseReply);
    t.after(() => unsubscribe("http.client.response.finish", loseReply));
    const access = driver();
    await access.up(inputs(mapping(team.arn)));
    assert.match(access.progress.join(), /connection reset/);
    await access.destroy();
    assert.deepEqual([lost, await writes()], [2, ["update 200", "update 200"]]);
    assert.deepEqual(await admin.getAwsAuth(), { mapRoles: byHand("x") });
  });

  test("a preview needs only read access, and sees drift", async () => {
    const { driver, inputs, asCaller, admin, bind, caller, team, writes } = await setUp();
    await bind("Group", "readers", ["get"]);
    caller.allow = ["eks:Describe*", "eks:List*"];
    await driver({ owner: "readers" }).up(inputs(mapping(caller.arn, "readers")));
    const access = driver();
    await access.up(inputs(mapping(team.arn, "ours")));
    await admin.editAwsAuth(({ mapRoles }) => ({ mapRoles: mapRoles!.replace("ours", "drift") }));
    const { changes } = await access.preview(asCaller({ ...mapping(team.arn, "ours"), onUnobservable: "fail" }));
    assert.match(changes.join(), /^~ role .*"drift"\] becomes .*"ours"\]$/);
    assert.equal((await writes()).length, 2);
  });
});

describe("what changes just as it writes", () => {
  for (const backend of ["auto", "configMap"]) {
    test(`a switch to API mode is noticed with backend ${backend}`, async () => {
      const { driver, inputs, cluster, team, groupsOf } = await setUp(BOTH);
      const access = driver();
      access.onWrite = () => Object.assign(cluster, API);
      const up = access.up(inputs({ ...mapping(team.arn, "g"), backend }));
      if (backend === "configMap") return assert.rejects(up, /mode is API/);
      assert.deepEqual([(await up).backend, await groupsOf(team.arn)], ["accessEntries", ["g"]]);
    });
  }

  for (const times of [1, Infinity]) {
    test(`a tool that restores aws-auth ${times === 1 ? "once is outlasted" : "every time fails the run"}`, async () => {
      const { driver, inputs, admin, clock, team, groupsOf } = await setUp();
      const theirs = { mapRoles: byHand("x") };
      await admin.setAwsAuth(theirs);
      let restores = 0;
      const restore = () => clock.within(MINUTE, "restore", () => admin.setAwsAuth(theirs));
      const access = driver();
      access.onWrite = () => restores++ < times && clock.after(100, restore);
      const up = access.up(inputs(mapping(team.arn, "g")));
      if (times > 1) return assert.rejects(up, /Something else keeps undoing it/);
      await up;
      assert.deepEqual([restores, await groupsOf(team.arn)], [2, ["g"]]);
    });
  }
});

describe("refusals write nothing", () => {
  test("for the ConfigMap in API mode, where destroy also succeeds without a route", async () => {
    const { driver, inputs, cluster, team, writes } = await setUp();
    const access = driver();
    await access.up(inputs(mapping(team.arn)));
    Object.assign(cluster, { authenticationMode: "API" }).balancer.policy = () => "reset";
    await assert.rejects(access.up(inputs({ ...mapping(team.arn), backend: "configMap" })), /mode is API.*"backend"/);
    await access.destroy();
    assert.deepEqual(await writes(), ["create 201"]);
  });

  test("when a cluster that was creating turns out to be in API mode", async () => {
    const { driver, inputs, clock, cluster, team, writes } = await setUp({ status: "CREATING" });
    clock.after(MINUTE, () => Object.assign(cluster, { status: "ACTIVE", authenticationMode: "API" }));
    await assert.rejects(driver().up(inputs({ ...mapping(team.arn), backend: "configMap" })), /mode is API/);
    assert.deepEqual(await writes(), []);
  });

  test("for a cluster that has failed, and the preview says so", async () => {
    const { driver, inputs, team } = await setUp({ status: "FAILED" });
    assert.match((await driver().preview(inputs(mapping(team.arn)))).refusals.join(), /its status is FAILED/);
  });

  test("for access entries or policies in CONFIG_MAP mode, and for an unreadable key", async () => {
    const { driver, inputs, admin, team, writes } = await setUp();
    const policies = [{ policyArn: "arn:aws:eks::aws:cluster-access-policy/AmazonEKSViewPolicy" }];
    for (const more of [{ backend: "accessEntries" }, { roleMappings: [{ roleArn: team.arn, policies }] }]) {
      await assert.rejects(driver().up(inputs(more)), /mode is CONFIG_MAP/);
    }
    await admin.setAwsAuth({ mapRoles: `[]\n${byHand("x")}` });
    await assert.rejects(driver().up(inputs(mapping(team.arn))), /mapRoles in aws-auth, line 2/);
    assert.deepEqual(await writes(), []);
  });
});

describe("warnings", () => {
  for (const [manager, warning] of [
    ["pulumi-kubernetes-1a2b3c4d", /^aws-auth is also managed by Pulumi.*whole keys/],
    ["Terraform", /^aws-auth is also managed by Terraform.*whole keys/],
    ["eksctl", /^$/],
  ] as const) {
    test(`of a map that ${manager} wrote`, async () => {
      const { driver, inputs, admin, team } = await setUp();
      const map = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "aws-auth" }, data: { mapRoles: "[]" } };
      await admin.request("PATCH", `${AWS_AUTH}?fieldManager=${manager}`, map, "application/apply-patch+yaml");
      const access = driver();
      await access.up(inputs(mapping(team.arn)));
      assert.match(access.warnings.join(), warning);
    });
  }

  test("of an access entry that overrides, and of the one-way switch", async () => {
    const { driver, inputs, cluster, caller, groupsOf } = await setUp({ authenticationMode: "API_AND_CONFIG_MAP" });
    cluster.accessEntries.push({ principalArn: caller.arn, kubernetesGroups: ["entry"] });
    const access = driver();
    await access.up(inputs(mapping(caller.arn, "map")));
    assert.match(access.warnings.join("\n"), /^role .* has an access entry, which overrides.*\n.*one-way switch.*$/);
    assert.deepEqual(await groupsOf(caller.arn), ["entry"]);
    await access.preview(inputs({ ...mapping(caller.arn, "map"), backend: "configMap" }));
    assert.doesNotMatch(access.warnings.join(), /one-way/);
  });

  test("of a badly typed entry, which stays as it is", async () => {
    const { driver, inputs, admin, team, groupsOf } = await setUp();
    const mapRoles = `${byHand("x")}- rolearn: ${arn("y")}\n  groups: system:masters\n`;
    await admin.setAwsAuth({ mapRoles });
    const access = driver();
    await access.up(inputs(mapping(team.arn, "g")));
    assert.match(access.warnings.join(), /^aws-auth mapRoles line 4: groups is a string, not a list/);
    assert.ok((await admin.getAwsAuth())!.mapRoles!.startsWith(mapRoles));
    assert.deepEqual(await groupsOf(team.arn), ["g"]);
  });
});

describe("waiting", () => {
  for (const status of ["CREATING", "UPDATING"] as const) {
    test(`outlasts stallTimeout while EKS says ${status}, and then bears a dark endpoint`, async () => {
      const { driver, inputs, clock, cluster, team, groupsOf } = await setUp({ status, policy: () => "reset" });
      clock.after(3 * MINUTE, () => Object.assign(cluster, { status: "ACTIVE" }));
      clock.after(3.5 * MINUTE, () => Object.assign(cluster.balancer, { policy: () => "pass" }));
      const access = driver();
      await access.up(inputs({ ...mapping(team.arn, "g"), stallTimeout: "1m" }));
      assert.match(access.progress.join("\n"), new RegExp(`EKS says ${status}[^]*\\): (TCP|TLS) to 127.0.0.1`));
      assert.deepEqual(await groupsOf(team.arn), ["g"]);
    });
  }

  test("destroy does not take a dark or missing endpoint for a cluster that is gone", async () => {
    const { driver, inputs, cluster, team } = await setUp();
    const access = driver();
    await access.up(inputs({ ...mapping(team.arn), stallTimeout: "10s" }));
    cluster.balancer.policy = () => "reset";
    await assert.rejects(access.destroy(), /no progress for/);
    cluster.endpoint = "";
    await assert.rejects(access.destroy(), /gives no endpoint/);
    cluster.status = "DELETING";
    await access.destroy();
  });
});

describe("mappings in one process", () => {
  test("share their wait and their reads, and queue their writes", async () => {
    const { driver, inputs, admin, clock, cluster, calls, requests, writes } = await setUp({ status: "CREATING" });
    clock.after(MINUTE, () => Object.assign(cluster, { status: "ACTIVE" }));
    const names = Array.from({ length: 25 }, (_, at) => `team-${at}`);
    const runtime = new Runtime(clock, seededRandom(1));
    const drivers = names.map((owner) => driver({ owner, runtime }));
    await Promise.all(drivers.map((access, at) => access.up(inputs(mapping(arn(names[at]!))))));
    assert.equal((await admin.getAwsAuth())!.mapRoles!.match(/rolearn/g)?.length, 25);
    assert.equal(calls("sts:GetCallerIdentity"), 1);
    // One a second at most, where 25 separate waits would make about 700.
    assert.ok(calls("eks:DescribeCluster") <= 70, `${calls("eks:DescribeCluster")} calls`);
    assert.deepEqual(new Set(await writes()), new Set(["create 201", "update 200"]));

    clock.skip(MINUTE);
    const [read, described] = [(await requests()).length, calls("eks:DescribeCluster")];
    for (const [at, access] of drivers.entries()) {
      assert.equal((await access.preview(inputs(mapping(arn(names[at]!))))).changed, false);
    }
    assert.deepEqual([(await requests()).length - read, calls("eks:DescribeCluster") - described], [1, 1]);

    const written = (await writes()).length;
    await Promise.all(drivers.map((access) => access.destroy()));
    assert.deepEqual((await writes()).slice(written), ["update 200", "update 200"]);
    assert.deepEqual(await admin.getAwsAuth(), {});
  });

  test("one that is refused, or stopped while it waits for another, has no part in the shared write", async () => {
    const { driver, inputs, aws, admin, clock } = await setUp();
    await admin.setAwsAuth({ mapRoles: byHand("taken") });
    const runtime = new Runtime(clock, seededRandom(1));
    const [first, stopped, rival, slow] = ["first", "stopped", "rival", "slow"].map((owner) =>
      driver({ owner, runtime }),
    );
    await slow!.up(inputs({ nodeRoles: [{ roleArn: arn("nodes") }] }));
    aws.fault = ({ action }) => void (action === "eks:ListNodegroups" && stopped!.kill());
    const outcomes = await Promise.allSettled([
      first!.up(inputs(mapping(arn("first")))),
      stopped!.up(inputs(mapping(arn("stopped")))),
      rival!.up(inputs(mapping(arn("first"), "other"))),
      slow!.up(inputs(mapping(arn("slow")))),
    ]);
    assert.deepEqual(
      outcomes.map((outcome) => ("reason" in outcome ? /killed|disagree/.exec(outcome.reason.message)?.[0] : "ok")),
      ["ok", "killed", "disagree", "ok"],
    );
    const { mapRoles } = (await admin.getAwsAuth())!;
    assert.deepEqual(mapRoles!.match(/(?<=rolearn: .*\/).*/g), ["taken", "first", "slow"]);
  });
});
