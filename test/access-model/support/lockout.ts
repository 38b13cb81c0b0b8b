import type { Access, ModelCluster } from "./cluster";
import { GRANTS, GUARDED, type Guarded, type MappingArgs } from "./history";

/** What one run's program asks for. A destroy has no grants. */
export type Program = Pick<MappingArgs, "grants" | "allowLockout">;

const ADMIN_GROUPS = [...GRANTS.admin.groups, ...GRANTS.owner.groups];

/** Whether the login is one that an administrator, or a node, can work with. */
export function suffices(who: Guarded, login: Access | undefined): boolean {
  if (!login) return false;
  if (who === "caller") return login.groups.some((group) => ADMIN_GROUPS.includes(group));
  return login.username.startsWith("system:node:") && login.groups.includes("system:nodes");
}

/** `allowLockout` lets a run change a node role that is in use, but not drop one. */
function allows({ grants, allowLockout = false }: Program, who: Guarded): boolean {
  return allowLockout && (who === "caller" || who in grants);
}

/** Judges every moment of one run, or of several that overlap: the caller stays an administrator, and nodes log in. */
export class LockoutJudge {
  readonly faults: string[] = [];
  /** Who was locked out by a program that allowed it. */
  readonly allowed = new Set<Guarded>();
  /**
   * EKS makes an entry in one call and gives it a policy in another, and meanwhile it overrides aws-auth. No program
   * can avoid that gap, and closing it takes only IAM rights. So it is a fault only if it is never closed.
   */
  awaitsPolicy = false;
  private readonly holders = new Set<Guarded>();
  private callerEntry: unknown;

  private constructor(
    private readonly cluster: ModelCluster,
    private readonly programs: Program[],
  ) {}

  static async start(cluster: ModelCluster, programs: Program[]): Promise<LockoutJudge> {
    const judge = new LockoutJudge(cluster, programs);
    await judge.look();
    return judge;
  }

  /** Call it after each request. */
  async look(): Promise<void> {
    const entry = this.cluster.entryOf("caller");
    const gapMayBeOpen = entry !== this.callerEntry || this.awaitsPolicy;
    const getsPolicy = !!entry && gapMayBeOpen && this.programs.some(({ grants }) => grants.caller === "admin");
    this.callerEntry = entry;
    this.awaitsPolicy = false;
    for (const who of GUARDED) {
      const login = await this.cluster.login(who);
      if (suffices(who, login)) this.holders.add(who);
      else if (who === "caller" && getsPolicy && this.holders.has(who)) this.awaitsPolicy = true;
      else if (this.holders.delete(who)) this.lose(who, `it was locked out: ${JSON.stringify(login) ?? "no login"}`);
    }
  }

  /** Call it once every run has ended, and those that were killed before a policy have been run again. */
  finish(): void {
    if (this.awaitsPolicy) this.lose("caller", "its new access entry never got the admin policy");
  }

  private lose(who: Guarded, fault: string): void {
    if (this.programs.some((program) => allows(program, who))) this.allowed.add(who);
    else this.faults.push(`${who}: ${fault}`);
  }
}
