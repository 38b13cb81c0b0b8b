import { samePrincipal } from "../../aws/arn";
import { Aws } from "../../aws/connection";
import { type Cluster, describeCluster, listAccessEntries } from "../../aws/eks";
import { excusingUpdates } from "../../cluster/access";
import { hasEndpoint } from "../../cluster/status";
import { SECOND } from "../../core/duration";
import { DeniedError } from "../../core/errors";
import type { Run } from "../../core/legacy";
import type { Poll } from "../../core/wait";
import { entryGrantsOf } from "./access-entries/access";
import type { Entries } from "./access-entries/plan";
import { readEntries } from "./access-entries/read";
import { usesAccessEntries } from "./backend";
import { type Glance, glanceAtAwsAuth, storeOf } from "./config-map/io";
import { grantsOf } from "./grants";
import type { MappingRun } from "./schema";

/** Mappings that wait side by side share answers this old. A write always starts from a new read. */
const SHARED_MAX_AGE = SECOND;

export interface LiveEntries {
  /** The principals that have an access entry. */
  readonly accessEntries: readonly string[];
  readonly entries: Entries;
}

export interface Live extends Glance, LiveEntries {
  readonly callerArn: string;
  readonly cluster: Cluster | undefined;
}

export async function observe(run: MappingRun): Promise<Live> {
  const aws = await Aws.connect(run);
  return untilDone(aws, run, "reading access", async (cluster) => ({ done: await liveOf(aws, run, cluster) }));
}

/** Repeats `step`. The cluster is described each time: its endpoint may have been replaced. */
export function untilDone<T>(
  aws: Aws,
  run: Run<{ readonly clusterName: string }>,
  phase: string,
  step: (cluster: Cluster | undefined) => Promise<Poll<T>>,
): Promise<T> {
  return run.wait.until(phase, async () => {
    const cluster = await describeCluster(aws, run.args.clusterName, Math.max(aws.maxAgeMs, SHARED_MAX_AGE));
    return excusingUpdates(cluster, () => step(cluster));
  });
}

export async function liveOf(aws: Aws, run: MappingRun, cluster: Cluster | undefined): Promise<Live> {
  const bare: Live = { callerArn: aws.callerArn, cluster, accessEntries: [], entries: new Map() };
  if (!cluster || !hasEndpoint(cluster)) return bare;
  const live = { ...bare, ...(await liveEntries(aws, run, cluster)) };
  if (cluster.authenticationMode === "API") return live;
  if (!usesAccessEntries(run.args, cluster.authenticationMode)) {
    return { ...live, awsAuth: await storeOf(aws, cluster).read(Math.max(aws.maxAgeMs, SHARED_MAX_AGE)) };
  }
  // A diff of settled access entries spares the endpoint, unless a first entry for the caller would override aws-auth.
  const isCaller = (arn: string): boolean => samePrincipal(arn, aws.callerArn);
  const overrides =
    grantsOf(run.args).some(({ principal }) => isCaller(principal)) && !live.accessEntries.some(isCaller);
  const settled = run.operation !== "apply" && run.prior?.outputs.backend === "accessEntries" && !overrides;
  return settled ? live : { ...live, ...(await glanceAtAwsAuth(aws, cluster)) };
}

export async function liveEntries(aws: Aws, run: MappingRun, cluster: Cluster): Promise<LiveEntries> {
  let accessEntries: string[] = [];
  if (cluster.authenticationMode === "CONFIG_MAP") return { accessEntries, entries: new Map() };
  const used = usesAccessEntries(run.args, cluster.authenticationMode);
  try {
    accessEntries = await listAccessEntries(aws, cluster.name);
    const wanted = used && run.operation !== "destroy" ? entryGrantsOf(run.args, accessEntries) : new Map();
    return { accessEntries, entries: await readEntries(aws, run, accessEntries, wanted) };
  } catch (error) {
    // A mapping that has only used aws-auth needs no rights to entries. Its lock-out check is then the stricter.
    const stored = run.prior?.outputs.backend;
    const needed = stored === "accessEntries" || (used && !(run.operation === "destroy" && stored === "configMap"));
    if (needed || !(error instanceof DeniedError)) throw error;
    return { accessEntries, entries: new Map() };
  }
}
