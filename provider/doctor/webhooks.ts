import { type Callee, callCause } from "../causes/calls";
import type { Cause } from "../causes/cause";
import { formatDuration } from "../core/duration";
import { ignore } from "../core/errors";
import { counted, listOfFew } from "../core/text";
import { getOrAdd } from "../core/values";
import type { KubeClient } from "../kubernetes/client";
import { type Conversion, listConversions, listDefinitionNames } from "../kubernetes/definitions";
import { isForbidden } from "../kubernetes/errors";
import type { KubeReply } from "../kubernetes/transport";
import {
  listWebhooks,
  readService,
  registrationOf,
  type ServiceFacts,
  serviceCause,
  type Webhook,
  type WebhookService,
} from "../kubernetes/webhooks";
import type { Candidate } from "../resources/admission-ready/hooks";
import { type Check, SLOW_API_SERVER } from "./check";
import { failingOpen } from "./failed-open";
import { failure, type Problem, warning } from "./report";
import type { LayerCheck } from "./runner";
import { type CallResult, dryRun, resultFor, sampleFor, tryConversion, tryPort } from "./webhook-calls";

/** A security group may block only some nodes, so several pods of a Service are tried. */
const MOST_PODS = 5;

/** An admission webhook, or the conversion webhook of a CRD. */
interface Target {
  readonly name: string;
  readonly service: WebhookService | undefined;
  readonly registration?: Callee["registration"];
  /** What its configuration alone shows to be wrong. */
  readonly misconfigured?: Cause | undefined;
  /** What follows while it is down. */
  readonly effect: string;
  /** Makes the request that calls it, if there is one. Targets that share a request have the same `request`. */
  call(): Promise<Call | undefined>;
}

interface Call {
  readonly request: string;
  readonly result: CallResult;
  /** Set if the webhook fails open, so that the request's success does not show that it was called. */
  readonly unproven?: Candidate | undefined;
}

export const webhooksCheck: LayerCheck<KubeClient> = {
  layer: "webhooks",
  fix: SLOW_API_SERVER,
  async run(check, client) {
    const [hooks, definitions] = await Promise.all([
      check.read(() => listWebhooks(client)),
      check.read(() => listDefinitionNames(client).catch(ignore(isForbidden))),
    ]);
    const conversions =
      definitions && (await check.read(() => listConversions(client, definitions).catch(ignore(isForbidden))));
    const survey = new Survey(check, client, hooks, conversions ?? [], definitions ?? []);
    // A blocked port takes seconds to show, so all are tried at once.
    await check.readEach(survey.targets, (target) => survey.problemsOf(target), survey.targets.length);
    check.add(...(await survey.hiddenFailures()));
    const notes = [
      survey.uncalled > 0 && `${survey.uncalled} could not be called`,
      !conversions && "not allowed to look for conversion webhooks",
    ];
    return { summary: [counted(survey.targets.length, "webhook"), ...notes.filter(Boolean)].join("; ") };
  },
};

/** A controller often has many webhooks behind one Service, so each read and each call is made only once. */
class Survey {
  readonly targets: readonly Target[];
  /** How many have no known problem, but were not seen to answer either. */
  uncalled = 0;
  private readonly services = new Map<string, Promise<{ facts: ServiceFacts; ports: CallResult[] }>>();
  private readonly dryRuns = new Map<string, Promise<KubeReply | undefined>>();
  private readonly calls = new Map<Target, Promise<Call | undefined>>();
  private readonly unproven = new Map<string, Candidate>();
  private readonly deadlineMs: number;

  constructor(
    private readonly check: Check,
    private readonly client: KubeClient,
    hooks: readonly Webhook[],
    conversions: readonly Conversion[],
    private readonly definitions: readonly string[],
  ) {
    this.deadlineMs = check.callDeadline;
    this.targets = [...hooks.map((hook) => this.admission(hook)), ...conversions.map((each) => this.conversion(each))];
  }

