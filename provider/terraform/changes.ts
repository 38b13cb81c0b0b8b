import { isDeepStrictEqual } from "node:util";
import { ArgumentError, type ArgumentProblem } from "../core/errors";
import { apply, destroy, newInstance } from "../core/lifecycle";
import type { Host, Request } from "../core/operation";
import { preview, refresh } from "../core/preview";
import { openState, PartialFailure, type State } from "../core/state";
import { findProblems } from "../core/validate";
import { hasUnknown, parseJson, type Values } from "../core/values";
import type { ResourceType } from "./schema";
import { type Attributes, snake, toAttribute, toInputs, UNKNOWN_VALUE } from "./values";

/** One call about one resource. */
export interface Call {
  readonly type: ResourceType;
  readonly host: Host;
  /** The provider block's AWS settings. */
  readonly defaults: Values;
}

/** An apply failed, and this is what Terraform must store all the same. */
export class FailedWithState extends Error {
  constructor(
    override readonly cause: unknown,
    readonly attributes: Attributes | null,
  ) {
    super();
  }
}

/** Throws every problem that can be seen without the unknown values. */
export function requestOf({ type: { resource, args }, defaults }: Omit<Call, "host">, config: Attributes): Request {
  const problems: ArgumentProblem[] = [];
  const given = toInputs(config, args, problems);
  const inputs = (resource.usesAws?.(given) ?? true) ? { ...defaults, ...given } : given;
  problems.push(...findProblems(resource, inputs));
  if (problems.length > 0) throw new ArgumentError(problems);
  return { inputs, secretPaths: [], owner: "", instance: newInstance() };
}

function stateIn({ record }: Attributes): State {
  return openState(parseJson(String(record)));
}

/** `null` if the object is gone. */
export async function read({ type, host }: Call, current: Attributes): Promise<Attributes | null> {
  const state = stateIn(current);
  const { gone, drift } = await refresh(type.resource, host, state);
  const actual = (name: string): unknown => state.outputs?.[name];
  // An apply may have had to report an output as it was planned.
  const own = type.outputs.filter(({ name }) => state.inputs[name] === undefined && actual(name) !== undefined);
  return gone
    ? null
    : {
        ...current,
        ...Object.fromEntries(own.map(({ name, shape }) => [snake(name), toAttribute(actual(name), shape)])),
        drift,
      };
}

export async function plan(
  call: Call,
  prior: Attributes | null,
  config: Attributes,
): Promise<{ planned: Attributes; replaces: string[] }> {
  const { type, host } = call;
  const state = prior ? stateIn(prior) : undefined;
  const {
    changed,
    replaces,
    unchangedOutputs = [],
  } = await preview(type.resource, host, requestOf(call, config), state);
  const outputs = type.outputs.filter(
    ({ name, required }) => config[snake(name)] === null && (required || !type.args.some((each) => each.name === name)),
  );
  const withOutputs = (planned: (name: string) => unknown): Attributes => ({
    ...config,
    ...Object.fromEntries(outputs.map(({ name }) => [snake(name), planned(name)])),
  });
  if (prior && !changed) {
    const same = {
      ...withOutputs((name) => prior[snake(name)]),
      id: prior.id,
      drift: prior.drift,
      record: prior.record,
    };
    // Other text for the same inputs, such as reordered JSON, is still an update, which may give new outputs.
    if (type.args.every(({ name }) => isDeepStrictEqual(same[snake(name) as "id"], prior[snake(name)])))
      return { planned: same, replaces: [] };
  }
  const updating = prior !== null && replaces.length === 0;
  const kept = (name: string): unknown =>
    updating && unchangedOutputs.includes(name) ? prior[snake(name)] : UNKNOWN_VALUE;
  const planned = { ...withOutputs(kept), id: updating ? prior.id : UNKNOWN_VALUE, drift: [], record: UNKNOWN_VALUE };
  // Terraform replaces only for an attribute that changes, which a re-created cluster's name does not.
  return { planned, replaces: replaces.length > 0 ? [...replaces.map(snake), "id"] : [] };
}

export async function carryOut(
  call: Call,
  prior: Attributes | null,
  planned: Attributes | null,
  config: Attributes | null,
): Promise<Attributes | null> {
  const { type, host } = call;
  const stored = (state: State): Attributes => {
    const known = ({ name }: { name: string }): boolean =>
      !hasUnknown(
        toInputs(
          planned ?? {},
          type.fields.filter((each) => each.name === name),
          [],
        ),
      );
    const outputs = type.outputs
      .filter((field) => !known(field))
      .map(({ name, shape }) => [snake(name), toAttribute(state.outputs?.[name], shape)]);
    return { ...planned, ...Object.fromEntries(outputs), id: state.instance, record: JSON.stringify(state) };
  };
  try {
    if (planned && config)
      return stored(await apply(type.resource, host, requestOf(call, config), prior ? stateIn(prior) : undefined));
    if (prior) await destroy(type.resource, host, stateIn(prior));
    return null;
  } catch (error) {
    throw error instanceof PartialFailure
      ? new FailedWithState(error.cause, stored(error.state))
      : new FailedWithState(error, prior);
  }
}
