import type { DescribeInsightsRefreshResponse as Refresh } from "@aws-sdk/client-eks";
import type { Aws } from "../../aws/connection";
import { eks, NOT_FOUND } from "../../aws/eks";
import { AwsError, isRefusedByAws, unlessRefused } from "../../aws/errors";
import { formatDuration, MINUTE, SECOND } from "../../core/duration";
import { recover } from "../../core/errors";

const PHASE = "refreshing the upgrade insights";
/** How long EKS may go on showing the last refresh after it has accepted a new one. */
const BEGINS_WITHIN = 5 * MINUTE;

/** Asks EKS to check the cluster again, which changes nothing in it. If that fails, the old insights are used. */
export async function refreshInsights(aws: Aws, clusterName: string): Promise<void> {
  const problem = await refresh(aws, clusterName).catch((error: unknown) => {
    if (isRefusedByAws(error)) return error.message;
    throw error;
  });
  if (problem) aws.run.warn(`The upgrade insights could not be refreshed, and may be a day old: ${problem}`);
}

/** Returns what went wrong, if anything did. */
async function refresh(aws: Aws, clusterName: string): Promise<string | undefined> {
  const { wait } = aws.run;
  const latest = (): Promise<Refresh | undefined> =>
    unlessRefused(
      NOT_FOUND,
      aws.read(eks, "DescribeInsightsRefresh", { clusterName }, (reply) => reply),
    );
  // A refresh that is running may have looked before the last step ended, so it is waited out. EKS's answer for a
  // cluster that has never had one is not documented, so any refusal counts as that.
  const earlier = await wait.until<Refresh | undefined>(PHASE, async () => {
    const found = await latest().catch(recover(AwsError, () => undefined));
    return found?.status === "IN_PROGRESS" ? { working: "an earlier refresh is running" } : { done: found };
  });

  const askedAt = aws.now();
  await aws.read(eks, "StartInsightsRefresh", { clusterName }, (reply) => reply);
  // A refresh has no id, so only its start tells it from the last one. That time may be rounded down to a second.
  const isNew = ({ status, startedAt }: Refresh): boolean =>
    startedAt
      ? Number(startedAt) > Number(earlier?.startedAt ?? 0) || Number(startedAt) >= askedAt - (askedAt % SECOND)
      : status !== undefined;
  return wait.until<string | undefined>(PHASE, async () => {
    const found = await latest();
    if (found?.status === "IN_PROGRESS") return { working: "EKS says IN_PROGRESS" };
    if (found && isNew(found)) {
      return { done: found.status === "COMPLETED" ? undefined : (found.message ?? `EKS says ${found.status}`) };
    }
    if (aws.now() - askedAt < BEGINS_WITHIN) return { working: "EKS has yet to begin" };
    return { done: `EKS did not begin within ${formatDuration(BEGINS_WITHIN)}` };
  });
}
