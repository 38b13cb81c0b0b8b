import { installProvider } from "../terraform/install";
import { type Command, textField } from "./command";

export const installCommand: Command = {
  fields: [
    textField("dir", "The mirror's folder. Defaults to the user's own, which Terraform and OpenTofu both search."),
  ],
  async run({ dir }) {
    const installed = installProvider(dir as string | undefined);
    return { json: installed, text: `Installed ${installed.source} ${installed.version} as ${installed.path}` };
  },
};
