import assert from "node:assert/strict";
import { test } from "node:test";
import { HOUR, MINUTE } from "../../../provider/core/duration";
import { matchesName } from "../../../provider/core/keep";
import { changesOf } from "../../../provider/core/plan";
import { inWords } from "../../../provider/core/render";
import { parseArguments } from "../../../provider/core/validate";
import { orphanDiskGuard } from "../../../provider/resources/orphan-disk-guard";
import { type Disk, summaryOf } from "../../../provider/resources/orphan-disk-guard/disk";
import { outcome, plan } from "../../../provider/resources/orphan-disk-guard/plan";
import type { Args } from "../../../provider/resources/orphan-disk-guard/schema";
import { judge, matches } from "../../../provider/resources/orphan-disk-guard/verdict";

const now = Date.UTC(2026, 0, 1);
const facts = { now, cluster: undefined };
const argsOf = (more: object = {}) => parseArguments(orphanDiskGuard, { cloud: "aws", names: ["d*"], ...more }) as Args;
const disk = (more: Partial<Disk> = {}): Disk => ({
  id: "vol-1",
  name: "data",
  zone: "us-west-2a",
  sizeGb: 8,
  state: "unattached",
  attachedTo: [],
  tags: {},
  createdAt: now - HOUR,
  detachedAt: undefined,
  manager: undefined,
  provisionedByKubernetes: false,
  ...more,
});

function planOf(disks: Disk[], more: object, reported?: Disk[]) {
  const prior = reported && { outputs: { orphans: reported.map(summaryOf), deleted: [], kept: [] } };
  const intent: any = { args: argsOf(more), prior, edited: !prior, finished: [] };
  const live = { disks, listedAt: now, secondLookMs: 0, outdated: [], ...facts };
  const { steps, refusals } = plan(live, "present", intent);
  const { orphans: candidates, kept } = outcome(live, intent).outputs;
  return {
    changes: changesOf(steps!).map(inWords),
    candidates,
    kept,
    refusals: refusals!.map(({ message }) => message),
  };
}

test("a name is matched whole, and only * is special", () => {
  const cases: [string, string[], string[]][] = [
    ["worker-1-disk*", ["worker-1-disk", "worker-1-disk12"], ["worker-10-disk1", "a-worker-1-disk"]],
    ["data", ["data"], ["data1", "Data", ""]],
    ["ab*ba", ["abba", "ab-ba"], ["aba"]],
    ["*a*a", ["aa", "banana"], ["a", "aab"]],
    ["a?.[b]\\", ["a?.[b]\\"], ["ax.b\\", "a?x[b]\\"]],
  ];
  for (const [pattern, yes, no] of cases) {
    assert.deepEqual(
      [...yes, ...no].filter((name) => matchesName(pattern, name)),
      yes,
    );
  }
});

test("selectors are ANDed, and a regional disk is in its region and its zones", () => {
  const selector = { names: ["x", "d*"], tags: { a: "1", b: "" }, zones: ["us-west-2a"] };
  const tags = { a: "1", b: "" };
  assert.ok(matches(disk({ tags }), selector));
  for (const other of [{ name: "y" }, { zone: "us-west-2b" }, { tags: { a: "1" } }, { tags: { a: "2", b: "" } }]) {
    assert.ok(!matches(disk({ tags, ...other }), selector), JSON.stringify(other));
  }
  const regional = disk({ zone: "us-east1", replicaZones: ["us-east1-b", "us-east1-c"] });
  const found = ["us-east1", "us-east1-c", "us-east1-d"].map((zone) => matches(regional, { zones: [zone] }));
  assert.deepEqual(found, [true, true, false]);
});

test("a selector that is empty, matches everything or is malformed is refused", () => {
  const cases: [object, RegExp][] = [
    [{ names: undefined, zones: ["us-west-2a"] }, /names: is required unless/],
    [{ names: [] }, /names: must not be empty/],
    [{ names: [""] }, /names\[0\]/],
    [{ names: ["a", "**"] }, /names\[1\]: matches every disk/],
    [{ tags: {} }, /tags: must not be empty/],
    [{ zones: [] }, /zones: must not be empty/],
    [{ cloud: "gcp" }, /project: is required/],
    [{ project: "p" }, /project: applies only/],
    [{ cloud: "gcp", project: "p", tags: { Team: "a" } }, /tags.Team: is not a GCE label/],
    [{ cloud: "gcp", project: "p", tags: { team: 'a" OR' } }, /tags.team: is not a GCE label/],
    [{ cloud: "gcp", project: "p", clusterName: "main" }, /clusterName: names an EKS cluster/],
    [{ excludes: ["data"] }, /excludes/],
  ];
  for (const [inputs, message] of cases) assert.throws(() => argsOf(inputs), message);
});

