import { isDeepStrictEqual } from "node:util";
import { UserError } from "../core/errors";
import { type Preview, preview } from "../core/preview";
import type { Resource } from "../core/resource";
import type { State } from "../core/state";
import { hasUnknown, type Values } from "../core/values";
import { type Call, requestOf, stateIn, stateToActOn } from "./call";
import { type Attributes, snake, UNKNOWN_VALUE } from "./values";

export interface Planned {
  readonly attributes: Attributes;
  /** The attributes that force a replacement. */
  readonly replaces: readonly string[];
  /** What apply will do, in words, unless the plan shows that as `drift`. */
  readonly changes: readonly string[];
}

/**
 * Terraform plans again just before it applies, and fails if a value that was known has changed or become unknown.
 * So what stays known must not depend on whether the live state can be seen.
 */
export async function plan(call: Call, prior: Attributes | null, config: Attributes): Promise<Planned> {
  const { type, host } = call;
  const request = requestOf(call, config);
  const state = prior ? stateIn(prior) : undefined;
  const seen = await preview(type.resource, host, request, state);
  const changes = seen.observed && !isDeepStrictEqual(seen.changes, prior?.drift) ? seen.changes : [];

  // All that the provider decides starts as unknown. An argument that is also an output stays as configured.
  const fresh: Record<string, unknown> = { ...config, id: UNKNOWN_VALUE, drift: [], record: UNKNOWN_VALUE };
  const open = type.outputs.filter(({ name, required }) => {
    const isArgument = type.args.some((argument) => argument.name === name);
    return !isArgument || (required && config[snake(name)] === null);
  });
  for (const { name } of open) fresh[snake(name)] = UNKNOWN_VALUE;
  if (!prior || !state) return { attributes: fresh, replaces: [], changes };

  const keeping = (names: readonly string[]): Attributes => ({
    ...fresh,
    ...Object.fromEntries(["id", ...names].map((name) => [snake(name), prior[snake(name)]])),
  });
  // Other text for the same inputs, such as reordered JSON, is still an update.
  const untouched = keeping([...open.map(({ name }) => name), "record"]);
  if (!seen.changed && isDeepStrictEqual(untouched, prior)) return { attributes: prior, replaces: [], changes };

  const blind = hasUnknown(request.inputs) && seen.replaces.length === 0;
  const { replaces, changedOutputs = [] } = (blind && (await previewAsStored(call, prior))) || seen;
  // Terraform replaces only for an attribute that changes, which a re-created cluster's name does not.
  if (replaces.length > 0) return { attributes: fresh, replaces: [...replaces.map(snake), "id"], changes };
  const kept = stableOutputs(type.resource, state, request.inputs).filter((name) => !changedOutputs.includes(name));
  return { attributes: keeping(kept), replaces: [], changes };
}

/** While inputs are unknown, the stored ones still show whether the live object has moved or been re-created. */
async function previewAsStored(call: Call, prior: Attributes): Promise<Preview | undefined> {
  const state = stateToActOn(call, prior);
  try {
    return await preview(call.type.resource, { ...call.host, warn() {} }, state, state);
  } catch (error) {
    // The new inputs may be the cure.
    if (error instanceof UserError) return undefined;
    throw error;
  }
}

/** The outputs that the change of inputs leaves alone. Spelling out a default is no change. */
function stableOutputs({ args, stableOutputs = {} }: Resource, state: State, inputs: Values): string[] {
  const effective = (from: Values, name: string): unknown => args.shape[name].safeParse(from[name]).data;
  const isSame = (name: string): boolean =>
    !hasUnknown(inputs[name]) && isDeepStrictEqual(effective(inputs, name), effective(state.inputs, name));
  return Object.entries(stableOutputs).flatMap(([output, madeFrom]) => (madeFrom.every(isSame) ? [output] : []));
}
