import { ActiveRun } from "./active-run";
import { changesIdentity, replacingInputs } from "./edits";
import { DeniedError, GaveUpError } from "./errors";
import { type Host, type Request, statelessRequest } from "./host";
import { type Change, changesOf, errorFor, type Plan, type Refusal } from "./plan";
import { inWords, mask } from "./render";
import type { Resource, WritingTask } from "./resource";
import { Secrets } from "./secrets";
import type { State } from "./state";
import { isStrict } from "./switches";
import { hasUnknown, UNKNOWN, type Values } from "./values";
import { argument, term } from "./wording";

/** A plan as a host may show it. It holds no secret. */
export interface ShownPlan {
  /** False if the live state could not be seen. */
  readonly observed: boolean;
  /** What would be done, or what stands in the way, in words. */
  readonly changes: readonly string[];
  /** The typed changes. A refused plan has none, since none of it would be executed. */
  readonly details: readonly Change[];
  /** Why executing the plan would fail as things stand. */
  readonly refusals: readonly string[];
  /** No step would run, so `changes` holds only the first line of each refusal. */
  readonly blocked?: boolean;
  /** It is refused only because a check that the user asked for has found a problem. */
  readonly tripped?: boolean;
}

export interface Preview extends ShownPlan {
  /** Whether an apply is needed. */
  readonly changed: boolean;
  /** The arguments that cause a replacement, if any do. */
  readonly replaces: readonly string[];
  readonly changedOutputs?: readonly string[] | undefined;
  readonly changedEntries?: Plan["changedEntries"];
  /** The object, as messages name it. It is set if the live state was seen. */
  readonly subject?: string;
}

const UNOBSERVED: ShownPlan = { observed: false, changes: [], details: [], refusals: [] };
const NOTHING_TO_DO: ShownPlan = { ...UNOBSERVED, observed: true };
const LOOK_AGAIN = "? look again, since the live state could not be seen";

/** What an apply would do. It never writes. */
export async function preview(resource: Resource, host: Host, request: Request, state?: State): Promise<Preview> {
  const replaces = state ? replacingInputs(resource, request, state) : [];
  if (hasUnknown(request.inputs)) return { ...outline(resource, request, state), changed: true, replaces };

  const run = new ActiveRun("preview", resource, host, request, replaces.length > 0 ? undefined : state);
  const seen = await observe(resource, run);
  const plan = seen && resource.plan(seen.live, "present", run);
  replaces.push(...run.movedArguments, ...(state && plan?.replace ? resource.replaceOn.slice(0, 1) : []));
  // Another identity is no diff if it belongs to the same account, and only a login can show that.
  const unprovenIdentity = state?.pin !== undefined && !run.actingIn && changesIdentity(resource, request, state);
  const mustApply = run.edited || unprovenIdentity || replaces.length > 0;
  const leavesDrift = !mustApply && !plan?.resumes && run.args.onDrift === "warn";
  if (!plan) {
    const unfinished =
      mustApply || host.previewFor === "refresh" ? undefined : await unfinishedWork(resource, host, request, state);
    if (unfinished) run.warn(`${run.subject} runs all the same, before anything is deleted, because ${unfinished}.`);
    const changes = unfinished || (!leavesDrift && resource.runsUnobserved?.(run.args)) ? [LOOK_AGAIN] : [];
    return { ...UNOBSERVED, changes, changed: mustApply || changes.length > 0, replaces };
  }

  const failsOnRefusal = host.previewFor !== "printing" && (isStrict() || run.args.onRefusal === "fail");
  const failsOnAll = failsOnRefusal && plan.refusals?.some(({ retried }) => !retried);
  const fatal = plan.refusals?.filter((refusal) => refusal.argument !== undefined || failsOnAll);
  if (fatal?.length && !leavesDrift && host.previewFor !== "refresh") throw run.explain(errorFor(fatal));
  // Drift that is left alone is never applied, so its refusals fail nothing.
  const shown = show(run, plan, leavesDrift);
  if (leavesDrift && shown.changes.length > 0) {
    const heading = `${run.subject} has drifted, and is left alone because ${argument("onDrift")} is "warn".`;
    run.warn([`${heading} ${term("AnApply")} would:`, ...shown.changes].join("\n  "));
    return { ...NOTHING_TO_DO, changed: false, replaces };
  }
  const changed = mustApply || shown.changes.length > 0;
  const { changedOutputs, changedEntries } = plan;
  return { ...shown, changed, replaces, changedOutputs, changedEntries, subject: run.subject };
}

/** What a destroy would do. It never writes, and no refusal makes it fail. */
export async function previewDestroy(resource: Resource, host: Host, state: State): Promise<ShownPlan> {
  if (resource.destroyOnlyChecks) return NOTHING_TO_DO;
  const run = new ActiveRun("previewDestroy", resource, host, state, state);
  const seen = await observe(resource, run);
  return seen ? show(run, resource.plan(seen.live, "absent", run)) : UNOBSERVED;
}

