import { isUtf8 } from "node:buffer";
import { canonical } from "./canonical";
import { isCommonWord } from "./common-words";
import { FragmentIndex, SHORTEST_FRAGMENT, type Span } from "./fragments";

export const MASK = "[secret]";

/** Text that a secret shares with a message is no coincidence at this length, whatever it looks like. */
const LONG_FRAGMENT = 20;
/** Words and small numbers with single separators, as in prose, `us-east-1` or `kube-system/coredns`. */
const PLAIN_WORDS = /^(?:[A-Z]?[a-z]+|\d{1,4})(?:(?:[ ./_-]|[:,] ?)(?:[A-Z]?[a-z]+|\d{1,4}))*$/;
const BASE64 = /[\w+/-]{11,}={0,2}/g;
const WORD_CHARACTER = /[a-z\d]/;

/** Finds secrets in text: whole, escaped, encoded, cut short or line by line. It leaves ordinary words alone. */
export class Redactor {
  private readonly secrets = new Set<string>();
  private readonly whole = new Set<string>();
  /** The lengths of the texts in `whole`, by first character. */
  private readonly lengths = new Map<string, Set<number>>();
  private readonly divisible: string[] = [];
  /** The runs of letters in `divisible`. */
  private readonly words = new Set<string>();
  private index: FragmentIndex | undefined;

  add(secret: string): void {
    if (this.secrets.has(secret)) return;
    this.secrets.add(secret);
    const forms = formsOf(secret);
    const divisible = forms.divisible.map((form) => canonical(form).text.trim());
    this.divisible.push(...divisible);
    this.index = undefined;
    for (const text of divisible) for (const [word] of text.matchAll(/\b[a-z]{3,20}\b/g)) this.words.add(word);
    for (const form of new Set(forms.whole)) {
      const text = canonical(form).text.trim();
      // The index finds a long text, unless that is not divisible.
      if (text === "" || (text.length >= LONG_FRAGMENT && divisible.some((part) => part.length >= text.length)))
        continue;
      this.whole.add(text);
      this.lengths.set(text.charAt(0), (this.lengths.get(text.charAt(0)) ?? new Set<number>()).add(text.length));
    }
  }

  redact(text: string): string {
    let result = "";
    let shownFrom = 0;
    for (const [start, end] of this.find(text, false).sort(([a], [b]) => a - b)) {
      if (start > shownFrom || result === "") result += text.slice(shownFrom, start) + MASK;
      shownFrom = Math.max(shownFrom, end);
    }
    return result + text.slice(shownFrom);
  }

  /** Unlike `redact`, this counts a common word wherever it stands. */
  appearsIn(text: string): boolean {
    return this.find(text, true).length > 0;
  }

  private find(original: string, inProse: boolean): Span[] {
    if (this.secrets.size === 0) return [];
    const { text, offsets } = canonical(original);
    const inOriginal = ([start, end]: Span): Span => {
      // An escape may stand for several characters, which all have its offset.
      while (offsets[end] === offsets[end - 1]) end++;
      return [offsets[start] ?? 0, offsets[end] ?? original.length];
    };
    const fragments = this.fragmentsIn(text).filter(
      (span) => !this.isCoincidence(text, span, original.slice(...inOriginal(span))),
    );
    return [...[...this.wholeIn(text, inProse), ...fragments].map(inOriginal), ...this.encodedIn(original)];
  }

  private *wholeIn(text: string, inProse: boolean): Generator<Span> {
    for (let start = 0; start < text.length; start++) {
      for (const length of this.lengths.get(text.charAt(start)) ?? []) {
        const end = start + length;
        if (end <= text.length && this.whole.has(text.slice(start, end)) && counts(text, [start, end], inProse)) {
          yield [start, end];
        }
      }
    }
  }

  private fragmentsIn(text: string): Span[] {
    this.index ??= new FragmentIndex(this.divisible);
    return this.index
      .spansIn(text)
      .map(([start, end]) => [text[start] === " " ? start + 1 : start, text[end - 1] === " " ? end - 1 : end]);
  }

  /** Whether a fragment is only a few words that a secret happens to have too, and not what is left of it after a cut. */
  private isCoincidence(text: string, [start, end]: Span, shown: string): boolean {
    if (end - start >= LONG_FRAGMENT) return false;
    const [before, after] = [text.slice(Math.max(0, start - 4), start), text.slice(end, end + 4)];
    if (/(\.\.\.|…) ?$/.test(before) || /^ ?(\.\.\.|…)/.test(after)) return false;
    const trimmed = shown.replace(/^[ "'(./:,_-]+|[ "')./:,_-]+$/g, "");
    if (!PLAIN_WORDS.test(trimmed)) return false;
    const words = text.slice(start, end).split(/[^a-z]+/);
    // A word that goes on outside the fragment belongs to the message.
    const own = words.slice(/[a-z]$/.test(before) ? 1 : 0, /^[a-z]/.test(after) ? -1 : undefined);
    return own.every((word) => word.length < 3 || this.words.has(word) || isCommonWord(word));
  }

  /** Base64 that holds a part of a secret. It may have been cut anywhere, so each of its four alignments is tried. */
  private *encodedIn(original: string): Generator<Span> {
    for (const { 0: run, index } of original.matchAll(BASE64)) {
      const readings = [0, 1, 2, 3].map((skip) => Buffer.from(run.slice(skip), "base64").toString());
      if (readings.some((text) => this.fragmentsIn(canonical(text).text).length > 0)) yield [index, index + run.length];
    }
  }
}

/** Whether this occurrence of a whole secret is the secret, and not a word or a part of one that is spelt the same. */
function counts(text: string, [start, end]: Span, inProse: boolean): boolean {
  const secret = text.slice(start, end);
  const [before, after] = [text.slice(Math.max(0, start - 2), start), text.slice(end, end + 1)];
  const alone = !WORD_CHARACTER.test(before.slice(-1)) && !WORD_CHARACTER.test(after);
  if (secret.length <= 2 || /^\d{3}$/.test(secret) || isCommonWord(secret)) {
    return alone && (inProse || standsAsValue(secret, before, after));
  }
  if (secret.startsWith("arn:")) return !/[\w-]/.test(after);
  return alone || secret.length >= SHORTEST_FRAGMENT;
}

function standsAsValue(word: string, before: string, after: string): boolean {
  if ((before === "" && after === "") || (/["'`]/.test(after) && before.endsWith(after))) return true;
  // Advice names settings with these values, and counts look like `1/3`.
  if (/^(true|false|\d+)$/.test(word)) return false;
  if (/[\w-]/.test(after)) return false;
  return /[=/]$/.test(before) || /[/@]/.test(after) || (/: ?$/.test(before) && /^[,}\]]?$/.test(after));
}

/** Longer base64 is decoded where it is met, whatever it is a part of. */
const LONGEST_ENCODED = 2 * SHORTEST_FRAGMENT;

interface Forms {
  /** Texts to hide where they appear in full. */
  readonly whole: readonly string[];
  /** Texts to hide any part of. */
  readonly divisible: readonly string[];
}

/** What a message may show in place of a secret, apart from escapes. */
function formsOf(secret: string): Forms {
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
