import { z } from "zod";
import { awsArguments } from "../aws/arguments";
import { ArgumentError, messageOf, UserError } from "../core/errors";
import { Runtime } from "../core/runtime";
import { type Field, fieldsOf } from "../core/shape";
import { findProblems } from "../core/validate";
import { parseJson, type Values } from "../core/values";
import { resources } from "../resources";
import { type Call, carryOut, FailedWithState, plan, read, requestOf } from "./changes";
import { type Diagnostic, ERROR, type Value, WARNING } from "./protocol";
import { attributeOf, attributesOf, type ResourceType, SCHEMA_VERSION, typeOf } from "./schema";
import { type Attributes, attributeAt, fromStateJson, pack, snake, toInputs, unpack } from "./values";

/** The fields of all the requests. Each method reads its own. */
interface Message {
  readonly typeName?: string;
  readonly version?: number;
  readonly rawState?: { readonly json?: Uint8Array };
  readonly config?: Value;
  readonly state?: Value;
  readonly prior?: Value;
  readonly planned?: Value;
}

const SETTINGS = z.strictObject(awsArguments);

/** The methods of `tfplugin6.Provider`, for every resource alike. */
export function providerMethods(orphaned: () => boolean): Record<string, (message: Message) => Promise<object>> {
  const types = new Map(resources.map(typeOf).map((type) => [type.name, type]));
  const settings = fieldsOf(SETTINGS);
  const runtime = new Runtime();
  const stop = new AbortController();
  let defaults: Values = {};

  const settingsIn = async ({ config }: Message): Promise<Values> => {
    const given = toInputs(unpack(config) ?? {}, settings, []);
    const problems = findProblems({ args: SETTINGS }, given);
    if (problems.length > 0) throw new ArgumentError(problems);
    return given;
  };

  const aboutResource = (work: (call: Call, message: Message) => Promise<object>) => async (message: Message) => {
    const type = types.get(message.typeName ?? "");
    if (!type) return { diagnostics: errorsOf(new UserError(`This version has no resource ${message.typeName}.`), []) };
    const diagnostics: Diagnostic[] = [];
    const say = (summary: string) => (detail: string) =>
      void diagnostics.push({ severity: WARNING, summary, detail: inSnakeCase(detail, type.args) });
    const confirmAlive = async (): Promise<void> => {
      if (orphaned()) throw new UserError("Terraform has stopped");
    };
    // Terraform has no place for progress but its log.
    const progress = (status: string): void => console.error(`[INFO] ${type.name}: ${status}`);
    const host = {
      runtime,
      signal: stop.signal,
      confirmAlive,
      progress,
      warn: say(`From ${type.name}`),
      note: say(`What ${type.name} did`),
    };
    try {
      return { ...(await work({ type, host, defaults }, message)), diagnostics };
    } catch (error) {
      const failed = error instanceof FailedWithState ? error : undefined;
      return {
        state: failed && pack(failed.attributes),
        diagnostics: [...diagnostics, ...errorsOf(failed?.cause ?? error, type.args)],
      };
    }
  };
  const verdict = (work: Promise<unknown>): Promise<object> =>
    work.then(
      () => ({}),
      (error: unknown) => ({ diagnostics: errorsOf(error, settings) }),
    );

  return {
    GetProviderSchema: async () => ({
      provider: { block: { attributes: settings.map((field) => attributeOf(field)) } },
      resources: Object.fromEntries(
        [...types].map(([name, type]) => [
          name,
          {
            version: SCHEMA_VERSION,
            block: { description: type.resource.description, attributes: attributesOf(type) },
          },
        ]),
      ),
    }),
    ValidateProviderConfig: (message) => verdict(settingsIn(message)),
    ConfigureProvider: (message) =>
      verdict(
        settingsIn(message).then((given) => {
          defaults = given;
        }),
      ),
    ValidateResourceConfig: aboutResource(async ({ type }, { config }) => {
      requestOf({ type, defaults: {} }, unpack(config) ?? {});
      return {};
    }),
    UpgradeResourceState: aboutResource(async ({ type }, message) => ({ state: pack(upgraded(type, message)) })),
    ReadResource: aboutResource(async (call, { state }) => ({ state: pack(await read(call, unpack(state) ?? {})) })),
    PlanResourceChange: aboutResource(async (call, { prior, config }) => {
      const given = unpack(config);
      if (!given) return { state: pack(null) };
      const { planned, replaces } = await plan(call, unpack(prior), given);
      return { state: pack(planned), requiresReplace: replaces.map((name) => ({ steps: [{ name }] })) };
    }),
    ApplyResourceChange: aboutResource(async (call, { prior, planned, config }) => ({
      state: pack(await carryOut(call, unpack(prior), unpack(planned), unpack(config))),
    })),
    ImportResourceState: () =>
      verdict(Promise.reject(new UserError("There is nothing to import: apply takes over what its owner has made."))),
    StopProvider: async () => {
      stop.abort(new UserError("interrupted."));
      return {};
    },
  };
}

function upgraded({ fields }: ResourceType, { version = 0, rawState }: Message): Attributes {
  if (version > SCHEMA_VERSION) throw new UserError("A newer eks-converge wrote this state. Upgrade the provider.");
  return fromStateJson(parseJson(Buffer.from(rawState?.json ?? []).toString()), {
    type: "object",
    title: "",
    fields,
  }) as Attributes;
}

function errorsOf(error: unknown, fields: readonly Field[]): Diagnostic[] {
  if (error instanceof ArgumentError) {
    return error.problems.map(({ path, message }) => ({
      severity: ERROR,
      summary: "Invalid argument",
      detail: `${path.replace(/\w+/g, snake)} ${inSnakeCase(message, fields)}`,
      attribute: attributeAt(path, fields),
    }));
  }
  const [, summary = "Failed", detail = ""] = /^(?:(.*?): )?(.*)$/s.exec(messageOf(error)) ?? [];
  return [{ severity: ERROR, summary, detail: inSnakeCase(detail, fields) }];
}

/** Messages name arguments as Pulumi spells them. */
function inSnakeCase(message: string, fields: readonly Field[]): string {
  const names = fields.map(({ name }) => name).filter((name) => snake(name) !== name);
  return message.replace(/(?<![\w./-])[a-z]+[A-Z]\w*(:(?= ["[tf]))?/g, (found, colon = "") => {
    const word = found.slice(0, found.length - colon.length);
    return names.includes(word) ? snake(word) + (colon && " =") : found;
  });
}
