import { z } from "zod";
import { awsArguments, clusterName } from "../../../aws/arguments";
import { Aws } from "../../../aws/connection";
import { listAccessEntries } from "../../../aws/eks";
import { hasEndpoint, notReady, viable } from "../../../cluster/status";
import { commonArguments } from "../../../core/arguments";
import { inBatches } from "../../../core/batches";
import { fromLegacy } from "../../../core/legacy";
import { readEntry } from "../access-entries/client";
import type { Entry } from "../access-entries/decision";
import { READS_AT_ONCE } from "../access-entries/read";
import { glanceAtAwsAuth, storeOf } from "../config-map/io";
import { untilDone } from "../observe";
import { findingsOf } from "./findings";
import { listingOf } from "./listing";
import { type Audit, audit, type Found } from "./types";

const args = z.strictObject({ clusterName, ...awsArguments, ...commonArguments });

/** Who may log in, and what is wrong with it. It only reads. */
export const accessAudit = fromLegacy<z.output<typeof args>, Audit, never, Found>({
  kind: "AccessAudit",
  description: "Reads a cluster's aws-auth and access entries.",
  args,
  outputs: audit,
  replaceOn: [],
  afterFailure: "Nothing was changed.",
  subject: ({ clusterName }) => `Access to EKS cluster "${clusterName}"`,

  async observe(run) {
    const aws = await Aws.connect(run);
    return untilDone<Found>(aws, run, "reading access", async (described) => {
      const cluster = viable(described, aws);
      if (!hasEndpoint(cluster)) return notReady(cluster);
      const mode = cluster.authenticationMode;
      // A map that no longer counts is not worth waiting for.
      const awsAuth =
        mode === "API" ? (await glanceAtAwsAuth(aws, cluster)).awsAuth : await storeOf(aws, cluster).read(0);
      if (!awsAuth) run.warn("aws-auth could not be read, and is left out. EKS ignores it in API mode.");
      const entries = mode === "CONFIG_MAP" ? [] : await allEntries(aws, cluster.name);
      return { done: { mode, awsAuth, entries } };
    });
  },
  plan: () => ({ changes: [] }),
  async apply(_run, _plan, found) {
    return { outputs: { authenticationMode: found.mode, ...listingOf(found), problems: findingsOf(found) } };
  },
  destroy: async () => {},
});

async function allEntries(aws: Aws, clusterName: string): Promise<Entry[]> {
  const entries: (Entry | undefined)[] = [];
  for (const batch of inBatches(await listAccessEntries(aws, clusterName), READS_AT_ONCE)) {
    entries.push(...(await Promise.all(batch.map((arn) => readEntry(aws, clusterName, arn)))));
  }
  return entries.filter((entry) => entry !== undefined);
}
