import { installProvider } from "../terraform/install";
import { type Command, textField } from "./command";

export const installCommand: Command = {
  fields: [
    textField("dir", "The mirror's folder. Defaults to the user's own, which Terraform and OpenTofu both search."),
  ],
  async run({ dir }, terminal) {
    const { checksumChanged, ...installed } = installProvider(dir as string | undefined);
    if (checksumChanged) {
      terminal.problem(
        "warning",
        `This replaced a launcher with another checksum. Remove ${installed.source} from each .terraform.lock.hcl, and run init.`,
      );
    }
    return { json: installed, text: `Installed ${installed.source} ${installed.version} as ${installed.path}` };
  },
};