/** What a task would do. It has no stored inputs to fall back on, so it fails if it cannot observe. */
export async function previewTask(task: WritingTask, host: Host, given: Values): Promise<ShownPlan> {
  const inputs = { ...given, onUnobservable: "fail" };
  const run = new ActiveRun("preview", task, { ...host, skipGrace: true }, statelessRequest(inputs), undefined);
  const plan = task.plan((await observe(task, run))?.live, "present", run);
  const invalid = plan.refusals?.filter((refusal) => refusal.argument !== undefined);
  if (invalid?.length) throw run.explain(errorFor(invalid));
  return show(run, plan);
}

/** How the live state differs from the stored resource. It changes nothing of what was last verified. */
export async function refresh(
  resource: Resource,
  host: Host,
  state: State,
): Promise<{ readonly gone: boolean; readonly drift: readonly string[] }> {
  const run = new ActiveRun("refresh", resource, host, state, state);
  const seen = await observe(resource, run);
  if (!seen || resource.isGone?.(seen.live)) return { gone: seen !== undefined, drift: [] };
  return { gone: false, drift: show(run, resource.plan(seen.live, "present", run)).changes };
}

/** `undefined` if the live state cannot be seen, and `onUnobservable` allows that. */
async function observe(resource: WritingTask, run: ActiveRun): Promise<{ readonly live: unknown } | undefined> {
  const mustObserve = isStrict() || run.args.onUnobservable === "fail";
  try {
    return { live: await run.perform(() => run.wait.retry("observing", () => resource.observe(run))) };
  } catch (error) {
    if (!isUnobservable(error) || mustObserve) throw run.explain(error);
    const outcome = run.goal === "absent" ? "what its destroy does is not known" : "only the inputs were compared";
    run.warn(`Could not observe ${run.subject}, so ${outcome}: ${error.message}`);
    return undefined;
  }
}

function isUnobservable(error: unknown): error is GaveUpError | DeniedError {
  return error instanceof GaveUpError || error instanceof DeniedError;
}

/** The run that could not observe has ended, so this takes another. The first has given any warning about the login. */
async function unfinishedWork(
  { unfinishedWork: read, ...resource }: Resource,
  host: Host,
  request: Request,
  state: State | undefined,
): Promise<string | undefined> {
  if (!read) return undefined;
  const run = new ActiveRun("preview", resource, { ...host, warn() {} }, request, state);
  try {
    return await run.perform(() => read(run));
  } catch (error) {
    if (isUnobservable(error)) return "nothing shows that its last run finished";
    throw run.explain(error);
  }
}

/** Puts a plan in words. An earlier step of the same run may clear a refusal, so here that is only a warning. */
function show(run: ActiveRun, plan: Plan<unknown>, quietRefusals = false): ShownPlan {
  const { forecast = [], refusals = [], laterRefusals = [], warnings = [] } = plan;
  for (const warning of warnings) run.warn(warning);
  if (refusals.length === 0) {
    const details = [...changesOf(plan.steps), ...forecast].map((change) => run.mask(change));
    const later = laterRefusals.map((text) => run.secrets.redact(text));
    const changes = [...details.map(inWords), ...later.map((text) => `! then refused: ${text}`)];
    return { observed: true, changes, details, refusals: later };
  }
  const verb = run.goal === "absent" ? "destroying" : "applying";
  const isQuiet = quietRefusals || run.host.previewFor === "apply" || run.host.previewFor === "printing";
  if (!isQuiet) run.warn(`As things stand, ${verb} will fail. ${run.subject}: ${errorFor(refusals).message}`);
  const textOf = (refusal: Refusal): string => run.secrets.redact(errorFor([refusal]).message);
  const texts = refusals.map(textOf);
  const firstLines = texts.map((text) => `! refused: ${text.replace(/:\n\s*(- )?/, ": ").split("\n")[0]}`);
  const tripped = refusals.every((each) => each.tripped);
  return { observed: true, changes: firstLines, details: [], refusals: texts, blocked: true, tripped };
}

function outline(resource: Resource, { inputs, secretPaths }: Request, state: State | undefined): ShownPlan {
  const secrets = new Secrets(inputs, secretPaths, resource.args);
  const redact = (text: string): string => secrets.redact(text.replaceAll(UNKNOWN, "(not known yet)"));
  const planned = state ? [] : (resource.outline?.(inputs) ?? []);
  const details = planned.map((change) => mask(change, { paths: secretPaths, unmarked: true, redact }));
  const unknown = Object.keys(inputs).filter((name) => hasUnknown(inputs[name]));
  const caveat = `? the live state is not compared until these are known: ${unknown.map((name) => argument(name)).join(", ")}`;
  return { ...UNOBSERVED, changes: [...details.map(inWords), caveat], details };
}
