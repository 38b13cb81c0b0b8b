import type { V1APIResourceList } from "@kubernetes/client-node" with { "resolution-mode": "import" };
import { callCause, callFailureIn } from "../../causes/calls";
import { obstacleOf, permanentError } from "../../causes/cause";
import { SECOND } from "../../core/duration";
import { Obstacle } from "../../core/errors";
import type { Runtime } from "../../core/runtime";
import { getOrAdd, parseJson } from "../../core/values";
import { apiPath } from "../../kubernetes/discovery";
import { AccessObstacle, classifyKubeReply } from "../../kubernetes/errors";
import { endpointAddresses, freshConnection } from "../../kubernetes/probe";
import type { Prober } from "../../kubernetes/stability";
import { ConnectionObstacle, type Endpoint, send } from "../../kubernetes/transport";
import { type Api, notServed, serves } from "./apis";
import { DryRun, dryRunLimiter, type Replies, type Send } from "./dry-run";
import type { AdmissionSetup } from "./setup";

/**
 * How often in a row each manifest and API must pass. A webhook that drops a quarter of its calls passes 40 once in
 * 100,000 tries, and the window grows longer once it has seen failures. All addresses lead to the same webhooks, so
 * they share those 40.
 */
const PASSES = { inAll: 40, perAddress: 10 };
/** A new definition, or the mutating webhook that fills in a required field, gets this long to take effect. */
const INVALID_GRACE = 30 * SECOND;
/** With only `webhooks` given, each address must still answer. */
const ANY_API: Api = { apiVersion: "admissionregistration.k8s.io/v1" };

/**
 * Each probe makes one dry run and reads one API's discovery, on new connections. While the setup has a problem,
 * every probe fails with it. `servedSince` says when each check's kind was first seen, by its label.
 */
export function admissionProber(
  endpoint: Endpoint,
  runtime: Runtime,
  setup: AdmissionSetup,
  servedSince: ReadonlyMap<string, number>,
  replies: Replies = new Map(),
): Prober {
  const { clock } = runtime;
  const dryRuns = setup.checks.map((check) => new DryRun(check, endpoint, replies));
  const apis = setup.apis.length + dryRuns.length > 0 ? setup.apis : [ANY_API];
  const apiVersions = [...new Set(apis.map(({ apiVersion }) => apiVersion))];
  const rotations = new Map<string, readonly [Rotation<DryRun>, Rotation<string>]>();
  const limit = dryRunLimiter(runtime, endpoint);
  const blocked = setup.problems[0] && obstacleOf(setup.problems[0]);

  const tryManifest = async (dryRun: DryRun, request: Send): Promise<void> => {
    const failure = await dryRun.attempt(request);
    if (!failure) return;
    const servedMs = clock.now() - (servedSince.get(dryRun.check.label) ?? clock.now());
    throw failure.permanent || (failure.invalid && servedMs >= INVALID_GRACE)
      ? permanentError(failure)
      : obstacleOf(failure);
  };

  const tryApi = async (apiVersion: string, request: Send): Promise<void> => {
    const reply = await request({ method: "GET", path: apiPath(apiVersion) });
    if ([401, 403, 429].includes(reply.status)) throw classifyKubeReply(reply, apiVersion, endpoint);
    if (reply.status !== 200 && reply.status !== 404) {
      throw obstacleOf(callCause(`${apiVersion} answers HTTP ${reply.status}`, callFailureIn(reply.text)));
    }
    const list = parseJson(reply.text) as V1APIResourceList | undefined;
    const missing = apis.find((api) => api.apiVersion === apiVersion && !serves(list, api));
    if (missing) throw obstacleOf(notServed(missing));
  };

  return {
    ...endpointAddresses(endpoint, clock),
    subject: "admission",
    turn: dryRuns.length > 0 ? (signal) => limit.turn(signal) : undefined,
    minProbes: (addresses) =>
      Math.max(dryRuns.length, apiVersions.length) * Math.max(PASSES.perAddress, Math.ceil(PASSES.inAll / addresses)),

    async probe(address, signal) {
      const request: Send = (what) => send(endpoint, { ...what, ...freshConnection(endpoint, address), signal }, clock);
      const own = getOrAdd(rotations, address, () => [new Rotation(dryRuns), new Rotation(apiVersions)] as const);
      const outcomes = await Promise.allSettled([
        own[0].probe((dryRun) => tryManifest(dryRun, request)),
        own[1].probe((apiVersion) => tryApi(apiVersion, request)),
      ]);
      const errors: unknown[] = outcomes.flatMap((outcome) => (outcome.status === "rejected" ? [outcome.reason] : []));
      // The setup's problem is the cause of most failures, but not of these.
      const error =
        errors.find((each) => !(each instanceof Obstacle)) ??
        errors.find((each) => each instanceof AccessObstacle || each instanceof ConnectionObstacle) ??
        blocked ??
        errors[0];
      if (error) throw error;
    },
  };
}

/** While one item fails, only one probe in this many tries another. */
const OTHERS_EVERY = 4;

/**
 * Shares the probes of one address between several items, one item a probe. Once an item has failed, every probe fails
 * until that item passes, so the others cannot make a streak without it. They are still tried now and then, in case
 * one of them can never pass.
 */
export class Rotation<Item> {
  private probes = 0;
  private next = 0;
  private failing: { readonly item: Item; readonly obstacle: Obstacle } | undefined;

  constructor(private readonly items: readonly Item[]) {}

  async probe(attempt: (item: Item) => Promise<void>): Promise<void> {
    const retried = ++this.probes % OTHERS_EVERY === 0 ? undefined : this.failing?.item;
    const item = retried ?? this.items[this.next++ % this.items.length];
    if (item === undefined) return;
    try {
      await attempt(item);
      if (this.failing?.item === item) this.failing = undefined;
    } catch (error) {
      if (!(error instanceof Obstacle)) throw error;
      if (!this.failing || this.failing.item === item) this.failing = { item, obstacle: error };
    }
    if (this.failing) throw this.failing.obstacle;
  }
}
