import { Aws } from "../../aws/connection";
import { type Instance, listInstances } from "../../aws/ec2-instances";
import { listInterfaces, type NetworkInterface } from "../../aws/ec2-network";
import { notFound } from "../../aws/errors";
import { Obstacle } from "../../core/errors";
import { KEEP_TAG } from "../../core/keep";
import { deleteAll, findNewlyKept } from "./delete";
import { type Facts, NO_HISTORY } from "./facts";
import type { Done, GuardRun } from "./live";
import type { GuardPlan } from "./plan";
import type { Args } from "./schema";
import { formatItem } from "./summary";

const NOTHING_DONE: Done = { ...NO_HISTORY, sent: new Map(), accepted: new Set() };

/** Carries out the first wave only. Each later wave gets a new listing, a new reply from EKS and new verdicts. */
export async function execute({ live, wave, facts, toBeRemoved = [] }: GuardPlan, run: GuardRun): Promise<Done> {
  if (live.is === "no VPC") throw notFound("VPC", live);
  const before = run.done ?? NOTHING_DONE;
  if (!wave || !facts || live.is !== "listed") return { ...before, reported: live };

  const aws = await Aws.connect(run);
  const interfaces = [...before.removedInterfaces, ...toBeRemoved.filter((item) => item.type === "network-interface")];
  const done = { ...before, removedInterfaces: [...new Map(interfaces.map((eni) => [eni.id, eni])).values()] };
  if (wave.action === "delete") return deleteAll(run, aws, wave.items, done, facts);
  if (wave.action === "wait for instances") await waitForInstances(aws, wave.items);
  else await waitForInterfaces(aws, run.args, wave.items, facts);
  return done;
}

function waitForInstances(aws: Aws, instances: readonly Instance[]): Promise<void> {
  const ids = instances.map(({ id }) => id);
  return aws.run.wait.until<void>("terminating instances", async () => {
    const left = (await listInstances(aws, "instance-id", ids)).filter(({ state }) => state === "shutting-down");
    return left.length > 0 ? { working: `${left.length} of ${ids.length} are shutting down` } : { done: undefined };
  });
}

/** AWS reports no status for an interface that it has yet to release, so the only progress is that one disappears. */
function waitForInterfaces(
  aws: Aws,
  { vpcId, exclude }: Args,
  interfaces: readonly NetworkInterface[],
  facts: Facts,
): Promise<void> {
  const groups = interfaces.flatMap(({ groupIds }) => groupIds.flatMap((id) => facts.groups.get(id) ?? []));
  const ids = interfaces.map(({ id }) => id);
  const advice =
    "AWS releases them by itself, usually within minutes. If one stays, ask AWS Support to remove it, " +
    `or tag it ${KEEP_TAG} to go on without it.`;
  return aws.run.wait.until<void>("releasing interfaces", async () => {
    const left = await listInterfaces(aws, vpcId, ids);
    if (!left[0] || (await findNewlyKept(aws, [...interfaces, ...groups], exclude))) return { done: undefined };
    const waiting = new Obstacle(`${left.length} of ${ids.length} are left, such as ${formatItem(left[0])}`, {
      advice,
    });
    return { waiting, reached: `${left.length} left` };
  });
}
