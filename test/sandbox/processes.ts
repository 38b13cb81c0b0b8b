import { type ChildProcess, type SpawnOptions, spawn, spawnSync } from "node:child_process";
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import type { Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

const tree: { descendants(pid: number): number[]; killTree(pid: number): void } = require("./reaper.js");

export const { killTree } = tree;

const pids = new Set<number>();
const paths = new Set<string>();
let reaper: ChildProcess | undefined;

/** Reads what this process owns, one line per change, until the pipe closes, which no signal can prevent. */
const WATCH = 'while read -r line; do owned=$line; done; [ -z "$owned" ] || NODE_OPTIONS= exec "$@" "$owned"';

function tellReaper(): void {
  if (!reaper) {
    // Detached, so that Ctrl-C on the terminal does not reach it.
    reaper = spawn("sh", ["-c", WATCH, "sh", process.execPath, join(__dirname, "reaper.js")], {
      detached: true,
      stdio: ["pipe", "ignore", "ignore"],
    });
    reaper.unref();
    (reaper.stdin as Socket).unref();
  }
  const owned = pids.size + paths.size > 0 ? JSON.stringify({ pids: [...pids], paths: [...paths] }) : "";
  reaper.stdin!.write(`${owned}\n`);
}

/** Has the path removed when this process ends, however it ends, or earlier by the function returned. */
export function ownPath(path: string): () => void {
  paths.add(path);
  tellReaper();
  return () => {
    rmSync(path, { recursive: true, force: true, maxRetries: 5 });
    paths.delete(path);
    tellReaper();
  };
}

export function temporaryDirectory(): { path: string; remove(): void } {
  const path = realpathSync(mkdtempSync(join(tmpdir(), "eks-sandbox-")));
  return { path, remove: ownPath(path) };
}

export interface Exit {
  /** `null` after a signal. */
  code: number | null;
  stdout: string;
  /** Standard output and standard error, interleaved. */
  output: string;
}

/** A child process that cannot outlive this one. */
export class Child {
  readonly process: ChildProcess;
  readonly exited: Promise<Exit>;
  output = "";
  running = true;

  constructor(command: string, args: string[], options: SpawnOptions & { input?: string } = {}) {
    const stdin = options.input === undefined ? "ignore" : "pipe";
    const child = spawn(command, args, { stdio: [stdin, "pipe", "pipe"], ...options });
    this.process = child;
    child.stdin?.on("error", () => {}).end(options.input);
    if (child.pid) pids.add(child.pid);
    tellReaper();
    child.on("exit", () => {
      pids.delete(this.pid);
      tellReaper();
    });

    let stdout = "";
    child.stdout?.setEncoding("utf8").on("data", (text) => {
      stdout += text;
      this.output += text;
    });
    child.stderr?.setEncoding("utf8").on("data", (text) => {
      this.output += text;
    });
    child.on("error", (error) => {
      this.output += `${error.message}. Run this through scripts/with-tools.`;
    });
    this.exited = new Promise((resolve) => {
      child.on("close", (code) => {
        this.running = false;
        resolve({ code, stdout, output: this.output });
      });
    });
  }

  get pid(): number {
    return this.process.pid!;
  }

  /** Once it has exited its id may be someone else's. */
  private get holdsPid(): boolean {
    return pids.has(this.pid);
  }

  descendants(): number[] {
    return this.holdsPid ? tree.descendants(this.pid) : [];
  }

  async waitForOutput(pattern: RegExp, timeoutMs = 60_000): Promise<RegExpMatchArray> {
    const deadline = Date.now() + timeoutMs;
    for (;;) {
      const match = this.output.match(pattern);
      if (match) return match;
      if (!this.running || Date.now() > deadline) throw new Error(`Never saw ${pattern} in:\n${this.output}`);
      await sleep(20);
    }
  }

  /** Kills it and everything it started. */
  async stop(): Promise<void> {
    if (this.holdsPid) tree.killTree(this.pid);
    await this.exited;
  }
}

/** Empty for a process that has ended, even if nobody has collected it yet. */
function startTime(pid: number): string {
  const row = spawnSync("ps", ["-o", "stat=", "-o", "lstart=", "-p", String(pid)], { encoding: "utf8" }).stdout.trim();
  return row.startsWith("Z") ? "" : row.replace(/^\S+\s+/, "");
}

export function isAlive(pid: number): boolean {
  return startTime(pid) !== "";
}

/** Takes charge of a process whose parent is about to be killed. The function returned ends it if it is still there. */
export function adopt(pid: number): () => void {
  const started = startTime(pid);
  const stillThere = () => started !== "" && startTime(pid) === started;
  const forget = () => {
    clearInterval(watch);
    pids.delete(pid);
    tellReaper();
  };
  const watch = setInterval(() => stillThere() || forget(), 1000).unref();
  pids.add(pid);
  tellReaper();
  return () => {
    if (stillThere()) tree.killTree(pid);
    forget();
  };
}
