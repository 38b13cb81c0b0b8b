import { listFlag } from "../auth-commands/command-line";
import { ArgumentError, UserError } from "../core/errors";
import type { Host } from "../core/host";
import { parseJson } from "../core/values";
import { kebab } from "./flags";

const QUOTED = String.raw`"(?:[^"\\\n]|\\.)*"`;

/** A mapping's messages name arguments, as a program writes them. These rules rewrite them to name flags. */
const PHRASES: readonly (readonly [pattern: string, rewrite: (phrase: string) => string])[] = [
  [String.raw`takeOverFrom: \[${QUOTED}(?:, ${QUOTED})*\]`, takeOverFlag],
  [`"adopt: true"`, () => "--adopt"],
  [String.raw`(?:[Ss]et )?(?:adopt: true|allowLockout: true|(?:onConflict|backend): "\w+")`, settingAsFlag],
  [`(?:[Ll]eave out|each an) "(?:policies|backend|owner)"(?:, "backend")?`, namesAsFlags],
  [`through "nodeRoles"`, () => "with --node-type"],
  [String.raw`(?:after a |\()destroy\b`, (phrase) => phrase.replace(/(a )?destroy/, "auth remove")],
  // Any other quoted string is someone's name, and stays as it is.
  [QUOTED, (phrase) => phrase],
];
const ANY_PHRASE = new RegExp(PHRASES.map(([pattern]) => `(${pattern})`).join("|"), "g");

export function withFlags(message: string): string {
  return message.replace(ANY_PHRASE, (phrase, ...groups: unknown[]) => {
    const [, rewrite] = PHRASES[groups.findIndex((group) => group !== undefined)] ?? [];
    return rewrite?.(phrase) ?? phrase;
  });
}

/** Runs `work`, and rewrites its warnings and errors to name flags instead of arguments. */
export async function withFlagAdvice<T>(host: Host, work: (host: Host) => Promise<T>): Promise<T> {
  try {
    return await work({ ...host, warn: (message) => host.warn(withFlags(message)) });
  } catch (error) {
    if (error instanceof ArgumentError) {
      throw new ArgumentError(error.problems.map(({ path, message }) => ({ path, message: withFlags(message) })));
    }
    if (error instanceof UserError) error.message = withFlags(error.message);
    throw error;
  }
}

function takeOverFlag(phrase: string): string {
  return listFlag("take-over-from", parseJson(phrase.slice(phrase.indexOf("["))) as string[]);
}

function settingAsFlag(phrase: string): string {
  return phrase
    .replace(/(\w+): (?:true|"(\w+)")/, (_, name: string, value?: string) => `--${kebab(name)} ${value ?? ""}`.trim())
    .replace(/^set /, "pass ")
    .replace(/^Set /, "Pass ");
}

function namesAsFlags(phrase: string): string {
  return phrase.replace(/"(\w+)"/g, "--$1");
}
