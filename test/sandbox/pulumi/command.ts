import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { stripVTControlCharacters } from "node:util";
import type { Environment } from "../environment";
import { adopt, Child, type Exit } from "../processes";

export type Changes = Partial<Record<"create" | "update" | "delete" | "replace" | "same", number>>;

export interface Result extends Exit {
  /** The counts under "Resources:", done or planned. They include the stack itself. */
  changes: Changes;
}

function parseChanges(output: string): Changes {
  const summary =
    stripVTControlCharacters(output)
      .split(/^Resources:/m)
      .slice(1)
      .at(-1) ?? "";
  const counts = summary.matchAll(/(\d+) (?:to )?(create|update|delete|replace|unchanged)/g);
  return Object.fromEntries(
    [...counts].map(([, count, verb]) => [verb === "unchanged" ? "same" : verb, Number(count)]),
  );
}

/** A pulumi command that is under way. */
export class PulumiCommand extends Child {
  readonly result: Promise<Result> = this.exited.then((exit) => ({ ...exit, changes: parseChanges(exit.output) }));
  private endOrphans: (() => void)[] = [];

  constructor(
    args: string[],
    options: { cwd: string; env: Environment; stdio?: "inherit" },
    private readonly unlock: () => void,
  ) {
    super("pulumi", args, options);
  }

  /**
   * SIGKILL for the engine alone, as when a CI runner dies, and then the lock is cleared as `pulumi cancel` would.
   * Gives the ids of the processes that the engine had started. Any that stay are ended with the sandbox.
   */
  async kill(): Promise<number[]> {
    if (!this.running) throw new Error(`pulumi had already finished:\n${this.output}`);
    const orphans = this.descendants();
    this.process.kill("SIGKILL");
    const exited = once(this.process, "exit");
    this.endOrphans = orphans.map(adopt);
    await exited;
    this.unlock();
    return orphans;
  }

  /** One Ctrl-C, which a terminal sends to the engine's process group. `provider` has the dynamic provider get it too. */
  interrupt({ provider = false } = {}): void {
    const ps = (column: string, pid: number) =>
      spawnSync("ps", ["-ww", "-o", column, "-p", `${pid}`]).stdout.toString();
    const group = ps("pgid=", this.pid);
    const reached = this.descendants().filter(
      (pid) => ps("pgid=", pid) === group || (provider && ps("args=", pid).includes("cmd/dynamic-provider")),
    );
    for (const pid of [this.pid, ...reached]) spawnSync("kill", ["-INT", String(pid)]);
  }

  override async stop(): Promise<void> {
    for (const end of this.endOrphans.splice(0)) end();
    await super.stop();
  }
}
