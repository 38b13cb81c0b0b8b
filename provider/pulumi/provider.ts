import { setMaxListeners } from "node:events";
import type { dynamic } from "@pulumi/pulumi";
import { changesIdentity, replacingInputs, withIdentity } from "../core/edits";
import { messageOf } from "../core/errors";
import type { Host, Request } from "../core/host";
import { apply, destroy, newInstance } from "../core/lifecycle";
import { preview, refresh, type ShownPlan } from "../core/preview";
import type { Resource } from "../core/resource";
import { Runtime } from "../core/runtime";
import { isCredential } from "../core/secrets";
import { PartialFailure, type State } from "../core/state";
import { firstFew, shellWord } from "../core/text";
import { findProblems, forStored } from "../core/validate";
import { hasUnknown, pickBy, UNKNOWN, type Values } from "../core/values";
import { Engine, forEngine } from "./engine";
import { forecastOf } from "./forecast";
import { ResourceIdentities, type ResourceIdentity } from "./identities";
import { Interrupt } from "./interrupt";
import { withOptions } from "./options";
import { readIdentityKeys } from "./stack-config";
import { fromOutputs, markSecrets, resourceOf, toOutputs } from "./stored";
import { argumentsIn, CONTEXT_KEY, type Context } from "./wire";

/** A long list of changes would bury the rest of a preview. */
const MAX_CHANGES_SHOWN = 50;

interface Call {
  readonly resource: Resource;
  readonly context: Context;
  readonly request: Request;
}

let provider: dynamic.ResourceProvider | undefined;

/** The stub calls this. A process has one provider, which serves every resource and every version of the stub. */
export function createProvider(): dynamic.ResourceProvider {
  provider ??= serve(new Engine(), new Interrupt(), new Runtime());
  return provider;
}

