import assert from "node:assert/strict";
import { after, before, beforeEach, test } from "node:test";
import { GCE_PROJECT, GCE_ZONE, type Sandbox, startSandbox } from "../../sandbox";

const DISK = "gcp-test-ctlplane-0-disk1";

let sandbox: Sandbox;
before(async () => {
  sandbox = await startSandbox({ kubernetes: false });
});
beforeEach(() => sandbox.gce.reset());
after(() => sandbox.stop());

/** A VM made as kcli makes one: first its unlabelled disk, then the machine, which fails if `NO_CAPACITY` is set. */
const program = (guarded: boolean) => `
  const pulumi = require("@pulumi/pulumi");
  const { OrphanDiskGuard } = require("eks-converge");
  const dependsOn = !${guarded} ? [] : new OrphanDiskGuard("disks", {
    cloud: "gcp", project: "${GCE_PROJECT}", names: ["gcp-test-ctlplane-0-disk*"], action: "delete", minAge: "0s",
  });
  const provider = {
    async create() {
      const { env } = process;
      const url = env.CLOUDSDK_API_ENDPOINT_OVERRIDES_COMPUTE + "projects/${GCE_PROJECT}/zones/${GCE_ZONE}/disks";
      const headers = { authorization: "Bearer " + env.GOOGLE_OAUTH_ACCESS_TOKEN };
      const reply = await fetch(url, { method: "POST", headers, body: JSON.stringify({ name: "${DISK}" }) });
      if (!reply.ok) throw new Error("HTTP " + reply.status + ": " + (await reply.json()).error.message);
      if (env.NO_CAPACITY) throw new Error("ZONE_RESOURCE_POOL_EXHAUSTED");
      return { id: "vm", outs: {} };
    },
  };
  new pulumi.dynamic.Resource(provider, "vm", {}, { dependsOn });
`;

test("a failed VM create blocks the next with a 409, and with the guard a plain up heals", async () => {
  const { gce } = sandbox;
  const neighbour = gce.add("gcp-test-ctlplane-01-disk1");
  const guarded = sandbox.project().write(program(true));
  assert.match((await guarded.fails("up", { NO_CAPACITY: "1" })).output, /ZONE_RESOURCE_POOL_EXHAUSTED/);
  const leftover = gce.get(`zones/${GCE_ZONE}/disks/${DISK}`);

  const unguarded = sandbox.project({ name: "unguarded" }).write(program(false));
  const [blocked, preview] = await Promise.all([unguarded.fails("up"), guarded.preview()]);
  assert.match(blocked.output, /HTTP 409: .* already exists/);
  assert.match(preview.output, new RegExp(`delete disk ${DISK} .*snapshot first`));
  assert.deepEqual([gce.has(leftover), gce.snapshots], [true, []]);

  await guarded.up();
  assert.deepEqual(
    gce.deletions.map(({ disk, snapshots }) => [disk.id, snapshots.map(({ status }) => status)]),
    [[leftover.id, ["READY"]]],
  );
  assert.notEqual(gce.get(`zones/${GCE_ZONE}/disks/${DISK}`).id, leftover.id);
  assert.ok(gce.has(neighbour));
  const { outputs } = guarded.resources().find(({ type }) => type.endsWith(":OrphanDiskGuard"));
  assert.equal(outputs.deleted[0].snapshotId, gce.snapshots[0]!.name);
});

test("bad arguments, and more orphans than maxDeletes, get clear errors and delete nothing", async () => {
  const { gce } = sandbox;
  for (const name of ["data-1", "data-2", "data-3"]) gce.add(name);
  const cases: [object, RegExp[]][] = [
    [{}, [/names is required unless/]],
    [
      { names: ["*"], tags: { Team: "a b" }, project: undefined },
      [/names\[0\] matches every disk/, /tags.Team is not a GCE label/, /project is required/],
    ],
    [{ names: ["data-*"], maxDeletes: 2 }, [/3 orphans are more than maxDeletes \(2\), so none is deleted/]],
  ];
  const check = async ([args, messages]: (typeof cases)[number]) => {
    const inputs = JSON.stringify({ cloud: "gcp", project: GCE_PROJECT, action: "delete", ...args });
    const project = sandbox.project().write(`new (require("eks-converge").OrphanDiskGuard)("disks", ${inputs});`);
    const { output } = await project.fails("up");
    for (const message of messages) assert.match(output, message);
    assert.doesNotMatch(output, /^\s+at .*:\d+/m);
  };
  await Promise.all(cases.map(check));
  assert.deepEqual([...new Set(gce.calls.map(({ action }) => action))], ["compute.disks.list"]);
});
