import { saveTo } from "../support/fixtures";
import { captureAdmission } from "./admission";
import { captureCloud } from "./cloud";
import { captureDrain } from "./drain";
import { captureHosts } from "./hosts";

async function main(set: string | undefined): Promise<void> {
  if (!set) throw new Error("Name a new folder of test/fixtures/formats, such as v1.2");
  await captureCloud(saveTo(set));
  await captureHosts(saveTo(set));
  await captureAdmission(saveTo(set));
  await captureDrain(saveTo(set));
}

void main(process.argv[2]);
