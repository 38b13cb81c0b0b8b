import { randomBytes } from "node:crypto";
import { type Host, Operation, type Request } from "./operation";
import type { Resource } from "./resource";
import { PartialFailure, STATE_VERSION, type State } from "./state";
import { plainJson } from "./values";

export function newInstance(): string {
  return randomBytes(8).toString("hex");
}

/** Create, update and resume: observe, plan, apply. */
export async function apply(resource: Resource, host: Host, request: Request, state?: State): Promise<State> {
  const run = new Operation("apply", resource, host, request, state);
  const stateWith = (rest: Partial<State>): State =>
    plainJson({
      stateVersion: STATE_VERSION,
      inputs: request.inputs,
      secretPaths: request.secretPaths,
      ...run.claim,
      pin: run.actingIn,
      ...rest,
    });
  try {
    const outcome = await run.perform(async () => {
      const live = await resource.observe(run);
      const plan = resource.plan(live, run);
      for (const warning of plan.warnings ?? []) run.warn(warning);
      return resource.apply(run, plan, live);
    });
    return stateWith(outcome);
  } catch (error) {
    if (!run.beganWriting) throw run.explain(error);
    throw new PartialFailure(run.explain(error), stateWith(partialState(resource, request, run)));
  }
}

export async function destroy(resource: Resource, host: Host, state: State): Promise<void> {
  const run = new Operation("destroy", resource, host, state, state);
  await run
    .perform(() => resource.destroy(run))
    .catch((error: unknown) => {
      throw run.explain(error);
    });
}

/** What destroy needs, and little more: Pulumi carries it in the headers of an error. */
function partialState(resource: Resource, request: Request, { prior, secrets }: Operation): Partial<State> {
  // Secret inputs stay, because they are what destroy keeps out of its messages.
  const inputs = Object.entries(request.inputs).filter(
    ([name]) => !resource.bulky?.includes(name) || secrets.covers(name),
  );
  // The earlier lists are no longer true, and may hold secrets of earlier inputs, which nothing would now mark.
  const outputs = Object.entries(prior?.outputs ?? {}).map(([name, value]) => [
    name,
    Array.isArray(value) ? [] : value,
  ]);
  return {
    inputs: Object.fromEntries(inputs),
    outputs: prior && Object.fromEntries(outputs),
    memory: prior?.memory,
    partial: true,
  };
}
