import { type EksContext, runKubectl } from "../causes/commands";
import {
  CONTENT_REMAINING,
  type DeletedNamespace,
  DISCOVERY_FAILURE,
  FINALIZERS_REMAINING,
  finalizerAdvice,
  namespaceCause,
} from "../causes/deletion";
import { formatDuration, MINUTE, SECOND } from "../core/duration";
import { Obstacle, UserError } from "../core/errors";
import { counted, listOfFew } from "../core/text";
import { type KubeClient, ONLY_METADATA } from "../kubernetes/client";
import { groupIn } from "../kubernetes/definitions";
import { apiPath, isBuiltIn, listGroups } from "../kubernetes/discovery";
import type { KubeObject, Metadata } from "../kubernetes/objects";
import { SLOW_API_SERVER } from "./check";
import { failure, type Problem, warning } from "./report";
import type { LayerCheck } from "./runner";

/** Pods and load balancers take a few minutes to be removed, so an earlier deletion may only be slow. */
const STUCK_AFTER = 5 * MINUTE;

const MOST_NAMED = 5;

type Namespace = DeletedNamespace & { readonly metadata: Metadata };

export const namespacesCheck: LayerCheck<KubeClient> = {
  layer: "namespaces",
  fix: SLOW_API_SERVER,
  async run(check, client) {
    const query = { fieldSelector: "status.phase=Terminating" };
    const namespaces = await check.read(() => client.list<Namespace>("/api/v1/namespaces", query));
    // The deletion's time is the control plane's, and this machine's clock may be wrong.
    const now = (await check.aws()).now();
    await check.readEach(namespaces, async (namespace) => [
      deletionProblem(namespace, now, await remainingIn(client, namespace), client.endpoint.eksContext),
    ]);
    return { summary: `${counted(namespaces.length, "namespace")} being deleted` };
  },
};

/** An object that a namespace's deletion is waiting for. */
export interface Remaining {
  /** Such as `pods` or `widgets.example.com`. */
  readonly resource: string;
  readonly name: string;
  readonly finalizers: readonly string[];
}

/** The namespace's condition names only kinds. Any that cannot be listed is left out, since that condition still shows. */
async function remainingIn(client: KubeClient, { metadata, status }: Namespace): Promise<Remaining[]> {
  const message = status?.conditions?.find(({ type }) => type === CONTENT_REMAINING)?.message ?? "";
  const lists = [...message.matchAll(/([a-z0-9-]+)\.([a-z0-9.-]*) has \d+ resource instances/g)].map(
    async ([, plural = "", group = ""]): Promise<Remaining[]> => {
      const [apiVersion] = group ? ((await listGroups(client)).get(group) ?? []) : ["v1"];
      if (!apiVersion) return [];
      const path = `${apiPath(apiVersion)}/namespaces/${metadata.name}/${plural}?limit=${MOST_NAMED}`;
      const { items } = await client.request<{ items: KubeObject[] | null }>({
        method: "GET",
        path,
        accept: ONLY_METADATA,
      });
      const resource = group ? `${plural}.${group}` : plural;
      return (items ?? []).map(({ metadata: { name, finalizers = [] } }) => ({ resource, name, finalizers }));
    },
  );
  const unread = (error: unknown): Remaining[] | Promise<never> =>
    error instanceof Obstacle || error instanceof UserError ? [] : Promise.reject(error);
  return (await Promise.all(lists.map((list) => list.catch(unread)))).flat();
}

/** What holds up a namespace that is being deleted. Pure. */
export function deletionProblem(
  namespace: Namespace,
  now: number,
  remaining: readonly Remaining[] = [],
  context?: EksContext,
): Problem {
  const { metadata } = namespace;
  const age = Math.max(0, now - Date.parse(metadata.deletionTimestamp ?? "") || 0);
  const { blocking, ownFinalizers, advice } = namespaceCause(namespace);
  const causes = blocking.flatMap(({ type, message }) =>
    type === FINALIZERS_REMAINING && remaining.some(isHeld) ? [] : message,
  );
  const named = remaining.map(({ resource, name, finalizers }) =>
    finalizers.length > 0 ? `${resource}/${name} (${finalizers.join(", ")})` : `${resource}/${name}`,
  );
  // The names come first, because a long message is cut short.
  if (named.length > 0) causes.unshift(`It still holds ${listOfFew(named, MOST_NAMED)}`);
  if (ownFinalizers.length > 0) causes.push(`It has finalizers of its own: ${ownFinalizers.join(", ")}`);
  const elapsed = formatDuration(Math.floor(age / SECOND) * SECOND);
  const message = [`${metadata.name} has been Terminating for ${elapsed}`, ...causes].join(". ");
  if (age < STUCK_AFTER && blocking[0]?.type !== DISCOVERY_FAILURE) {
    return warning(message, `It may still finish. After ${formatDuration(STUCK_AFTER)} it counts as stuck.`);
  }
  // Kubernetes' own finalizers, such as a volume claim's, wait for something that is still in use.
  const held = remaining.find((each) => isHeld(each) && isCustom(each));
  if (held && context && blocking[0]?.type === FINALIZERS_REMAINING) {
    const patch = JSON.stringify({ metadata: { finalizers: null } });
    const remove = runKubectl(
      ["patch", `${held.resource}/${held.name}`, "-n", metadata.name, "--type=merge", "-p", patch],
      context,
    );
    // The command is for one object, so the advice must name that object's controller.
    const restore = finalizerAdvice(held.finalizers);
    return failure(message, `${restore} If it is gone for good, clean up what it made, and then ${remove}.`);
  }
  return failure(message, advice);
}

function isHeld({ finalizers }: Remaining): boolean {
  return finalizers.length > 0;
}

function isCustom({ resource }: Remaining): boolean {
  return groupIn(resource) !== "" && !isBuiltIn({ apiVersion: `${groupIn(resource)}/` });
}
