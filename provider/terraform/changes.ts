import { withIdentity } from "../core/edits";
import { recover, UserError } from "../core/errors";
import { apply, destroy } from "../core/lifecycle";
import { refresh } from "../core/preview";
import { PartialFailure, type State } from "../core/state";
import { printable } from "../core/text";
import { gaveUp, mayGiveUpOn, userAllowsGivingUp, waysOut } from "../core/unreachable";
import { snakeCase } from "../core/wording";
import { type Call, requestOf } from "./call";
import { filledIn, outputsOf } from "./outputs";
import { parentIsDestroying } from "./parent";
import type { ApplyOptions } from "./plan";
import { showDestroy } from "./plan";
import { recordOf, stateIn, stateToActOn, UnreachableRecord, withStorableOutputs } from "./record";
import { type Attributes, toAttribute } from "./values";

/** `null` if the object is gone. */
export async function read(call: Call, stored: Attributes): Promise<Attributes | null> {
  const current = { ...stored, record: recordOf(call.type.resource, stored) };
  // For a record that cannot be reached, the plan that follows shows an update.
  return refreshed(call, current).catch(recover(UnreachableRecord, () => current));
}

async function refreshed(call: Call, current: Attributes): Promise<Attributes | null> {
  const { type } = call;
  const state = stateToActOn(call, current);
  const { gone, drift } = await refreshUnlessDestroying(call, state);
  if (gone) return null;
  // A create that failed is tainted, and Terraform asks for no destroy plan of it, so that is shown here.
  if (!state.outputs) await showDestroy(call, current, "taint");
  // Partial state lacks some inputs, so its drift would not be what an apply of the configuration does.
  if (state.partial) return { ...current, drift: ["finish the last apply"] };
  // Any `drift` makes Terraform plan an update. With `onDrift: "warn"` the plan warns instead.
  const attributes: Record<string, unknown> = {
    ...current,
    drift: state.inputs.onDrift === "warn" ? [] : drift.map(printable),
  };
  // An output that changed during an apply had to be reported as planned. The record has the true value, so it is
  // restored here.
  const outputs = outputsOf(type.resource, withStorableOutputs(type.resource, current, state));
  for (const { name, shape } of type.outputs) {
    const showsOutput = state.inputs[name] === undefined || type.resource.resolvedArguments?.includes(name);
    if (showsOutput) attributes[snakeCase(name)] = toAttribute(outputs[name], shape);
  }
  return attributes;
}

/**
 * A refresh that fails would block the destroy, whose own error says how to proceed. So before a destroy it only warns.
 */
async function refreshUnlessDestroying({ type, host }: Call, state: State): ReturnType<typeof refresh> {
  try {
    return await refresh(type.resource, host, state);
  } catch (error) {
    // Removing one resource from the configuration is an ordinary apply, so there EKS_CONVERGE_DELETE_UNREACHABLE has
    // to allow it.
    if (!mayGiveUpOn(error) || host.signal.aborted) throw error;
    if (!userAllowsGivingUp() && !parentIsDestroying()) throw error;
    host.warn(`Not refreshed. ${error.message}`);
    return { gone: false, drift: [] };
  }
}

/** Creates or updates the resource, or destroys it if nothing is planned. Terraform stores the attributes even after an error. */
export async function applyPlanned(
  call: Call,
  prior: Attributes | null,
  planned: Attributes | null,
  options: ApplyOptions,
): Promise<{ readonly attributes: Attributes | null; readonly error?: unknown }> {
  try {
    if (planned)
      return { attributes: appliedAttributes(call, planned, await createOrUpdate(call, prior, planned, options)) };
    if (prior) await destroyStored(call, prior);
    return { attributes: null };
  } catch (error) {
    if (!planned || !(error instanceof PartialFailure)) return { attributes: prior, error };
    return { attributes: appliedAttributes(call, planned, error.state), error: error.cause };
  }
}

async function destroyStored(call: Call, prior: Attributes): Promise<void> {
  const { type, host } = call;
  try {
    await destroy(type.resource, host, stateToActOn(call, prior));
  } catch (error) {
    if (!(error instanceof UnreachableRecord)) throw error;
    if (type.resource.destroyOnlyChecks) return;
    if (userAllowsGivingUp()) return host.warn(gaveUp(type.name, error, ["whatever its destroy would have done"]));
    throw new UserError(`${type.name}: ${error.message}\n${waysOut(error, host.forgetCommand)}`);
  }
}

async function createOrUpdate(
  call: Call,
  prior: Attributes | null,
  planned: Attributes,
  { leftOut, resolved, recordOnly }: ApplyOptions,
): Promise<State> {
  const { type, host } = call;
  const request = requestOf(call, {
    ...planned,
    ...Object.fromEntries(leftOut.map((name) => [name, null])),
    ...resolved,
  });
  const state = prior ? stateIn(call, prior) : undefined;
  return state && recordOnly
    ? withIdentity(type.resource, state, request.inputs)
    : apply(type.resource, host, request, state);
}

/** The attributes after an apply. Terraform lets a provider set only those that were planned as unknown. */
function appliedAttributes({ type }: Call, planned: Attributes, state: State): Attributes {
  const record = recordOf(type.resource, planned, state);
  const attributes: Record<string, unknown> = { ...planned, id: state.instance, record };
  const outputs = outputsOf(type.resource, withStorableOutputs(type.resource, planned, state));
  for (const { name, shape } of type.outputs) {
    attributes[snakeCase(name)] = filledIn(planned[snakeCase(name)], toAttribute(outputs[name], shape));
  }
  return attributes;
}
