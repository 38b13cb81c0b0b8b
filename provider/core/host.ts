import type { Runtime } from "./runtime";
import type { Path, Values } from "./values";

/** What a host supplies for one call. Everything that reaches it has had its secrets masked. */
export interface Host {
  readonly runtime: Runtime;
  /** What the host knows of its own cloud providers, by cloud. It may hold credentials, and is never stored. */
  readonly providerConfig?: Values;
  /** Aborts when the work must stop. */
  readonly signal: AbortSignal;
  /**
   * `advice` is the likely cause and fix of an obstacle that persists. It comes with each status while it holds.
   * `unchanged` is set if only the time so far differs from the last status.
   */
  progress(status: string, advice?: string, unchanged?: boolean): void;
  /** `subject` is the object that the message is about, for a host that does not show which resource speaks. */
  warn(message: string, subject?: string): void;
  note?(message: string, subject?: string): void;
  /** Gets what a step has done, in a host whose notes are too loud for a run with nothing wrong. */
  logDone?(message: string): void;
  /** Gets what a destroy is about to do, in words, before it writes. */
  announce?(changes: readonly string[]): void;
  /** The resource has written, and is now only giving other writers time to undo that. */
  settling?(): void;
  /** The command that drops this resource from the host's state, for the error of a destroy that cannot finish. */
  readonly forgetCommand?: string;
  /** Throws if the engine has died, since nothing would then record the result of a write. */
  confirmAlive?(): Promise<void>;
  /**
   * `secretPaths` cannot be relied on, so every value in a document, such as a patch, is kept out of all that is said.
   * Unlike a marked secret, that changes nothing that is checked or written.
   */
  readonly secretsUnmarked?: boolean;
  /**
   * By default a preview warns of its refusals, or fails as `onRefusal` says. None fails one that is part of a "refresh".
   * One that an "apply" follows does not warn. Nor does one for "printing", whose host also applies `onRefusal` itself.
   */
  readonly previewFor?: "refresh" | "apply" | "printing" | undefined;
  /** The command only reads, so a wrong name or a refused login fails it at once. A task always behaves this way. */
  readonly skipGrace?: boolean;
}

/** What a host asks for. */
export interface Request {
  readonly inputs: Values;
  readonly secretPaths: readonly Path[];
  /** The owner, when neither the inputs nor the state name one. */
  readonly owner: string;
  readonly instance?: string | undefined;
}

/** Without a state a request has no instance, and only its `owner` argument says what it owns. */
export function statelessRequest(inputs: Values): Request {
  return { inputs, secretPaths: [], owner: "" };
}
