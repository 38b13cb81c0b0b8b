import { CHANGE_BUDGETS, orForceEviction } from "../../causes/eviction";
import type { Refusal } from "../../core/plan";
import { firstFew, listOfFew } from "../../core/text";
import { setting } from "../../core/wording";
import { budgetProblems, podsInWords, problemsOfPods } from "../../kubernetes/eviction/budgets";
import { candidateOf } from "../../kubernetes/eviction/placement";
import { type Amounts, type PodSummary, RESOURCES } from "../../kubernetes/eviction/summaries";
import { type DrainSurvey, type Placement, placementsOf, remainingNodes } from "./survey";

const MOST_PROBLEMS = 10;
const MOST_NAMES = 3;
const AUTOSCALER = /^((aws-)?cluster-autoscaler|karpenter)$/;
/** Requests such as `100m` are fractions, whose sums are not exact. */
const ROUNDING = 1e-6;

export interface DrainChecks {
  readonly refusals: Refusal[];
  readonly warnings: string[];
}

/** Pure. Why the drain cannot work, and what may go wrong with it. */
export function checkDrain(survey: DrainSurvey, { force }: { readonly force: boolean }): DrainChecks {
  const checks = [checkPlacement(survey), checkEvictions(survey, force)];
  return { refusals: checks.flatMap(({ refusals }) => refusals), warnings: checks.flatMap(({ warnings }) => warnings) };
}

/** Whether the pods can be evicted, and will be replaced. This does not depend on the Nodes that stay. */
export function checkEvictions({ pods, budgets }: DrainSurvey, force: boolean): DrainChecks {
  const forcing = setting("forceEviction", true);
  const bare = problemsOfPods(pods, ({ controller }) =>
    controller ? undefined : "there is no controller to make a replacement",
  );
  const blocked = budgetProblems(pods, budgets);
  if (force) {
    const warnings = [...bare, ...blocked].map(
      (problem) => `Because of ${forcing}, this does not stop the eviction of ${problem}`,
    );
    return { refusals: [], warnings: firstFew(warnings, MOST_PROBLEMS) };
  }
  return {
    refusals: [
      ...refusing(bare, orForceEviction("Delete such pods yourself", "end them")),
      ...refusing(blocked, orForceEviction(CHANGE_BUDGETS, "delete such pods one at a time")),
    ],
    warnings: [],
  };
}

/** Whether each pod's replacement has somewhere to go. */
export function checkPlacement(survey: DrainSurvey): DrainChecks {
  const placements = placementsOf(survey);
  const candidates = [...remainingNodes(survey).map(candidateOf), ...survey.templates];
  const problems: string[] = [];
  const warnings: string[] = [];
  for (const { pods, nodes, objectionOf } of placements) {
    if (nodes.length > 0) continue;
    const sources = survey.templates.filter((template) => !objectionOf(template)).map(({ source }) => source);
    const autoscalers = pods.filter(isAutoscaler);
    if (sources.length === 0) {
      const reasons = [...new Set(candidates.flatMap((candidate) => objectionOf(candidate) ?? []))];
      const why = firstFew(reasons, MOST_NAMES).join("; ") || "no schedulable Node would be left";
      problems.push(`${podsInWords(pods)}: no other Node fits, and none that fits could be added (${why}).`);
    } else if (autoscalers.length > 0) {
      problems.push(
        `${podsInWords(autoscalers)}: no other Node fits, and an autoscaler that is not running cannot add one.`,
      );
    } else {
      warnings.push(
        `No other Node fits ${podsInWords(pods)}. Their replacements stay pending until an autoscaler adds one to ${listOfFew(sources, MOST_NAMES)}.`,
      );
    }
  }
  const crowded = podsWithoutRoom(survey, placements);
  const room = `The requests of ${podsInWords(crowded)} exceed the room left on the other Nodes. Unless an autoscaler adds Nodes, their replacements stay pending.`;
  return {
    refusals: refusing(problems, "Add Nodes that fit such pods, or change what the pods ask for."),
    warnings: [...firstFew(warnings, MOST_PROBLEMS), ...(crowded.length > 0 ? [room] : [])],
  };
}

function refusing(problems: readonly string[], advice: string): Refusal[] {
  if (problems.length === 0) return [];
  const lines = firstFew(
    problems.map((problem) => `cannot move ${problem}`),
    MOST_PROBLEMS,
  );
  return [{ message: [...lines, advice].join("\n") }];
}

function isAutoscaler({ labels }: PodSummary): boolean {
  return [labels["app.kubernetes.io/name"], labels.app].some((name) => AUTOSCALER.test(name ?? ""));
}

/** Packs the pods onto the Nodes that stay: those with the least choice first, and of those the largest. */
function podsWithoutRoom(survey: DrainSurvey, placements: readonly Placement[]): PodSummary[] {
  const free = new Map<string | undefined, Amounts>(
    survey.nodes.map(({ name, allocatable }) => [name, { ...allocatable }]),
  );
  const take = (room: Amounts | undefined, { requests }: PodSummary): void => {
    if (room) for (const resource of RESOURCES) room[resource] -= requests[resource];
  };
  const fits = (room: Amounts | undefined, { requests }: PodSummary): boolean =>
    room !== undefined && RESOURCES.every((resource) => requests[resource] <= Math.max(0, room[resource]) + ROUNDING);
  for (const pod of survey.otherPods) take(free.get(pod.node), pod);
  return placements
    .flatMap(({ pods, nodes }) => (nodes.length > 0 ? pods.map((pod) => ({ pod, nodes })) : []))
    .sort(
      (a, b) =>
        a.nodes.length - b.nodes.length ||
        b.pod.requests.cpu - a.pod.requests.cpu ||
        b.pod.requests.memory - a.pod.requests.memory,
    )
    .flatMap(({ pod, nodes }) => {
      const node = nodes.find(({ name }) => fits(free.get(name), pod));
      if (node) take(free.get(node.name), pod);
      return node ? [] : pod;
    });
}
