import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { isRecord, leaves, parseJson, valueAt } from "../core/values";
import { IDENTITY_KEYS, readIdentityKeys, type StackConfig } from "./stack-config";

/** The identity settings in `Pulumi.<stack>.yaml`. A refresh or a destroy can see the present config nowhere else. */
export interface StackFile {
  readonly plain: StackConfig;
  /** The keys that are set, and that only the engine can decrypt. */
  readonly encrypted: readonly string[];
}

const byStack = new Map<string, StackFile | undefined>();

/** `undefined` if there is no such file beside `Pulumi.yaml`, or it cannot be read. */
export function readStackFile(urn: string): StackFile | undefined {
  const stack = /^urn:pulumi:(.+?)::/.exec(urn)?.[1] ?? "";
  if (!byStack.has(stack)) byStack.set(stack, load(stack));
  return byStack.get(stack);
}

/**
 * Whether the file has the program's config. That may also come from `--config-file`, `Pulumi.yaml` or an environment,
 * and then the file cannot be trusted.
 */
export function matchesConfig(file: StackFile | undefined, config: StackConfig): boolean {
  const parsed = (text = ""): unknown => text && (parseJson(text) ?? text);
  return IDENTITY_KEYS.every((key) =>
    file?.encrypted.includes(key) ? key in config : isDeepStrictEqual(parsed(file?.plain[key]), parsed(config[key])),
  );
}

/** The file's config, with those of its encrypted values that `known` has. */
export function decrypted({ plain, encrypted }: StackFile, known: StackConfig): StackConfig {
  return readIdentityKeys((key) => (encrypted.includes(key) ? known[key] : plain[key]));
}

function load(stack: string): StackFile | undefined {
  try {
    const text = readFileSync(join(projectFolder(process.cwd()), `Pulumi.${stack}.yaml`), "utf8");
    // This schema keeps every scalar a string, so that an account id keeps its leading zero.
    const { config } = (require("yaml") as typeof import("yaml")).parse(text, { schema: "failsafe" });
    const settingAt = (key: string): unknown => valueAt(config, [key]);
    const encrypted = IDENTITY_KEYS.filter((key) => [...leaves(settingAt(key))].some(([at]) => at.at(-1) === "secure"));
    const asText = (value: unknown): string | undefined =>
      isRecord(value) || Array.isArray(value) ? JSON.stringify(value) : (value as string | undefined);
    return {
      plain: readIdentityKeys((key) => (encrypted.includes(key) ? undefined : asText(settingAt(key)))),
      encrypted,
    };
  } catch {
    return undefined;
  }
}

/** The provider runs in the folder of the project's `main`, which may be below the project's own. */
function projectFolder(from: string): string {
  return existsSync(join(from, "Pulumi.yaml")) || dirname(from) === from ? from : projectFolder(dirname(from));
}
