import { ownCommand } from "../causes/commands";
import { formatDuration, parseDuration } from "../core/duration";
import { counted, shellWord } from "../core/text";
import type { KubeClient } from "../kubernetes/client";
import { ageOf, DEAD_AFTER, listPendingRevisions, listRevisions, type Revision } from "../kubernetes/helm";
import { type Check, SLOW_API_SERVER } from "./check";
import { failure, type Problem, warning } from "./report";
import type { LayerCheck } from "./runner";

/** It goes by the records' labels, and so never reads a chart's values. */
export const helmReleasesCheck: LayerCheck<KubeClient> = {
  layer: "helmReleases",
  fix: SLOW_API_SERVER,
  async run(check, client) {
    const pending = await check.read(() => listPendingRevisions(client));
    await check.readEach(pending, async (revision) => {
      // A rollback leaves a dead revision pending for good, and that blocks nothing.
      const [newest] = await check.read(() => listRevisions(client, revision.namespace, revision.release));
      if (newest?.uid !== revision.uid || newest.label !== revision.label) return [];
      return [await pendingProblem(check, revision, ageOf(revision, client))];
    });
    return { summary: `${counted(check.problems.length, "release")} pending` };
  },
};

async function pendingProblem(check: Check, revision: Revision, ageMs: number): Promise<Problem> {
  const { namespace, release, number, label } = revision;
  const message = `${namespace}/${release}: revision ${number} has been ${label} for ${formatDuration(ageMs)}`;
  if (ageMs < parseDuration(DEAD_AFTER)) {
    return warning(message, `Helm may still be running. After ${DEAD_AFTER} it counts as stuck.`);
  }
  const { clusterName } = check.run.args;
  const guard = {
    kind: "HelmReleaseGuard",
    name: release,
    clusterName,
    namespace,
    releaseName: release,
    action: "unlock",
  };
  const command = `echo ${shellWord(JSON.stringify(guard))} | ${ownCommand((await check.aws()).session.identity, "apply -f -")}`;
  return failure(
    `${message}, so Helm refuses to install or upgrade it`,
    `If that run of Helm is dead, run \`${command}\`.`,
  );
}
