import type { WriteStream } from "node:tty";
import { MINUTE } from "../core/duration";
import type { Host } from "../core/host";
import { Runtime } from "../core/runtime";
import { printable } from "../core/text";

/** A log gets a status that has not changed only this often, to show that the command is alive. */
const REPEAT_IN_LOG = MINUTE;
const COLOURS = { warning: 33, error: 31 };

/** Everything but the result goes to stderr: a status line that is redrawn on a terminal, and plain lines elsewhere. */
export class Terminal {
  private readonly interactive: boolean;
  private statusShown = false;

  constructor(
    private readonly stream: WriteStream,
    readonly signal: AbortSignal,
    private readonly runtime = new Runtime(),
  ) {
    this.interactive = stream.isTTY === true && process.env.TERM !== "dumb";
  }

  /** `label` says which resource of a file a message is about. */
  hostFor(label?: string): Host {
    const prefixed = (text: string): string => (label ? `${label}: ${text}` : text);
    const advised = new Set<string>();
    let shownAt = -Infinity;
    return {
      runtime: this.runtime,
      signal: this.signal,
      previewFor: "printing",
      progress: (status, advice, unchanged) => {
        // The status line is cut to the terminal's width, so advice gets a line of its own, once.
        if (advice && !advised.has(advice)) this.line(prefixed(advice));
        if (advice) advised.add(advice);
        const now = this.runtime.clock.now();
        if (unchanged && !this.interactive && now - shownAt < REPEAT_IN_LOG) return;
        shownAt = now;
        this.status(prefixed(status));
      },
      announce: (changes) => this.line([prefixed("destroying will:"), ...changes].join("\n").replaceAll("\n", "\n  ")),
      note: (message) => this.line(prefixed(message)),
      warn: (message) => this.problem("warning", prefixed(message)),
    };
  }

  line(text: string): void {
    this.clear();
    this.stream.write(`${printable(text)}\n`);
  }

  problem(kind: keyof typeof COLOURS, message: string): void {
    const label = this.interactive && !process.env.NO_COLOR ? `\x1b[${COLOURS[kind]}m${kind}:\x1b[0m` : `${kind}:`;
    this.clear();
    this.stream.write(`${label} ${printable(message)}\n`);
  }

  clear(): void {
    if (this.statusShown) this.stream.write("\r\x1b[K");
    this.statusShown = false;
  }

  private status(text: string): void {
    if (!this.interactive) {
      this.line(text);
      return;
    }
    // A line that wrapped could not be redrawn, so it is cut to the terminal's width.
    this.stream.write(
      `\r\x1b[K${printable(text)
        .replace(/[\n\t]/g, " ")
        .slice(0, (this.stream.columns || 80) - 1)}`,
    );
    this.statusShown = true;
  }
}
