import { writeFileSync } from "node:fs";
import { parseArgs } from "node:util";
import { breaks } from "./support/facts";
import { currentApi, recordedApi, SNAPSHOT } from "./support/surface";

const accepted = parseArgs({ options: { "accept-breaks": { type: "boolean" } } }).values["accept-breaks"];

void currentApi().then((current) => {
  const broken = breaks(recordedApi(), current).join("\n");
  if (broken && !accepted) {
    console.error(`Nothing was recorded, because these could break programs:\n${broken}`);
    console.error('If they are deliberate, run "npm run api -- --accept-breaks".');
    process.exitCode = 1;
    return;
  }
  writeFileSync(SNAPSHOT, `${current.join("\n")}\n`);
  if (broken) console.log(`${broken}\nRecorded. Those that the user docs showed need an upgrade step in CHANGELOG.md.`);
});
