import { leaves, type Path, type Values, valueAt } from "./values";

/**
 * Always secret, and never quoted. Most of its words, such as "default", are too common to hunt for in messages, so
 * the login adds just the credentials in it.
 */
export const CREDENTIAL_ARGUMENT = "kubeconfig";

/** The secret text among a resource's inputs, so that it can be kept out of messages and plain outputs. */
export class Secrets {
  private readonly texts = new Set<string>();
  private readonly words = new Set<string>();
  private pattern: RegExp | undefined;

  constructor(
    inputs: Values,
    readonly paths: readonly Path[],
  ) {
    this.addInputs(inputs, paths);
  }

  addInputs(inputs: Values, paths: readonly Path[]): void {
    this.add(paths.filter(([name]) => name !== CREDENTIAL_ARGUMENT).map((path) => valueAt(inputs, path)));
  }

  /** Treats every string in `value` as secret too. */
  add(value: unknown): void {
    for (const [, leaf] of leaves(value)) {
      if (typeof leaf !== "string" || leaf.trim() === "") continue;
      // Messages quote text as JSON, and show an ARN without its path or as an assumed role.
      const forms = [leaf, JSON.stringify(leaf).slice(1, -1), leaf.startsWith("arn:") && leaf.split("/").at(-1)];
      for (const form of forms) if (form) this.texts.add(form);
    }
    this.compile();
  }

  /** Hides these only where they stand whole. Most are not secret, and a value such as "a" would shred a message. */
  addWords(words: readonly string[]): void {
    for (const word of words) if (word.trim() !== "") this.words.add(word).add(JSON.stringify(word).slice(1, -1));
    this.compile();
  }

  private compile(): void {
    const longestFirst = [...this.texts, ...this.words].sort((a, b) => b.length - a.length);
    const choices = longestFirst.map((text) => {
      const literal = text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
      return this.texts.has(text) ? literal : `(?<![a-z0-9])${literal}(?![a-z0-9])`;
    });
    if (choices.length > 0) this.pattern = new RegExp(choices.join("|"), "gi");
  }

  /** Whether any part of this argument is secret. */
  covers(argument: string): boolean {
    return this.paths.some((path) => path[0] === argument);
  }

  appearIn(value: unknown): boolean {
    return [...leaves(value)].some(([, leaf]) => typeof leaf === "string" && this.redact(leaf) !== leaf);
  }

  redact(text: string): string {
    return this.pattern ? text.replace(this.pattern, "[secret]") : text;
  }
}
