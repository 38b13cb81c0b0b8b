import { SECOND } from "../core/duration";
import { errorFor } from "../core/plan";
import { shellWord } from "../core/text";
import type { Poll } from "../core/wait";
import type { KubeClient } from "../kubernetes/client";
import { absent, isBuiltIn, mustLocate, type Target, targetInWords } from "../kubernetes/discovery";
import type { KubeObject } from "../kubernetes/objects";
import { ObjectWatch } from "../kubernetes/watch";
import type { ClusterAccess } from "./access";
import { namespaceRefusals } from "./target";

/** An object that does not change is judged again this often. */
export const TICK = SECOND;

/** Each tick leaves garbage, and hundreds of waits that tick every second double the size of the process. */
const LONGEST_TICK = 5 * SECOND;

export interface WatchOptions {
  /** The error for a missing object. Without it, the object and its kind may appear later. */
  readonly ifAbsent?: Error | undefined;
  /** Only a change of the object can end the wait, so the ticks slow down while there is none. */
  readonly restsUntilChange?: boolean;
}

/** The one wait for an object. It gives `judge` each version as it comes, until one is done. */
export async function watchUntil<T>(
  access: ClusterAccess,
  target: Target,
  judge: (object: KubeObject, client: KubeClient) => Promise<Poll<T>>,
  { ifAbsent, restsUntilChange }: WatchOptions = {},
): Promise<T> {
  let watch: ObjectWatch | undefined;
  let ended = false;
  let latest: { readonly object: KubeObject | undefined; readonly since: number } | undefined;

  const nextVersion = async (client: KubeClient): Promise<KubeObject | undefined> => {
    if (watch?.client !== client) {
      watch?.close();
      const location = await mustLocate(client, target);
      // The plan could not check this if the kind was not served yet.
      const refusals = namespaceRefusals(location, access.run);
      if (refusals.length > 0) throw errorFor(refusals);
      // If the wait has ended meanwhile, nothing would close the watch.
      if (ended) return undefined;
      watch = new ObjectWatch(client, location);
    }
    const restedMs = restsUntilChange && latest ? client.clock.now() - latest.since : 0;
    const object = await watch.next(Math.min(LONGEST_TICK, Math.max(TICK, restedMs / 2)));
    if (!latest || object !== latest.object) latest = { object, since: client.clock.now() };
    return object;
  };

  try {
    return await access.until<T>(`waiting for ${targetInWords(target)}`, async (client) => {
      const object = await nextVersion(client);
      if (!object && ifAbsent) throw ifAbsent;
      const poll = object ? await judge(object, client) : { waiting: absent(target) };
      return "done" in poll ? poll : { ...poll, paced: true };
    });
  } finally {
    ended = true;
    watch?.close();
  }
}

export function describeAdvice({ apiVersion, kind, namespace, name }: Target): string {
  // A custom kind may share its name with another, as Knative's Service does.
  const group = isBuiltIn({ apiVersion }) ? "" : `.${apiVersion.split("/")[0]}`;
  const words = [kind.toLowerCase() + group, name, ...(namespace ? ["-n", namespace] : [])];
  return `See \`kubectl describe ${words.map(shellWord).join(" ")}\`.`;
}
