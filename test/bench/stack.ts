import { MINUTE, SECOND } from "../../provider/core/duration";
import { cloudFormationStackReady } from "../../provider/resources/cloudformation-stack-ready";
import { startSandbox } from "../sandbox";
import { seededRandom } from "../sandbox/random";
import { Driver } from "../support/driver";
import { SimulatedClock } from "../support/simulated-clock";
import { type Figure, percentile } from "./report";
import { costOfWaiting, LONG_WAIT } from "./waiting";

const STACKS = 20;

/** How soon CloudFormationStackReady notices that a stack is complete, and what its waiting costs. */
export async function measure(): Promise<Figure[]> {
  const clock = new SimulatedClock();
  const sandbox = await startSandbox({ kubernetes: false, now: clock.now });
  sandbox.applyEnv();
  const { aws } = sandbox;
  const secondsLate = async (ms: number, seed: number) => {
    const stackName = `seed-${seed}`;
    const completeAt = clock.now() + ms;
    aws.cloudFormation.add(stackName).after(ms, (stack) => stack.enter("CREATE_COMPLETE"));
    await new Driver(cloudFormationStackReady, { clock, seed }).up({ stackName });
    return (clock.now() - completeAt) / SECOND;
  };
  try {
    const random = seededRandom(1);
    const late: number[] = [];
    for (let seed = 1; seed <= STACKS; seed++) late.push(await secondsLate((1 + random() * 29) * MINUTE, seed));
    return [
      { what: `From complete to released, median of ${STACKS}`, value: percentile(late, 0.5), unit: "s" },
      { what: "From complete to released, worst", value: Math.max(...late), unit: "s", atMost: 10 },
      ...(await costOfWaiting("Stack", aws, clock, () => secondsLate(LONG_WAIT, 0))),
    ];
  } finally {
    await sandbox.stop();
  }
}
