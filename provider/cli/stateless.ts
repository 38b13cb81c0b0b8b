import { type Host, statelessRequest } from "../core/host";
import { apply, destroy } from "../core/lifecycle";
import type { Goal } from "../core/plan";
import { preview, previewDestroy, type ShownPlan } from "../core/preview";
import type { Resource } from "../core/resource";
import { PartialFailure, STATE_VERSION, type State } from "../core/state";
import type { Values } from "../core/values";

function stateOf(inputs: Values): State {
  return { ...statelessRequest(inputs), stateVersion: STATE_VERSION };
}

export async function applyOnce(resource: Resource, host: Host, inputs: Values): Promise<Values> {
  try {
    return (await apply(resource, host, statelessRequest(inputs))).outputs ?? {};
  } catch (error) {
    // The CLI has nowhere to keep a partial state, so only the cause is thrown.
    throw error instanceof PartialFailure ? error.cause : error;
  }
}

/** There are no stored inputs to compare with, so by default a plan fails if it cannot read the live state. */
export function previewOnce(resource: Resource, base: Host, given: Values, goal: Goal): Promise<ShownPlan> {
  const host = { ...base, skipGrace: true };
  const inputs = { onUnobservable: "fail", ...given };
  return goal === "absent"
    ? previewDestroy(resource, host, stateOf(inputs))
    : preview(resource, host, statelessRequest(inputs));
}

export function destroyOnce(resource: Resource, host: Host, inputs: Values): Promise<void> {
  return destroy(resource, host, stateOf(inputs));
}
