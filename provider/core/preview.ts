import { isDeepStrictEqual } from "node:util";
import { SECOND } from "./duration";
import { ArgumentError, DeniedError, GaveUpError, UserError } from "./errors";
import { type Host, Operation, type Request } from "./operation";
import type { Plan, Resource } from "./resource";
import { Secrets } from "./secrets";
import type { State } from "./state";
import { hasUnknown, UNKNOWN, type Values } from "./values";

const OBSERVE_LIMIT = 10 * SECOND;
/** Hosts ask about one resource after another, and each would otherwise spend the whole limit on the same dead end. */
const REMEMBER_UNREACHABLE = 30 * SECOND;

export interface Preview {
  readonly changed: boolean;
  /** The arguments that cause a replacement, if any do. */
  readonly replaces: readonly string[];
  /** What apply would do, in words. */
  readonly changes: readonly string[];
  /** False if the live state could not be seen. */
  readonly observed: boolean;
  /** As things stand, the apply would fail. */
  readonly refused?: boolean | undefined;
  readonly looksReady?: boolean | undefined;
  readonly changedOutputs?: readonly string[] | undefined;
}

type Verdict = Plan & { readonly refused?: true };

/** What an apply would do. It never writes. */
export async function preview(resource: Resource, host: Host, request: Request, state?: State): Promise<Preview> {
  const { inputs } = request;
  const differs = (name: string): boolean => !state || !isDeepStrictEqual(inputs[name], state.inputs[name]);
  const replaces = state ? resource.replaceOn.filter(differs) : [];
  const edited =
    !state ||
    state.partial === true ||
    Object.keys({ ...inputs, ...state.inputs }).some(differs) ||
    !isDeepStrictEqual(request.secretPaths, state.secretPaths);
  if (hasUnknown(inputs)) {
    return { changed: true, replaces, changes: outlineOf(resource, request, state), observed: false };
  }

  const run = new Operation("preview", resource, host, request, replaces.length > 0 ? undefined : state, OBSERVE_LIMIT);
  const plan = (await look(resource, run, inputs))?.plan;
  const region = run.actingIn?.region ?? inputs.region;
  if (run.pinned && resource.replaceOn.length > 0 && region && region !== run.pinned.region) replaces.push("region");
  if (state && plan?.replace) replaces.push(...resource.replaceOn.slice(0, 1));
  const blind = resource.runsUnobserved?.(run.args) ? ["? look again, since the live state could not be seen"] : [];
  const changes = (plan?.changes ?? blind).map((change) => run.secrets.redact(change));
  const changed = edited || changes.length + replaces.length > 0;
  const { refused, looksReady, changedOutputs } = plan ?? {};
  return { changed, replaces, changes, observed: plan !== undefined, refused, looksReady, changedOutputs };
}

/** How the live state differs from the stored resource. It changes nothing of what was last verified. */
export async function refresh(
  resource: Resource,
  host: Host,
  state: State,
): Promise<{ readonly gone: boolean; readonly drift: readonly string[] }> {
  const run = new Operation("refresh", resource, host, state, state, OBSERVE_LIMIT);
  const seen = await look(resource, run, state.inputs);
  return { gone: seen?.gone ?? false, drift: (seen?.plan.changes ?? []).map((change) => run.secrets.redact(change)) };
}

function outlineOf(resource: Resource, { inputs, secretPaths }: Request, state: State | undefined): string[] {
  const secrets = new Secrets(inputs, secretPaths);
  const outline = state ? [] : (resource.outline?.(inputs) ?? []);
  const unknown = Object.keys(inputs).filter((name) => hasUnknown(inputs[name]));
  return [
    ...outline.map((change) => secrets.redact(change.replaceAll(UNKNOWN, "(not known yet)"))),
    `? the live state is not compared until these are known: ${unknown.join(", ")}`,
  ];
}

async function look(
  resource: Resource,
  run: Operation,
  inputs: Values,
): Promise<{ readonly plan: Verdict; readonly gone: boolean } | undefined> {
  const { clock } = run.runtime;
  const { region, profile, assumeRoles, kubeconfig, context } = inputs;
  const route = run.runtime.shared<{ failure?: GaveUpError; until: number }>(
    ["route", resource.subject(run.args), region, profile, assumeRoles, kubeconfig, context],
    () => ({ until: 0 }),
  );
  try {
    if (route.failure && clock.now() < route.until) throw route.failure;
    const live = await run.perform(() => resource.observe(run));
    if (run.operation === "refresh" && resource.isGone?.(live)) return { plan: { changes: [] }, gone: true };
    return { plan: planOrRefusal(resource, run, live), gone: false };
  } catch (error) {
    if (error instanceof GaveUpError && error !== route.failure) {
      Object.assign(route, { failure: error, until: clock.now() + REMEMBER_UNREACHABLE });
    }
    const unobservable = error instanceof GaveUpError || error instanceof DeniedError;
    if (!unobservable || run.args.onUnobservable === "fail") throw run.explain(error);
    run.warn(`Could not observe ${resource.subject(run.args)}, so only the inputs were compared: ${error.message}`);
    return undefined;
  }
}

/** An earlier step of the same run may clear a refusal, so it must not stop the preview that comes first. */
function planOrRefusal(resource: Resource, run: Operation, live: unknown): Verdict {
  try {
    const plan = resource.plan(live, run);
    for (const warning of plan.warnings ?? []) run.warn(warning);
    return plan;
  } catch (error) {
    if (!(error instanceof UserError) || (error instanceof ArgumentError && run.operation === "preview")) throw error;
    run.warn(`As things stand, applying will fail. ${resource.subject(run.args)}: ${error.message}`);
    return { refused: true, changes: [`! refused: ${error.message.replace(/:\n\s*(- )?/, ": ").split("\n")[0]}`] };
  }
}
