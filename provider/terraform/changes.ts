import { apply, destroy } from "../core/lifecycle";
import { refresh } from "../core/preview";
import { PartialFailure, type State } from "../core/state";
import { type Call, requestOf, stateIn, stateToActOn } from "./call";
import { type Attributes, isUnknown, snake, toAttribute } from "./values";

/** An apply failed, and this is what Terraform must store all the same. */
export class FailedWithState extends Error {
  constructor(
    override readonly cause: unknown,
    readonly attributes: Attributes | null,
  ) {
    super();
  }
}

/** `null` if the object is gone. */
export async function read(call: Call, current: Attributes): Promise<Attributes | null> {
  const { type, host } = call;
  const state = stateToActOn(call, current);
  const { gone, drift } = await refresh(type.resource, host, state);
  if (gone) return null;
  // Partial state lacks some inputs, so what it would change is not what the configuration would.
  if (state.partial) return { ...current, drift: ["finish the last apply"] };
  const attributes: Record<string, unknown> = { ...current, drift };
  // An output that changed during an apply had to be reported as it was planned. The record has the true one.
  for (const { name, shape } of type.outputs) {
    if (state.inputs[name] === undefined) attributes[snake(name)] = toAttribute(state.outputs?.[name], shape);
  }
  return attributes;
}

export async function createOrUpdate(
  call: Call,
  prior: Attributes | null,
  planned: Attributes,
  config: Attributes,
): Promise<Attributes> {
  try {
    const state = await apply(
      call.type.resource,
      call.host,
      requestOf(call, config),
      prior ? stateIn(prior) : undefined,
    );
    return filledIn(call, planned, state);
  } catch (error) {
    if (error instanceof PartialFailure) throw new FailedWithState(error.cause, filledIn(call, planned, error.state));
    throw new FailedWithState(error, prior);
  }
}

export async function remove(call: Call, prior: Attributes): Promise<null> {
  try {
    await destroy(call.type.resource, call.host, stateToActOn(call, prior));
    return null;
  } catch (error) {
    throw new FailedWithState(error, prior);
  }
}

/** Only what was planned as unknown may be filled in. */
function filledIn({ type }: Call, planned: Attributes, state: State): Attributes {
  const attributes: Record<string, unknown> = { ...planned, id: state.instance, record: JSON.stringify(state) };
  for (const { name, shape } of type.outputs) {
    if (isUnknown(planned[snake(name)])) attributes[snake(name)] = toAttribute(state.outputs?.[name], shape);
  }
  return attributes;
}
