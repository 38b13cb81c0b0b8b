import { join } from "node:path";
import { SECOND } from "../../provider/core/duration";
import { CLOUDS, startWorlds } from "../resources/orphan-disk-guard/support/setup";
import { REPOSITORY, rateLimit } from "../sandbox";
import type { Figure } from "./report";

const DISKS = 50_000;
const PAGE = 500;
const SNAPSHOT_MS = 60 * SECOND;
const DELETE_MS = 30 * SECOND;

/** One apply of the built package, set up as a host does it, with no TypeScript loader and no stand-in in its process. */
const ALONE = `
  const [dist, inputs] = process.argv.slice(1);
  const { orphanDiskGuard } = require(dist + "/resources/orphan-disk-guard");
  require(dist + "/core/runtime").keepHeapSmall();
  const { Runtime } = require(dist + "/core/runtime");
  const host = { runtime: new Runtime(), signal: new AbortController().signal, progress() {}, warn() {} };
  const request = { inputs: JSON.parse(inputs), secretPaths: [], owner: "bench" };
  require(dist + "/core/lifecycle").apply(orphanDiskGuard, host, request).then(({ outputs }) =>
    console.log(JSON.stringify({ found: outputs.orphans.length, mb: process.resourceUsage().maxRSS / 1024 })));
`;

/** Requests, memory and overlap of OrphanDiskGuard, on both clouds' stand-ins. */
export async function measure(): Promise<Figure[]> {
  const { clock, sandbox, worlds, newGuard } = await startWorlds();
  const figures: Figure[] = [];
  try {
    for (const cloud of CLOUDS) {
      const world = worlds[cloud];
      const record = (what: string, value: number, rest: Partial<Figure> = {}) =>
        figures.push({ what: `${cloud}: ${what}`, value, ...rest });
      const fill = (count: number) => {
        world.reset();
        for (let index = 0; index < count; index++) world.add(`disk-${index}`, { tags: { team: "storage" } });
      };
      const takeRequests = () => world.front.calls.splice(0).filter(({ action }) => !action.startsWith("sts:")).length;
      const lookUp = async () => {
        const { orphans } = await newGuard().up({ ...world.inputs, names: ["disk-1", "disk-20", "disk-300"] });
        expect(orphans.length, 3);
        return takeRequests();
      };

      fill(500);
      const few = await lookUp();
      record("Requests for 3 names among 500 disks", few);
      fill(DISKS);
      record(`Requests for 3 names among ${DISKS} disks`, await lookUp(), { atMost: few });

      for (const [pattern, matches] of [
        ["disk-*7", DISKS / 10],
        ["disk-*", DISKS],
      ] as const) {
        const inputs = JSON.stringify({ ...world.inputs, names: [pattern], minAge: "0s" });
        // A child inherits its parent's peak memory, so a small shell stands between them.
        const args = [
          "-c",
          '"$@"; exit',
          "sh",
          process.execPath,
          "-e",
          ALONE,
          join(REPOSITORY, "dist/provider"),
          inputs,
        ];
        const { code, stdout, output } = await sandbox.run("sh", args);
        if (code !== 0) throw new Error(output);
        const { found, mb } = JSON.parse(stdout);
        expect(found, matches);
        record(`Requests for a pattern with ${matches} matches`, takeRequests(), { atMost: matches / PAGE });
        record(`Peak memory with ${matches} matches`, mb, { unit: "MB", atMost: 200 });
      }

      const timeToDelete = async (count: number) => {
        fill(count);
        Object.assign(sandbox.aws.ec2, { snapshotMs: SNAPSHOT_MS, deleteMs: DELETE_MS, rateLimits: true });
        sandbox.gce.course = (type) => ({ ms: type === "delete" ? DELETE_MS : SNAPSHOT_MS });
        sandbox.gce.fault = rateLimit(25);
        const began = clock.now();
        const { deleted } = await newGuard().up({ ...world.inputs, names: ["disk-*"], action: "delete" });
        expect(deleted.length, count);
        return (clock.now() - began) / SECOND;
      };
      const one = await timeToDelete(1);
      record("Simulated time to delete 1 disk", one, { unit: "s" });
      record("Simulated time to delete 20 disks", await timeToDelete(20), { unit: "s", atMost: Math.round(1.5 * one) });
      const throttled = world.front.calls.filter(({ outcome = "" }) => /throttle|LimitExceeded/.test(outcome));
      record("Requests throttled meanwhile", throttled.length, { atMost: 0 });
    }
  } finally {
    await sandbox.stop();
  }
  return figures;
}

function expect(found: number, wanted: number): void {
  if (found !== wanted) throw new Error(`The guard dealt with ${found} disks, not ${wanted}.`);
}
