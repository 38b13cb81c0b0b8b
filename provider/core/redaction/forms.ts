import { isUtf8 } from "node:buffer";
import { SHORTEST_FRAGMENT } from "./fragments";

/** Longer base64 is decoded where it is met, whatever it is a part of. */
const LONGEST_ENCODED = 2 * SHORTEST_FRAGMENT;

export interface Forms {
  /** Texts to hide where they appear in full. */
  readonly whole: readonly string[];
  /** Texts to hide any part of. */
  readonly divisible: readonly string[];
}

/** What a message may show in place of a secret, apart from escapes. */
export function formsOf(secret: string): Forms {
  if (/^arn:\S+$/.test(secret)) {
    // All ARNs begin alike. Messages show one without its path, or as an assumed role.
    const [, ...path] = secret.split("/");
    return { whole: [secret, ...path.slice(-1)], divisible: [path.length > 0 ? path.join("/") : lastField(secret)] };
  }
  const texts = [secret, ...decoded(secret)];
  const lines = texts.flatMap((text) => text.split(/[\r\n]+/)).filter((line) => /[\p{L}\d]/u.test(line));
  const passwords = texts.flatMap((text) => text.match(/(?<=:\/\/[^\s/:@]{0,64}:)[^\s/@]+(?=@)/g) ?? []);
  const encoded = secret.length <= LONGEST_ENCODED ? [Buffer.from(secret).toString("base64")] : [];
  return { whole: [...texts, ...lines, ...passwords, ...encoded], divisible: texts };
}

function lastField(arn: string): string {
  return arn.slice(arn.lastIndexOf(":") + 1);
}

/** A Kubernetes Secret holds base64, and a program that fails prints what that stands for. */
function decoded(secret: string): string[] {
  if (secret.length < SHORTEST_FRAGMENT || !/^[A-Za-z\d+/]+={0,2}$/.test(secret)) return [];
  const bytes = Buffer.from(secret, "base64");
  return isUtf8(bytes) ? [bytes.toString()] : [];
}