function serve(engine: Engine, interrupt: Interrupt, runtime: Runtime): dynamic.ResourceProvider {
  const signal = AbortSignal.any([engine.signal, interrupt.signal]);
  // Every running call listens to this signal, so Node's limit on listeners is lifted.
  setMaxListeners(0, signal);
  /** The URNs whose diff is left to the engine. */
  const engineDiffed = new Set<string>();
  const identities = new ResourceIdentities();
  /** The URNs whose update only has to store another identity. */
  const identityOnly = new Set<string>();
  const warnOfCtrlC = (urn: string): void =>
    interrupt.warnIfUndetectable((text) => engine.log(urn, "WARNING", text, false));

  const hostFor = (
    urn: string,
    { providerConfig }: Pick<ResourceIdentity, "providerConfig"> = identities.of(urn),
  ): Host => ({
    runtime,
    providerConfig,
    signal,
    forgetCommand: `\`pulumi state delete ${shellWord(urn)}\``,
    async confirmAlive() {
      warnOfCtrlC(urn);
      // The announcement of a write must be in the log before the write is made.
      await engine.flush(urn);
      await engine.confirmAlive();
    },
    announce(changes) {
      // A row shows only the first line of a message while the run lasts, so each change gets its own.
      for (const change of changes.slice(0, MAX_CHANGES_SHOWN)) engine.logPlan(urn, [change]);
      if (changes.length > MAX_CHANGES_SHOWN) engine.logPlan(urn, changes.slice(MAX_CHANGES_SHOWN));
    },
    progress: (status, advice) => engine.log(urn, "INFO", advice ? `${status}. ${advice}` : status, true),
    warn: (message) => engine.logOnce(urn, "WARNING", message),
    note: (message) => engine.logNote(urn, message),
  });

  const show = ({ context }: Call, { changes, details, blocked }: ShownPlan): void => {
    // A warning has given the refusals in full, or the update is about to fail with them.
    if (blocked) return;
    if (details.some(({ action }) => action === "upgrade")) warnOfCtrlC(context.urn);
    const lines = firstFew(changes, MAX_CHANGES_SHOWN);
    if (lines.length === 0) return;
    if (identities.of(context.urn).updating) engine.logPlan(context.urn, lines);
    else engine.logOnce(context.urn, "INFO", lines.join("\n"));
  };

  const forecastFor = async ({ resource, context: { urn, preview: previewing }, request }: Call): Promise<unknown> => {
    // The program puts its own identity into the kubeconfig, unless stored state tells it of an override.
    if (!resource.readStableOutputs || identities.of(urn).source?.overridden) return undefined;
    // A saved plan accepts whatever the update finds only where the preview had an unknown.
    return (
      (await forecastOf(resource, hostFor(urn), identities.request(urn, request))) ?? (previewing ? UNKNOWN : undefined)
    );
  };

  const converge = async (props: Values, prior?: { id: string; state: State }): Promise<dynamic.CreateResult> => {
    const { resource, context, request } = callOf(props);
    const result = (state: State): Required<dynamic.CreateResult> => ({
      id: prior?.id ?? String(identifierIn(resource, state) ?? state.instance),
      outs: {
        ...toOutputs({ ...context, state, source: identities.of(context.urn).source }),
        __provider: props.__provider,
      },
    });
    if (prior && identityOnly.delete(context.urn)) {
      return result(withIdentity(resource, prior.state, request.inputs, request.secretPaths));
    }
    try {
      const state = await apply(resource, hostFor(context.urn), request, prior?.state);
      engine.endStatus(context.urn);
      return result(state);
    } catch (error) {
      if (!(error instanceof PartialFailure)) throw error;
      const { id, outs } = result(error.state);
      throw Object.assign(new Error(error.message), { id, properties: outs, reasons: [forEngine(error.message)] });
    }
  };

  const handleCall = async <Reply>(work: () => Promise<Reply>): Promise<Reply> => {
    try {
      return await interrupt.during(work);
    } catch (error) {
      // Pulumi prints `${error}: ${error.stack}` as well as the message, so both are cut down to one line.
      const brief = { stack: "see the resource's error", toString: () => "eks-converge" };
      throw Object.assign(new Error(), error, brief, { message: forEngine(messageOf(error)) });
    } finally {
      await engine.flush();
    }
  };

  return {
    async configure({ config }) {
      identities.knownConfig = readIdentityKeys((key) => config.get(key));
    },

    check: (olds: Values, sent: Values) =>
      handleCall(async () => {
        const { news, engineDiffs } = withOptions(olds, sent);
        const call = callOf(news);
        if (engineDiffs) engineDiffed.add(call.context.urn);
        const { preview: previewing, identity: _, ...context } = call.context;
        const identityProblems = identities.check(call.resource, call.context, call.request.inputs);
        const problems = [
          ...findProblems(call.resource, call.request.inputs, call.request.secretPaths),
          ...identityProblems,
        ];
        // The engine prints the whole value of a failure's `property`, secret or not, so none is named.
        const failures = problems.map(({ path, message }) => ({
          property: "",
          reason: forEngine(`${path} ${message}`),
        }));
        // The engine calls nothing else in the preview of a create, so the plan is shown here.
        if (previewing && failures.length === 0 && !(CONTEXT_KEY in olds)) {
          show(call, await preview(call.resource, hostFor(context.urn), identities.request(context.urn, call.request)));
        }
        const always = (call.resource.secretArguments?.(news) ?? []).map(([name]) => name);
        const secret = [...always, ...credentialsIn(call.resource, news)];
        const forecast = failures.length === 0 && CONTEXT_KEY in olds ? await forecastFor(call) : undefined;
        const hidden = { [CONTEXT_KEY]: { ...context, ...(forecast !== undefined && { forecast }) } };
        return { inputs: { ...markSecrets(news, (name) => secret.includes(name)), ...hidden }, failures };
      }),

    diff: (id, olds: Values, news: Values) =>
      handleCall(async () => {
        const stored = fromOutputs(olds);
        const { state, source } = stored;
        // Before it deletes a resource to replace it, the engine asks whether each dependent must go too. It makes no
        // `check`, and every input that depends on that resource is unknown, which the context may be too.
        const sent = news[CONTEXT_KEY] as Context | typeof UNKNOWN;
        if (sent === UNKNOWN || (!identities.of(sent.urn).source && hasUnknown(argumentsIn(news)))) {
          const request = { ...state, inputs: argumentsIn(news) };
          return { changes: true, replaces: replacingInputs(resourceOf(stored.kind), request, state) };
        }
        const call = callOf(news);
        const { urn } = call.context;
        const { request, ...identity } = identities.forDiff(urn, call.request, stored);
        // A diff without a `check` is a refresh's.
        const refreshing = !identity.source;
        const resource = refreshing ? forStored(call.resource) : call.resource;
        const previewFor = refreshing ? "refresh" : identity.updating ? "apply" : undefined;
        const host: Host = { ...hostFor(urn, identity), previewFor };
        const { changed, replaces, ...shown } = await preview(resource, host, request, state);
        // A preview shows no change of identity. An update stores it, since destroy does not run the program.
        const newIdentity = changesIdentity(call.resource, request, state) || identities.sourceChanged(urn, source);
        if (identity.updating && newIdentity && !changed) identityOnly.add(urn);
        // An update that could not be previewed may have found the object re-created. It cannot change the id, so the
        // next diff replaces the resource.
        const staleId = (identifierIn(call.resource, state) ?? id) !== id;
        if (replaces.length === 0) show(call, shown);
        if (changed && !staleId && replaces.length === 0 && engineDiffed.has(urn)) return {};
        return {
          changes: changed || staleId || identityOnly.has(urn),
          replaces: [...(staleId ? call.resource.replaceOn : replaces)],
        };
      }),

    create: (inputs: Values) => handleCall(() => converge(inputs)),

    update: (id, olds: Values, news: Values) =>
      handleCall(() => converge(news, { id, state: fromOutputs(olds).state })),

    read: (id, props: Values = {}) =>
      handleCall(async () => {
        const stored = fromOutputs(props);
        const identity = identities.ofStored(stored);
        const { gone, drift } = await refresh(resourceOf(stored.kind), hostFor(stored.urn, identity), identity.state);
        return gone ? { id: "", props: {} } : { id, props: toOutputs(stored, drift.map(forEngine)) };
      }),

    delete: (_id, props: Values) =>
      handleCall(async () => {
        const stored = fromOutputs(props);
        const identity = identities.ofStored(stored);
        await destroy(resourceOf(stored.kind), hostFor(stored.urn, identity), identity.state);
        engine.endStatus(stored.urn);
      }),
  };
}

function identifierIn(resource: Resource, state: State): unknown {
  return resource.identifiedBy ? state.outputs?.[resource.identifiedBy] : undefined;
}

function credentialsIn({ args }: Resource, inputs: Values): string[] {
  return Object.keys(inputs).filter((name) => isCredential(args, name));
}

function callOf(props: Values): Call {
  const { [CONTEXT_KEY]: hidden, __provider, ...given } = props;
  const context = hidden as Context;
  const inputs = pickBy(given, (value) => value !== null);
  const owner = `${context.organization}/${context.urn}`;
  const resource = resourceOf(context.kind);
  // A transform may have added a credential that the program did not mark.
  const isMarked = (name: string): boolean => context.secretPaths.some((path) => path.length === 1 && path[0] === name);
  const unmarked = credentialsIn(resource, inputs).filter((name) => !isMarked(name));
  const always = [...(resource.secretArguments?.(inputs) ?? []), ...unmarked.map((name) => [name])];
  const secretPaths = [...context.secretPaths, ...always];
  return { resource, context, request: { inputs, secretPaths, owner, instance: newInstance() } };
}
