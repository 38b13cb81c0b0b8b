import { reportOn } from "../auth-commands/audit";
import { type Finding, findingInWords } from "../auth-commands/audit/findings";
import { effectiveAccessOf, readGrants } from "../auth-commands/grants";
import { explainRefusal } from "../auth-commands/whoami";
import { canonicalArn } from "../aws/arn";
import { fixInWords } from "../causes/access";
import { ownCommand } from "../causes/commands";
import { DROPS_REQUESTS } from "../causes/connection";
import { eksClient, eksEndpoint } from "../cluster/endpoint";
import { noLongerThan } from "../core/clock";
import { GaveUpError, Obstacle, recover, Throttled } from "../core/errors";
import { counted, listOfFew } from "../core/text";
import type { KubeClient } from "../kubernetes/client";
import { AccessObstacle, isForbidden } from "../kubernetes/errors";
import { readinessProber } from "../kubernetes/probe";
import type { Check } from "./check";
import type { Addresses } from "./endpoint";
import { failure, type Problem, problemOf, warning } from "./report";
import type { LayerCheck } from "./runner";

const TRY_AGAIN = "A change of access takes some seconds to reach every API server, so try again.";

/** Asks each address for `/readyz` with a token, which the API server checks before anything else. */
export const loginCheck: LayerCheck<Addresses, KubeClient> = {
  layer: "login",
  fix: DROPS_REQUESTS,
  async run(check, { cluster, usable, partial }) {
    const aws = await check.aws();
    const prober = readinessProber(eksEndpoint(aws, cluster), check.run.runtime.clock);
    const obstacles = await Promise.all(
      usable.map((address) => obstacleOf(check, address, (signal) => prober.probe(address, signal))),
    );
    // RBAC is asked only about a caller who has logged in.
    const accepted = usable.filter((_, at) => obstacles[at] === undefined || isForbidden(obstacles[at]));
    const caller = canonicalArn(aws.callerArn);
    const refusals = obstacles.filter((obstacle) => obstacle instanceof AccessObstacle && obstacle.status === 401);
    for (const obstacle of obstacles) {
      if (obstacle && !(obstacle instanceof AccessObstacle)) check.add(problemOf(obstacle, DROPS_REQUESTS));
    }
    const [first] = accepted;
    if (refusals[0]) {
      const refusing = usable.filter((_, at) => refusals.includes(obstacles[at]));
      const message = `401 Unauthorized from ${refusing.join(", ")}`;
      const otherwise = { ...problemOf(refusals[0], TRY_AGAIN), message };
      check.add(first === undefined ? await refusalProblem(check, otherwise) : failure(message, TRY_AGAIN));
    }
    if (first === undefined) {
      return {
        summary: refusals[0] ? `the cluster refuses ${caller}` : "the API server does not say that it is ready",
      };
    }

    const client = eksClient(aws, cluster);
    // Left to choose, the later layers could pick the address that has just failed.
    if (partial || accepted.length < usable.length) client.pinnedAddress = first;
    const readiness = obstacles.includes(undefined) ? "the API server is ready" : "it may not read /readyz";
    return { summary: `${caller} is accepted, and ${readiness}`, value: client };
  },
};

/** Throttling is waited out. An obstacle with a grace is tried once more, which renews a session that has just expired. */
async function obstacleOf(
  { run, halfOfTimeLeft }: Check,
  address: string,
  probe: (signal: AbortSignal) => Promise<void>,
): Promise<Obstacle | undefined> {
  try {
    return await run.wait.retry("logging in", async () => {
      try {
        await noLongerThan(run.runtime.clock, halfOfTimeLeft, probe);
        return undefined;
      } catch (error) {
        if (!(error instanceof Obstacle) || error instanceof Throttled || (error.details.grace && !isForbidden(error)))
          throw error;
        return error.details.advice ? error : new Obstacle(`HTTP to ${address}: ${error.message}`);
      }
    });
  } catch (error) {
    if (error instanceof GaveUpError && error.cause instanceof Obstacle) return error.cause;
    throw error;
  }
}

/** The cause and the fix that `auth whoami` gives. If AWS does not answer in time, those that a wait gives. */
async function refusalProblem({ run, halfOfTimeLeft }: Check, otherwise: Problem): Promise<Problem> {
  const explained = noLongerThan(run.runtime.clock, halfOfTimeLeft, () => explainRefusal(run));
  const verdict = await explained.catch(recover(Obstacle, () => undefined));
  if (!verdict) return otherwise;
  const { reason, nearestMiss, fix, decidedBy } = verdict;
  const miss = nearestMiss && `The nearest miss is ${nearestMiss.principal}. ${nearestMiss.difference}`;
  const why = [reason ?? (decidedBy && "it has an access entry."), miss].filter(Boolean).join(" ");
  return failure(why ? `${otherwise.message}: ${why}` : otherwise.message, fix ? fixInWords(fix) : TRY_AGAIN);
}

/** The findings of `auth check` that need neither IAM nor the role bindings. */
export const accessCheck: LayerCheck<unknown> = {
  layer: "access",
  fix: "Run `eks-converge auth check` on this cluster. It has no time limit.",
  async run(check) {
    const grants = await readGrants(check.run);
    const command = ownCommand(grants.place.identity, "auth check", grants.place.name);
    const fix = `Correct or remove each entry that is named. \`${command}\` lists them all.`;
    const { problems, warnings } = reportOn(grants);
    const access = effectiveAccessOf(grants);
    // The switch to API mode leaves aws-auth as it was. EKS then ignores it, so nothing in it can break the cluster.
    const isIgnored = ({ key }: Finding): boolean => grants.mode === "API" && key !== undefined;
    const isReplaced = (finding: Finding): boolean =>
      isIgnored(finding) ? !!access.of(finding.principal ?? "") : finding.kind === "overridden" && !!finding.warning;
    const replaced = [...problems, ...warnings].filter(isReplaced);
    const findings = [...problems, ...warnings].filter((finding) => !isReplaced(finding));
    for (const finding of findings.filter((each) => !isIgnored(each))) {
      check.add((finding.warning ? warning : failure)(findingInWords(finding), fix));
    }
    const lost = findings.filter(isIgnored).map(({ principal, key, line }) => principal ?? `${key} line ${line}`);
    if (lost.length > 0) {
      const message = `EKS ignores aws-auth in API mode, and no access entry stands in for ${listOfFew(lost, 5)}`;
      check.add(warning(message, `Create one for each that needs access. \`${command}\` lists them all.`));
    }
    const read = [
      ...(grants.awsAuth ? ["aws-auth"] : []),
      ...(grants.mode === "CONFIG_MAP" ? [] : [counted(grants.entries.length, "access entry", "access entries")]),
    ];
    const leftovers =
      replaced.length > 0
        ? `; access entries have replaced ${counted(replaced.length, "entry", "entries")} of aws-auth`
        : "";
    return { summary: `${counted(check.problems.length, "finding")} in ${read.join(" and ")}${leftovers}` };
  },
};