  async problemsOf(target: Target): Promise<Problem[]> {
    const [ofService, call] = await Promise.all([this.serviceResult(target), this.callOf(target)]);
    const results = [ofService, call?.result, target.misconfigured];
    const cause =
      results.find((result) => typeof result === "object") ??
      (call?.result === "silent" ? await this.silence(target, call) : undefined);
    if (cause) return [failure(`${target.name}: ${cause.message}. ${target.effect}`, cause.advice)];
    if (!results.includes("answers")) this.uncalled++;
    if (ofService === "answers" && call?.unproven) this.unproven.set(target.name, call.unproven);
    return [];
  }

  /** These are warnings, because the counter also rises for a webhook that works and fails on so bare an object. */
  async hiddenFailures(): Promise<Problem[]> {
    const { message, advice } = callCause("its pods are reached, but the API server's calls to it fail", "certificate");
    return (await failingOpen(this.check, this.client, this.unproven))
      .sort()
      .map((name) =>
        warning(`${name}: ${message}. The requests that it matches pass without it`, `The likely cause: ${advice}`),
      );
  }

  private admission(hook: Webhook): Target {
    const { check, client, definitions, deadlineMs } = this;
    return {
      name: hook.name,
      service: hook.service,
      registration: registrationOf(hook),
      // The API server then trusts only public authorities, and none of those signs a Service's name.
      misconfigured: hook.service && !hook.caBundle ? callCause("it has no caBundle", "certificate") : undefined,
      effect: `The requests that it matches ${hook.failurePolicy === "Fail" ? "are refused" : "pass without it"}`,
      call: async () => {
        const sample = await check.read(() => sampleFor(client, hook, definitions).catch(ignore(isForbidden)));
        if (!sample) return undefined;
        const reply = getOrAdd(this.dryRuns, sample.location.collection, () =>
          check.read(() => dryRun(client, sample, deadlineMs)),
        );
        const result = resultFor(hook, await reply);
        const unproven = result === "unknown" && hook.failurePolicy === "Ignore" ? sample : undefined;
        return { request: `a dry run of ${sample.location.collection}`, result, unproven };
      },
    };
  }

  private conversion({ definition, service, collection }: Conversion): Target {
    const { check, client, deadlineMs } = this;
    return {
      name: `the conversion webhook of ${definition}`,
      service,
      effect: "Objects of that kind cannot be used in another version than they are stored in",
      call: async () => ({
        request: `a listing of ${collection}`,
        result: await check.read(() => tryConversion(client, collection, deadlineMs)),
      }),
    };
  }

  private callOf(target: Target): Promise<Call | undefined> {
    return getOrAdd(this.calls, target, async () => (this.deadlineMs > 0 ? target.call() : undefined));
  }

  private async serviceResult({ service, registration }: Target): Promise<CallResult> {
    if (!service) return "unknown";
    const { check, client, deadlineMs } = this;
    const { facts, ports } = await getOrAdd(this.services, JSON.stringify(service), async () => {
      const read = await check.read(() => readService(client, service));
      const pods = deadlineMs > 0 ? read.pods.slice(0, MOST_PODS) : [];
      const tries = pods.map((pod) => check.read(() => tryPort(client, pod, deadlineMs)));
      return { facts: read, ports: await Promise.all(tries) };
    });
    const cause = serviceCause(service, facts, { registration, context: client.endpoint.eksContext });
    return (
      cause ?? ports.find((port) => typeof port === "object") ?? (ports.includes("answers") ? "answers" : "unknown")
    );
  }

  /** A request that gets no reply does not say which of its webhooks hangs, so it is reported once, for all of them. */
  private async silence(target: Target, { request }: Call): Promise<Cause | undefined> {
    const calls = await Promise.all(this.targets.map((each) => this.callOf(each)));
    const suspects = this.targets.filter((_, at) => calls[at]?.request === request);
    const known = await Promise.all(suspects.map((each) => this.serviceResult(each)));
    if (suspects[0] !== target || known.some((result) => typeof result === "object")) return undefined;
    const others = suspects.slice(1).map(({ name }) => name);
    const also = others.length > 0 ? `, and may instead be waiting for ${listOfFew(others, 5)}` : "";
    const message = `${request} gets no reply in ${formatDuration(this.deadlineMs)}${also}`;
    // If the API server reaches every port, no security group is to blame.
    const failed = known.every((result) => result === "answers") ? "error" : "timeout";
    return callCause(message, failed, { byUrl: suspects.every(({ service }) => !service) });
  }
}
