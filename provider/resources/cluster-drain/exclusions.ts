import { contextNamespace } from "../../cluster/target";
import { isNearMiss } from "../../core/keep";
import type { Findings, Refusal } from "../../core/plan";
import { argument } from "../../core/wording";
import { type Target, targetInWords } from "../../kubernetes/discovery";
import { DRAINED_KINDS } from "./kinds";
import { type Drainable, kindsOf, nameOf } from "./objects";
import { needs } from "./relations";
import type { Args } from "./schema";
import { isTarget, type Verdicts } from "./verdict";

/**
 * What to say of the entries of `exclude` that keep nothing. One that resembles an object to be deleted is probably a
 * slip that would cost the user that object, so it is refused.
 */
export function checkExclusions(args: Args, objects: readonly Drainable[], { remove, kept }: Verdicts): Findings {
  const refusals: Refusal[] = [];
  const warnings: string[] = [];
  const other = contextNamespace(args);
  for (const [at, target] of args.exclude.entries()) {
    if (
      other &&
      !target.namespace &&
      [...DRAINED_KINDS, ...kindsOf(objects)].some(({ kind, namespaced }) => namespaced && kind === target.kind)
    ) {
      const message = `${argument("exclude")}[${at}] needs a namespace, since it could mean "default" or the context's "${other}".`;
      refusals.push({ message, tripped: true });
      continue;
    }
    const named = objects.filter((object) => isTarget(object, target));
    if (named.some((object) => [...kept.keys()].some((other) => other === object || needs(object, other)))) continue;
    const fact = named.length > 0 ? "holds nothing that the drain deletes" : "does not exist";
    const problem = `${argument("exclude")}[${at}] names ${targetInWords(target)}, which ${fact}`;
    const meant = remove.find((object) => resembles(target, object));
    if (!meant) warnings.push(`${problem}.`);
    else {
      const advice = `To keep ${nameOf(meant)}, give its kind, namespace and name. Otherwise remove the entry.`;
      refusals.push({ message: `${problem}. ${advice}`, tripped: true });
    }
  }
  return { refusals, warnings };
}

function resembles(target: Target, { type, metadata: { namespace = "", name } }: Drainable): boolean {
  // It is easy to name the Service behind an Ingress for the Ingress, or a NodePool's class for the NodePool.
  if (target.kind !== type.kind) return target.name.toLowerCase() === name;
  if (target.name.toLowerCase() === name || isNearMiss(target.name, name) || isNearMiss(name, target.name)) return true;
  // A name alone may be too short to tell a typing error from another name.
  return type.namespaced && isNearMiss(`${target.namespace ?? namespace}/${target.name}`, `${namespace}/${name}`);
}
