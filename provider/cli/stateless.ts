import type { Host, Request } from "../core/host";
import { apply, destroy } from "../core/lifecycle";
import { type Preview, preview } from "../core/preview";
import type { Resource } from "../core/resource";
import { PartialFailure, STATE_VERSION } from "../core/state";
import type { Values } from "../core/values";

/** The CLI keeps no state, so a request has no instance, and what it owns is known by `owner` alone. */
function requestOf(inputs: Values): Request {
  return { inputs, secretPaths: [], owner: "" };
}

export async function applyOnce(resource: Resource, host: Host, inputs: Values): Promise<Values> {
  try {
    return (await apply(resource, host, requestOf(inputs))).outputs ?? {};
  } catch (error) {
    // There is nowhere to keep a partial state.
    throw error instanceof PartialFailure ? error.cause : error;
  }
}

/** With no stored inputs to compare, a plan that cannot observe has nothing to say. */
export function planOnce(resource: Resource, host: Host, inputs: Values): Promise<Preview> {
  return preview(resource, host, requestOf({ onUnobservable: "fail", ...inputs }));
}

export function destroyOnce(resource: Resource, host: Host, inputs: Values): Promise<void> {
  return destroy(resource, host, { ...requestOf(inputs), stateVersion: STATE_VERSION });
}
