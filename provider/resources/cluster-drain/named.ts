/** What the user has named in `objects` and `namespaces`. */

import type { Findings, Refusal } from "../../core/plan";
import { argument, literal } from "../../core/wording";
import type { KubeClient } from "../../kubernetes/client";
import { listGroups, listResources } from "../../kubernetes/discovery";
import { selects } from "../../kubernetes/objects";
import {
  ALL_FLUX_KINDS,
  DEPLOYMENT,
  DRAINED_KINDS,
  FLUX_PART_KINDS,
  GITOPS_KINDS,
  groupOf,
  type Kind,
  NAMESPACE,
  STATEFUL_SET,
  VOLUME,
  VOLUME_CLAIM,
} from "./kinds";
import { type ClusterApi, type Drainable, listAll } from "./objects";
import type { Args, Selector } from "./schema";

type Named = Pick<Args, "objects" | "namespaces">;

/** Kinds are compared by identity, so a named one of these must be the same object. */
const KNOWN = [...DRAINED_KINDS, ...GITOPS_KINDS, ...FLUX_PART_KINDS, VOLUME_CLAIM, VOLUME, STATEFUL_SET, DEPLOYMENT];

/** For each entry of `objects`, the kind that it is or resembles, if the cluster serves one. */
export type NamedKinds = readonly (Kind | undefined)[];

/** The version is not compared, since an object is served under several. */
export function isSelected({ type, metadata }: Drainable, { apiVersion, kind, namespace, labels }: Selector): boolean {
  if (type.kind !== kind || type.group !== groupOf(apiVersion)) return false;
  return (!namespace || metadata.namespace === namespace) && selects({ matchLabels: labels }, metadata.labels ?? {});
}

export function isNamed(object: Drainable, { objects, namespaces }: Named): boolean {
  if (object.type === NAMESPACE) return namespaces.includes(object.metadata.name);
  return objects.some((selector) => isSelected(object, selector));
}

export function findNamedKinds(api: ClusterApi, { objects }: Named): Promise<NamedKinds> {
  return Promise.all(objects.map((selector) => api.call((client) => findKind(client, selector))));
}

export async function findKind(client: KubeClient, selector: Selector): Promise<Kind | undefined> {
  const group = groupOf(selector.apiVersion);
  for (const apiVersion of group ? ((await listGroups(client)).get(group) ?? []) : ["v1"]) {
    const served = (await listResources(client, apiVersion)).find(({ kind, name }) =>
      [kind.toLowerCase(), name].includes(selector.kind.toLowerCase()),
    );
    if (!served) continue;
    const { kind, name: plural, namespaced } = served;
    const known = KNOWN.find((each) => each.group === group && each.kind === kind);
    return known ?? { kind, group, plural, namespaced, metadataOnly: true };
  }
  return undefined;
}

/** The kinds that are deleted because they are named. */
export function deletedByName(kinds: NamedKinds, { namespaces }: Named): Kind[] {
  return [...kinds.flatMap((kind) => kind ?? []), ...(namespaces.length > 0 ? [NAMESPACE] : [])];
}

/** The kinds that are read to see which volumes and controllers would be lost with these. An owner takes its claims. */
export function atStakeWith(deleted: readonly Kind[]): Kind[] {
  if (deleted.every((kind) => kind.wave || ALL_FLUX_KINDS.includes(kind))) return [];
  return [VOLUME_CLAIM, VOLUME, STATEFUL_SET, ...(deleted.includes(NAMESPACE) ? [DEPLOYMENT] : [])];
}

/** Every object of the named kinds, since one that is not selected may keep its namespace, and of those at stake. */
export function readNamed(api: ClusterApi, kinds: NamedKinds, args: Named): Promise<Drainable[]> {
  const deleted = deletedByName(kinds, args);
  const all = [...new Set([...deleted, ...atStakeWith(deleted)])];
  return listAll(
    api,
    all.filter((kind) => !kind.wave && !GITOPS_KINDS.includes(kind)),
  );
}

/** An entry that can select nothing would leave the objects that the user meant to hang the destroy. */
export function checkNamed(kinds: NamedKinds, { objects }: Named): Findings {
  const refusals: Refusal[] = [];
  const warnings: string[] = [];
  for (const [at, { apiVersion, kind, namespace }] of objects.entries()) {
    const [found, entry] = [kinds[at], `${argument("objects")}[${at}]`];
    if (!found) warnings.push(`${entry} selects nothing, because the cluster has no kind ${kind} in ${apiVersion}.`);
    else if (found.kind !== kind) refusals.push({ message: `${entry}.kind must be spelt ${literal(found.kind)}.` });
    else if (namespace && !found.namespaced) {
      refusals.push({ message: `${entry}.namespace must be left out, because a ${kind} has none.` });
    }
  }
  return { refusals, warnings };
}
