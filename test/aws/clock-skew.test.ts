import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { awsClock } from "../../provider/aws/service";
import { Runtime } from "../../provider/core/runtime";
import { Compute } from "../../provider/gcp/compute";
import { CloudClock } from "../../provider/network/cloud-clock";
import { orphanDiskGuard } from "../../provider/resources/orphan-disk-guard";
import { GCE_PROJECT, GCE_ZONE, latency, startGce } from "../sandbox";
import { verifyToken } from "../sandbox/kubernetes/token";
import { Driver } from "../support/driver";
import { SimulatedClock } from "../support/simulated-clock";
import { issueToken, MINUTE, startWorld } from "./support/setup";

for (const minutes of [5.1, -5.1, 20, -20, 3 * 24 * 60, -400 * 24 * 60]) {
  describe(`with the machine's clock ${minutes} minutes ahead`, () => {
    const skewMs = Math.round(minutes * MINUTE);

    it("a two-hour wait works, and renews its credentials neither late nor all the time", async (t) => {
      const { aws, clock, up, creatingFor, callsOf } = await startWorld(t);
      clock.oversleep = 6;
      aws.clock.skewMs = skewMs;
      creatingFor(120 * MINUTE);
      await up({ assumeRoles: [{ roleArn: aws.iam.addRole("deploy").arn }] });
      const refusals = aws.calls.filter(({ outcome }) => outcome !== "ok").map(({ outcome }) => outcome);
      assert.deepEqual(refusals, Math.abs(minutes) > 15 ? ["SignatureDoesNotMatch"] : []);
      assert.equal(callsOf("sts:GetCallerIdentity").length, 3);
    });

    it("a token is good from now until the expiry that it gives by the machine's clock", async (t) => {
      const { aws, clock, writeConfig } = await startWorld(t);
      aws.clock.skewMs = skewMs;
      const role = aws.iam.addRole("deploy", { sessionSeconds: 900 });
      writeConfig(`[profile deploy]\nrole_arn = ${role.arn}\nsource_profile = default\n`);
      const { status } = await issueToken(clock, { clusterName: "main", profile: "deploy" });
      const left = Date.parse(status.expirationTimestamp) - clock.now();
      assert.ok(left > 9 * MINUTE, `${left} ms`);
      for (const at of [aws.now(), aws.now() + left]) {
        assert.equal((verifyToken(status.token, "main", aws.iam, at) as any).principal, role);
      }
    });

    it("real refusals stay refusals", async (t) => {
      const { aws, up, callsOf, elapsed, writeCredentials } = await startWorld(t);
      writeCredentials({ default: { ...aws.admin.credentials, secretAccessKey: "wrong" } });
      aws.clock.skewMs = skewMs;
      await assert.rejects(up(), /AWS rejects the credentials/);
      writeCredentials({ default: aws.admin.credentials });
      aws.admin.deny = ["eks:DescribeCluster"];
      await assert.rejects(up(), /access denied/);
      assert.equal(callsOf("eks:DescribeCluster").length, 1);
      assert.ok(elapsed() < 2000);
    });

    it("a clock that jumps during a run costs one retry, even where EC2 blames the keys", async (t) => {
      const { aws, clock, callsOf } = await startWorld(t);
      aws.fault = ({ action }) => {
        if (action === "ec2:DescribeVolumes") aws.clock.skewMs = skewMs;
        return callsOf("ec2:DescribeVolumes").length === 1 && action.startsWith("ec2") ? "5xx" : undefined;
      };
      await new Driver(orphanDiskGuard, { clock }).up({ cloud: "aws", names: ["vm-*"] });
      const outcomes = callsOf("ec2:DescribeVolumes").map(({ outcome }) => outcome);
      assert.deepEqual(outcomes.slice(0, 3), ["5xx", "AuthFailure", "ok"]);
    });

    it("the clouds' own time is known, and never overestimated, whatever the latency", async (t) => {
      const { aws, clock, up, setEnv, elapsed } = await startWorld(t);
      const gce = await startGce({ now: clock.now, skewMs });
      t.after(gce.stop);
      setEnv(gce.env);
      aws.clock.skewMs = skewMs;
      aws.latency = gce.latency = latency({ ms: 300, jitterMs: 1700, clock });
      const compute = Compute.of({ runtime: new Runtime(clock), providerConfig: {} } as never, GCE_PROJECT);
      await up();
      await compute.send({ permission: "compute.disks.list", method: "GET", path: ["zones", GCE_ZONE, "disks"] });
      assert.ok(elapsed() >= 1200);
      clock.skip(60 * MINUTE);
      for (const behind of [aws.now() - awsClock(clock).now(), gce.now() - compute.now()]) {
        assert.ok(behind >= 0 && behind <= 2000, `${behind} ms`);
      }
    });
  });
}

it("a right clock stays exact, and a proxy's page, a cached reply or a bad date does not move it", () => {
  const machine = new SimulatedClock(Date.parse("2030-01-01T00:00:00.900Z"));
  const cloud = new CloudClock(machine);
  const date = "Tue, 01 Jan 2030 05:00:00 GMT";
  cloud.learn(200, { date: "Tue, 01 Jan 2030 00:00:00 GMT" }, machine.now());
  cloud.learn(403, { date, "content-type": "text/html" }, machine.now());
  cloud.learn(502, { date }, machine.now());
  cloud.learn(200, { date, age: "3" }, machine.now());
  cloud.learn(200, { date: "soon" }, machine.now());
  assert.equal(cloud.now(), machine.now());
});
