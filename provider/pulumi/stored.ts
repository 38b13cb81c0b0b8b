import { UserError } from "../core/errors";
import type { Resource } from "../core/resource";
import { Secrets } from "../core/secrets";
import { openState, type State } from "../core/state";
import { isRecord, mapValues, type Values } from "../core/values";
import { LOADERS } from "../resources/by-kind";
import type { IdentitySource } from "./identity-source";
import { STATE_KEY } from "./wire";

/** How the engine marks a secret on the wire. */
const SECRET_SIGNATURE = { "4dabf18193072939515e22adb298388d": "1b47061264138c4ac30d75fd1eb44270" };

export interface Stored {
  readonly state: State;
  readonly kind: string;
  readonly urn: string;
  /** It is stored under the key `origin`. Older releases stored none. */
  readonly source?: IdentitySource | undefined;
}

type Hidden = Pick<Stored, "kind" | "urn"> & { readonly origin?: IdentitySource };

export function resourceOf(kind: string): Resource {
  const load = LOADERS[kind];
  if (!load) throw new UserError(`The installed eks-converge has no ${kind}. Upgrade the package.`);
  return load();
}

/**
 * A state as a resource's outputs. Pulumi keeps a value secret only under its input's own key, so secrets are marked
 * here.
 */
export function toOutputs(
  { state, kind, urn, source }: Stored,
  drift: readonly string[] = [],
): Record<string, unknown> {
  const resource = resourceOf(kind);
  const secrets = new Secrets(state.inputs, state.secretPaths, resource.args);
  const revealing = (name: string, value: unknown): boolean =>
    resource.secretOutputs?.[name]?.(state.inputs) || secrets.appearIn(value);
  const { stateVersion, inputs, outputs, memory, pin, ...rest } = state;
  return {
    ...markSecrets({ ...outputs, ...(drift.length > 0 && { drift }) }, revealing),
    stateVersion,
    [STATE_KEY]: {
      ...rest,
      ...(pin && markSecrets({ pin }, () => secrets.covers("region"))),
      kind,
      urn,
      ...(source && markSecrets({ origin: source }, () => source.secret === true)),
      inputs: markSecrets(inputs, (name) => secrets.covers(name)),
      ...markSecrets(
        memory === undefined ? {} : { memory },
        () => resource.memoryIsSecret?.(memory) || secrets.appearIn(memory),
      ),
    },
  };
}

export function fromOutputs(props: Values): Stored {
  const { stateVersion, [STATE_KEY]: hidden, drift: _, __provider, ...outputs } = props;
  const { kind, urn, origin: source, ...rest } = (isRecord(hidden) ? hidden : {}) as Hidden;
  const state = openState({ ...rest, stateVersion, ...(Object.keys(outputs).length > 0 && { outputs }) });
  return { state, kind, urn, source };
}

/** Marks the chosen values as secrets for the engine. */
export function markSecrets(values: Values, isSecret: (name: string, value: unknown) => boolean): Values {
  return mapValues(values, (value, name) => (isSecret(name, value) ? { ...SECRET_SIGNATURE, value } : value));
}