test("each protection keeps a disk by itself, with its reason", () => {
  assert.deepEqual(judge(disk(), argsOf({ exclude: ["dat", "vol-11", "x/disks/other"] }), facts), { is: "orphan" });
  const cases: [Partial<Disk>, string[], RegExp][] = [
    [{ name: "other" }, [], /no longer matches/],
    [{ state: "attached", attachedTo: ["i-1", "i-2"] }, [], /attached to i-1, i-2/],
    [{}, ["data"], /exclude/],
    [{}, ["da*"], /exclude/],
    [{}, ["vol-1"], /exclude/],
    [{}, ["projects/p/zones/z/disks/data"], /exclude/],
    [{}, ["arn:aws:ec2:us-west-2:111122223333:volume/vol-1"], /exclude/],
    [{ tags: { "eks-converge-keep": "" } }, [], /^it is tagged eks-converge-keep$/],
    [{ tags: { "EKS-Converge-Keep": "false" } }, [], /eks-converge-keep/],
    [
      { tags: { "eks-converge/keep": "" } },
      [],
      /^it is tagged "eks-converge\/keep", which counts as eks-converge-keep$/,
    ],
    [{ tags: { " eks_converge:Keep ": "yes" } }, [], /eks-converge-keep/],
    [{ tags: { "eks-converge": "keep" } }, [], /tagged "eks-converge=keep", which counts as eks-converge-keep$/],
    [{ manager: "Amazon ECS" }, [], /managed by Amazon ECS/],
    [{ state: "unusable" }, [], /unusable/],
    [{ provisionedByKubernetes: true }, [], /only through "clusterName"/],
    [{ createdAt: Number.NaN }, [], /age is unknown/],
    [{ detachedAt: Number.NaN }, [], /age is unknown/],
  ];
  for (const [fields, exclude, reason] of cases) {
    const verdict = judge(disk(fields), argsOf({ exclude, includeUnmarked: true }), facts);
    assert.match(verdict.is === "kept" ? verdict.reason : `(${verdict.is})`, reason);
  }
});

test("minAge counts from the later of creation and detach", () => {
  const verdictOn = (fields: Partial<Disk>) => judge(disk(fields), argsOf(), facts);
  assert.equal(verdictOn({ createdAt: now - 5 * MINUTE }).is, "orphan");
  assert.equal(verdictOn({ createdAt: now - 5 * MINUTE + 1 }).is, "not yet");
  const reason = "it was detached less than 5m ago";
  assert.deepEqual(verdictOn({ detachedAt: now - MINUTE }), { is: "not yet", reason, at: now + 4 * MINUTE });
  const states = (["creating", "detaching", "deleting"] as const).map((state) => verdictOn({ state }).is);
  assert.deepEqual(states, ["not yet", "not yet", "being deleted"]);
});

test("only delete plans to wait for a young disk, and no longer than stallTimeout", () => {
  const young = [disk({ createdAt: now })];
  assert.match(planOf(young, { action: "delete" }).changes.join(), /^delete disk data .*snapshot first, after a wait/);
  for (const more of [{ action: "report" }, { action: "fail" }, { action: "delete", stallTimeout: "4m" }]) {
    const { changes, candidates, kept } = planOf(young, more);
    assert.deepEqual([changes, candidates, kept.length], [[], [], 1]);
  }
});

test("maxDeletes counts young disks too, and binds only delete", () => {
  const disks = [disk(), disk({ id: "vol-2", createdAt: now }), disk({ id: "vol-3", state: "attached" })];
  assert.equal(planOf(disks, { action: "delete", maxDeletes: 2 }).candidates.length, 2);
  assert.match(
    planOf(disks, { action: "delete", maxDeletes: 1 }).refusals.join(),
    /2 orphans are more than maxDeletes \(1\)/,
  );
  assert.equal(planOf(disks, { maxDeletes: 0 }).candidates.length, 1);
});

test("report changes only with its list; fail and requireFree while their cause lasts", () => {
  const one = [disk()];
  assert.deepEqual(planOf(one, {}, one).changes, []);
  assert.match(planOf(one, {}, []).changes.join(), /^report orphan disk data/);
  assert.match(planOf([], {}, one).changes.join(), /^report that disk data .* is no longer an orphan/);
  assert.match(planOf(one, { action: "fail" }, one).refusals.join(), /^there are orphans/);
  assert.match(planOf([disk({ state: "attached" })], { requireFree: true }).refusals.join(), /matches are left/);
  assert.match(planOf([disk({ state: "deleting" })], { action: "delete" }).changes.join(), /^wait until/);
});
